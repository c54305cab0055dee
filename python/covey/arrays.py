"""The user's arrays and tensors, as NumPy's."""

import contextlib
import os
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.errors import UsageError

Array = NDArray[Any]


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def as_array(value: Any, name: str) -> Array:
    """From NumPy, from lists, or from the tensor of any framework."""
    wanted = f"{name} must be an array, a tensor or a path, not a {type(value).__name__}"
    if not hasattr(value, "__array__") and not isinstance(value, Sequence):
        raise UsageError(wanted)
    try:
        if hasattr(value, "detach"):
            value = value.detach().cpu()
            value = value.float() if "bfloat" in str(value.dtype) else value
        array = np.asarray(value)
    except (RuntimeError, TypeError, ValueError) as error:
        raise UsageError(f"{name} is no array: {irregularity(value, name) or error}") from None
    if array.dtype == object and array.ndim > 0 and all(isinstance(x, str) for x in array.flat):
        array = array.astype(str)
    if array.dtype == object or array.ndim == 0:
        raise UsageError(
            f"{name} is no array: {why}" if (why := irregularity(array, name)) else wanted
        )
    return array


def irregularity(items: Any, name: str) -> str | None:
    with contextlib.suppress(RuntimeError, TypeError, ValueError):
        shapes = [tuple(np.shape(item)) for item in items]
        for i, shape in enumerate(shapes):
            if shape != shapes[0]:
                sizes = f"{name}[0] has the shape {shapes[0]} and {name}[{i}] has {shape}"
                return f"{sizes}; pad or resize them to one"
    return None


def checksum_of(*parts: object) -> str:
    """Of arrays, and of the texts of other things."""
    total = 0
    for part in parts:
        if isinstance(part, np.ndarray):
            total = zlib.crc32(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data, total)
            part = part.shape, part.dtype
        total = zlib.crc32(str(part).encode(errors="replace"), total)
    return f"{total:08x}"


def save_array(folder: Path, name: str, array: object) -> None:
    folder.mkdir(exist_ok=True)
    np.save(folder / f"{name}.npy", np.ascontiguousarray(array), allow_pickle=False)
