"""The user's arrays, or the path of their data, as options of the program."""

import contextlib
import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.commands import spelled
from covey.errors import UsageError

Array = NDArray[Any]


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def as_array(value: Any, name: str) -> Array:
    """From NumPy, from lists, or from the tensor of any framework."""
    wanted = f"{name} must be an array, a tensor or a path, not a {type(value).__name__}"
    if not hasattr(value, "__array__") and not isinstance(value, Sequence):
        is_source = hasattr(value, "__iter__") or hasattr(value, "__getitem__")
        raise UsageError(wanted + is_source * "; stack its samples in x, and their targets in y")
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


@dataclass(frozen=True)
class Samples:
    """Inputs and their targets, each in memory or on disk."""

    x: Array | str
    y: Array | str | None = None

    @classmethod
    def of(cls, x: object, y: object = None) -> "Samples":
        inputs = spelled(x) if is_path(x) else as_array(x, "x")
        if y is None:
            return cls(inputs)
        if is_path(y) != is_path(x):
            raise UsageError("x and y must both be arrays, or both be paths")
        return cls(inputs, spelled(y) if is_path(y) else as_array(y, "y"))

    def has_numbers(self) -> bool:
        """Whether the targets are an array of them."""
        return isinstance(self.y, np.ndarray) and self.y.dtype.kind in "biuf"

    def has_one_number_each(self) -> bool:
        """Whether the targets have that for a sample or a pixel, as labels do."""
        if not self.has_numbers():
            return False
        axes = np.ndim(self.x), np.asarray(self.y).ndim
        return np.asarray(self.y).shape[1:] in ((), (1,)) or axes in ((4, 3), (5, 4))

    def checksum(self) -> str:
        return checksum_of(self.x, self.y)

    def save(self, folder: Path) -> str:
        """Returns what --data is given. The program maps these files, once on each node."""
        if isinstance(self.x, str):
            return self.x
        for name, array in (("x", self.x), ("y", self.y)):
            if array is not None:
                save_array(folder, name, array)
        return str(folder)

    def labels(self) -> str | None:
        """What --labels is given."""
        return self.y if isinstance(self.y, str) else None


def save_array(folder: Path, name: str, array: object) -> None:
    folder.mkdir(exist_ok=True)
    np.save(folder / f"{name}.npy", np.ascontiguousarray(array), allow_pickle=False)
