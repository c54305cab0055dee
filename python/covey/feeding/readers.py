"""What a worker does for the program's requests."""

import contextlib
import functools
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from covey.batches import Batch
from covey.errors import Error
from covey.feeding.chance import Chance
from covey.feeding.collating import copied, stacked
from covey.feeding.deliveries import Form, encoded_batch
from covey.feeding.order import Keys, Order, Plan

SCORED = -1  # in place of a position in the stream of training samples


@contextlib.contextmanager
def users_code(name: str) -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except (Exception, SystemExit) as error:
        raise Error(failure_of(name, error)) from error


def failure_of(name: str, error: BaseException) -> str:
    return f"{name} raised an exception:\n{''.join(traceback.format_exception(error)).rstrip()}"


@dataclass
class Items:
    """A data set, of which an item is a function of its key and of a seed."""

    dataset: Any
    collate: Callable[[list[Any]], Any] | None = None
    start_worker: Callable[[int], None] | None = None

    @functools.cached_property
    def chance(self) -> Chance:
        return Chance.of(self.dataset, self.collate)

    def item(self, key: Any, *seed: object) -> Any:
        self.chance.seed(*seed)
        try:
            return self.dataset[key]
        except (Exception, SystemExit) as error:
            raise Error(failure_of(f"the data set's item {key}", error)) from error

    def batch(self, keys: Keys, *seed: object) -> Batch:
        items = [self.item(key, *seed, i) for i, key in enumerate(keys)]
        if self.collate is None:
            return stacked(items)
        self.chance.seed(*seed)
        with users_code("the loader's collate_fn"):
            return copied(self.collate(items))


@dataclass
class Reader:
    items: Items
    keys: Sequence[Any]
    """Of the samples as they are scored, by row."""
    plan: Plan | None = None
    """Of a loader that is trained on."""

    def prepare(self, form: Form, batch_size: int) -> None:
        """Comes before the workers are forked."""
        self._form, self._batch_size = form, batch_size
        self._order = Order(self.plan) if self.plan else None
        self.items.chance.seed()

    def begin(self, worker: int, workers: int) -> None:
        if self.items.start_worker is None:
            return
        # PyTorch has no public way to answer `get_worker_info`, which such functions call.
        module = sys.modules["torch"].utils.data._utils.worker
        facts = {"id": worker, "num_workers": workers, "seed": 0, "dataset": self.items.dataset}
        module._worker_info = module.WorkerInfo(**facts)
        with users_code("the loader's worker_init_fn"):
            self.items.start_worker(worker)
        module._worker_info = None
        del self.items.chance  # it may have made generators

    def samples(self, seed: int, numbers: list[int]) -> list[bytes | memoryview]:
        """The numbers are a row and a position for each."""
        keys, items = [], []
        for row, position in zip(numbers[::2], numbers[1::2], strict=True):
            keys.append(key := self._key(row, position))
            path = ("scored", row) if position == SCORED else (seed, position)
            items.append(self.items.item(key, *path))
        names = ",".join(str(key).replace(",", "") for key in keys)
        return self._form.encoded(
            self._form.of_items(items, keys), title="the data set", keys=names
        )

    def batch(self, seed: int, numbers: list[int]) -> list[bytes | memoryview]:
        assert self._order is not None
        [step] = numbers
        keys, epochs_done = self._order.at(step)
        batch = self.items.batch(keys, seed, step)
        return encoded_batch(self._form, batch, step, epochs_done, self._batch_size)

    def _key(self, row: int, position: int) -> Any:
        if position == SCORED or self._order is None:
            return self.keys[row]
        step, place = divmod(position, self._batch_size)
        keys = self._order.at(step)[0]
        if place >= len(keys):
            raise Error("the loader's sampler gives another number of samples than its length")
        return keys[place]
