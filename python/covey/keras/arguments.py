"""The arguments of `Model.fit`, as data and options of the program."""

import dataclasses
import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from covey.batches import Batch, leaves, mapped
from covey.commands import Options
from covey.errors import UsageError
from covey.sources import Arrays, Source

BATCH_SIZE = 32
EPOCHS = 10  # as for all other models
COUNTS = ("steps_per_epoch", "validation_steps")


@dataclass(frozen=True)
class Arguments:
    """Those that the program has no option of that name for."""

    validation_data: Any = None
    validation_split: float = 0.0
    validation_steps: int | None = None
    validation_freq: int = 1
    validation_batch_size: int | None = None
    initial_epoch: int = 0
    class_weight: Mapping[int, float] | None = None
    sample_weight: Any = None
    verbose: int | str = "auto"

    def __post_init__(self) -> None:
        if not 0 <= self.validation_split < 1:
            raise UsageError(f"validation_split must be below 1, not {self.validation_split}")
        if not isinstance(self.validation_freq, numbers.Integral):
            raise UsageError("validation_freq must be one number, as Covey validates at even steps")
        if self.class_weight is not None and not isinstance(self.class_weight, Mapping):
            raise UsageError("class_weight must be a dictionary, such as {0: 1.0, 1: 5.0}")
        if self.class_weight is not None and self.sample_weight is not None:
            raise UsageError("give class_weight or sample_weight, but not both")

    @classmethod
    def apart_from(cls, keywords: Options) -> tuple["Arguments", Options]:
        """Them, and the other keywords. None stands for the default."""
        names = {member.name for member in dataclasses.fields(cls)}
        keywords = {n: whole(v) if n in COUNTS else v for n, v in keywords.items()}
        own: dict[str, Any] = {n: v for n, v in keywords.items() if n in names and v is not None}
        return cls(**own), {n: v for n, v in keywords.items() if n not in names}

    def are_given(self) -> bool:
        """Whether any is, that changes the training or its scores."""
        members = (each for each in dataclasses.fields(self) if each.name != "verbose")
        return any(getattr(self, each.name) is not each.default for each in members)

    def options(self, given: Options, first_epoch: int) -> Options:
        """`first_epoch` is Keras's number for the first epoch of the run."""
        options = {
            "val_batch_size": self.validation_batch_size,
            "validation_steps": self.validation_steps,
        }
        if first_epoch % self.validation_freq:
            raise UsageError("initial_epoch must be a multiple of validation_freq")
        if first_epoch:
            epochs: Any = given.get("epochs") or EPOCHS
            if epochs <= first_epoch:
                raise UsageError(f"epochs={epochs} leaves none after initial_epoch={first_epoch}")
            options["epochs"] = epochs - first_epoch
        if self.validation_freq > 1:
            options["val_every"] = self.validation_freq
        return {name: value for name, value in options.items() if value is not None}

    def divided(self, source: Arrays) -> tuple[Source, Source]:
        """The tail is for validation."""
        count = source.count() or 0
        cut = math.floor(count * (1.0 - self.validation_split))
        if cut in (0, count):
            raise UsageError(
                f"validation_split={self.validation_split} leaves one side of {count} samples empty"
            )
        return rows_of(source, slice(cut)), rows_of(source, slice(cut, None))

    def shortened(self, validation: Source, batch_size: int) -> Source:
        """To `validation_steps`. Data that brings its batches does that itself."""
        if self.validation_steps is None or not isinstance(validation, Arrays):
            return validation
        size = self.validation_batch_size or batch_size
        return rows_of(validation, slice(self.validation_steps * size))


def whole(count: object) -> object:
    """Scripts compute their steps as in `np.ceil(samples / 32)`."""
    is_whole = isinstance(count, float | np.floating) and float(count).is_integer()
    return int(cast(float, count)) if is_whole else count


def rows_of(source: Arrays, rows: slice) -> Arrays:
    if len({len(array) for _, array in leaves(source.batch)}) > 1:
        raise UsageError("x, y and sample_weight differ in their numbers of samples")
    return Arrays(mapped(source.batch, lambda _, array: array[rows]))


def member(value: object, count: int | None) -> Batch:
    """x, y or their weights, for a model with so many inputs or outputs, if that is known.

    A list of arrays has one for each of those. For a model with one, it may be the samples.
    """
    if not isinstance(value, list) or not all(getattr(part, "ndim", 0) for part in value):
        return value
    if count == 1:
        return value[0] if len(value) == 1 else value
    return tuple(value)
