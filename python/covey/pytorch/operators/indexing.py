"""Picking and placing elements, by indices or by a mask."""

from collections.abc import Callable, Sequence

from covey import trace as t
from covey.pytorch.operators.table import Table
from covey.trace import Operand, Shape, Value

Indices = Sequence[Value | None]
Select = Callable[[Value], None]
HARMLESS = 0.5  # for what is not selected, so that logarithms and quotients stay finite


def sole_mask(indices: Indices) -> tuple[int, Value] | None:
    """With its first axis."""
    given = [(axis, each) for axis, each in enumerate(indices) if each is not None]
    return given[0] if len(given) == 1 and given[0][1].dtype == "bool" else None


def aligned(mask: Value, first: int, x: Value) -> Value:
    return t.reshape(mask, [*mask.shape, *[1] * (x.ndim - first - mask.ndim)])


def index(x: Value, indices: Indices, select: Select) -> Value:
    if (found := sole_mask(indices)) is None:
        return t.index(x, [slice(None) if each is None else each for each in indices])
    first, mask = found
    select(t.flatten(mask))
    chosen = t.where(aligned(mask, first, x), x, HARMLESS if x.dtype == "float" else False)
    return t.flatten(chosen, first, first + mask.ndim - 1)


def masked_select(x: Value, mask: Value, select: Select) -> Value:
    shape = t.broadcast_shapes(x.shape, mask.shape)
    return index(t.broadcast_to(x, shape), [t.broadcast_to(mask, shape)], select)


def index_put(x: Value, indices: Indices, values: Value, accumulate: bool, select: Select) -> Value:
    if (found := sole_mask(indices)) is None:
        return put_at(x, indices, values, accumulate)
    first, mask = found
    select(t.flatten(mask))
    end = first + mask.ndim
    whole = t.broadcast_to(values, [*x.shape[:first], mask.size, *x.shape[end:]])
    new = t.reshape(values, ()) if values.size == 1 else t.reshape(whole, x.shape)
    return t.where(aligned(mask, first, x), x + new if accumulate else new, x)


def put_at(x: Value, indices: Indices, values: Value, accumulate: bool) -> Value:
    """Along one axis: at the same places everywhere, or at one place for each row."""
    *others, last = indices
    axis = len(others)
    is_for_each_row = axis == 1 and others[0] is t.arange(x.trace, x.shape[0])
    if (
        last is None
        or last.dtype == "bool"
        or last.ndim > 1
        or (any(others) and not is_for_each_row)
    ):
        raise t.Unsupported("it assigns at indices along several axes")
    places = t.where(last < 0, last + x.shape[axis], last)
    shape = [*x.shape[:axis], 1 if is_for_each_row else last.size, *x.shape[axis + 1 :]]
    if is_for_each_row or last.ndim == 0:
        values = t.expand_dims(t.broadcast_to(values, shape[:axis] + shape[axis + 1 :]), axis)
    places = t.broadcast_to(t.along(places, 0 if is_for_each_row else axis, x.ndim), shape)
    return t.put_along(x, places, values, axis, accumulate)


def cropped(x: Value, shape: Shape, but: int | None = None) -> Value:
    for axis, side in enumerate(shape):
        if axis != but and x.shape[axis] != side:
            x = t.narrow(x, axis, 0, side)
    return x


def scatter(x: Value, dim: int, index: Value, src: Operand, add: bool = False) -> Value:
    if cropped(x, index.shape, dim % x.ndim) is not x:
        raise t.Unsupported("its indices are for only a part of the tensor")
    is_array = isinstance(src, Value) and src.ndim > 0
    values = cropped(x.trace.value(src), index.shape) if is_array else src
    return t.put_along(x, index, values, dim, add)


def embedding(weight: Value, indices: Value, padding_idx: int) -> Value:
    rows = t.take(weight, indices)
    if padding_idx < 0:
        return rows
    return t.where(t.expand_dims(t.equal(indices, padding_idx), -1), t.stop_gradient(rows), rows)


def one_hot(x: Value, num_classes: int) -> Value:
    if num_classes == -1:
        raise t.Unsupported("its number of classes depends on the data; give num_classes")
    return t.one_hot(x, num_classes)


RULES: Table = {
    "index _unsafe_index": index,
    "masked_select": masked_select,
    "index_put": index_put,
    "index_select": lambda x, dim, index: t.take(x, t.flatten(index), dim % x.ndim),
    "gather": lambda x, dim, index: t.take_along(cropped(x, index.shape, dim % x.ndim), index, dim),
    "scatter": lambda x, dim, index, src=None, value=0: scatter(x, dim, index, src or value),
    "scatter_add": lambda x, dim, index, src: scatter(x, dim, index, src, add=True),
    "embedding": embedding,
    "one_hot": one_hot,
}
