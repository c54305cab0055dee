"""Norms. Batch and group norms have their channels as axis 1."""

from covey.trace.pointwise import sqrt
from covey.trace.reductions import reduce_mean, vector_norm
from covey.trace.sides import Axes, axes_within
from covey.trace.values import Value
from covey.trace.views import along


def standardize(x: Value, axes: Axes, epsilon: float) -> Value:
    named = axes_within(axes, x.ndim)
    centred = x - reduce_mean(x, named, keep=True)
    return centred / sqrt(reduce_mean(centred * centred, named, keep=True) + epsilon)


def batch_norm(
    x: Value,
    weight: Value | None,
    bias: Value | None,
    mean: Value | None,
    variance: Value | None,
    epsilon: float = 1e-5,
    momentum: float = 0.1,
    running: bool = False,
    correction: int = 1,
) -> Value:
    """Training takes the batch's statistics and moves `mean` and `variance`, which are weights,
    by PyTorch's momentum. Evaluation takes those, and with `running` so does training. Without
    them, both take the batch's."""
    if mean is None:
        y = standardize(x, [0, *range(2, x.ndim)], epsilon)
        y = y if weight is None else y * along(weight, 1, x.ndim)
        return y if bias is None else y + along(bias, 1, x.ndim)
    settings = {"epsilon": float(epsilon), "momentum": float(momentum), "correction": correction}
    operands = [x, weight, bias, mean, variance]
    return x.trace.call("batch_norm", operands, x.shape, "float", running=running, **settings)


def group_norm(
    x: Value, groups: int, weight: Value | None, bias: Value | None, epsilon: float = 1e-5
) -> Value:
    """With a group for each channel, it is an instance norm."""
    settings = {"groups": groups, "epsilon": float(epsilon)}
    return x.trace.call("group_norm", [x, weight, bias], x.shape, "float", **settings)


def layer_norm(
    x: Value, first: int, weight: Value | None, bias: Value | None, epsilon: float = 1e-5
) -> Value:
    """Over all axes from `first` on."""
    settings = {"first": first, "epsilon": float(epsilon)}
    return x.trace.call("layer_norm", [x, weight, bias], x.shape, "float", **settings)


def weight_norm(direction: Value, length: Value, axis: int | None = 0) -> Value:
    """Each slice of `direction` along the axis gets its length."""
    others = [a for a in range(direction.ndim) if axis is None or a != axis % direction.ndim]
    return direction * (length / vector_norm(direction, 2, others, keep=True))
