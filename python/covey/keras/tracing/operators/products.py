"""Operators that sum along axes: reductions, products of matrices and cross-entropies."""

from collections.abc import Callable

from covey import trace as t
from covey.keras.tracing.calls import Call, Rule, plain


def reduction(reduce: Callable[..., t.Value]) -> Rule:
    def rule(call: Call) -> t.Value:
        x, axes = call.value(), call.fixed(1)
        return x if axes == [] else t.cast(reduce(x, axes, call["keep_dims"]), call.kind)

    return rule


def cumulative_sum(call: Call) -> t.Value:
    x, axis = call.value(), call.fixed(1)
    x = t.flip(x, axis) if call["reverse"] else x
    sums = t.cumsum(t.pad_along(x, axis, 1, -1) if call["exclusive"] else x, axis)
    return t.flip(sums, axis) if call["reverse"] else sums


def product(turns_x: str, turns_y: str) -> Rule:
    """The names are those of the settings that transpose each operand."""

    def rule(call: Call) -> t.Value:
        x, y = call.values()
        x = t.swap_axes(x, -1, -2) if call[turns_x] else x
        y = t.swap_axes(y, -1, -2) if call[turns_y] else y
        if y.operation == "weight" and y.ndim == 2:
            return t.linear(x, t.transpose(y))
        return t.matmul(x, y)

    return rule


def with_bias(x: t.Value, bias: t.Value, axis: int) -> t.Value:
    """It becomes a part of the layer that has made x, where it can."""
    axis %= x.ndim
    source = x.operands[0] if x.operands else None
    if source and x.operation == "transpose":
        order = x.settings["order"]
        return t.transpose(with_bias(source, bias, order[axis]), order)
    if source and x.operation == "reshape" and x.shape[axis:] == source.shape[-1:]:
        return t.reshape(with_bias(source, bias, -1), x.shape)
    channels = {"conv": 1, "conv_transpose": 1, "linear": x.ndim - 1}
    if channels.get(x.operation) == axis and x.operands[2] is None:
        return x.trace.call(x.operation, [*x.operands[:2], bias], x.shape, x.dtype, **x.settings)
    return x + t.along(bias, axis, x.ndim)


def add_bias(call: Call) -> t.Value:
    x, bias = call.values()
    return with_bias(x, bias, 1 if call["data_format"] == "NCHW" else -1)


def cross_entropy(logits: t.Value, targets: t.Value) -> list[t.Value]:
    """TensorFlow's gradient takes the targets to add up to 1, also where they do not."""
    logs = t.log_softmax(logits)
    total = t.logsumexp(logits, -1)
    unclaimed = (1 - t.reduce_sum(t.stop_gradient(targets), -1)) * (total - t.stop_gradient(total))
    return [unclaimed - t.reduce_sum(targets * logs, -1), t.exp(logs) - targets]


def sparse_cross_entropy(logits: t.Value, labels: t.Value) -> list[t.Value]:
    logs = t.log_softmax(logits)
    losses = -t.squeeze(t.take_along(logs, t.expand_dims(labels, 1), 1), 1)
    return [losses, t.exp(logs) - t.one_hot(labels, logits.shape[1])]


RULES: dict[str, Rule] = {
    "All": reduction(t.reduce_min),
    "Any": reduction(t.reduce_max),
    "BatchMatMulV2": product("adj_x", "adj_y"),
    "BatchMatMulV3": product("adj_x", "adj_y"),
    "BiasAdd": add_bias,
    "Cumsum": cumulative_sum,
    "Einsum": lambda call: t.einsum(call["equation"], *call.values()),
    "L2Loss": plain(lambda x: t.reduce_sum(x * x) * 0.5),
    "LogSoftmax": plain(t.log_softmax),
    "MatMul": product("transpose_a", "transpose_b"),
    "Max": reduction(t.reduce_max),
    "Mean": reduction(t.reduce_mean),
    "Min": reduction(t.reduce_min),
    "Prod": reduction(t.reduce_prod),
    "Softmax": plain(t.softmax),
    "SoftmaxCrossEntropyWithLogits": plain(cross_entropy),
    "SparseSoftmaxCrossEntropyWithLogits": plain(sparse_cross_entropy),
    "Sum": reduction(t.reduce_sum),
}
