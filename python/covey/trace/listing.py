"""Calls as the program reads them."""

import itertools
import math
from collections import defaultdict
from collections.abc import Container
from typing import Any

import numpy as np

from covey.trace.sides import BATCH, Batched, terms
from covey.trace.values import Value

VIEWS = frozenset({"reshape", "transpose", "rely_on"})
WITH_OWN_WEIGHTS = frozenset(
    {"conv", "conv_transpose", "linear", "batch_norm", "group_norm", "layer_norm"}
)
LEFT_OUT = -1


class Listing:
    def __init__(self, values: list[Value], written: Container[Value]) -> None:
        self.values = values
        self.written = written
        self.places = {value: i for i, value in enumerate(values)}
        self.batch = telling_batch(values)
        self.readings: defaultdict[Value, set[tuple[Value, Value]]] = defaultdict(set)
        for reader in values:
            for operand in reader.operands if reader.operation not in VIEWS else ():
                if operand:
                    self.readings[viewed(operand)].add((reader, operand))

    def call(self, value: Value) -> dict[str, Any]:
        settings = {**value.settings, **dict.fromkeys(self.marks(value), True)}
        return {
            "call": value.operation,
            "of": [self.places[operand] if operand else LEFT_OUT for operand in value.operands],
            "shape": value.shape,
            "with": {key: item for key, item in settings.items() if item is not None},
            "layer": value.layer,
            "line": value.line,
        }

    def marks(self, value: Value) -> list[str]:
        """What the program must know of an input or a weight before it sees the later calls."""
        if value.operation == "input":
            inputs = [v for v in self.values if v.operation == "input" and not is_target(v)]
            return ["sole"] if inputs == [value] else []
        if value.operation != "weight":
            return []
        ways = {(form_of(reader), view) for reader, view in self.readings[value]}
        is_apart = len(ways) > 1 and any(
            operation in WITH_OWN_WEIGHTS for (operation, _), _ in ways
        )
        return ["written"] * (value in self.written) + ["apart"] * is_apart

    def plain(self, item: Any) -> Any:
        """What JSON lacks."""
        if isinstance(item, Batched):
            return item.factor * self.batch**item.power
        if isinstance(item, np.generic):
            return item.item()
        numbers = item.astype(float).ravel().tolist()
        return [number if math.isfinite(number) else {"real": str(number)} for number in numbers]


def is_target(value: Value) -> bool:
    return bool(value.settings["role"] == "target")


def form_of(reader: Value) -> tuple[str, object]:
    """The program shapes filters by the axes that a sample has, as for several images of each."""
    has_filters = reader.operation in ("conv", "conv_transpose", "linear")
    return reader.operation, has_filters and (reader.ndim, reader.shape[:1] == (BATCH,))


def viewed(value: Value) -> Value:
    """What it is a view of."""
    while value.operation in VIEWS and (source := value.operands[0]):
        value = source
    return value


def telling_batch(values: list[Value]) -> int:
    """A prime that divides no side by chance, so that the program can tell which follow it."""
    factors = {terms(side)[0] for value in values for side in value.shape} - {0}
    primes = (n for n in itertools.count(3) if all(n % d for d in range(2, n)))
    return next(prime for prime in primes if all(factor % prime for factor in factors))
