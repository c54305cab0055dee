"""The framework's side of the check."""

import abc
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from covey.arrays import Array
from covey.check.losses import Loss

Weights = Mapping[str, Array]
Slope = Callable[[list[Array]], list[Array]]

UNIFORM = 0.25
NORMAL = 0.5


@dataclass(frozen=True)
class Task:
    """One pass of the model, and of its loss if that is traced.

    Nothing in it is left to chance. Layers that drop values at random keep them all, and scale them
    as ever. Any other random number is UNIFORM where it would be drawn evenly from 0 to 1, and
    NORMAL where it would be standard normal.
    """

    inputs: Mapping[str, Array]
    """By the graph's names and in its order, and then the targets of a traced loss. They have the
    channels last, like the outputs here. All are float32, so integers must be rounded back."""
    weights: Weights
    """Those that are to differ from the model's."""
    training: bool
    skipped: frozenset[tuple[str, int]] = frozenset()
    """The calls of softmax, log_softmax or sigmoid to leave out, so that it gives logits. Those of
    each function count from 0."""
    slope: Slope | None = None
    """Gives a built-in loss's gradients for the outputs, if the pass is to go back from them."""
    lowers_loss: bool = False
    """Whether it is to go backward from the traced loss."""
    lists_layers: bool = False

    @property
    def first_input(self) -> Array:
        return next(iter(self.inputs.values()))


@dataclass
class Pass:
    outputs: list[Array] = field(default_factory=list)
    """In the graph's order. With a traced loss, they are those with the role of a prediction,
    or none if training has others."""
    loss: float | None = None
    """The traced one. Penalties count only if they were traced too."""
    metrics: dict[str, float] = field(default_factory=dict)
    """The traced ones, by the graph's names. Any may be left out."""
    endings: Counter[str] = field(default_factory=Counter)
    """How often it has called each of the functions that can be skipped."""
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
    is_plain = False
    """Whether it leaves out the layers that distort samples in training, so that Covey must too."""

    @abc.abstractmethod
    def trained_weights(self) -> dict[str, Array]:
        """By Covey's names, in the order of the layers."""

    @abc.abstractmethod
    def run(self, task: Task) -> Pass: ...

    def habit(self, inputs: Mapping[str, Array] | None) -> str | None:
        """Something that the model does which one batch cannot show, and Covey would not do.

        Without inputs, it makes some up.
        """
        return None

    def backward_suspects(self, task: Task) -> list[str]:
        """What in the model may give other gradients than its outputs suggest."""
        return []

    def own_loss(self, outputs: list[Array], losses: Sequence[Loss | None]) -> float | None:
        """Of the loss that the model was compiled with, if built-in ones are to stand for that."""
        return None
