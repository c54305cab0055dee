"""Taking parts of values, joining them, and adding margins."""

import math
from collections.abc import Sequence
from itertools import accumulate

from covey.trace.pointwise import equal, remainder, where
from covey.trace.reductions import reduce_sum
from covey.trace.sides import (
    Axes,
    Batched,
    Side,
    Unsupported,
    axes_within,
    divided,
    replaced,
    terms,
)
from covey.trace.values import Operand, Recording, Value, widest
from covey.trace.views import (
    arange,
    expand_dims,
    flatten,
    places_along,
    relying_on,
    reshape,
    squeeze,
)

Margins = Sequence[Sequence[int]]
"""Before and after, for each axis."""


def narrow(x: Value, axis: int, first: Side, count: Side, step: int = 1) -> Value:
    """`count` places from `first` on. Batches that were joined can be taken apart again."""
    side = x.shape[axis]
    if (first, count, step) == (0, side, 1):
        return relying_on(x, axis)
    if isinstance(side, Batched):
        return some_samples(x, axis % x.ndim, first, count, step)
    shape = replaced(x.shape, axis, count)
    return x.trace.call("slice", [x], shape, x.dtype, axis=axis, first=first, step=step)


def some_samples(x: Value, axis: int, first: Side, count: Side, step: int) -> Value:
    if step != 1 or not isinstance(count, Batched):
        return take(x, arange(x.trace, count) * step + first, axis)
    unit = Batched(math.gcd(*(terms(side)[0] for side in (x.shape[axis], first, count))))
    apart = reshape(x, replaced(x.shape, axis, -1, unit))
    if isinstance(first, int) and first != 0:
        raise Unsupported("it takes some of the samples of a batch")
    return flatten(
        narrow(apart, axis, first and divided(first, unit), count // unit), axis, axis + 1
    )


def split(x: Value, sizes: Sequence[Side], axis: int) -> list[Value]:
    firsts = accumulate([0, *sizes])
    return [narrow(x, axis, first, size) for size, first in zip(sizes, firsts, strict=False)]


def unstack(x: Value, axis: int) -> list[Value]:
    return [squeeze(part, axis) for part in split(x, [1] * int(x.shape[axis]), axis)]


def concat(parts: Sequence[Value], axis: int = 0) -> Value:
    """Along the batch too, which gives a side of several batches."""
    parts = [part for part in parts if part.size != 0] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    side: Side = 0
    for part in parts:
        side = side + part.shape[axis]
    shape = replaced(parts[0].shape, axis, side)
    return parts[0].trace.call("concat", list(parts), shape, widest(*parts), axis=axis)


def stack(parts: Sequence[Value], axis: int = 0) -> Value:
    return concat([expand_dims(part, axis) for part in parts], axis)


def take(x: Value, indices: Operand, axis: int = 0) -> Value:
    """NumPy's, as for an embedding, or for other samples of the batch."""
    places = x.trace.value(indices)
    shape = replaced(x.shape, axis, *places.shape)
    return x.trace.call("gather", [x, places], shape, x.dtype, axis=axis)


def pad(x: Value, margins: Margins, mode: str = "constant", filling: Operand = 0) -> Value:
    """Negative margins crop. The other modes are NumPy's "reflect", "edge" and "wrap"."""
    ends = [[int(before), int(after)] for before, after in margins]
    shape = tuple(side + sum(both) for side, both in zip(x.shape, ends, strict=True))
    if not any(map(any, ends)):
        return x
    return x.trace.call("pad", [x, filling], shape, x.dtype, margins=ends, mode=mode)


def pad_along(x: Value, axis: int, before: int, after: int, filling: Operand = 0) -> Value:
    margins = [(before, after) if a == axis % x.ndim else (0, 0) for a in range(x.ndim)]
    return pad(x, margins, filling=filling)


def flip(x: Value, axes: Axes = None) -> Value:
    for axis in axes_within(axes, x.ndim):
        side = x.shape[axis]
        if isinstance(side, Batched):
            x = take(x, side - (arange(x.trace, side) + 1), axis)
        else:
            x = narrow(x, axis, side - 1, side, -1)
    return x


def roll(x: Value, shift: Side, axis: int) -> Value:
    side = x.shape[axis]
    if isinstance(side, Batched):
        return take(x, remainder(arange(x.trace, side) - shift, side), axis)
    moved = int(shift) % side
    return concat(split(x, [side - moved, moved], axis)[::-1], axis)


def windows(x: Value, axis: int, size: int, step: int = 1, dilation: int = 1) -> Value:
    """PyTorch's `Tensor.unfold`: the axis counts the windows, which lie along a new last one."""
    count = (int(x.shape[axis]) - (size - 1) * dilation - 1) // step + 1
    return stack([narrow(x, axis, i * dilation, count, step) for i in range(size)], -1)


def cumsum(x: Value, axis: int) -> Value:
    """Each round doubles the stretch that an element has summed."""
    x, reach = relying_on(x, axis), 1
    while reach < int(x.shape[axis]):
        x = x + pad_along(x, axis, reach, -reach)
        reach *= 2
    return x


def reduce_prod(x: Value, axes: Axes = None, keep: bool = False) -> Value:
    named = axes_within(axes, x.ndim)
    for axis in named:
        while (side := int(x.shape[axis])) > 1:
            halves = split(pad_along(x, axis, 0, side % 2, 1), [(side + 1) // 2] * 2, axis)
            x = halves[0] * halves[1]
    return x if keep else squeeze(x, named)


def eye(trace: Recording, rows: Side, columns: Side | None = None, offset: Side = 0) -> Value:
    """Of truths. The sides may be multiples of the batch."""
    across = arange(trace, rows if columns is None else columns)
    return equal(expand_dims(arange(trace, rows), 1) + offset, across)


def tril(x: Value, offset: int = 0) -> Value:
    x = relying_on(x, (-2, -1))
    return where(places_along(x, -2) + offset < places_along(x, -1), False, x)


def triu(x: Value, offset: int = 0) -> Value:
    x = relying_on(x, (-2, -1))
    return where(places_along(x, -2) + offset > places_along(x, -1), False, x)


def diagonal(x: Value, offset: Side = 0) -> Value:
    """Of the last two axes."""
    rows, columns = x.shape[-2:]
    sums = reduce_sum(where(eye(x.trace, rows, columns, offset), x, False), -1)
    is_below = terms(offset)[0] < 0
    first, room = (-offset, columns) if is_below else (0, columns - offset)
    left = rows - first
    return narrow(sums, -1, first, room if terms(left - room)[0] > 0 else left)
