"""Replays what sets the rates of a PyTorch optimiser."""

import contextlib
import copy
import math
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from covey.errors import UsageError
from covey.optimizers.optimizer import Table

Group = dict[str, Any]
# What a schedule raises when it is taken beyond its end.
ENDS = (ValueError, IndexError)


class Schedule:
    """The rates stay as they are."""

    def __init__(self, optimizer: Any, scheduler: Any = None, is_by_step: bool = False) -> None:
        self.optimizer, self.scheduler, self.is_by_step = optimizer, scheduler, is_by_step

    def position(self) -> object:
        return None

    def table(self, rows: int, past: Table, passed: int) -> Table:
        rates = [float(group["lr"]) for group in self.optimizer.param_groups]
        return continued(past, passed, {"rates": np.tile(rates, (max(rows - passed, 0), 1))})

    def advance(self, rows: range) -> None:
        """To where a loop over these rows leaves it."""


class Stepped(Schedule):
    """An object whose `step()` comes after each epoch or step."""

    def position(self) -> object:
        attributes = getattr(self.scheduler, "__dict__", {}).items()
        return sorted(item for item in attributes if isinstance(item[1], int | float))

    def table(self, rows: int, past: Table, passed: int) -> Table:
        optimizer, scheduler = copies_of(self.optimizer, self.scheduler)

        def go(row: int) -> None:
            if row > 0:
                scheduler.step()

        return continued(past, passed, replayed(optimizer, go, rows - passed, self.is_by_step))

    def advance(self, rows: range) -> None:
        with unwarned(), contextlib.suppress(*ENDS):
            for _ in rows:
                self.scheduler.step()


class Indexed(Schedule):
    """One of timm's, which is told the number of the epoch or step."""

    def table(self, rows: int, past: Table, passed: int) -> Table:
        optimizer, scheduler = copies_of(self.optimizer, self.scheduler)
        go = scheduler.step_update if self.is_by_step else scheduler.step
        return replayed(optimizer, go, rows, self.is_by_step)

    def advance(self, rows: range) -> None:
        (self.scheduler.step_update if self.is_by_step else self.scheduler.step)(rows.stop)


class Function(Schedule):
    """It takes that number, and returns a rate, or one for each group, or sets them itself."""

    def table(self, rows: int, past: Table, passed: int) -> Table:
        before = [dict(group) for group in self.optimizer.param_groups]
        try:
            return replayed(self.optimizer, self._go, rows, self.is_by_step)
        finally:
            for group, settings in zip(self.optimizer.param_groups, before, strict=True):
                group.update(settings)

    def advance(self, rows: range) -> None:
        for row in rows:
            self._go(row)

    def _go(self, row: int) -> None:
        if (given := self.scheduler(row)) is None:
            return
        groups, rates = self.optimizer.param_groups, np.ravel(given).tolist()
        if len(rates) not in (1, len(groups)):
            raise UsageError(f"scheduler= gives {len(rates)} rates for {len(groups)} groups")
        for group, rate in zip(groups, rates * len(groups), strict=False):
            group["lr"] = rate


def schedule_of(optimizer: Any, scheduler: Any, interval: str | None) -> Schedule:
    if interval not in (None, "epoch", "step"):
        raise UsageError(f'scheduler_interval= is "epoch" or "step", not {interval!r}')
    kinds = {kind.__name__ for kind in type(scheduler).__mro__}
    if getattr(scheduler, "optimizer", optimizer) is not optimizer:
        raise UsageError("scheduler= was made for another optimiser than that of optimizer=")
    if scheduler is None or "ReduceLROnPlateau" in kinds:  # which is a callback
        return Schedule(optimizer)
    if "PlateauLRScheduler" in kinds:
        raise UsageError("Covey lacks timm's PlateauLRScheduler; use PyTorch's ReduceLROnPlateau")
    if hasattr(scheduler, "step_update"):
        own = "epoch" if getattr(scheduler, "t_in_epochs", interval != "step") else "step"
        if interval not in (None, own):
            raise UsageError(f"the scheduler counts {own}s, so leave scheduler_interval= out")
        return Indexed(optimizer, scheduler, own == "step")
    if interval is None and (cyclic := kinds & {"OneCycleLR", "CyclicLR"}):
        raise UsageError(
            f'{min(cyclic)} is usually stepped after each batch; give scheduler_interval="step", '
            'or "epoch" if your loop does that'
        )
    if hasattr(scheduler, "step"):
        return Stepped(optimizer, scheduler, interval == "step")
    if callable(scheduler):
        return Function(optimizer, scheduler, interval == "step")
    raise UsageError(f"scheduler= takes a scheduler or a function, not {scheduler!r}")


def copies_of(optimizer: Any, scheduler: Any) -> tuple[Any, Any]:
    """They share the parameters and the state, which a schedule does not touch."""
    shared = [optimizer.state, *(p for group in optimizer.param_groups for p in group["params"])]
    return copy.deepcopy((optimizer, scheduler), {id(thing): thing for thing in shared})


def momentum_of(group: Group) -> float:
    return float(group["betas"][0] if "betas" in group else group.get("momentum", 0))


def replayed(optimizer: Any, go: Any, rows: int, may_end: bool) -> Table:
    """Calls `go(row)` and notes the groups, row by row.

    A run may take fewer steps than there are rows, so it is left to the program to refuse a table
    that `may_end` early.
    """
    groups, fixed = optimizer.param_groups, fixed_settings(optimizer)
    table = np.zeros((2, max(rows, 0), len(groups)))
    with unwarned():
        for row in range(rows):
            try:
                go(row)
                table[:, row] = [rate_of(g, row) for g in groups], [momentum_of(g) for g in groups]
            except (*ENDS, UsageError):
                if not may_end or row == 0:
                    raise
                table = table[:, :row]
                break
            if (now := fixed_settings(optimizer)) != fixed:
                name = next(name for name in fixed if now[name] != fixed[name])
                raise UsageError(f"scheduler= changes {name}, which Covey keeps fixed")
    return {"rates": table[0], "momenta": table[1]}


def rate_of(group: Group, row: int) -> float:
    rate = group["lr"]
    if isinstance(rate, complex) or not math.isfinite(rate):
        raise UsageError(f"scheduler= gives the rate {rate} at {row}")
    return float(rate)


def fixed_settings(optimizer: Any) -> dict[str, list[object]]:
    groups = optimizer.param_groups
    fixed = {
        name: [group[name][1] if name == "betas" else group.get(name) for group in groups]
        for name in optimizer.defaults
        if name not in ("lr", "momentum")
    }
    return {**fixed, "a momentum to or from 0": [not group.get("momentum") for group in groups]}


def continued(past: Table, passed: int, coming: Table) -> Table:
    """The row under way is the past's too, since a callback may have changed the rates since."""
    return {
        name: np.concatenate([past[name], rows[len(past[name]) - passed :]]) if past else rows
        for name, rows in coming.items()
    }


@contextlib.contextmanager
def unwarned() -> Iterator[None]:
    """Of a scheduler that is stepped without its optimiser."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r".*`optimizer\.step\(\)`")
        yield
