"""PyTorch's symbolic sizes, as sides and as numbers of a trace."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import torch

from covey import trace as t
from covey.trace.sides import monomial

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
TRIALS = (1009, 4001, 2)  # batches at which a side shows its form
FUNCTIONS: dict[str, Callable[..., t.Value]] = {
    "Add": lambda *terms: functools.reduce(operator.add, terms),
    "Mul": lambda *factors: functools.reduce(operator.mul, factors),
    "Max": lambda *values: functools.reduce(t.maximum, values),
    "Min": lambda *values: functools.reduce(t.minimum, values),
    **dict.fromkeys(("Pow", "FloatPow", "PowByNatural"), operator.pow),
    **dict.fromkeys(("IntTrueDiv", "FloatTrueDiv"), t.quotient),
    **dict.fromkeys(("Mod", "PythonMod"), t.remainder),
    **dict.fromkeys(("FloorDiv", "CleanDiv"), t.floor_divide),
    "ToFloat": lambda x: t.cast(x, "float"),
    "TruncToInt": lambda x: t.cast(x, "int"),
    "FloorToInt": t.floor,
    "CeilToInt": t.ceil,
    "OpaqueUnaryFn_sqrt": t.sqrt,
}


class Sizes:
    """A size is made of the batch's, and of the counts of what masks have selected.

    A selection keeps its full length in the trace, and its mask says which of its places count.
    """

    def __init__(self, trace: t.Trace) -> None:
        self.trace = trace
        self.masks: dict[Any, t.Value] = {}
        """By the symbol of their count."""
        self._sides: dict[Any, t.Side] = {}

    def shape(self, tensor: Any) -> t.Shape:
        return tuple(map(self.side, tensor.shape))

    def side(self, size: Any) -> t.Side:
        if isinstance(size, int):
            return size
        if (expression := size.node.expr) not in self._sides:
            if (side := self._monomial(expression)) is None:
                raise t.Unsupported("it makes a side that is no multiple of the batch")
            self._sides[expression] = side
        return self._sides[expression]

    def number(self, size: Any) -> t.Side | t.Value:
        expression = size.node.expr
        is_plain = isinstance(size, torch.SymInt) and not counts_in(size)
        side = self._monomial(expression) if is_plain else None
        return self._value(expression) if side is None else side

    def _value(self, expression: Any) -> t.Value:
        if expression.is_number:
            return self.trace.value(float(expression))
        if expression.is_symbol and is_count(expression):
            return t.reduce_sum(self._mask(expression))
        if expression.is_symbol:
            return self.trace.value(t.BATCH)
        if (function := FUNCTIONS.get(type(expression).__name__)) is None:
            raise t.Unsupported(f"it computes {type(expression).__name__} of the batch's size")
        return function(*map(self._value, expression.args))

    def _monomial(self, expression: Any) -> t.Side | None:
        found = small, large, _ = [self._at(expression, batch) for batch in TRIALS]
        growth = abs(large / small) if small and large else 1
        power = round(math.log(growth, TRIALS[1] / TRIALS[0]))
        factor = small // TRIALS[0] ** power
        fits = found == [factor * batch**power for batch in TRIALS]
        return monomial(factor, power) if fits else None

    def _at(self, expression: Any, batch: int) -> int:
        def length(symbol: Any) -> int:
            side = self._mask(symbol).size if is_count(symbol) else t.BATCH
            return side if isinstance(side, int) else int(side.factor * batch**side.power)

        return int(expression.subs({symbol: length(symbol) for symbol in expression.free_symbols}))

    def _mask(self, symbol: Any) -> t.Value:
        if symbol not in self.masks:
            raise t.Unsupported("it has a size that depends on the data")
        return self.masks[symbol]


def is_count(symbol: Any) -> bool:
    return not symbol.name.startswith("s")


def counts_in(size: Any) -> list[Any]:
    """The symbols in it that depend on the data."""
    return [] if isinstance(size, int) else list(filter(is_count, size.node.expr.free_symbols))
