"""Operators on each element by itself."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from covey import trace as t
from covey.keras.tracing.calls import Call, Rule, plain

ACTIVATIONS = "Cos Elu Erf Exp Log Reciprocal Relu Relu6 Selu Sigmoid Sin Softplus Sqrt Tanh"
UNCHANGED = ("CheckNumerics", "CheckNumericsV2", "EnsureShape", "Identity", "Snapshot")


def safe_divide(x: t.Value, y: t.Value) -> t.Value:
    is_zero = t.equal(y, 0)
    return t.where(is_zero, 0, x / t.where(is_zero, 1, y))


def divide_unless_zero(call: Call) -> t.Value:
    """Keras's means divide so by a size. Without the guard, the program sees them as means."""
    x, y = call.values()
    return x / y if is_size(call.op.inputs[1].op) else safe_divide(x, y)


def is_size(op: Any) -> bool:
    """Whether it gives sides of a shape, or their product, which are never 0."""
    if op.type == "Const":
        return bool(op.outputs[0].dtype.is_integer and np.all(tf.get_static_value(op.outputs[0])))
    if op.type == "Pack":
        return all(is_size(x.op) for x in op.inputs)
    is_passed_on = op.type in ("Cast", "Prod", "StridedSlice")
    return is_size(op.inputs[0].op) if is_passed_on else bool(op.type == "Shape")


def rounded(x: t.Value) -> t.Value:
    """Halves go to the even number."""
    up = t.floor(x + 0.5)
    return t.where(t.equal(up - x, 0.5), up - t.remainder(up, 2), up)


def select(condition: t.Value, yes: t.Value, no: t.Value) -> t.Value:
    """A vector chooses among rows."""
    return t.where(t.along(condition, 0, yes.ndim) if condition.ndim == 1 else condition, yes, no)


def identities(call: Call) -> list[t.Value]:
    """`tf.custom_gradient` leaves one. That of TensorFlow's silu only saves memory."""
    is_silu = any(frame.name == "swish" for frame in call.op.traceback)
    if "_gradient_op_type" in call.op.node_def.attr and not is_silu:
        raise t.Unsupported("it has a gradient of its own; stop_gradient may say the same")
    return call.values()


FUNCTIONS: dict[str, Callable[..., t.Value]] = {
    **{n: functools.partial(t.activate, n.lower()) for n in ACTIVATIONS.split()},
    **dict.fromkeys(UNCHANGED, lambda x: x),
    "Abs": abs,
    "Acos": t.acos,
    "Add": operator.add,
    "AddN": lambda *terms: functools.reduce(operator.add, terms),
    "AddV2": operator.add,
    "Asin": t.asin,
    "Asinh": lambda x: t.sign(x) * t.log1p(abs(x) + x * x / (1 + t.sqrt(1 + x * x))),
    "Atan": t.atan,
    "Atan2": t.atan2,
    "Atanh": lambda x: (t.log1p(x) - t.log1p(-x)) * 0.5,
    "Ceil": t.ceil,
    "ClipByValue": t.clip,
    "Cosh": t.cosh,
    "Equal": t.equal,
    "Erfc": lambda x: 1 - t.activate("erf", x),
    "Expm1": t.expm1,
    "Floor": t.floor,
    "FloorDiv": t.floor_divide,
    "FloorMod": t.remainder,
    "Greater": operator.gt,
    "GreaterEqual": operator.ge,
    "IsFinite": t.is_finite,
    "IsInf": t.is_inf,
    "IsNan": t.is_nan,
    "Less": operator.lt,
    "LessEqual": operator.le,
    "Lgamma": t.log_gamma,
    "Log1p": t.log1p,
    "LogicalAnd": operator.and_,
    "LogicalNot": operator.invert,
    "LogicalOr": operator.or_,
    "Maximum": t.maximum,
    "Minimum": t.minimum,
    "Mul": operator.mul,
    "MulNoNan": lambda x, y: t.where(t.equal(y, 0) & ~t.is_finite(x), 0, x) * y,
    "Neg": operator.neg,
    "NotEqual": t.not_equal,
    "Pow": operator.pow,
    "RealDiv": t.quotient,
    "Rint": rounded,
    "Round": rounded,
    "Rsqrt": t.rsqrt,
    "Select": select,
    "SelectV2": t.where,
    "Sign": t.sign,
    "Sinh": t.sinh,
    "Softsign": lambda x: x / (abs(x) + 1),
    "Square": lambda x: x * x,
    "SquaredDifference": lambda x, y: (x - y) * (x - y),
    "StopGradient": t.stop_gradient,
    "Sub": operator.sub,
    "Tan": t.tan,
    "Xdivy": lambda x, y: x / t.where(t.equal(x, 0) & t.equal(y, 0), 1, y),
    "Xlog1py": lambda x, y: x * t.log1p(t.where(t.equal(x, 0) & (y <= -1), 0, y)),
    "Xlogy": t.xlogy,
}

RULES: dict[str, Rule] = {
    **{name: plain(function) for name, function in FUNCTIONS.items()},
    "Cast": lambda call: t.cast(call.value(), call.kind),
    "DivNoNan": divide_unless_zero,
    "IdentityN": identities,
    "LeakyRelu": lambda call: t.activate("leaky_relu", call.value(), call["alpha"]),
}
