"""The leaves of a batch that a Keras model reads. A batch is x, (x, y) or (x, y, weights)."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from covey.batches import Batch, Channels, Field, is_numeric, leaves
from covey.errors import UsageError
from covey.keras.layers import gives_channels_first, takes_channels_first

X, Y, WEIGHTS = 0, 1, 2
MEMBERS = ("x", "y", "sample_weight")


@dataclass(frozen=True)
class Weights(Field):
    """Those of the samples. A batch that has none has ones, or those of its classes."""

    sides: tuple[int, ...] = ()
    by_class: tuple[tuple[int, float], ...] = ()

    def is_in(self, batch: Batch) -> bool:
        return bool(leaves_of(batch, Y) or leaves_of(batch, WEIGHTS))

    def leaf(self, batch: Batch) -> Any:
        if super().is_in(batch):
            return super().leaf(batch)
        if not self.by_class:
            return np.ones((len(next(leaves(batch))[1]), *self.sides), np.float32)
        classes = classes_in(np.asarray(next(iter(leaves_of(batch, Y).values()))))
        weights = np.ones(classes.shape, np.float32)
        for label, weight in self.by_class:
            weights[classes == label] = weight
        return weights


def classes_in(y: Any) -> Any:
    """Of labels, or of rows of probabilities."""
    if y.ndim > 1:
        y = y[..., 0] if y.shape[-1] == 1 else y.argmax(-1)
    return np.round(y.astype(np.float32))


def leaves_of(batch: Batch, member: int) -> dict[Any, Any]:
    """By their paths. A batch that is no tuple is all x."""
    is_tuple = isinstance(batch, tuple | list)
    return {path: leaf for path, leaf in leaves(batch) if (path[0] if is_tuple else X) == member}


def weight_fields(
    example: Batch, validation: Batch, by_class: Mapping[int, float] | None
) -> list[Field]:
    given, targets = leaves_of(example, WEIGHTS), leaves_of(example, Y)
    if by_class is not None:
        if given or len(targets) != 1:
            raise UsageError("class_weight needs one array of targets, and no other weights")
        sides = classes_in(next(iter(targets.values()))).shape[1:]
        pairs = tuple((int(label), float(weight)) for label, weight in by_class.items())
        return [Weights("sample_weight", (WEIGHTS,), channels_of(sides), True, sides, pairs)]
    return [
        Weights(name_for(path), path, channels_of(leaf.shape[1:]), True, leaf.shape[1:])
        for path, leaf in {**leaves_of(validation, WEIGHTS), **given}.items()
    ]


def name_for(path: Sequence[Any]) -> str:
    return Field.at(("sample_weight", *path[1:])).name


def channels_of(sides: Sequence[int]) -> Channels:
    return "last" if not sides or sides[-1] == 1 else "none"


def without_classes(fields: Sequence[Field]) -> list[Field]:
    """Keras weighs the classes only in training."""
    return [dataclasses.replace(f, by_class=()) if isinstance(f, Weights) else f for f in fields]


def data_fields(model: Any, example: Batch) -> list[Field]:
    """For all numbers in x and y. A target with the sides of the first input is a mask."""
    inputs, targets = (
        {path: leaf for path, leaf in leaves_of(example, member).items() if is_numeric(leaf)}
        for member in (X, Y)
    )
    if not inputs:
        raise UsageError("x has no array of numbers")
    takes: Channels = "first" if takes_channels_first(model) else "last"
    gives: Channels = "first" if gives_channels_first(model) else "last"
    first = next(iter(inputs.values())).shape
    sides = first[2:] if takes == "first" else first[1:-1]
    return [
        *(Field.at(path, takes) for path in inputs),
        *(Field.at(p, "none" if y.shape[1:] == sides else gives, True) for p, y in targets.items()),
    ]


def in_order(fields: Sequence[Field], member: int, names: Sequence[str]) -> list[str]:
    """The arrays for a model's inputs or outputs: by their keys, or else by their places."""
    own = [field for field in fields if field.path[0] == member]
    keyed = {field.path[-1]: field.name for field in own}
    if all(name in keyed for name in names):
        return [keyed[name] for name in names]
    if len(own) != len(names) or (own[1:] and any(isinstance(key, str) for key in keyed)):
        raise UsageError(f"{MEMBERS[member]} must have an array for each of {', '.join(names)}")
    return [field.name for field in own]
