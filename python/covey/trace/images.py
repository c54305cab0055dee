"""Convolutions and pools, on images of (batch, channels, sides...) with PyTorch's weights.

A length is one number, or one for each spatial axis. A padding may also be "same", with an odd
pixel last, or have (before, after) for each axis.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from covey.trace.indexing import take_along
from covey.trace.parts import concat, narrow, pad, windows
from covey.trace.pointwise import equal, where
from covey.trace.reductions import argmax, reduce_max, reduce_mean
from covey.trace.resizing import blended, resize
from covey.trace.sides import Unsupported
from covey.trace.values import Value
from covey.trace.views import counting, flatten, relying_on, reshape, squeeze, transpose

Lengths = int | Sequence[int]
Padding = str | int | Sequence[int | Sequence[int]]


def lengths_for(x: Value, given: Any) -> list[Any]:
    listed = [given] if isinstance(given, int) else list(given)
    return listed * (x.ndim - 2) if len(listed) == 1 else listed


def margins_for(x: Value, padding: Padding) -> list[list[int]]:
    given = lengths_for(x, 0 if padding == "valid" else padding)
    return [[ends, ends] if isinstance(ends, int) else list(ends) for ends in given]


def spatial_sides(x: Value) -> list[int]:
    return [int(side) for side in x.shape[2:]]


def reaches(kernel: Sequence[Any], dilation: list[int]) -> list[int]:
    return [(length - 1) * gap + 1 for length, gap in zip(kernel, dilation, strict=True)]


def slide(
    x: Value, reach: list[int], stride: list[int], padding: Padding, round_up: bool = False
) -> tuple[list[int], dict[str, Any]]:
    """The count of windows along each axis, and the settings for them."""
    if padding == "same":
        counts = [-(-side // step) for side, step in zip(spatial_sides(x), stride, strict=True)]
        return counts, {"stride": stride, "padding": padding}
    counts, margins = [], margins_for(x, padding)
    for side, length, step, ends in zip(spatial_sides(x), reach, stride, margins, strict=True):
        last = (side + sum(ends) - length + (step - 1) * round_up) // step
        counts.append(last if round_up and last * step >= side + ends[0] else last + 1)
    return counts, {"stride": stride, "padding": margins}


def convolution(
    x: Value,
    weight: Value,
    bias: Value | None = None,
    stride: Lengths = 1,
    padding: Padding = 0,
    dilation: Lengths = 1,
    groups: int = 1,
) -> Value:
    """The weight is (outputs, inputs / groups, sides...)."""
    gaps = lengths_for(x, dilation)
    sides, settings = slide(x, reaches(weight.shape[2:], gaps), lengths_for(x, stride), padding)
    shape = (x.shape[0], weight.shape[0], *sides)
    settings.update(dilation=gaps, groups=groups)
    return x.trace.call("conv", [x, weight, bias], shape, "float", **settings)


def transposed_convolution(
    x: Value,
    weight: Value,
    bias: Value | None = None,
    stride: Lengths = 1,
    padding: Padding = 0,
    dilation: Lengths = 1,
    groups: int = 1,
    output_padding: Lengths = 0,
) -> Value:
    """The weight is (inputs, outputs / groups, sides...)."""
    steps, gaps, extra = (lengths_for(x, given) for given in (stride, dilation, output_padding))
    sides = np.multiply(spatial_sides(x), steps)
    margins = padding if padding == "same" else margins_for(x, padding)
    if padding != "same":
        sides += np.add(reaches(weight.shape[2:], gaps), extra) - steps - np.sum(margins, axis=1)
    shape = (x.shape[0], weight.shape[1] * groups, *sides.tolist())
    settings = {"stride": steps, "padding": margins, "dilation": gaps, "output_padding": extra}
    return x.trace.call(
        "conv_transpose", [x, weight, bias], shape, "float", groups=groups, **settings
    )


def pooled(
    kind: str, x: Value, kernel: Lengths, stride: Lengths, padding: Padding, **more: bool
) -> Value:
    lengths = lengths_for(x, kernel)
    sides, settings = slide(x, lengths, lengths_for(x, stride or kernel), padding, more["round_up"])
    shape = (*x.shape[:2], *sides)
    return x.trace.call(kind, [x], shape, x.dtype, kernel=lengths, **settings, **more)


def avg_pool(
    x: Value,
    kernel: Lengths,
    stride: Lengths = (),
    padding: Padding = 0,
    round_up: bool = False,
    count_padding: bool = True,
) -> Value:
    """The stride is the kernel by default. `round_up` is PyTorch's `ceil_mode`."""
    more = {"round_up": bool(round_up), "count_padding": bool(count_padding)}
    return pooled("avg_pool", x, kernel, stride, padding, **more)


def max_pool(
    x: Value,
    kernel: Lengths,
    stride: Lengths = (),
    padding: Padding = 0,
    dilation: Lengths = 1,
    round_up: bool = False,
) -> Value:
    if set(lengths_for(x, dilation)) == {1}:
        return pooled("max_pool", x, kernel, stride, padding, round_up=bool(round_up))
    items = patches(x, kernel, stride or kernel, padding, dilation, round_up, -math.inf)
    return squeeze(take_along(items, argmax(items, -1, keep=True), -1), -1)


def max_pool_indices(
    x: Value,
    kernel: Lengths,
    stride: Lengths = (),
    padding: Padding = 0,
    dilation: Lengths = 1,
    round_up: bool = False,
) -> Value:
    """Where `max_pool` finds its values, counted through the pixels of a channel."""
    window = (kernel, stride or kernel, padding, dilation, round_up)
    best = argmax(patches(x, *window, -math.inf), -1, keep=True)
    places = take_along(patches(pixel_places(x, x.shape[2:]), *window), best, -1)
    lengths = lengths_for(x, kernel)
    is_tiled = reaches(lengths, lengths_for(x, dilation)) == lengths_for(x, stride or kernel)
    tiles = lengths_for(x, stride or kernel) if is_tiled and not np.any(padding) else None
    return x.trace.call("reshape", [places], places.shape[:-1], "int", tiles=tiles)


def pixel_places(x: Value, sides: Sequence[Any]) -> Value:
    if math.prod(sides) > 2**24:
        raise Unsupported("it counts more pixels than float32 can")
    places = x.trace.constant(0)
    for side in sides:
        places = reshape(places, (*places.shape, 1)) * side + np.arange(side)
    return reshape(counting(places), (1, 1, *sides))


def max_unpool(x: Value, indices: Value, sides: Sequence[int]) -> Value:
    """Puts x where `max_pool_indices` says, among zeros with these spatial sides. The windows of
    that pool must neither overlap nor be padded."""
    kernel = indices.settings.get("tiles")
    if kernel is None:
        raise Unsupported("its indices are not those of a max pool whose stride is its kernel")

    def spread(y: Value) -> Value:
        y = resize(relying_on(y, range(2, y.ndim)), scales=kernel)
        more = np.subtract(sides, spatial_sides(y)).tolist()
        return pad(y, [(0, 0), (0, 0), *((0, count) for count in more)])

    return where(equal(spread(indices + 1), pixel_places(x, sides) + 1), spread(x), 0)


def patches(
    x: Value,
    kernel: Lengths,
    stride: Lengths = 1,
    padding: Padding = 0,
    dilation: Lengths = 1,
    round_up: bool = False,
    filling: float = 0,
) -> Value:
    """The pixels of each window, along a new last axis."""
    lengths, steps, gaps = (lengths_for(x, given) for given in (kernel, stride, dilation))
    reach = reaches(lengths, gaps)
    counts, _ = slide(x, reach, steps, padding, round_up)
    befores = [before for before, _ in margins_for(x, padding)]
    spare = (np.subtract(counts, 1) * steps + reach - spatial_sides(x)).tolist()
    margins = [(before, total - before) for before, total in zip(befores, spare, strict=True)]
    x = pad(relying_on(x, range(2, x.ndim)), [(0, 0), (0, 0), *margins], filling=filling)
    for axis, window in enumerate(zip(lengths, steps, gaps, strict=True), 2):
        x = windows(x, axis, *window)
        x = flatten(x, -2) if axis > 2 else x
    return x


def stretches(side: int, count: int) -> list[range]:
    return [range(i * side // count, -(-(i + 1) * side // count)) for i in range(count)]


def adaptive_avg_pool(x: Value, sides: Lengths) -> Value:
    counts, own = lengths_for(x, sides), spatial_sides(x)
    if set(counts) == {1}:
        return reduce_mean(x, range(2, x.ndim), keep=True)
    x = relying_on(x, range(2, x.ndim))
    if not np.remainder(own, counts).any():
        return x if counts == own else avg_pool(x, np.floor_divide(own, counts).tolist())
    for axis, (side, count) in enumerate(zip(own, counts, strict=True), 2):
        shares = [[(i in part) / len(part) for i in range(side)] for part in stretches(side, count)]
        x = blended(x, axis, np.array(shares))
    return x


def adaptive_max_pool(x: Value, sides: Lengths) -> Value:
    counts, own = lengths_for(x, sides), spatial_sides(x)
    if set(counts) == {1}:
        return reduce_max(x, range(2, x.ndim), keep=True)
    x = relying_on(x, range(2, x.ndim))
    if not np.remainder(own, counts).any():
        return max_pool(x, np.floor_divide(own, counts).tolist())
    for axis in range(x.ndim - 1, 1, -1):  # so that the first of equal values is taken
        parts = [
            narrow(x, axis, p.start, len(p)) for p in stretches(own[axis - 2], counts[axis - 2])
        ]
        x = concat([take_along(p, argmax(p, axis, keep=True), axis) for p in parts], axis)
    return x


def pixel_shuffle(x: Value, factor: int) -> Value:
    batch, _, height, width = x.shape
    blocks = reshape(x, (batch, -1, factor, factor, height, width))
    shape = (batch, -1, height * factor, width * factor)
    return reshape(transpose(blocks, (0, 1, 4, 2, 5, 3)), shape)


def pixel_unshuffle(x: Value, factor: int) -> Value:
    height, width = (side // factor for side in spatial_sides(x))
    blocks = reshape(x, (*x.shape[:2], height, factor, width, factor))
    return reshape(transpose(blocks, (0, 1, 3, 5, 2, 4)), (x.shape[0], -1, height, width))
