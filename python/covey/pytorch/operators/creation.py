"""Values that are made of a shape, and perhaps of chance."""

from typing import Any

import numpy as np

from covey import trace as t
from covey.pytorch.operators.table import Table
from covey.trace import Operand, Shape, Trace, Value


def uniform(trace: Trace, shape: Shape, low: float = 0, high: float = 1) -> Value:
    drawn = t.random(trace, shape)
    return drawn if (low, high) == (0, 1) else drawn * (high - low) + low


def normal(trace: Trace, shape: Shape, mean: Any = 0, std: Any = 1) -> Value:
    drawn = t.random(trace, shape, "normal")
    return drawn if (mean, std) == (0, 1) else t.stop_gradient(drawn * std + mean)


def bernoulli(trace: Trace, shape: Shape, x: Value, p: Operand | None = None) -> Value:
    return t.random(trace, shape) < (x if p is None else p)


def arange(trace: Trace, shape: Shape, start: Operand = 0, step: Operand = 1) -> Value:
    places = t.arange(trace, shape[0])
    return places if (start, step) == (0, 1) else places * step + start


RULES: Table = {
    "zeros zeros_like new_zeros zero empty empty_like new_empty": (
        lambda trace, shape: t.full(trace, shape, 0)
    ),
    "ones ones_like new_ones": lambda trace, shape: t.full(trace, shape, 1),
    "full full_like new_full": lambda trace, shape, fill_value: t.full(trace, shape, fill_value),
    "fill": lambda trace, shape, value: t.full(trace, shape, value),
    "scalar_tensor": lambda trace, s: trace.value(s),
    "arange": arange,
    "linspace": lambda trace, start, end, steps: trace.constant(np.linspace(start, end, steps)),
    "eye": lambda trace, shape: t.eye(trace, *shape),
    "rand rand_like uniform": uniform,
    "randn randn_like normal": normal,
    "randint randint_like": lambda trace, shape, high, low=0: t.floor(
        t.random(trace, shape) * (high - low) + low
    ),
    "bernoulli": bernoulli,
    "exponential": lambda trace, shape, lambd: -t.log(1 - t.random(trace, shape)) / lambd,
    "randperm": lambda trace, shape: t.permutation(trace, shape[0]),
}
