"""Picking and placing elements by their indices, which may be computed."""

from collections.abc import Sequence
from typing import Any

from covey.trace.parts import concat, narrow, pad_along, take
from covey.trace.pointwise import equal, retyped, stop_gradient, where
from covey.trace.reductions import argmax, reduce_max, reduce_sum
from covey.trace.sides import Batched, Side, Unsupported, broadcast_shapes, terms
from covey.trace.values import Operand, Value
from covey.trace.views import (
    along,
    arange,
    broadcast_to,
    expand_dims,
    flatten,
    places_along,
    relying_on,
    squeeze,
    transpose,
)

MOST_SORTED = 4096
USUAL_BATCH = 32
FEW_LARGEST = 8
OPEN_END = 2**31 - 1


def one_hot(indices: Value, count: Side, axis: int = -1) -> Value:
    """Of truths, along a new axis. An index that is out of range has none."""
    apart = expand_dims(indices, axis)
    return equal(apart, along(arange(indices.trace, count), axis, apart.ndim))


def take_along(x: Value, indices: Value, axis: int) -> Value:
    """NumPy's `take_along_axis`. A wrong index gives NaN, so replace those to be ignored first."""
    axis %= x.ndim
    x = relying_on(x, axis)
    if indices.shape[axis] == 1:
        hits = equal(indices, places_along(x, axis))
        taken = reduce_sum(where(hits, x, 0), axis, keep=True)
        return retyped(taken / reduce_sum(hits, axis, keep=True), x.dtype)
    rows = take_along(expand_dims(x, axis), expand_dims(indices, axis + 1), axis + 1)
    return squeeze(rows, axis + 1)


def put_along(x: Value, indices: Value, values: Operand, axis: int, add: bool = False) -> Value:
    """PyTorch's `scatter` and `scatter_add`, where the other axes of the indices are x's."""
    axis %= x.ndim
    x = relying_on(x, axis)
    hits = one_hot(indices, x.shape[axis], axis + 1)
    given = expand_dims(broadcast_to(x.trace.value(values), indices.shape), axis + 1)
    if add:
        return x + reduce_sum(where(hits, given, 0), axis)
    turns = where(hits, places_along(hits, axis), -1)
    is_last = hits & equal(turns, reduce_max(turns, axis, keep=True))
    put = reduce_sum(where(is_last, given, 0), axis)
    return where(reduce_max(hits, axis), retyped(put, x.dtype), x)


def sliced(x: Value, axis: int, part: slice) -> Value:
    """Python's slice of one axis. One that only cuts margins off suits any size."""
    side, start, step = x.shape[axis], part.start or 0, part.step or 1
    is_open = part.stop is None or (isinstance(part.stop, int) and part.stop >= OPEN_END)
    if isinstance(side, Batched):
        if step == -1 and is_open and part.start is None:
            return take(x, side - (arange(x.trace, side) + 1), axis)
        if step != 1:
            raise Unsupported("it takes some of the samples of a batch")
        return narrow(x, axis, start, (side if is_open else part.stop) - start)
    places = range(side)[part]
    if step == 1 and start >= 0 and places and (is_open or part.stop < 0):
        return pad_along(x, axis, -start, places.stop - side)
    return narrow(x, axis, places.start, len(places), step)


def index(x: Value, key: Sequence[Any]) -> Value:
    """NumPy's `x[key]`, with numbers, slices, None, an ellipsis, and values of whole numbers."""
    items = list(key) if any(item is ... for item in key) else [*key, ...]
    dots = next(i for i, item in enumerate(items) if item is ...)
    items[dots : dots + 1] = [slice(None)] * (x.ndim + 1 - sum(i is not None for i in items))
    listed, axis = {}, 0
    for item in items:
        if item is None:
            x = expand_dims(x, axis)
        elif isinstance(item, slice):
            x = sliced(x, axis, item)
        elif isinstance(item, int):
            x, axis = take(x, item, axis), axis - 1
        else:
            listed[axis] = x.trace.value(item)
        axis += 1
    return picked(x, listed) if listed else x


def picked(x: Value, listed: dict[int, Value]) -> Value:
    """With an array of indices for each of some axes."""
    if any(indices.dtype == "bool" for indices in listed.values()):
        raise Unsupported("it picks by a mask, so the shape of its result depends on the data")
    axes, first = list(listed), min(listed)
    if axes != list(range(first, first + len(axes))):
        gathered = transpose(x, axes + [axis for axis in range(x.ndim) if axis not in axes])
        return picked(gathered, dict(enumerate(listed.values())))
    if len(axes) == 1:
        return take(x, listed[first], first)
    side, x = x.shape[first], relying_on(x, axes)
    shape = broadcast_shapes(*(indices.shape for indices in listed.values()))
    if shape == (side,) and listed[first] is arange(x.trace, side):
        places = broadcast_to(flat_places(x, {axis: listed[axis] for axis in axes[1:]}), shape)
        rows = flatten(x, first + 1, axes[-1])
        return squeeze(take_along(rows, along(places, first, rows.ndim), first + 1), first + 1)
    return take(flatten(x, first, axes[-1]), flat_places(x, listed), first)


def flat_places(x: Value, listed: dict[int, Value]) -> Value:
    places = x.trace.constant(0)
    for axis, indices in listed.items():
        places = places * x.shape[axis] + where(indices < 0, indices + x.shape[axis], indices)
    return places


def ranks_of(x: Value, axis: int) -> Value:
    """Each element's place in the ascending order. Equal ones keep theirs."""
    axis %= x.ndim
    factor, power = terms(side := x.shape[axis])
    if factor * USUAL_BATCH**power > MOST_SORTED:
        raise Unsupported(f"it sorts {side} values, and Covey sorts up to {MOST_SORTED}")
    x = relying_on(stop_gradient(x), axis)
    own, other = expand_dims(x, axis + 1), expand_dims(x, axis)
    is_earlier = places_along(other, axis + 1) < places_along(own, axis)
    return reduce_sum((other < own) | (equal(other, own) & is_earlier), axis + 1)


def sort(x: Value, axis: int, descending: bool = False) -> tuple[Value, Value]:
    """The values and their indices."""
    return first_sorted(x, x.shape[axis], axis % x.ndim, descending)


def top_k(x: Value, count: Side, axis: int = -1, largest: bool = True) -> tuple[Value, Value]:
    """The values and their indices, the most extreme first."""
    if isinstance(count, Batched) or count > FEW_LARGEST:
        return first_sorted(x, count, axis % x.ndim, largest)
    left, found = x if largest else -x, []
    for _ in range(count):
        found.append(argmax(left, axis, keep=True))
        left = where(equal(found[-1], places_along(x, axis)), -float("inf"), left)
    return concat([take_along(x, place, axis) for place in found], axis), concat(found, axis)


def first_sorted(x: Value, count: Side, axis: int, descending: bool) -> tuple[Value, Value]:
    hits = one_hot(ranks_of(-x if descending else x, axis), count, axis)
    values = reduce_sum(where(hits, expand_dims(x, axis), 0), axis + 1)
    return values, reduce_sum(hits * places_along(hits, axis + 1), axis + 1)
