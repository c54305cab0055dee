"""One of TensorFlow's operations, as its rule sees it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from covey import trace as t
from covey.arrays import Array


@dataclass(frozen=True)
class Lacking:
    """Stands for a tensor that could not be traced. That matters only if an output needs it."""

    reasons: tuple[str, ...]


Known = t.Value | Array | Lacking
"""Constants and shapes are arrays. A shape with the batch in it is an array of objects."""


@dataclass(frozen=True)
class Call:
    trace: t.Trace
    by_mode: dict[bool, Any]
    """The operation in the graph of training (True), in that of evaluation, or in both."""
    operands: Sequence[Known]

    @property
    def op(self) -> Any:
        return next(iter(self.by_mode.values()))

    def __getitem__(self, attribute: str) -> Any:
        setting = self.op.get_attr(attribute)
        return setting.decode() if isinstance(setting, bytes) else setting

    def value(self, i: int = 0) -> t.Value:
        return as_value(self.trace, self.operands[i])

    def values(self, end: int | None = None) -> list[t.Value]:
        return [as_value(self.trace, operand) for operand in self.operands[:end]]

    def fixed(self, i: int) -> Any:
        """An operand that says how to operate, such as axes or a shape, as numbers in lists."""
        if not isinstance(operand := self.operands[i], np.ndarray):
            raise t.Unsupported("it takes a shape, an axis or a place that depends on the data")
        return operand.tolist()

    @property
    def kind(self) -> t.Kind:
        """Of its first result."""
        return kind_of(self.op.outputs[0].dtype)


Result = t.Value | Array
Rule = Callable[[Call], Result | Sequence[Result]]


def plain(function: Callable[..., Result | Sequence[Result]]) -> Rule:
    """The rule of an operation that is a function of its operands' values, and has no settings."""
    return lambda call: function(*call.values())


def as_value(trace: t.Trace, known: Known) -> t.Value:
    if isinstance(known, Lacking):
        raise t.Unsupported
    if isinstance(known, t.Value) or known.dtype != object:
        return trace.value(known)
    return t.reshape(t.stack([trace.value(side) for side in known.flat]), known.shape)


def kind_of(dtype: Any) -> t.Kind:
    dtype = tf.as_dtype(dtype)
    if not (dtype.is_bool or dtype.is_integer or dtype.is_floating):
        raise t.Unsupported(f"it has values of the type {dtype.name}")
    return "bool" if dtype.is_bool else "int" if dtype.is_integer else "float"


def sides_as_array(sides: Sequence[t.Side], shape: Sequence[int] = (-1,)) -> Array:
    has_batch = any(isinstance(side, t.Batched) for side in sides)
    return np.array(sides, object if has_batch else np.int64).reshape(shape)


def reasons_in(operands: Sequence[Known]) -> tuple[str, ...]:
    """Each once."""
    lacking = (operand for operand in operands if isinstance(operand, Lacking))
    return tuple(dict.fromkeys(reason for each in lacking for reason in each.reasons))
