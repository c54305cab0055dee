"""Operators that pick elements by their places, or find those places."""

from typing import Any

from covey import trace as t
from covey.keras.tracing.calls import Call, Rule, plain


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

    bounds = zip(*(call.fixed(i) for i in (1, 2, 3)), strict=True)
    return t.index(call.value(), [item(i, *each) for i, each in enumerate(bounds)])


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
    "Slice": block,
    "StridedSlice": strided_slice,
    "TopKV2": lambda call: t.top_k(call.value(), call.fixed(1)),
    "Where": masked,
}
