"""What the program needs to know of an optimiser, whatever its framework."""

import abc
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from covey.arrays import Array
from covey.commands import Options

State = dict[str, Array]
"""What is kept for one parameter, by PyTorch's names, such as `exp_avg`."""

Table = dict[str, Array]
"""`rates` and perhaps `momenta`, with a row for each step or epoch and a column for each group."""


@dataclass(frozen=True)
class Member:
    """One of an optimiser's parameters."""

    parameter: Any
    settings: Mapping[str, float]
    """By the names of src/run/optimizer_file.cpp."""
    state: State = field(default_factory=dict)


@dataclass(frozen=True)
class Advance:
    """What a call has done to an optimiser. Other tasks' copies are moved on by it too."""

    steps: int
    rows: range
    """Of its table."""
    rates: list[float]
    """As callbacks have left them."""
    states: dict[int, State]
    """Of the members that were trained, by their places."""


class Optimizer(abc.ABC):
    kind: str
    formulas: str
    is_by_step = False

    def options(self) -> Options:
        """What it says that the program takes as options."""
        return {}

    def facts(self) -> dict[str, object]:
        """What its file says besides the groups."""
        return {}

    @abc.abstractmethod
    def members(self) -> list[Member]: ...

    @abc.abstractmethod
    def names(self) -> dict[int, str]:
        """Of the model's parameters, by their `id`. It comes after the model's `save`."""

    def is_trained(self, name: str) -> bool:
        """False if that parameter is known to get no gradient."""
        return True

    @abc.abstractmethod
    def rates(self) -> list[float]:
        """Of its groups, as they are now."""

    @abc.abstractmethod
    def position(self) -> object:
        """What tells how far its schedule has come."""

    @abc.abstractmethod
    def table(self, rows: int, past: Table, passed: int) -> Table:
        """For a run of which it has `passed` so many rows already, which were those of `past`."""

    @abc.abstractmethod
    def advance(self, advance: Advance) -> None: ...
