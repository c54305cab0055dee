"""Sums, extremes and other statistics along axes, which may include the batch."""

import math

from covey.trace.pointwise import (
    activate,
    exp,
    guarded_sqrt,
    log,
    retyped,
    stop_gradient,
    where,
)
from covey.trace.sides import Axes, axes_within, size_of
from covey.trace.values import Kind, Value
from covey.trace.views import broadcast_to, flatten, places_along, relying_on, reshape, squeeze


def reduced(operation: str, x: Value, axes: Axes, keep: bool, dtype: Kind) -> Value:
    named = axes_within(axes, x.ndim)
    shape = tuple(1 if axis in named else side for axis, side in enumerate(x.shape))
    y = x.trace.call(operation, [x], shape, dtype, axes=named)
    return y if keep else squeeze(y, named)


def reduce_sum(x: Value, axes: Axes = None, keep: bool = False) -> Value:
    """`keep` leaves the axes as sides of 1. The program may scale a mean, so a count is rounded."""
    if x.dtype == "float":
        return reduced("sum", x, axes, keep, "float")
    return retyped(activate("round", reduced("sum", x, axes, keep, "float")), "int")


def reduce_mean(x: Value, axes: Axes = None, keep: bool = False) -> Value:
    return reduced("mean", x, axes, keep, "float")


def reduce_max(x: Value, axes: Axes = None, keep: bool = False) -> Value:
    """Equal extremes share the gradient. Of truths, it is `any`."""
    return reduced("max", x, axes, keep, x.dtype)


def reduce_min(x: Value, axes: Axes = None, keep: bool = False) -> Value:
    """Of truths, it is `all`."""
    return reduced("min", x, axes, keep, x.dtype)


def masked_mean(x: Value, mask: Value, axes: Axes = None, keep: bool = False) -> Value:
    """Of the elements where the mask is true, whatever the others are."""
    chosen = where(mask, x, 0)
    return reduce_sum(chosen, axes, keep) / reduce_sum(broadcast_to(mask, chosen.shape), axes, keep)


def variance(x: Value, axes: Axes = None, keep: bool = False, correction: float = 0) -> Value:
    named = axes_within(axes, x.ndim)
    squares = (x - reduce_mean(x, named, keep=True)) ** 2
    if correction == 0:
        return reduce_mean(squares, named, keep)
    count = x.trace.value(size_of(x.shape[axis] for axis in named))
    return reduce_sum(relying_on(squares, named), named, keep) / (count - correction)


def vector_norm(x: Value, order: float = 2, axes: Axes = None, keep: bool = False) -> Value:
    if math.isinf(order):
        return (reduce_max if order > 0 else reduce_min)(abs(x), axes, keep)
    if order == 0:
        return retyped(reduce_sum(abs(x) > 0, axes, keep), "float")
    if order == 2:
        return guarded_sqrt(reduce_sum(x * x, axes, keep))
    total = reduce_sum(abs(x) ** order, axes, keep)
    return total if order == 1 else where(total > 0, where(total > 0, total, 1) ** (1 / order), 0)


def logsumexp(x: Value, axes: Axes = None, keep: bool = False) -> Value:
    named = axes_within(axes, x.ndim)
    largest = stop_gradient(reduce_max(x, named, keep=True))
    y = log(reduce_sum(exp(x - largest), named, keep=True)) + largest
    return y if keep else squeeze(y, named)


def softmax(x: Value, axis: int = -1) -> Value:
    return x.trace.call("softmax", [x], x.shape, "float", axis=axis)


def log_softmax(x: Value, axis: int = -1) -> Value:
    return x.trace.call("log_softmax", [x], x.shape, "float", axis=axis)


def argmax(x: Value, axis: int | None = None, keep: bool = False) -> Value:
    """The first of the largest."""
    if axis is None:
        return reshape(argmax(flatten(x), 0), [1] * x.ndim * keep)
    x = relying_on(stop_gradient(x), axis)
    is_lesser = x < reduce_max(x, axis, keep=True)
    return reduce_min(where(is_lesser, x.shape[axis], places_along(x, axis)), axis, keep)


def argmin(x: Value, axis: int | None = None, keep: bool = False) -> Value:
    return argmax(-x, axis, keep)
