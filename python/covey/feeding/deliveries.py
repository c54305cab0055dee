"""Samples as the program takes them; src/data/feeding/delivery.cpp reads these bytes."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from covey.arrays import Array
from covey.batches import Batch, Field, is_numeric, located, spelled
from covey.errors import UsageError
from covey.feeding.collating import ONE_SIZE, as_numpy, stacked
from covey.uneven import Rows

ALIGNMENT = 64


class Form:
    """The fields of some data, with the shapes and types that its first samples have shown."""

    def __init__(self, fields: Sequence[Field], sample: Batch, takes_any_size: bool) -> None:
        self.takes_any_size = takes_any_size
        self.fields = [f for f in located(fields, sample) if not f.is_target or f.is_in(sample)]
        self._models = [numbers_in(field, sample)[:0].copy() for field in self.fields]

    def of_batch(self, batch: Batch, title: str) -> list[Array]:
        arrays = [
            self._fitted(leaf_in(batch, field), model, f"{spelled(field.path)} of {title}")
            for field, model in zip(self.fields, self._models, strict=True)
        ]
        if len(sizes := sorted({len(array) for array in arrays})) > 1:
            raise UsageError(f"the arrays of {title} have {sizes[0]} and {sizes[-1]} samples")
        return self._canonical(arrays)

    def of_batches(self, batches: Sequence[Batch], title: str) -> list[Rows]:
        return rows_of([self.of_batch(batch, title) for batch in batches])

    def of_items(self, items: Sequence[Any], keys: Sequence[object]) -> Sequence[Rows]:
        """It looks at nothing in them but the fields, unless one of those is computed."""
        if self.takes_any_size:
            return rows_of([self._of_item(*pair) for pair in zip(items, keys, strict=True)])
        if any(type(field) is not Field for field in self.fields):
            return self.of_batch(stacked(items), "the data set")
        arrays = []
        for field, model in zip(self.fields, self._models, strict=True):
            arrays.append(rows := np.empty((len(items), *model.shape[1:]), model.dtype))
            for i, item in enumerate(items):
                leaf = leaf_at(item, field.path)
                if not is_numeric(leaf) or (leaf.shape, leaf.dtype) != (rows.shape[1:], rows.dtype):
                    name = f"{spelled(field.path)} of the data set's item {keys[i]}"
                    leaf = self._fitted(as_batch(leaf), model, name)[0]
                rows[i] = leaf
        return self._canonical(arrays)

    def _of_item(self, item: Any, key: object) -> list[Array]:
        title = f"the data set's item {key}"
        if any(type(field) is not Field for field in self.fields):
            return self.of_batch(stacked([item]), title)
        arrays = [
            self._fitted(as_batch(leaf_at(item, f.path)), model, f"{spelled(f.path)} of {title}")
            for f, model in zip(self.fields, self._models, strict=True)
        ]
        return self._canonical(arrays)

    def _fitted(self, leaf: Any, model: Array, name: str) -> Array:
        if not is_numeric(leaf) or leaf.ndim == 0:
            raise UsageError(f"{name} is missing, or is no array of numbers as the first was")
        if leaf.shape[1:] != model.shape[1:] and not (
            self.takes_any_size and leaf.ndim == model.ndim
        ):
            raise UsageError(
                f"{name} has the shape {leaf.shape[1:]} for a sample, but the first samples had "
                f"{model.shape[1:]}. {ONE_SIZE}"
            )
        array: Array = leaf.astype(model.dtype, copy=False)
        if array is not leaf and model.dtype.kind != "f" and not np.array_equal(array, leaf):
            raise UsageError(f"{name} is {leaf.dtype}, but the first samples were {model.dtype}")
        return array

    def encoded(self, arrays: Sequence[Rows], **header: object) -> list[bytes | memoryview]:
        """In pieces, which are to be written one after the other."""
        if self.takes_any_size:
            header["shapes"] = [[row.shape for row in rows] for rows in arrays]
        line = json.dumps({"count": len(arrays[0]), **header}).encode()
        pieces: list[bytes | memoryview] = [line + b" " * (-(len(line) + 1) % ALIGNMENT) + b"\n"]
        for rows in arrays:
            parts = rows if isinstance(rows, list) else [rows]
            pieces += [np.ascontiguousarray(part).reshape(-1).view(np.uint8).data for part in parts]
            pieces.append(bytes(-sum(part.nbytes for part in parts) % ALIGNMENT))
        return pieces

    def _canonical(self, arrays: list[Array]) -> list[Array]:
        bare = (Field(field.name, (), field.channels) for field in self.fields)
        return [field.canonical(array) for field, array in zip(bare, arrays, strict=True)]


def numbers_in(field: Field, batch: Batch) -> Array:
    leaf: Array = field.leaf(batch)
    if is_numeric(leaf) and leaf.ndim:
        return leaf
    raise UsageError(
        f"the model takes {spelled(field.path)}, which is no array of numbers with a row of one "
        "size for each sample. A Dataset gives single samples, and an iterable gives batches"
    )


def leaf_in(batch: Batch, field: Field) -> Any:
    return field.leaf(batch) if field.is_in(batch) else None


def leaf_at(item: Any, path: Sequence[int | str]) -> Any:
    try:
        for key in path:
            item = item[key]
    except (LookupError, TypeError):
        return None
    return as_numpy(item)


def as_batch(leaf: Any) -> Any:
    return leaf[np.newaxis] if is_numeric(leaf) else leaf


def rows_of(batches: Sequence[list[Array]]) -> list[Rows]:
    """For each field, those of all the batches."""
    return [
        np.concatenate(arrays)
        if len({array.shape[1:] for array in arrays}) == 1
        else [row for array in arrays for row in array]
        for arrays in zip(*batches, strict=True)
    ]


def encoded_batch(
    form: Form, batch: Batch, step: int, epochs_done: int, largest: int
) -> list[bytes | memoryview]:
    title = f"the batch of step {step + 1}"
    arrays = form.of_batch(batch, title)
    if not 0 < (size := len(arrays[0])) <= largest:
        raise UsageError(
            f"{title} has {size} samples, but Covey has made room for 1 to {largest}, as the first "
            "batches had; batch_size= says how large the largest is"
        )
    return form.encoded(arrays, title=title, epochs_done=epochs_done)
