"""Operators that move, copy or join values."""

from collections.abc import Sequence
from typing import Any

from covey import trace as t
from covey.pytorch.operators.table import Table
from covey.trace import Shape, Side, Value

RESHAPING = "view _unsafe_view view_as reshape reshape_as flatten unflatten ravel squeeze unsqueeze"
PADDINGS = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def place(index: Any, side: Side) -> Any:
    """Counted from the start, if the side follows the batch."""
    if isinstance(index, Value):
        raise t.Unsupported("it takes some of the samples of a batch")
    return side + index if isinstance(index, t.Batched) and index.factor < 0 else index


def sliced(x: Value, dim: int, start: Any, end: Any, step: int) -> Value:
    side = x.shape[dim]
    return t.sliced(x, dim % x.ndim, slice(place(start, side), place(end, side), step))


def narrow(x: Value, dim: int, start: Any, shape: Shape) -> Value:
    side = x.shape[dim]
    is_from_end = isinstance(start, int) and start < 0
    return t.narrow(
        x, dim % x.ndim, side + start if is_from_end else place(start, side), shape[dim]
    )


def select(x: Value, dim: int, index: int) -> Value:
    if isinstance(side := x.shape[dim], t.Batched):
        return t.take(x, x.trace.value(side) + index if index < 0 else index, dim % x.ndim)
    return t.squeeze(t.narrow(x, dim % x.ndim, index % side, 1), dim)


def pad(x: Value, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> Value:
    margins = list(zip(pad[::2], pad[1::2], strict=True))
    margins += [(0, 0)] * (x.ndim - len(margins))
    return t.pad(x, margins[::-1], PADDINGS[mode], value or 0)


def roll(x: Value, shifts: Sequence[Side], dims: Sequence[int]) -> Value:
    if not dims:
        return t.reshape(t.roll(t.flatten(x), shifts[0], 0), x.shape)
    for shift, axis in zip(shifts, dims, strict=True):
        x = t.roll(x, shift, axis % x.ndim)
    return x


def repeat_interleave(x: Value, repeats: Side | Value, dim: int | None) -> Value:
    if isinstance(repeats, Value):
        raise t.Unsupported("its counts are a tensor")
    return t.repeat(t.flatten(x), repeats, 0) if dim is None else t.repeat(x, repeats, dim)


def diagonal(x: Value, offset: Side, dim1: int, dim2: int) -> Value:
    both = [dim1 % x.ndim, dim2 % x.ndim]
    return t.diagonal(t.transpose(x, [a for a in range(x.ndim) if a not in both] + both), offset)


def diag(x: Value, diagonal: Side) -> Value:
    if x.ndim == 2:
        return t.diagonal(x, diagonal)
    if diagonal:
        raise t.Unsupported("it fills another diagonal than the main one")
    return t.where(t.eye(x.trace, x.shape[0]), x, False)


RULES: Table = {
    "alias detach clone contiguous lift_fresh_copy to _to_copy type_as resolve_conj conj": (
        lambda x, shape: x
    ),
    RESHAPING: lambda x, shape: t.reshape(x, shape),
    "expand expand_as broadcast_to": lambda x, shape: t.broadcast_to(x, shape),
    "broadcast_tensors": lambda tensors, shape: [t.broadcast_to(x, shape) for x in tensors],
    "copy": lambda src, shape: t.broadcast_to(src, shape),
    "permute": lambda x, dims: t.transpose(x, dims),
    "transpose": lambda x, dim0, dim1: t.swap_axes(x, dim0, dim1),
    "t numpy_T matrix_H": lambda x: t.transpose(x),
    "slice": sliced,
    "narrow": narrow,
    "select": select,
    "split split_with_sizes unsafe_split chunk": lambda x, dim, shapes: t.split(
        x, [shape[dim] for shape in shapes], dim % x.ndim
    ),
    "unbind": lambda x, dim: t.unstack(x, dim % x.ndim),
    "cat concat concatenate": lambda tensors, dim, shape: t.concat(tensors, dim % len(shape)),
    "stack": lambda tensors, dim, shape: t.stack(tensors, dim % len(shape)),
    "repeat": lambda x, repeats: t.tile(x, repeats),
    "repeat_interleave": repeat_interleave,
    "flip": lambda x, dims: t.flip(x, dims),
    "roll": roll,
    "pad constant_pad_nd": pad,
    "unfold": lambda x, dimension, size, step: t.windows(x, dimension % x.ndim, size, step),
    "diagonal": diagonal,
    "diag": diag,
    "fill_diagonal": lambda x, fill_value: t.where(t.eye(x.trace, *x.shape[:2]), fill_value, x),
    "tril": lambda x, diagonal: t.tril(x, diagonal),
    "triu": lambda x, diagonal: t.triu(x, diagonal),
}
