"""The framework's side of the check."""

import abc
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from covey.arrays import Array
from covey.check.losses import Loss

Weights = Mapping[str, Array]


@dataclass(frozen=True)
class Task:
    """One pass of the model, in which layers that drop values at random keep them all."""

    inputs: Array
    """With the channels last, like all samples and outputs here."""
    weights: Weights
    """Those that are to differ from the model's."""
    training: bool
    ending: str = "none"
    skipped: int | None = None
    """Which of its calls of `ending` to leave out, so that it gives logits."""
    slope: Callable[[Array], Array] | None = None
    """Gives the loss's gradient for the outputs, if the pass is to go backward too."""
    lists_layers: bool = False


@dataclass
class Pass:
    outputs: Array
    endings: int = 0
    """How often it has called the task's."""
    gradients: dict[str, Array] = field(default_factory=dict)
    state: dict[str, Array] = field(default_factory=dict)
    """What is not trained, as the pass has left it."""
    layers: list["LayerOutput"] = field(default_factory=list)


@dataclass(frozen=True)
class LayerOutput:
    name: str
    has_weights: bool
    sums: tuple[float, float, float]
    """Of ones, of its values and of their squares, which are the same in any layout."""

    @classmethod
    def of(cls, name: str, layer: object, has_weights: bool, values: Array) -> "LayerOutput":
        sums = values.size, values.sum(dtype=float), np.square(values, dtype=float).sum()
        return cls(f"{name} ({type(layer).__name__})", has_weights, sums)


class Twin(abc.ABC):
    """Runs the user's model in its own framework, and leaves no trace in it."""

    framework: str
    rounding = float(np.finfo(np.float32).eps)

    @abc.abstractmethod
    def trained_weights(self) -> dict[str, Array]:
        """By Covey's names, in the order of the layers."""

    @abc.abstractmethod
    def run(self, task: Task) -> Pass: ...

    def habit(self, inputs: Array | None) -> str | None:
        """Something that the model does which one batch cannot show, and Covey would not do.

        Without inputs, it makes some up.
        """
        return None

    def backward_suspects(self, task: Task) -> list[str]:
        """What in the model may give other gradients than its outputs suggest."""
        return []

    def own_loss(self, outputs: Array, loss: Loss) -> float | None:
        """Of the loss that the model brings along, if it does and that is to be trained."""
        return None
