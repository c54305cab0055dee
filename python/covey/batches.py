"""Batches as a script's loop gets them, and their leaves as the program gets them."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from covey.arrays import Array
from covey.errors import UsageError

Batch = Any
"""Arrays with the samples along axis 0, in nested tuples, lists and dictionaries."""
Path = tuple[int | str, ...]
Channels = Literal["first", "last", "none"]


@dataclass(frozen=True)
class Field:
    """One leaf of a batch. Its array and the model's input or output have its name."""

    name: str
    path: Path
    channels: Channels | None = None
    """Without it the leaf goes as it is, and the option `layout` or the program tells its axes."""
    is_target: bool = False

    @classmethod
    def at(cls, path: Path, channels: Channels | None = None, is_target: bool = False) -> "Field":
        """With a name such as x, y, x_0, y_mask or image."""
        first, *rest = path or (0,)
        if isinstance(first, int):
            first = "xy"[first] if first < 2 else f"item_{first}"
        name = re.sub(r"\W", "_", "_".join([first, *map(str, rest)]))
        return cls(name, path, channels, is_target)

    def is_in(self, batch: Batch) -> bool:
        return self.path in dict(leaves(batch))

    def leaf(self, batch: Batch) -> Any:
        found = dict(leaves(batch))
        if self.path not in found:
            raise UsageError(f"the model takes {spelled(self.path)}, which this data lacks")
        return found[self.path]

    def canonical(self, batch: Batch) -> Array:
        """As (samples, sides..., channels) or (samples, numbers). It is a view where it can be."""
        array = np.asarray(self.leaf(batch))
        if self.channels is None or array.ndim == 2:
            return array
        if self.channels == "none" or array.ndim == 1:
            return array[..., np.newaxis]
        return np.moveaxis(array, 1, -1) if self.channels == "first" else array

    def restored(self, canonical: Array, axes: int) -> Array:
        """Undoes `canonical`, for a leaf with so many axes."""
        if axes <= 2:
            return canonical.reshape((len(canonical), -1)[:axes])
        if canonical.ndim > axes:
            return canonical[..., 0]
        return np.moveaxis(canonical, -1, 1) if self.channels == "first" else canonical


def parts_of(value: object) -> list[tuple[int | str, Any]] | None:
    """Nothing for a leaf. A list of texts is one, since that is how file names are collated."""
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, list | tuple) and not any(isinstance(part, str) for part in value):
        return list(enumerate(value))
    return None


def leaves(batch: Batch, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if (parts := parts_of(batch)) is not None:
        for key, part in parts:
            yield from leaves(part, (*path, key))
    elif batch is not None:
        yield path, batch


def mapped(batch: Batch, change: Callable[[Path, Any], Any], path: Path = ()) -> Batch:
    """The same structure with other leaves."""
    if (parts := parts_of(batch)) is None:
        return None if batch is None else change(path, batch)
    changed = {key: mapped(part, change, (*path, key)) for key, part in parts}
    if isinstance(batch, Mapping):
        return changed
    is_named = hasattr(batch, "_fields")
    return type(batch)(*changed.values()) if is_named else type(batch)(changed.values())


def located(fields: Sequence[Field], batch: Batch) -> list[Field]:
    """The fields, with the paths that they have in data of a simpler form than that of training.

    Such data has only the inputs, or all that a step takes as x, or a step's one input as x.
    """
    inputs, targets = ([f for f in fields if f.is_target == kind] for kind in (False, True))
    ways: list[Callable[[Field], Path | None]] = [
        lambda field: field.path,
        lambda field: field.path[1:] if field.path[:1] == (0,) else None,
        lambda field: (0, *field.path),
        lambda field: (0,) if [field] == inputs else (1,) if [field] == targets else None,
        lambda field: () if [field] == inputs else None,
    ]
    paths = dict(leaves(batch)).keys()
    way = next((way for way in ways if paths >= set(map(way, inputs))), ways[0])
    return [replace(f, path=path) for f in fields if (path := way(f)) is not None]


def is_numeric(leaf: object) -> bool:
    return isinstance(leaf, np.ndarray) and leaf.dtype.kind in "biuf"


def spelled(path: Path) -> str:
    return "batch" + "".join(f"[{key!r}]" for key in path)
