"""A DataLoader's order, which any process can replay."""

import copy
import itertools
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from covey.feeding.chance import Chance, Strand
from covey.feeding.passes import in_epochs

STEPS_AT_ONCE, STEPS_KEPT = 8, 64

Keys = list[Any]


@dataclass
class Sampling:
    """All that a plain loop over a DataLoader draws, but for the transforms."""

    batch_sampler: Any
    generator: Any
    keeps_workers: bool

    @classmethod
    def of(cls, loader: Any) -> "Sampling":
        return cls(loader.batch_sampler, loader.generator, loader.persistent_workers)

    def new_pass(self, epoch: int) -> Iterator[Keys]:
        inner: Any = getattr(self.batch_sampler, "sampler", None)
        for sampler in (self.batch_sampler, inner):
            if hasattr(sampler, "set_epoch"):
                sampler.set_epoch(epoch)
        batches = iter(self.batch_sampler)
        if epoch == 0 or not self.keeps_workers:  # the seed of its workers
            torch = sys.modules["torch"]
            torch.empty((), dtype=torch.int64).random_(generator=self.generator)
        return map(list, batches)


@dataclass
class Plan:
    train: Sampling
    validation: Sampling | None
    steps: int | None
    datasets: tuple[object, ...]
    """The samplers may hold them, but their generators have no say in the order."""
    states: list[Any] = field(default_factory=list)
    """Of the generators that have, as the first epoch begins."""

    def chance(self) -> Chance:
        return Chance.of(self.train, self.validation, apart_from=self.datasets)

    def copy(self) -> "Plan":
        """Samplers may change as they are used."""
        return copy.deepcopy(self, {id(dataset): dataset for dataset in self.datasets})

    def batches(self) -> Iterator[tuple[Keys, int]]:
        """For ever, each with the count of epochs that are over after it."""
        epochs = itertools.count()

        def new_pass() -> Iterator[Keys]:
            if (epoch := next(epochs)) and self.validation:
                next(self.validation.new_pass(epoch - 1), None)
            return self.train.new_pass(epoch)

        return in_epochs(new_pass, self.steps)

    def first_pass(self, most: int | None = None) -> list[Keys]:
        """It leaves the samplers and all generators as they are."""
        plan = self.copy()
        with Strand(plan.chance(), self.states).drawing():
            return list(itertools.islice(plan.train.new_pass(0), most))


class Order:
    """The batch of each step. Steps are asked for roughly in their order."""

    def __init__(self, plan: Plan) -> None:
        self._strand = Strand(plan.chance(), plan.states)
        self._coming = plan.batches()
        self._taken = 0
        self._recent: dict[int, tuple[Keys, int]] = {}

    def at(self, step: int) -> tuple[Keys, int]:
        if step >= self._taken:
            with self._strand.drawing():
                while self._taken <= step + STEPS_AT_ONCE:
                    self._recent[self._taken] = next(self._coming)
                    self._recent.pop(self._taken - STEPS_KEPT, None)
                    self._taken += 1
        return self._recent[step]
