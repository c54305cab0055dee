"""Batches that only the script can read, in their order: tf.data, a PyDataset, a generator."""

import contextlib
import functools
import itertools
import random
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from covey.arrays import checksum_of
from covey.batches import Batch, is_numeric, leaves
from covey.errors import UsageError
from covey.feeding.chance import Chance, Strand
from covey.feeding.collating import copied, size_of, stacked
from covey.feeding.deliveries import Form, encoded_batch
from covey.feeding.fed import FedSource, Manifest, enough_of
from covey.feeding.passes import in_epochs
from covey.feeding.readers import users_code
from covey.feeding.spool import Spool
from covey.feeding.storing import store
from covey.feeding.terms import Terms

ENDLESS = -1  # as tf.data counts


class IterableSource(FedSource):
    """Its first batches are kept for their turn, so none is read twice or lost."""

    def __init__(self, iterable: Any, terms: Terms) -> None:
        super().__init__(terms)
        self._iterable = iterable
        self._steps = length_of(iterable)
        self._refuse_wrong_length()
        is_tensorflows = hasattr(iterable, "cardinality")
        chance = Chance.of() if is_tensorflows else Chance.of(iterable)
        self._strand = Strand(chance, self.record.first_states(chance))
        self._first_pass = self._new_pass()
        self.batch_size = largest_batch(self, [size_of(batch) for batch in self.batches])

    def _refuse_wrong_length(self) -> None:
        terms, iterable = self.terms, self._iterable
        is_endless = hasattr(iterable, "cardinality") and iterable.cardinality() == ENDLESS
        if is_endless and (terms.divides or not terms.steps):
            remedy = "leave repeat() out" if terms.divides else f"give {terms.name_of_steps}="
            raise UsageError(f"the data repeats for ever, so {remedy}")
        has_epochs = terms.trains and not terms.steps and (terms.number("epochs") or 1) > 1
        if has_epochs and isinstance(iterable, Iterator):
            raise UsageError(
                "a generator can be read only once. For several epochs make it endless and give "
                "steps_per_epoch=, or give an object with __iter__"
            )

    def _new_pass(self) -> Iterator[Batch]:
        """It draws its random numbers apart from the script's."""
        batches = None
        while True:
            with self._strand.drawing(), users_code("the data's iterator"):
                batches = iter(self._iterable) if batches is None else batches
                taken = list(itertools.islice(batches, 1))
            if not taken:
                return
            if size_of(batch := copied(taken[0])):
                yield batch
            elif not any(is_numeric(leaf) and leaf.ndim for _, leaf in leaves(batch)):
                raise UsageError("an iterable must give batches, with a row for each sample")

    def first_batches(self) -> list[Batch]:
        return enough_of(itertools.islice(self._first_pass, self.terms.steps))

    def first_batches_again(self) -> list[Batch] | None:
        if isinstance(self._iterable, Iterator):
            return None
        if isinstance(self._iterable, KerasBatches):
            self._iterable.start_again()
        return enough_of(itertools.islice(self._new_pass(), self.terms.steps))

    def count(self) -> int | None:
        return None

    def steps_per_epoch(self, batch_size: int) -> int | None:
        return self._steps

    def length(self) -> str:
        return f"{'an unknown number of' if self._steps is None else self._steps} batches"

    def checksum(self) -> str:
        """Tasks that train together need not have one seed, so their batches may differ."""
        values = [leaf for _, leaf in leaves(self.example()) if is_numeric(leaf)]
        parts = values if self.terms.purpose == "use" else [array.shape[1:] for array in values]
        return checksum_of(self.length(), *parts)

    @contextlib.contextmanager
    def supplying(self, folder: Path, form: Form) -> Iterator[Manifest]:
        first = itertools.chain(self.batches, self._first_pass)
        if self.terms.trains:
            with self._spooling(folder, form, first):
                yield {"kind": "spooled", "batch_size": self.batch_size, "steps": self._steps}
            return
        most = None if self.terms.divides else self.terms.steps
        store(folder, form, itertools.islice(first, most))
        if self.terms.divides and not isinstance(self._iterable, Iterator):
            self._require_same_samples(form)
        yield {"kind": "whole"} if self.terms.purpose == "validation" else {}

    def _spooling(
        self, folder: Path, form: Form, first: Iterator[Batch]
    ) -> contextlib.AbstractContextManager[None]:
        if self.terms.options.get("class_weights") == "balanced":
            raise UsageError("class_weights='balanced' needs all the labels at once; give a list")
        passes = itertools.chain([first], (self._new_pass() for _ in itertools.count()))
        batches = in_epochs(functools.partial(next, passes), self.terms.steps)
        encode = functools.partial(encoded_batch, form, largest=self.batch_size or 0)
        return Spool(folder / "spool", batches, encode).running()

    def _require_same_samples(self, form: Form) -> None:
        """In whatever order."""

        def checksum() -> int:
            arrays = (form.of_batch(batch, "the data") for batch in self._new_pass())
            samples = (sample for some in arrays for sample in zip(*some, strict=True))
            return sum(int(checksum_of(*map(np.asarray, sample)), 16) for sample in samples)

        if checksum() != checksum():
            raise UsageError(
                "this data gives other samples in each pass, so none can be held out of it; give "
                "a Dataset, or make an iterable for each part and call fit with validation="
            )


def largest_batch(source: FedSource, seen: Sequence[int]) -> int:
    """That which Covey makes room for."""
    given = source.terms.number("batch_size") if source.terms.trains else None
    if given and given < max(seen):
        raise UsageError(f"the data has batches of {max(seen)}, so leave batch_size={given} out")
    return given or int(source.record.first("batch_size", max(seen)))


def length_of(sized: Any) -> int | None:
    try:
        return len(sized)
    except (TypeError, NotImplementedError):
        return None


class KerasBatches:
    """A PyDataset, as `Model.fit` goes through it."""

    def __init__(self, dataset: Any, shuffles: bool) -> None:
        self._dataset, self._shuffles = dataset, shuffles
        self.start_again()

    def __len__(self) -> int:
        count = self._dataset.num_batches if hasattr(self._dataset, "num_batches") else None
        return len(self._dataset) if count is None else int(count)

    def __iter__(self) -> Iterator[Any]:
        if hasattr(self._dataset, "on_epoch_begin"):
            self._dataset.on_epoch_begin()
        order: Iterable[int] = itertools.count()
        if (count := length_of(self)) is not None:
            order = indices = list(range(count))
            if self._shuffles:
                random.Random(self._epoch).shuffle(indices)
        yield from (self._dataset[index] for index in order)
        self._dataset.on_epoch_end()
        self._epoch += 1

    def start_again(self) -> None:
        """Keras ends an epoch before it begins the first, and a data set may count on that."""
        self._dataset.on_epoch_end()
        self._epoch = 1


class Batched:
    """An IterableDataset, which gives single samples."""

    def __init__(self, dataset: Any, size: int) -> None:
        self._dataset, self._size = dataset, size

    def __len__(self) -> int:
        return -(-len(self._dataset) // self._size)

    def __iter__(self) -> Iterator[Batch]:
        items = iter(self._dataset)
        while some := list(itertools.islice(items, self._size)):
            yield stacked(some)
