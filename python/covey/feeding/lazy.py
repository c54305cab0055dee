"""Arrays that are read as they are indexed, and may be larger than memory."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from covey.arrays import as_array
from covey.batches import Batch, leaves, mapped, spelled
from covey.errors import UsageError

PACKAGES = {"dask", "h5py", "netCDF4", "xarray", "zarr"}
MOST_COPIED_BYTES = 1 << 28


def is_lazy(array: object) -> bool:
    is_of_package = type(array).__module__.partition(".")[0] in PACKAGES
    return isinstance(array, np.memmap) or (is_of_package and hasattr(array, "shape"))


def lazy_bytes(members: Any) -> int:
    if isinstance(members, Mapping | tuple):
        return sum(map(lazy_bytes, members.values() if isinstance(members, Mapping) else members))
    return math.prod(members.shape) * members.dtype.itemsize if is_lazy(members) else 0


class Rows:
    """A Dataset of x, y and weights. Each is an array, or a tuple or a dictionary of them."""

    def __init__(self, *members: Any) -> None:
        self._arrays = tuple(map(kept_lazy, members, ("x", "y", "sample_weight")))
        [(first, array), *others] = leaves(self._arrays)
        self._count = int(array.shape[0])
        for path, other in others:
            if other.shape[0] != self._count:
                counts = f"has {self._count} samples, but {spelled(path)} has {other.shape[0]}"
                raise UsageError(f"{spelled(first)} {counts}")

    @property
    def targets(self) -> Any:
        y = self._arrays[1]
        return np.asarray(y) if getattr(y, "ndim", 0) == 1 else None

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, row: int) -> Batch:
        return mapped(self._arrays, lambda _, array: np.asarray(array[row]))


def kept_lazy(value: Any, name: str) -> Batch:
    if isinstance(value, Mapping):
        return {key: kept_lazy(part, f"{name}[{key!r}]") for key, part in value.items()}
    if isinstance(value, tuple):
        return tuple(kept_lazy(part, f"{name}[{i}]") for i, part in enumerate(value))
    return value if value is None or is_lazy(value) else as_array(value, name)
