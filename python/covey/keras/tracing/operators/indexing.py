"""Operators that pick elements by their places, or find those places."""

from typing import Any

import tensorflow as tf

from covey import trace as t
from covey.keras.tracing.calls import Call, Rule, plain

MOST_HITS = 2**22  # for a sample, in a sum at places
MOVING = "its bounds depend on the data, and are not of the form first : first + length"


def strided_slice(call: Call) -> t.Value:
    """The bits of its masks say what kind of index each is."""

    def item(i: int, first: Any, end: Any, step: int) -> object:
        def has(mask: str) -> bool:
            return bool(call[f"{mask}_mask"] >> i & 1)

        if has("ellipsis") or has("new_axis"):
            return ... if has("ellipsis") else None
        if has("shrink_axis"):
            return first
        return slice(None if has("begin") else first, None if has("end") else end, step)

    x, strides = call.value(), call.fixed(3)
    if isinstance(call.operands[1], t.Value):
        x, firsts, ends = windowed(call)
    else:
        firsts, ends = call.fixed(1), call.fixed(2)
    bounds = zip(firsts, ends, strides, strict=True)
    return t.index(x, [item(i, *each) for i, each in enumerate(bounds)])


def windowed(call: Call) -> tuple[t.Value, list[int], list[int]]:
    """Takes the windows of a slice such as `x[:, top : top + 8]`, as in a random crop, and gives
    the bounds that are left for it."""
    x, packs = call.value(), [each.op for each in call.op.inputs[1:3]]
    if call["ellipsis_mask"] or call["new_axis_mask"] or any(op.type != "Pack" for op in packs):
        raise t.Unsupported(MOVING)
    firsts, ends = [], []
    for axis, (first, end) in enumerate(zip(*(op.inputs for op in packs), strict=True)):
        bounds = [tf.get_static_value(each) for each in (first, end)]
        if any(each is None for each in bounds):
            bounds = [0, length_of(first, end)]
            x = t.take(x, t.arange(call.trace, bounds[1]) + t.index(call.value(1), [axis]), axis)
        firsts.append(int(bounds[0]))
        ends.append(int(bounds[1]))
    return x, firsts, ends


def length_of(first: Any, end: Any) -> int:
    is_sum = end.op.type == "AddV2" and end.op.inputs[0] is first
    if not is_sum or (length := tf.get_static_value(end.op.inputs[1])) is None:
        raise t.Unsupported(MOVING)
    return int(length)


def block(call: Call) -> t.Value:
    x = call.value()
    for axis, (first, count) in enumerate(zip(call.fixed(1), call.fixed(2), strict=True)):
        x = t.narrow(x, axis, first, x.shape[axis] - first if count == -1 else count)
    return x


def gather(call: Call) -> t.Value:
    """With `batch_dims`, so many leading axes of x and of the indices go together."""
    x, indices = call.values(2)
    axis, shared = call.fixed(2) % x.ndim, call["batch_dims"]
    shared = shared + indices.ndim if shared < 0 else shared
    if shared == 0:
        return t.take(x, indices, axis)
    ones = [1] * (axis - shared), [1] * (x.ndim - axis - 1)
    places = t.reshape(indices, (*indices.shape[:shared], *ones[0], -1, *ones[1]))
    shape = (*x.shape[:axis], *indices.shape[shared:], *x.shape[axis + 1 :])
    return t.reshape(t.take_along(x, places, axis), shape)


def one_hot(call: Call) -> t.Value:
    hits = t.one_hot(call.value(), call.fixed(1), call["axis"])
    return t.where(hits, call.value(2), call.value(3))


def summed_at(values: t.Value, places: list[t.Value], sides: list[int]) -> t.Value:
    """Adds each of the values up at its place, which has a number for each of one or two sides."""
    if values.shape != places[0].shape or len(sides) > 2:
        raise t.Unsupported("it adds up whole rows, or along more than two axes")
    size = values.size
    if (size.factor if isinstance(size, t.Batched) else size) * max(sides) > MOST_HITS:
        raise t.Unsupported("it adds up too many values at too many places")
    hits = [t.one_hot(each, side) for each, side in zip(places, sides, strict=True)]
    terms = t.where(hits[0], t.expand_dims(values, -1), 0)
    if not hits[1:]:
        return t.reduce_sum(terms, tuple(range(values.ndim)))
    rows, columns = (t.reshape(x, (-1, x.shape[-1])) for x in (terms, t.cast(hits[1], "float")))
    return t.einsum("ni,nk->ik", rows, columns)


def segment_sum(call: Call) -> t.Value:
    return summed_at(call.value(), [call.value(1)], [call.fixed(2)])


def scatter(call: Call) -> t.Value:
    return summed_at(call.value(1), t.unstack(call.value(), -1), call.fixed(2))


def is_in_top(scores: t.Value, labels: t.Value, count: t.Value) -> t.Value:
    own = t.take_along(scores, t.expand_dims(labels, 1), 1)
    return t.reduce_sum(scores > own, 1) < count


def band(call: Call) -> t.Value:
    x, below, above = call.value(), call.fixed(1), call.fixed(2)
    x = x if below < 0 else t.triu(x, -below)
    return x if above < 0 else t.tril(x, above)


def diagonal_matrix(call: Call) -> t.Value:
    x = call.value()
    rows, columns = (x.shape[-1] if call.fixed(i) == -1 else call.fixed(i) for i in (2, 3))
    if call.fixed(1) != 0 or rows != columns:
        raise t.Unsupported("it makes another diagonal than the main one of a square")
    return t.where(t.eye(call.trace, rows), t.expand_dims(x, -1), call.value(4))


def set_diagonal(call: Call) -> t.Value:
    x, diagonal = call.values(2)
    if call.fixed(2) != 0 or x.shape[-1] != x.shape[-2]:
        raise t.Unsupported("it sets another diagonal than the main one of a square")
    return t.where(t.eye(call.trace, x.shape[-1]), t.expand_dims(diagonal, -1), x)


def masked(call: Call) -> t.Value:
    raise t.Unsupported(
        "it picks by a mask, so the shape of its result depends on the data; multiply by the mask"
    )


RULES: dict[str, Rule] = {
    "ArgMax": lambda call: t.argmax(call.value(), call.fixed(1)),
    "ArgMin": lambda call: t.argmin(call.value(), call.fixed(1)),
    "GatherNd": plain(lambda x, places: t.index(x, t.unstack(places, -1))),
    "GatherV2": gather,
    "InTopKV2": plain(is_in_top),
    "MatrixBandPart": band,
    "MatrixDiagPartV3": lambda call: t.diagonal(call.value(), call.fixed(1)),
    "MatrixDiagV3": diagonal_matrix,
    "MatrixSetDiagV3": set_diagonal,
    "OneHot": one_hot,
    "ScatterNd": scatter,
    "Slice": block,
    "StridedSlice": strided_slice,
    "TopKV2": lambda call: t.top_k(call.value(), call.fixed(1)),
    "UnsortedSegmentSum": segment_sum,
    "Where": masked,
}
