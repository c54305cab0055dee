"""What all who watch a module's calls of PyTorch need to know of them."""

import contextlib
import inspect
import sysconfig
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np
import torch

# The calls by which values leave tensors.
LOOKS = {"__bool__", "__float__", "__int__", "__index__", "__array__", "__contains__", "item"}
LOOKS |= {"tolist", "numpy", "equal", "allclose", "is_nonzero"}
MEASURES = {"shape.__get__", "size", "numel"}
FOLDERS = (Path(__file__).parents[1], Path(torch.__file__).parent, Path(np.__file__).parent)
FRAMEWORKS = (*(f"{folder}/" for folder in FOLDERS), contextlib.__file__)
INSTALLED = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))


def name_of(func: Any) -> str:
    """As a mode gets it. The use of a property is called as in `data.__get__`."""
    name = str(getattr(func, "__name__", ""))
    return f"{func.__self__.__name__}.{name}" if name in ("__get__", "__set__") else name


def tensors_in(values: Any) -> list[Any]:
    """In their order, however lists and dictionaries hold them."""
    if isinstance(values, Mapping):
        values = list(values.values())
    if isinstance(values, list | tuple):
        return [tensor for value in values for tensor in tensors_in(value)]
    return [values] if isinstance(values, torch.Tensor) else []


def callers(error: BaseException | None = None) -> Iterator[tuple[FrameType, int]]:
    """Of the call that is under way or has failed, with their lines and the innermost first.
    PyTorch's and Covey's are left out."""
    frames = traceback.walk_stack(inspect.currentframe())
    if error:
        frames = reversed(list(traceback.walk_tb(error.__traceback__)))
    return (each for each in frames if not each[0].f_code.co_filename.startswith(FRAMEWORKS))


def place(error: BaseException | None = None) -> str:
    """Of that call: in the user's code, and in a library's if it is there."""
    lines: list[str] = []
    for frame, line in callers(error):
        is_own = not frame.f_code.co_filename.startswith(INSTALLED)
        if is_own or not lines:
            lines.append(f"in line {line} of {frame.f_code.co_filename}")
        if is_own:
            break
    return ", called ".join(lines) or "in PyTorch"
