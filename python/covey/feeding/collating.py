"""From a data set's items, and from any framework's batches, to batches of NumPy arrays."""

import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from covey.arrays import Array
from covey.batches import Batch, Path, is_numeric, leaves, mapped, spelled
from covey.errors import UsageError

ONE_SIZE = (
    "Give patch= to train on patches of each as it is, or size= to bring all to one size, or crop, "
    "pad or resize them in the data set"
)


class NotOneForEachSample:
    """Stands for a part of a batch that cannot be shared among the ranks, if nothing uses it."""


def as_numpy(leaf: Any) -> Any:
    """Whatever has no numbers stays as it is."""
    if type(leaf) is np.ndarray:
        return leaf
    if hasattr(leaf, "detach"):
        return (leaf.float() if "bfloat" in str(leaf.dtype) else leaf).numpy(force=True)
    has_numbers = hasattr(leaf, "__array__") or hasattr(leaf, "__array_interface__")
    if not has_numbers and not isinstance(leaf, numbers.Number):
        return leaf
    array = np.asarray(leaf)
    return (
        array.astype(np.float32)
        if array.dtype.kind == "V" and "bfloat" in str(array.dtype)
        else array
    )


def rebuilt(like: Any, part: Callable[[Any], Any]) -> Any:
    """A container like this one, with what `part` gives for each key."""
    if isinstance(like, Mapping):
        return {key: part(key) for key in like}
    parts = [part(key) for key in range(len(like))]
    if hasattr(like, "_fields"):
        return type(like)(*parts)
    return tuple(parts) if isinstance(like, tuple) else parts


def stacked(items: Sequence[Any], path: Path = ()) -> Batch:
    """What PyTorch's `default_collate` gives, also for pictures and for what has no numbers."""
    if isinstance(items[0], Mapping | list | tuple):
        try:
            return rebuilt(items[0], lambda k: stacked([item[k] for item in items], (*path, k)))
        except (LookupError, TypeError):
            raise UsageError(f"the samples differ in what {spelled(path)} holds") from None
    arrays = [as_numpy(item) for item in items]
    if all(map(is_numeric, arrays)):
        return joined_leaf([array[np.newaxis] for array in arrays], path)
    return None if items[0] is None else [str(item) for item in items]


def joined_leaf(arrays: Sequence[Array], path: Path) -> Any:
    other = next((array for array in arrays if array.shape[1:] != arrays[0].shape[1:]), None)
    if other is None:
        return np.concatenate(arrays)
    if path[:1] not in ((), (0,), (1,)) and other.ndim < 4:
        return NotOneForEachSample()  # such as boxes beside a picture
    shapes = f"the shape {arrays[0].shape[1:]} for one sample and {other.shape[1:]} for another"
    raise UsageError(f"{spelled(path)} has {shapes}. {ONE_SIZE}")


def copied(batch: Any) -> Any:
    """In NumPy's arrays, which a generator that fills the same ones again cannot change."""
    if isinstance(batch, list | tuple) and batch and all(isinstance(x, str) for x in batch):
        return list(batch)
    if isinstance(batch, Mapping | list | tuple):
        return rebuilt(batch, lambda key: copied(batch[key]))
    leaf = as_numpy(batch)
    return [leaf] if isinstance(leaf, str) else np.array(leaf) if is_numeric(leaf) else leaf


def size_of(batch: Batch) -> int:
    return next((len(leaf) for _, leaf in leaves(batch) if is_numeric(leaf) and leaf.ndim), 0)


def bytes_of(batch: Batch) -> int:
    return sum(leaf.nbytes for _, leaf in leaves(batch) if is_numeric(leaf))


def joined(batches: Sequence[Batch]) -> Batch:
    """One batch of all their samples."""
    parts = [(dict(leaves(batch)), size_of(batch)) for batch in batches]

    def whole(path: Path, first: Any) -> Any:
        if not is_numeric(first):
            return first
        if all(np.shape(part.get(path, ()))[:1] == (size,) for part, size in parts):
            return joined_leaf([part[path] for part, _ in parts], path)
        return NotOneForEachSample()

    return mapped(batches[0], whole)


def first_of(batch: Batch, count: int) -> Batch:
    def cut(_: Path, leaf: Any) -> Any:
        return leaf[:count] if isinstance(leaf, list) or np.ndim(leaf) else leaf

    return mapped(batch, cut)
