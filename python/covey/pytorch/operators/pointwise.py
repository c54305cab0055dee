"""Arithmetic, comparisons and activations."""

import functools
import math
from typing import Any

from covey import trace as t
from covey.pytorch.operators.table import Table
from covey.trace import Operand, Value

ACTIVATIONS = (
    "relu relu6 selu silu mish hardswish hardsigmoid tanh sigmoid erf exp log sqrt sin cos"
)
LARGEST = 3.4028234663852886e38  # float32


def scaled(x: Any, factor: Operand) -> Any:
    return x if factor == 1 else x * factor


def truth(x: Operand) -> Operand:
    return t.cast(x, "bool") if isinstance(x, Value) else bool(x)


def bit(x: Operand) -> Any:
    if isinstance(x, Value) and x.dtype != "bool":
        raise t.Unsupported("it works on the bits of whole numbers")
    return x


def add(x: Value, other: Operand, alpha: float = 1) -> Value:
    """The sum of two truths is a truth."""
    total = x + scaled(other, alpha)
    return total > 0 if total.dtype == "bool" else total  # type: ignore[no-any-return]


def divide(x: Value, other: Operand, rounding_mode: str | None = None) -> Value:
    if rounding_mode == "floor":
        return t.floor_divide(x, other)
    if rounding_mode == "trunc":
        return t.trunc(t.quotient(x, other))
    return t.quotient(x, other) if x.dtype != "float" else x / other


def elu(x: Value, alpha: float, scale: float = 1, input_scale: float = 1) -> Value:
    if input_scale == 1:
        return scaled(t.elu(x, alpha), scale)  # type: ignore[no-any-return]
    return t.where(x > 0, x, t.elu(x * input_scale, alpha)) * scale


def hardtanh(x: Value, min_val: float, max_val: float) -> Value:
    if (min_val, max_val) == (0, 6):
        return t.activate("relu6", x)
    return t.minimum(max_val, t.maximum(min_val, x))


def softplus(x: Value, beta: float, threshold: float) -> Value:
    smooth: Value = scaled(t.activate("softplus", scaled(x, beta)), 1 / beta)
    return smooth if threshold >= 20 else t.where(x * beta > threshold, x, smooth)


def prelu(x: Value, weight: Value) -> Value:
    is_by_channel = weight.size != 1 and weight.ndim == 1
    return t.where(x > 0, x, x * (t.along(weight, 1, x.ndim) if is_by_channel else weight))


def logit(x: Value, eps: float | None) -> Value:
    p = x if eps is None else t.clip(x, eps, 1 - eps)
    return t.log(p / (1 - p))


def nan_to_num(x: Value, nan: float | None, posinf: float | None, neginf: float | None) -> Value:
    high, low = LARGEST if posinf is None else posinf, -LARGEST if neginf is None else neginf
    finite = t.where(t.equal(x, math.inf), high, t.where(t.equal(x, -math.inf), low, x))
    return t.where(t.is_nan(x), nan or 0, finite)


RULES: Table = {
    **{name: functools.partial(t.activate, name) for name in ACTIVATIONS.split()},
    "add": add,
    "sub subtract": lambda x, other, alpha=1: x - scaled(other, alpha),
    "rsub": lambda x, other, alpha=1: other - scaled(x, alpha),
    "mul multiply": lambda x, other: x * other,
    "div divide true_divide": divide,
    "floor_divide": lambda x, other: t.floor_divide(x, other),
    "remainder": lambda x, other: t.remainder(x, other),
    "fmod": lambda x, other: x - t.trunc(t.quotient(x, other)) * other,
    "addcmul": lambda x, tensor1, tensor2, value: x + scaled(tensor1 * tensor2, value),
    "addcdiv": lambda x, tensor1, tensor2, value: x + scaled(tensor1 / tensor2, value),
    "lerp": lambda x, end, weight: x + (end - x) * weight,
    "neg negative": lambda x: -x,
    "abs absolute": lambda x: abs(x),
    "sign sgn": t.sign,
    "pow": lambda x, exponent: x**exponent,
    "square": lambda x: x * x,
    "reciprocal": functools.partial(t.activate, "reciprocal"),
    "rsqrt": t.rsqrt,
    "exp2": lambda x: t.exp(x * math.log(2)),
    "expm1": t.expm1,
    "log2": lambda x: t.log(x) / math.log(2),
    "log10": lambda x: t.log(x) / math.log(10),
    "log1p": t.log1p,
    "logit": logit,
    "xlogy": lambda x, other, trace: t.xlogy(trace.value(x), trace.value(other)),
    "erfc": lambda x: 1 - t.activate("erf", x),
    "tan": t.tan,
    "sinh": t.sinh,
    "cosh": t.cosh,
    "asin": t.asin,
    "acos": t.acos,
    "atan": t.atan,
    "atan2": lambda x, other: t.atan2(x, other),
    "atanh": lambda x: (t.log1p(x) - t.log1p(-x)) / 2,
    "hypot": lambda x, other: t.sqrt(x * x + other * other),
    "floor": t.floor,
    "ceil": t.ceil,
    "trunc": t.trunc,
    "round": lambda x: t.activate("round", x),
    "maximum": lambda x, other: t.maximum(x, other, share_ties=True),
    "minimum": lambda x, other: t.minimum(x, other, share_ties=True),
    "clamp clip clamp_min clamp_max": lambda x, min=None, max=None: t.clip(x, min, max),
    "nan_to_num": nan_to_num,
    # Truths.
    "eq": lambda x, other: t.equal(x, other),
    "ne": lambda x, other: t.not_equal(x, other),
    "lt": lambda x, other: x < other,
    "le": lambda x, other: x <= other,
    "gt": lambda x, other: x > other,
    "ge": lambda x, other: x >= other,
    "isnan": t.is_nan,
    "isinf": t.is_inf,
    "isfinite": t.is_finite,
    "logical_not": lambda x: t.equal(x, 0),
    "logical_and": lambda x, other: t.cast(x, "bool") & truth(other),
    "logical_or": lambda x, other: t.cast(x, "bool") | truth(other),
    "logical_xor": lambda x, other: t.not_equal(truth(x), truth(other)),
    "bitwise_not": lambda x: ~bit(x),
    "and bitwise_and": lambda x, other: bit(x) & bit(other),
    "or bitwise_or": lambda x, other: bit(x) | bit(other),
    "xor bitwise_xor": lambda x, other: t.not_equal(bit(x), bit(other)),
    "where": lambda condition, x, other: t.where(condition, x, other),
    "masked_fill": lambda x, mask, value: t.where(mask, value, x),
    # Activations with settings.
    "leaky_relu": lambda x, negative_slope: t.activate("leaky_relu", x, negative_slope),
    "elu": elu,
    "celu": lambda x, alpha: elu(x, alpha, 1, 1 / alpha),
    "gelu": lambda x, approximate: (
        t.gelu_tanh(x) if approximate == "tanh" else t.activate("gelu", x)
    ),
    "hardtanh": hardtanh,
    "softplus": softplus,
    "log_sigmoid": t.log_sigmoid,
    "prelu": prelu,
    "threshold": lambda x, threshold, value: t.where(x > threshold, x, value),
}
