"""Callbacks of any kind, and the plain ones, which are called with an `Epoch`."""

import inspect
from collections.abc import Sequence
from typing import Any

from covey.epochs.live import LiveModel, variables_of
from covey.epochs.state import Attributes
from covey.errors import UsageError


class Epoch(dict[str, Any]):
    """The scores of an epoch, with its number as `epoch` and its last rate as `lr`.

    `state` is a dictionary that the callback gets again after each epoch, also in a continued run.
    A score that it adds as `val_NAME` is recorded with the others.
    """

    def __init__(self, scores: dict[str, Any], live: LiveModel) -> None:
        super().__init__(scores)
        self.state: dict[str, Any] = {}
        self.is_last = False
        self._live = live

    def stop(self) -> None:
        """Finishes the run with this epoch."""
        self.is_last = True

    @property
    def rates(self) -> tuple[float, ...]:
        """One for each group of parameters. Those that are set hold from the next step on."""
        return tuple(self._live.rates())

    @rates.setter
    def rates(self, rates: Sequence[float]) -> None:
        if len(rates) != len(self.rates):
            raise UsageError(f"the optimiser has {len(self.rates)} rates, not {len(rates)}")
        self._live.set_rates(rates)

    @property
    def lr(self) -> float:
        """The first of the rates. Setting it changes the others in proportion."""
        return self.rates[0]

    @lr.setter
    def lr(self, rate: float) -> None:
        first, *others = self.rates
        self.rates = [rate, *(other / first * rate if first else rate for other in others)]

    def __reduce__(self) -> tuple[Any, ...]:
        """A logger that copies or pickles it gets only the scores."""
        return dict, (dict(self),)


class Callback:
    """What one run calls. Its hooks get the program's questions."""

    name = ""
    steers = False
    """Whether it is known to choose by the validation scores."""
    wishes: frozenset[str] = frozenset()
    """Any of weights, losses (of the steps), begin (of each epoch) and finish (of the run)."""

    def launch(self, question: dict[str, Any], state: Any) -> None:
        """The state is what `state` gave for the checkpoint, or None."""

    def begin(self, question: dict[str, Any]) -> None: ...

    def end(self, question: dict[str, Any], epoch: Epoch) -> None: ...

    def finish(self, question: dict[str, Any]) -> None: ...

    def state(self) -> Any: ...

    def close(self) -> None:
        """Comes last, however the launch ends."""


class Plain(Callback):
    def __init__(self, function: Any) -> None:
        self.name = getattr(function, "__name__", type(function).__name__)
        self.wishes = frozenset(() if function is print else {"weights"})
        self._function = function
        self._own: dict[str, Any] = {}
        self._keepers = keepers_of(function)

    def launch(self, question: dict[str, Any], state: Any) -> None:
        self._own, kept = state or ({}, dict[str, Any]())
        for name in self._keepers.keys() & kept.keys():
            self._keepers[name].load_state_dict(kept[name])

    def end(self, question: dict[str, Any], epoch: Epoch) -> None:
        epoch.state, rate = self._own, epoch["lr"]
        self._function(epoch)
        self._own = epoch.state
        if epoch.setdefault("lr", rate) != rate:
            epoch.lr, epoch["lr"] = epoch["lr"], rate

    def state(self) -> Any:
        return self._own, {name: keeper.state_dict() for name, keeper in self._keepers.items()}


def keepers_of(function: Any) -> dict[str, Any]:
    """What has the state of a callable: the object itself, or the schedulers that it steps."""
    owner = getattr(function, "__self__", function)
    if hasattr(owner, "state_dict") and hasattr(owner, "load_state_dict"):
        return {"": owner}
    if not inspect.isroutine(function):
        return {"": Attributes(function)}
    return {name: Attributes(scheduler) for name, scheduler in schedulers_of(function).items()}


def schedulers_of(function: Any) -> dict[str, Any]:
    """Those of PyTorch's that a function names."""
    if not inspect.isfunction(function):
        return {}
    return {
        name: value for name, value in variables_of(function).items() if is_a(value, "LRScheduler")
    }


def is_a(thing: object, name: str) -> bool:
    """Asks without importing the class."""
    return any(kind.__name__ == name for kind in type(thing).__mro__)


class Plateau(Callback):
    """Steps PyTorch's ReduceLROnPlateau with the score that the run monitors."""

    name = "ReduceLROnPlateau"
    steers = True

    def __init__(self, scheduler: Any) -> None:
        self._scheduler = scheduler
        self._attributes = Attributes(scheduler)

    def launch(self, question: dict[str, Any], state: Any) -> None:
        if self._scheduler.mode != question["monitor_mode"]:
            raise UsageError(
                f"the ReduceLROnPlateau has mode={self._scheduler.mode!r}, which does not suit "
                f"{question['monitor']}, the score that the run monitors. Name its score with "
                "monitor=, or step it in a callback: lambda epoch: scheduler.step(epoch[...])"
            )
        self._attributes.load_state_dict(state or {})

    def end(self, question: dict[str, Any], epoch: Epoch) -> None:
        if (score := epoch.get(question["monitor"])) is not None:
            self._scheduler.step(score)

    def state(self) -> Any:
        return self._attributes.state_dict()
