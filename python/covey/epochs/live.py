"""The script's model and optimiser, as its callbacks and metrics find them."""

import contextlib
import inspect
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from covey.arrays import Array
from covey.epochs.conversation import Question
from covey.errors import UsageError
from covey.models import Model


class LiveModel:
    """That of a model in a file, whose weights the script cannot see."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._rates: list[float] = []

    def rates(self) -> list[float]:
        """One for each group of parameters."""
        return self._rates

    def set_rates(self, rates: Sequence[float]) -> None:
        self._rates = [float(rate) for rate in rates]

    def weights(self) -> dict[str, Array]:
        """A copy of them, by the program's names."""
        return {}

    def set_weights(self, weights: dict[str, Array]) -> None:
        """Takes such a copy back."""

    def settings(self) -> dict[str, object]:
        """What else a callback might change, in vain, since the program has read it for good."""
        return {}

    def take(self, question: Question) -> None:
        """The run's rates, and its weights if the question has them."""
        self.set_rates(question["rates"])
        if "weights" in question:
            self.model.load((question.folder / question["weights"]).read_bytes())

    def adapted(self, callbacks: list[Any], fold: str) -> list[Any]:
        """Keras's callbacks, as Covey's."""
        if callbacks:
            name = type(callbacks[0]).__name__
            raise UsageError(f"{name} needs a Keras model; give a function of the epoch's scores")
        return []

    def tensor(self, array: Array) -> Any:
        return array

    def own_metrics(self) -> Mapping[str, Any]:
        """Those that come with the model, and that the program does not compute."""
        return {}

    @contextlib.contextmanager
    def at(self, step: int) -> Iterator[None]:
        """While the script's code runs, after so many steps."""
        yield


def floats_of(owner: object, name: str) -> dict[str, object]:
    """An object's attributes or a function's variables, such as the weight of a term in a loss."""
    members = variables_of(owner) if inspect.isfunction(owner) else getattr(owner, "__dict__", {})
    return {f"{k} of {name}": v for k, v in members.items() if isinstance(v, float) and k[0] != "_"}


def variables_of(function: Any) -> dict[str, Any]:
    """The global ones that it names, and those of the functions around it."""
    variables = inspect.getclosurevars(function)
    return {**variables.globals, **variables.nonlocals}
