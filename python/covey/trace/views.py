"""Other shapes for the same values, and values made of a shape."""

from collections.abc import Sequence

import numpy as np

from covey.trace.sides import (
    BATCH,
    Axes,
    Batched,
    Side,
    Unsupported,
    axes_within,
    broadcast_shapes,
    divided,
    replaced,
    size_of,
)
from covey.trace.values import Operand, Recording, Value

WHOLE_IN_ANY_PRECISION = 256


def reshape(x: Value, shape: Sequence[Side]) -> Value:
    """One side may be -1."""
    known = size_of(side for side in shape if side != -1)
    sides = tuple(divided(x.size, known) if side == -1 else side for side in shape)
    if size_of(sides) != x.size:
        raise Unsupported(f"it cannot make {tuple(shape)} of {x.shape}")
    return x if sides == x.shape else x.trace.call("reshape", [x], sides, x.dtype)


def transpose(x: Value, order: Sequence[int] | None = None) -> Value:
    axes = [axis % x.ndim for axis in (range(x.ndim)[::-1] if order is None else order)]
    if axes == sorted(axes):
        return x
    return x.trace.call("transpose", [x], tuple(x.shape[a] for a in axes), x.dtype, order=axes)


def move_axis(x: Value, source: int, destination: int) -> Value:
    order = list(range(x.ndim))
    order.insert(destination % x.ndim, order.pop(source))
    return transpose(x, order)


def swap_axes(x: Value, one: int, other: int) -> Value:
    order = list(range(x.ndim))
    order[one], order[other] = order[other], order[one]
    return transpose(x, order)


def expand_dims(x: Value, axis: int) -> Value:
    axis %= x.ndim + 1
    return reshape(x, (*x.shape[:axis], 1, *x.shape[axis:]))


def squeeze(x: Value, axes: Axes = None) -> Value:
    """Of those axes, the ones whose side is 1."""
    named = axes_within(axes, x.ndim)
    return reshape(x, [side for a, side in enumerate(x.shape) if side != 1 or a not in named])


def flatten(x: Value, first: int = 0, last: int = -1) -> Value:
    shape = x.shape or (1,)
    first, end = first % len(shape), last % len(shape) + 1
    return reshape(x, (*shape[:first], size_of(shape[first:end]), *shape[end:]))


def broadcast_to(x: Value, shape: Sequence[Side]) -> Value:
    sides = broadcast_shapes(x.shape, shape)
    if size_of(sides) == x.size:
        return reshape(x, sides)
    return x.trace.call("broadcast", [x], sides, x.dtype)


def repeat(x: Value, count: Side, axis: int) -> Value:
    """Each element so often, as NumPy's `repeat` does."""
    apart = expand_dims(x, axis % x.ndim + 1)
    copies = broadcast_to(apart, replaced(x.shape, axis, x.shape[axis], count))
    return reshape(copies, replaced(x.shape, axis, x.shape[axis] * count))


def tile(x: Value, counts: Sequence[Side]) -> Value:
    x = broadcast_to(x, [1] * len(counts))
    for axis, count in zip(range(-len(counts), 0), counts, strict=True):
        if count != 1:
            apart = reshape(x, replaced(x.shape, axis, 1, x.shape[axis]))
            copies = broadcast_to(apart, replaced(x.shape, axis, count, x.shape[axis]))
            x = reshape(copies, replaced(x.shape, axis, count * x.shape[axis]))
    return x


def full(trace: Recording, shape: Sequence[Side], filling: Operand) -> Value:
    return broadcast_to(trace.value(filling), shape)


def counting(places: Value) -> Value:
    """Numbers from 0 to their count, for which the program refuses too coarse a precision."""
    if int(places.size) <= WHOLE_IN_ANY_PRECISION:
        return places
    return places.trace.call("whole_numbers", [places], places.shape, "int", most=places.size)


def arange(trace: Recording, count: Side) -> Value:
    """0, 1, 2 and so on. The count may be a multiple of the batch."""
    if not isinstance(count, Batched):
        return counting(trace.constant(np.arange(count)))
    places = trace.call("batch_index", [], (BATCH,), "int")
    if count == BATCH:
        return places
    return flatten(expand_dims(arange(trace, count // BATCH) * BATCH, 1) + places)


def along(vector: Value, axis: int, rank: int) -> Value:
    """So that it broadcasts along one of so many axes."""
    return reshape(vector, replaced([1] * rank, axis, -1))


def relying_on(x: Value, axes: Axes) -> Value:
    """x, for calls that are right only while these axes keep their sides."""
    fixed = [axis for axis in axes_within(axes, x.ndim) if isinstance(x.shape[axis], int)]
    return x.trace.call("rely_on", [x], x.shape, x.dtype, axes=fixed) if fixed else x


def places_along(x: Value, axis: int) -> Value:
    """Each element's index along an axis, in a shape that broadcasts with x."""
    return along(arange(x.trace, x.shape[axis]), axis, x.ndim)
