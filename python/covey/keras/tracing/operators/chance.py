"""Operators that draw random numbers. Covey draws its own."""

from typing import Any

import numpy as np

from covey import trace as t
from covey.keras.tracing.calls import Call, Rule


def drawn(call: Call, distribution: str) -> t.Value:
    if call.op.type.startswith("Stateless") and not has_state(call.op.inputs[1].op):
        raise t.Unsupported("its seed is fixed, so each step draws the same; give a SeedGenerator")
    return t.random(call.trace, call.fixed(0), distribution)


def has_state(op: Any) -> bool:
    """Whether a variable or a draw leads to it."""
    return op.op_def.is_stateful or any(has_state(x.op) for x in op.inputs)


def whole_numbers(call: Call) -> t.Value:
    least, end = call.value(-2), call.value(-1)
    return t.retyped(t.floor(drawn(call, "uniform") * (end - least)), "int") + least


def shuffled(call: Call) -> t.Value:
    x = call.value()
    return t.take(x, t.permutation(call.trace, x.shape[0]))


RULES: dict[str, Rule] = {
    "RandomShuffle": shuffled,
    "RandomStandardNormal": lambda call: drawn(call, "normal"),
    "RandomUniform": lambda call: drawn(call, "uniform"),
    "RandomUniformInt": whole_numbers,
    "StatelessRandomGetKeyCounter": lambda _: [np.zeros(1), np.zeros(2)],
    "StatelessRandomNormalV2": lambda call: drawn(call, "normal"),
    "StatelessRandomUniformIntV2": whole_numbers,
    "StatelessRandomUniformV2": lambda call: drawn(call, "uniform"),
}
