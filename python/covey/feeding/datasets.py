"""Data whose items can be had by their keys, in workers beside the ranks."""

import contextlib
import pickle
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from covey.arrays import checksum_of
from covey.batches import Batch, is_numeric, leaves
from covey.errors import UsageError
from covey.feeding import workers
from covey.feeding.collating import bytes_of
from covey.feeding.deliveries import Form
from covey.feeding.fed import MOST_SAMPLES, FedSource, Manifest, enough_of
from covey.feeding.order import Keys
from covey.feeding.pickling import Pickled
from covey.feeding.readers import Items, Reader
from covey.feeding.terms import Terms

MOST_BYTES_FOR_CLASSES = 1 << 26


class Unpicklable(UsageError):
    pass


class DatasetSource(FedSource):
    """Covey decides its order and its batches."""

    def __init__(self, reader: Reader, terms: Terms, workers: int = 0) -> None:
        super().__init__(terms)
        self.reader = reader
        self._workers = terms.number("workers") or workers
        try:  # before any item is read, which may open files
            self._pickled = Pickled(reader)
        except (TypeError, ValueError, RuntimeError, pickle.PicklingError) as error:
            raise Unpicklable(
                f"the data set cannot be sent to the workers beside the ranks: {error}. Open such "
                "things when __getitem__ is first called, or wrap it in a DataLoader"
            ) from None

    @classmethod
    def of(cls, dataset: Any, terms: Terms) -> "DatasetSource":
        most = None if terms.purpose == "train" or not terms.steps else terms.steps
        keys = range(len(dataset))[: most and most * terms.batch_size]
        return cls(Reader(Items(dataset), keys), terms)

    def count(self) -> int | None:
        return len(self.reader.keys)

    def length(self) -> str:
        return f"{self.count()} samples"

    def checksum(self) -> str:
        """With the values of a few items, unless they are random in spite of their seeds."""
        one, other = (checksum_of(*numbers_of(self._read(self.first_keys()[:4]))) for _ in "12")
        return checksum_of(self.length(), one if one == other else "")

    def first_keys(self) -> list[Keys]:
        """They are spread, since a data set may be sorted by its classes."""
        keys = self.reader.keys
        rows = random.Random(0).sample(range(len(keys)), min(len(keys), MOST_SAMPLES))
        return [[keys[row]] for row in rows]

    def first_batches(self) -> list[Batch]:
        with self.reader.items.chance.kept():
            batches = enough_of(self._each(self.first_keys()))
        room = MOST_BYTES_FOR_CLASSES // bytes_of(batches[0]) if batches else 0
        keys = one_of_each_class(self.reader)
        return batches + self._read([[key] for key in keys] if len(keys) <= room else [])

    def first_batches_again(self) -> list[Batch] | None:
        return self.first_batches()

    def _each(self, groups: list[Keys]) -> Iterator[Batch]:
        return (self.reader.items.batch(keys, "sample", i) for i, keys in enumerate(groups))

    def _read(self, groups: list[Keys]) -> list[Batch]:
        with self.reader.items.chance.kept():
            return list(self._each(groups))

    def manifest(self) -> Manifest:
        return {"kind": "dataset", "count": self.count()}

    @contextlib.contextmanager
    def supplying(self, folder: Path, form: Form) -> Iterator[Manifest]:
        self._pickled.save(folder)
        (folder / workers.FORM).write_bytes(pickle.dumps((form, self.batch_size)))
        workers.write_program(folder)
        yield {**self.manifest(), "workers": self._workers}


def numbers_of(batches: list[Batch]) -> list[Any]:
    return [leaf for _, leaf in leaves(batches) if is_numeric(leaf)]


def one_of_each_class(reader: Reader) -> list[int]:
    """Where the data set lists its labels, as those of torchvision do."""
    labels: Any = getattr(reader.items.dataset, "targets", None)
    is_listed = isinstance(labels, list) or getattr(labels, "ndim", 0) == 1
    if not is_listed or len(labels) != len(reader.keys):
        return []
    if not all(np.ndim(y) == 0 and np.asarray(y).dtype.kind in "iu" for y in labels[:MOST_SAMPLES]):
        return []
    return list(map(int, np.unique(labels, return_index=True)[1]))
