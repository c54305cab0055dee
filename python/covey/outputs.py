"""What a traced model returns, and where the program has it."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from covey.arrays import Array
from covey.batches import Batch, Channels, Path


@dataclass(frozen=True)
class Output:
    """One leaf of what the model returns."""

    path: Path
    sides: tuple[int, ...]
    """Of one sample."""
    channels: Channels

    @property
    def count(self) -> int:
        """Of its values for a sample or a pixel."""
        if self.channels == "none" or not self.sides:
            return 1
        return self.sides[0 if self.channels == "first" else -1]

    def restored(self, array: Array) -> Array:
        """From the program's layout. The sides of a map may be others than those of training."""
        if self.channels == "first":
            array = np.moveaxis(array, -1, 1)
        if array.ndim == 1 + len(self.sides):
            return array
        is_map = self.channels == "none" and array.ndim > 2
        return array[..., 0] if is_map else array.reshape(len(array), *self.sides)


def by_path(outputs: Sequence[Output], arrays: Sequence[Array]) -> dict[Path, Array]:
    return {each.path: each.restored(array) for each, array in zip(outputs, arrays, strict=True)}


def nested(found: Mapping[Path, Array]) -> Batch:
    """In tuples and dictionaries, for want of the model that knows its own containers."""
    if () in found:
        return found[()]
    groups = itertools.groupby(found.items(), lambda leaf: leaf[0][0])
    parts = {key: nested({path[1:]: array for path, array in group}) for key, group in groups}
    return tuple(parts.values()) if all(isinstance(key, int) for key in parts) else parts
