"""Samples that differ in size, as the program takes and gives them.

They lie end to end in an array NAME, and NAME_shapes has the sides of each.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from covey.arrays import Array, save_array
from covey.batches import Batch, is_numeric, leaves, mapped
from covey.commands import spelled

Rows = Array | list[Array]
"""One for each sample. It is a list if they may differ in size."""


def save_rows(folder: Path, name: str, rows: Rows) -> None:
    if not isinstance(rows, list) or len({row.shape for row in rows}) == 1:
        return save_array(folder, name, rows)
    save_array(folder, f"{name}_shapes", [row.shape for row in rows])
    kind = np.result_type(*{row.dtype for row in rows})
    facts = {"descr": kind.str, "fortran_order": False, "shape": (sum(row.size for row in rows),)}
    with (folder / f"{name}.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, facts)
        file.writelines(row.astype(kind, copy=False).tobytes() for row in rows)
    return None


def load_rows(file: Path) -> Rows:
    values: Array = np.load(file)
    shapes = file.with_name(f"{file.stem}_shapes.npy")
    return rows_in(values, np.load(shapes).tolist()) if shapes.exists() else values


def rows_in(values: Array, shapes: Sequence[Sequence[int]]) -> list[Array]:
    ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])
    parts = np.split(values, ends[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


def differ_in_size(value: object) -> bool:
    """Whether it is a list of such samples."""
    if not isinstance(value, list) or not all(getattr(row, "ndim", 0) for row in value):
        return False
    return len({row.ndim for row in value}) == 1 < len({tuple(row.shape) for row in value})


def evened(batches: Sequence[Batch]) -> list[Batch]:
    """With their samples cut down to the least sides among them, so that they can be joined."""
    least: dict[object, Any] = {}
    for path, leaf in (pair for batch in batches for pair in leaves(batch)):
        if is_numeric(leaf):
            key = path, leaf.ndim
            least[key] = tuple(map(min, least.get(key, leaf.shape[1:]), leaf.shape[1:]))

    def cut(path: object, leaf: Any) -> Any:
        if not is_numeric(leaf) or leaf.ndim == 0:
            return leaf
        return leaf[(slice(None), *map(slice, least[path, leaf.ndim]))]

    return [mapped(batch, cut) for batch in batches]


def as_patches(batch: Batch, patch: object) -> Batch:
    """A batch in PyTorch's layout, with the sides that `patch=` gives its pictures and maps."""
    first = next((leaf for _, leaf in leaves(batch) if is_numeric(leaf) and leaf.ndim > 2), None)
    if not patch or first is None:
        return batch
    sides = first.shape[2:]
    wanted = (list(map(int, re.findall(r"\d+", spelled(patch)))) * len(sides))[: len(sides)]

    def cut(_: object, leaf: Any) -> Any:
        if not is_numeric(leaf) or leaf.shape[1:][-len(sides) :] != sides:
            return leaf
        for axis, side in enumerate(wanted, leaf.ndim - len(sides)):
            leaf = leaf.take(range(side), axis, mode="wrap")
        return leaf

    return mapped(batch, cut)
