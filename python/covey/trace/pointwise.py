"""Functions of each element by itself, besides the operators of `Value`."""

import math

from covey.trace.values import KINDS, Kind, Operand, Value, elementwise, values_of, widest


def activate(function: str, x: Value, slope: float = 0.0) -> Value:
    """One of the activations of docs/models.md, such as "relu", "erf", "exp" or "floor".
    Only "leaky_relu" takes the slope."""
    return x.trace.call("activate", [x], x.shape, "float", function=function, slope=float(slope))


def exp(x: Value) -> Value:
    return activate("exp", x)


def log(x: Value) -> Value:
    return activate("log", x)


def xlogy(x: Value, y: Value) -> Value:
    """It is 0 where x is, even if the logarithm is not finite."""
    return x * log(where(equal(x, 0) & (y <= 0), 1, y))


def sqrt(x: Value) -> Value:
    return activate("sqrt", x)


def rsqrt(x: Value) -> Value:
    return activate("reciprocal", sqrt(x))


def guarded_sqrt(x: Value) -> Value:
    """With a slope of 0 at 0, as a norm has it."""
    return x.trace.call("guarded_root", [x], x.shape, "float")


def stop_gradient(x: Value) -> Value:
    return x.trace.call("stop_gradient", [x], x.shape, x.dtype)


def equal(x: Operand, y: Operand) -> Value:
    return elementwise("equal", x, y, dtype="bool")


def not_equal(x: Operand, y: Operand) -> Value:
    return ~equal(x, y)


def is_nan(x: Value) -> Value:
    return not_equal(x, x)


def is_finite(x: Value) -> Value:
    return equal(x - x, 0)


def is_inf(x: Value) -> Value:
    return ~(is_finite(x) | is_nan(x))


def where(condition: Operand, yes: Operand, no: Operand) -> Value:
    test, first, second = values_of(condition, yes, no)
    is_dropout = first.operation == "dropout" and first.operands == (second,)
    if (first is second and test.ndim == 0) or (test.operation == "in_training" and is_dropout):
        return first
    return elementwise("where", test, first, second, dtype=widest(first, second))


def maximum(x: Operand, y: Operand, share_ties: bool = False) -> Value:
    """Of equal values the first gets the gradient, as in TensorFlow, or each gets half."""
    larger = elementwise("maximum", x, y)
    return halfway(larger, elementwise("maximum", y, x)) if share_ties else larger


def minimum(x: Operand, y: Operand, share_ties: bool = False) -> Value:
    smaller = elementwise("minimum", x, y)
    return halfway(smaller, elementwise("minimum", y, x)) if share_ties else smaller


def halfway(x: Value, y: Value) -> Value:
    return x * 0.5 + y * 0.5 if x.dtype == "float" else x


def clip(x: Value, low: Operand | None = None, high: Operand | None = None) -> Value:
    """At a bound, x gets the gradient."""
    raised = x if low is None else maximum(x, low)
    return raised if high is None else minimum(raised, high)


def cast(x: Value, dtype: Kind) -> Value:
    if x.dtype == dtype:
        return x
    if dtype == "bool":
        return not_equal(x, 0)
    return retyped(x if KINDS.index(dtype) > KINDS.index(x.dtype) else trunc(x), dtype)


def retyped(x: Value, dtype: Kind) -> Value:
    """For values that are known to be of that kind."""
    return x if x.dtype == dtype else x.trace.call("reshape", [x], x.shape, dtype)


def sign(x: Value) -> Value:
    return retyped((x > 0) - (x < 0), x.dtype)


def floor(x: Value) -> Value:
    return retyped(activate("floor", x), x.dtype)


def ceil(x: Value) -> Value:
    return -floor(-x)


def trunc(x: Value) -> Value:
    return where(x < 0, ceil(x), floor(x))


def quotient(x: Operand, y: Operand) -> Value:
    """Exact for a plain divisor too, where `/` multiplies by its reciprocal."""
    return elementwise("quotient", x, y, dtype="float")


def floor_divide(x: Operand, y: Operand) -> Value:
    return retyped(floor(quotient(x, y)), widest(*values_of(x, y)))


def remainder(x: Operand, y: Operand) -> Value:
    """With the sign of y, as Python's `%`."""
    return floor_divide(x, y) * y * -1 + x


def expm1(x: Value) -> Value:
    return where(abs(x) < 1, activate("tanh", x * 0.5) * (exp(x) + 1), exp(x) - 1)


def log1p(x: Value) -> Value:
    """It makes up for what `1 + x` has rounded away."""
    total = x + 1
    return log(total) + stop_gradient(where(abs(x) < 1, (x - (total - 1)) / total, 0))


def log_gamma(x: Value) -> Value:
    """Of positive numbers: Stirling's series, four steps further up where x is small."""
    is_small = x < 4
    small, z = where(is_small, x, 1), where(is_small, x + 4, x)
    series = (1 / 12 - (1 / 360 - 1 / 1260 / (z * z)) / (z * z)) / z
    steps = where(is_small, log(small * (small + 1) * (small + 2) * (small + 3)), 0)
    return (z - 0.5) * log(z) - z + math.log(2 * math.pi) / 2 + series - steps


def log_sigmoid(x: Value) -> Value:
    return -activate("softplus", -x)


def elu(x: Value, alpha: float = 1.0) -> Value:
    return activate("elu", x) if alpha == 1 else where(x > 0, x, activate("elu", x) * alpha)


def gelu_tanh(x: Value) -> Value:
    return x * activate("sigmoid", (x + x * x * x * 0.044715) * math.sqrt(8 / math.pi))


def sinh(x: Value) -> Value:
    return (expm1(x) - expm1(-x)) * 0.5


def cosh(x: Value) -> Value:
    return (exp(x) + exp(-x)) * 0.5


def tan(x: Value) -> Value:
    return activate("sin", x) / activate("cos", x)


def atan2(y: Operand, x: Operand) -> Value:
    """A rough angle, and the series of the arctangent for what is left after turning by it."""
    y, x = values_of(y, x)
    x = where(equal(abs(x) + abs(y), 0), 1, x)
    rough = abs(y) / (abs(x) + abs(y)) * (math.pi / 2)
    rough = stop_gradient(where(x < 0, math.pi - rough, rough) * where(y < 0, -1, 1))
    sine, cosine = activate("sin", rough), activate("cos", rough)
    left = (y * cosine - x * sine) / (x * cosine + y * sine)
    return rough + left * (1 - left**2 * (1 / 3 - left**2 * (1 / 5 - left**2 / 7)))


def atan(x: Value) -> Value:
    return atan2(x, 1)


def asin(x: Value) -> Value:
    return atan2(x, sqrt((1 - x) * (1 + x)))


def acos(x: Value) -> Value:
    return atan2(sqrt((1 - x) * (1 + x)), x)
