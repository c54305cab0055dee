"""Values, and the recording of the calls that made them."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from covey.arrays import Array
from covey.trace.sides import Batched, Shape, Side, broadcast_shapes, size_of

Kind = Literal["bool", "int", "float"]
KINDS: tuple[Kind, ...] = ("bool", "int", "float")
WITH_EFFECTS = frozenset({"random", "dropout", "batch_norm"})


@dataclass(eq=False)
class Value:
    """An array with the framework's own shape, and the call that made it.

    Covey holds all values as float32. `==` is identity; `equal` compares the elements.
    """

    trace: Recording = field(repr=False)
    shape: Shape
    dtype: Kind
    operation: str
    operands: tuple[Value | None, ...] = field(repr=False)
    settings: dict[str, Any] = field(repr=False)
    layer: str
    line: str

    __array_ufunc__ = None  # so that NumPy leaves `array * value` to the value

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Side:
        return size_of(self.shape)

    @property
    def array(self) -> Array | None:
        """Of a value that `trace.constant` made."""
        return self.settings.get("values")

    def __add__(self, other: Operand) -> Value:
        return elementwise("add", self, other)

    def __sub__(self, other: Operand) -> Value:
        return elementwise("subtract", self, other)

    def __rsub__(self, other: Operand) -> Value:
        return elementwise("subtract", other, self)

    def __mul__(self, other: Operand) -> Value:
        return elementwise("multiply", self, other)

    def __truediv__(self, other: Operand) -> Value:
        return elementwise("divide", self, other, dtype="float")

    def __rtruediv__(self, other: Operand) -> Value:
        return elementwise("divide", other, self, dtype="float")

    def __pow__(self, other: Operand) -> Value:
        return elementwise("power", self, other)

    def __rpow__(self, other: Operand) -> Value:
        return elementwise("power", other, self)

    def __neg__(self) -> Value:
        return self * -1

    def __abs__(self) -> Value:
        return self.trace.call(
            "activate", [self], self.shape, self.dtype, function="abs", slope=0.0
        )

    def __lt__(self, other: Operand) -> Value:
        return elementwise("less", self, other, dtype="bool")

    def __gt__(self, other: Operand) -> Value:
        return elementwise("less", other, self, dtype="bool")

    def __le__(self, other: Operand) -> Value:
        return (self < other) | elementwise("equal", self, other, dtype="bool")

    def __ge__(self, other: Operand) -> Value:
        return (self > other) | elementwise("equal", self, other, dtype="bool")

    def __and__(self, other: Operand) -> Value:
        return elementwise("minimum", self, other, dtype="bool")

    def __or__(self, other: Operand) -> Value:
        return elementwise("maximum", self, other, dtype="bool")

    def __invert__(self) -> Value:
        return elementwise("subtract", 1, self, dtype="bool")

    __radd__ = __add__
    __rmul__ = __mul__


Operand = Value | float | Batched | Array


class Recording:
    """A call that is made twice gives the same value, unless it has an effect."""

    def __init__(self) -> None:
        self.values: dict[object, Value] = {}
        self.effects: Counter[object] = Counter()
        self.place = ("", "")

    @contextmanager
    def at(self, layer: str = "", line: str = "") -> Iterator[None]:
        """Notes the framework's layer and the user's `file:line` with the calls within."""
        outer, self.place = self.place, (layer, line)
        try:
            yield
        finally:
            self.place = outer

    def call(
        self, operation: str, operands: list[Any], shape: Shape, dtype: Kind, /, **settings: Any
    ) -> Value:
        """Records a row of src/tracing/calls.cpp. An operand that is left out is None."""
        given = tuple(None if operand is None else self.value(operand) for operand in operands)
        key: object = (operation, given, shape, dtype, json.dumps(settings, default=contents))
        if operation in WITH_EFFECTS:
            self.effects[key] += 1
            key = (key, self.effects[key])
        value = Value(self, shape, dtype, operation, given, settings, *self.place)
        return self.values.setdefault(key, value)

    def constant(self, values: Any) -> Value:
        """A part of the graph, which is not among the weights."""
        array = np.array(values)
        dtype = KINDS[{"b": 0, "i": 1, "u": 1}.get(array.dtype.kind, 2)]
        return self.call("constant", [], array.shape, dtype, values=array)

    def value(self, operand: Operand) -> Value:
        """Of a number, an array, or a side such as `BATCH`."""
        if isinstance(operand, Batched):
            return self.call("batch_size", [], (), "int") ** operand.power * operand.factor
        return operand if isinstance(operand, Value) else self.constant(operand)

    def in_training(self) -> Value:
        """True in a training step, and false in evaluation."""
        return self.call("in_training", [], (), "bool")


def contents(setting: Any) -> str:
    return setting.tobytes().hex() if isinstance(setting, np.ndarray) else repr(setting)


def values_of(*operands: Operand) -> list[Value]:
    """At least one must be a value already."""
    trace = next(operand.trace for operand in operands if isinstance(operand, Value))
    return [trace.value(operand) for operand in operands]


def widest(*values: Value) -> Kind:
    return max((value.dtype for value in values), key=KINDS.index)


def elementwise(operation: str, *operands: Operand, dtype: Kind | None = None) -> Value:
    """It leaves out the repetitions that its own broadcasting makes needless."""
    values = values_of(*operands)
    shape = broadcast_shapes(*(value.shape for value in values))
    for i, value in enumerate(values):
        if value.operation == "broadcast" and (source := value.operands[0]):
            fewer = [*values[:i], source, *values[i + 1 :]]
            values = fewer if broadcast_shapes(*(v.shape for v in fewer)) == shape else values
    return values[0].trace.call(operation, values, shape, dtype or widest(*values))
