"""What a call is given as its data."""

import abc
import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from covey.arrays import as_array, checksum_of, is_path, save_array
from covey.batches import Batch, Field, leaves, located, mapped
from covey.commands import Options, spelled
from covey.errors import UsageError
from covey.uneven import differ_in_size, evened, save_rows

Purpose = Literal["train", "validation", "use"]
EXAMPLES = 8
MEMBERS = ("x", "y", "sample_weight")


class Source(abc.ABC):
    batch_size: int | None = None
    """If it brings its own."""

    @abc.abstractmethod
    def example(self) -> Batch:
        """Its first few samples, always the same. None if only the program can read them."""

    @abc.abstractmethod
    def count(self) -> int | None:
        """Of its samples, if that is known."""

    def steps_per_epoch(self, batch_size: int) -> int | None:
        return None if (count := self.count()) is None else -(-count // batch_size)

    def note_trained(self, steps: int) -> None:  # noqa: B027
        """Comes on every task, once a run has taken so many."""

    @abc.abstractmethod
    def checksum(self) -> str: ...

    @abc.abstractmethod
    def handed_over(
        self, folder: Path, fields: Sequence[Field], purpose: Purpose
    ) -> contextlib.AbstractContextManager[Options]:
        """The options with which the program reads these fields. The folder does not exist yet."""


class Files(Source):
    """Data on disk, which is read as on the command line."""

    def __init__(self, path: object, labels: object = None) -> None:
        self._path, self._labels = spelled(path), None if labels is None else spelled(labels)

    def example(self) -> Batch:
        return None

    def count(self) -> int | None:
        return None

    def checksum(self) -> str:
        return checksum_of(self._path, self._labels)

    @contextlib.contextmanager
    def handed_over(
        self, folder: Path, fields: Sequence[Field], purpose: Purpose
    ) -> Iterator[Options]:
        is_validation = purpose == "validation"
        yield {"val": self._path} if is_validation else {"data": self._path, "labels": self._labels}


class Arrays(Source):
    """All the samples as one batch, in memory."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch

    @classmethod
    def of(cls, *members: object) -> "Arrays":
        """x, and perhaps y and weights. Each is an array, or a tuple or dictionary of them."""
        return cls(tuple(map(arrays_in, members, MEMBERS)))

    def example(self) -> Batch:
        return mapped(self.batch, lambda _, array: array[:EXAMPLES])

    def count(self) -> int | None:
        return next(len(array) for _, array in leaves(self.batch))

    def checksum(self) -> str:
        return checksum_of(*(part for leaf in leaves(self.batch) for part in leaf))

    @contextlib.contextmanager
    def handed_over(
        self, folder: Path, fields: Sequence[Field], purpose: Purpose
    ) -> Iterator[Options]:
        """The program maps these files, once on each node."""
        for field in located(fields, self.batch):
            if not field.is_target or field.is_in(self.batch):
                save_array(folder, field.name, field.canonical(self.batch))
        yield {"val" if purpose == "validation" else "data": folder}


class Uneven(Source):
    """Samples in memory that differ in size. x is a list of them, and y is a list or an array."""

    def __init__(self, *members: Any) -> None:
        count = len(members[0])
        columns = [single_rows(*pair, count) for pair in zip(members, MEMBERS, strict=False)]
        self._samples = list(zip(*columns, strict=True))
        """Each as a batch of one."""

    def example(self) -> Batch:
        members = zip(*evened(self._samples[:EXAMPLES]), strict=True)
        return tuple(None if rows[0] is None else np.concatenate(rows) for rows in members)

    def count(self) -> int | None:
        return len(self._samples)

    def checksum(self) -> str:
        return checksum_of(*(leaf for _, leaf in leaves(self._samples)))

    @contextlib.contextmanager
    def handed_over(
        self, folder: Path, fields: Sequence[Field], purpose: Purpose
    ) -> Iterator[Options]:
        first = self._samples[0]
        for field in located(fields, first):
            if not field.is_target or field.is_in(first):
                save_rows(folder, field.name, [field.canonical(one)[0] for one in self._samples])
        yield {"val" if purpose == "validation" else "data": folder}


def single_rows(member: Any, name: str, count: int) -> list[Any]:
    if member is None:
        return [None] * count
    if differ_in_size(member):
        rows = [as_array(row, f"{name}[{i}]")[np.newaxis] for i, row in enumerate(member)]
    else:
        rows = list(as_array(member, name)[:, np.newaxis])
    if len(rows) != count:
        raise UsageError(f"x has {count} samples, but {name} has {len(rows)}")
    return rows


def arrays_in(value: object, name: str) -> Batch:
    """A list is one array, of its samples, as is a tuple of anything but arrays."""
    if isinstance(value, Mapping):
        return {key: arrays_in(part, f"{name}[{key!r}]") for key, part in value.items()}
    if isinstance(value, tuple) and all(getattr(part, "ndim", 0) for part in value):
        return tuple(arrays_in(part, f"{name}[{i}]") for i, part in enumerate(value))
    return None if value is None else as_array(value, name)


def plain_source(x: object, y: object = None, weights: object = None) -> Source:
    if y is not None and is_path(y) != is_path(x):
        raise UsageError("x and y must both be arrays, or both be paths")
    if is_path(x):
        return Files(x, y)
    kind = Uneven if differ_in_size(x) else Arrays.of
    return kind(x, y) if weights is None else kind(x, y, weights)
