"""PyTorch's DataLoader, whose order and batches Covey keeps."""

import contextlib
import itertools
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from covey.arrays import checksum_of
from covey.batches import Field
from covey.commands import Options
from covey.errors import UsageError
from covey.feeding.chance import Strand
from covey.feeding.collating import size_of
from covey.feeding.datasets import DatasetSource, Unpicklable
from covey.feeding.fed import MOST_SAMPLES, Manifest
from covey.feeding.iterables import largest_batch, length_of
from covey.feeding.order import Keys, Plan, Sampling
from covey.feeding.readers import Items, Reader
from covey.feeding.record import Record
from covey.feeding.terms import Terms
from covey.sources import Purpose, Source


def is_loader(value: object) -> bool:
    """Whether it is one that picks items by their keys, and iterates as PyTorch's does."""
    data: Any = sys.modules.get("torch.utils.data")
    if data is None or not isinstance(value, data.DataLoader):
        return False
    loader: Any = value
    has_keys = not isinstance(loader.dataset, data.IterableDataset)
    is_plain = type(loader).__iter__ is data.DataLoader.__iter__
    return has_keys and is_plain and loader.batch_sampler is not None


def loader_source(loader: Any, terms: Terms) -> Source | None:
    """Nothing if only the script can read it."""
    plan = plan_of(loader, terms)
    is_stacked = stacks(loader)
    items = Items(loader.dataset, None if is_stacked else loader.collate_fn, loader.worker_init_fn)
    is_regular = is_stacked and has_equal_batches(loader)
    try:
        if terms.divides:
            return DividedLoader(loader, items, terms) if is_regular else None
        if not (terms.trains or is_regular) or not is_repeatable(plan):
            return None
        return LoaderSource(loader, items, plan, is_regular, terms)
    except Unpicklable:
        return None


def plan_of(loader: Any, terms: Terms) -> Plan:
    scored: Any = terms.validation
    plan = Plan(Sampling.of(loader), None, terms.steps, (loader.dataset,))
    if is_loader(scored):
        plan.validation = Sampling.of(scored)
        if type(scored.sampler) is sys.modules["torch.utils.data"].RandomSampler:
            plan.datasets += (scored.dataset,)
        else:  # so that the workers need no second copy of its data
            plan.validation.batch_sampler = []
    plan.states = Record(terms).first_states(plan.chance())
    return plan


def stacks(loader: Any) -> bool:
    """Whether it does nothing else to its items, so that a rank needs only its own."""
    if getattr(sys.modules.get("monai.data"), "list_data_collate", None) is loader.collate_fn:
        items = Items(loader.dataset)
        with items.chance.kept():
            return not isinstance(items.item(0), list)  # of patches, which it would unpack
    return loader.collate_fn is sys.modules["torch.utils.data"].default_collate


def has_equal_batches(loader: Any) -> bool:
    is_plain = type(loader.batch_sampler) is sys.modules["torch.utils.data"].BatchSampler
    return is_plain and length_of(loader.batch_sampler) is not None


def is_repeatable(plan: Plan) -> bool:
    """Otherwise each worker would come to an order of its own."""
    try:
        return plan.first_pass(MOST_SAMPLES) == plan.first_pass(MOST_SAMPLES)
    except (TypeError, ValueError):  # it cannot be copied, or its keys compared
        return False


class LoaderSource(DatasetSource):
    def __init__(
        self, loader: Any, items: Items, plan: Plan, is_regular: bool, terms: Terms
    ) -> None:
        """Its batches are regular if they are stacked, and of one size but for the last."""
        self._loader, self._plan, self._is_regular = loader, plan, is_regular
        self._steps = length_of(loader.batch_sampler)
        most = MOST_SAMPLES if self._steps is None else None if terms.trains else terms.steps
        self._first_pass = plan.first_pass(most)
        keys = list(itertools.chain(*self._first_pass)) if is_regular else []
        reader = Reader(items, keys, plan if terms.trains else None)
        super().__init__(reader, terms, loader.num_workers)
        self.record.first("generators", plan.chance().kinds())
        self.record.first("states", plan.states)
        self.batch_size = self._largest()

    def _largest(self) -> int:
        given = self.terms.number("batch_size") if self.terms.trains else None
        if not self._is_regular:
            growth = -(-size_of(self.batches[0]) // len(self._first_pass[0]))
            expected = [growth * len(keys) for keys in self._first_pass]
            return largest_batch(self, [*expected, *map(size_of, self.batches)])
        size = int(self._loader.batch_sampler.batch_size)
        if given not in (None, size):
            raise UsageError(f"the loader has batches of {size}, so leave batch_size={given} out")
        return size

    def count(self) -> int | None:
        return len(self.reader.keys) if self._is_regular else None

    def steps_per_epoch(self, batch_size: int) -> int | None:
        return self._steps

    def length(self) -> str:
        return f"{self._steps} batches of {length_of(self._loader.dataset)} samples"

    def checksum(self) -> str:
        """Tasks that train together need not have one seed, so their orders may differ."""
        if self.terms.purpose == "use":
            return checksum_of(super().checksum(), self._first_pass)
        return checksum_of(self.length(), self.batch_size)

    def first_keys(self) -> list[Keys]:
        return super().first_keys() if self._is_regular else self._first_pass

    def manifest(self) -> Manifest:
        if not self.terms.trains:
            return super().manifest()
        kind = "loader" if self._is_regular else "collated"
        sizes = {"count": self.count(), "batch_size": self.batch_size, "steps": self._steps}
        return {"kind": kind, **sizes}

    def note_trained(self, steps: int) -> None:
        """Leaves the sampler's generators where the plain loop would have."""
        chance = self._plan.chance()
        strand = Strand(chance, self._plan.states)
        with strand.drawing():
            before = spelled_states(chance.states())
            taken = itertools.islice(self._plan.batches(), steps)
            epochs = max((done for _, done in taken), default=0)
            if self._plan.validation and epochs:
                next(self._plan.validation.new_pass(epochs - 1), None)
        pairs = zip(strand.states, spelled_states(strand.states), before, strict=True)
        chance.restore([None if now == was else state for state, now, was in pairs])


def spelled_states(states: list[Any]) -> list[str]:
    return [json.dumps(state, default=lambda array: array.tolist()) for state in states]


class DividedLoader(DatasetSource):
    """Its samples are divided into folds, for which its sampler has no order."""

    def __init__(self, loader: Any, items: Items, terms: Terms) -> None:
        data, sampler = sys.modules["torch.utils.data"], loader.batch_sampler.sampler
        self._shuffles = type(sampler) is not data.SequentialSampler
        keys: Sequence[int] = range(len(loader.dataset))
        if type(sampler) is data.SubsetRandomSampler:
            keys = sorted(map(int, sampler.indices))
        elif self._shuffles and not takes_each_once(sampler, len(keys)):
            raise UsageError(
                f"samples cannot be held out of a loader with a {type(sampler).__name__}; give "
                "its dataset, or make a loader for each part and call fit with validation="
            )
        super().__init__(Reader(items, keys), terms, loader.num_workers)
        self.batch_size = loader.batch_sampler.batch_size

    @contextlib.contextmanager
    def handed_over(
        self, folder: Path, fields: Sequence[Field], purpose: Purpose
    ) -> Iterator[Options]:
        with super().handed_over(folder, fields, purpose) as options:
            yield {**options, "shuffle": self._shuffles}


def takes_each_once(sampler: Any, count: int) -> bool:
    is_random = type(sampler) is sys.modules["torch.utils.data"].RandomSampler
    return is_random and not sampler.replacement and len(sampler) == count
