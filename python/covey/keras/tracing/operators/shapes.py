"""Operators that tell shapes, make values of them, or move values without changing them."""

from collections.abc import Callable

import numpy as np

from covey import trace as t
from covey.arrays import Array
from covey.keras.tracing.calls import Call, Rule, plain, sides_as_array


def sides_in(call: Call, i: int) -> list[t.Side]:
    given = call.fixed(i)
    return given if isinstance(given, list) else [given]


def filled_like(number: int) -> Rule:
    return lambda call: t.retyped(t.full(call.trace, call.value().shape, number), call.kind)


def counted(call: Call) -> t.Value:
    """A range that is not constant counts the samples."""
    first, end, step = (call.fixed(i) for i in range(3))
    if step != 1:
        raise t.Unsupported("it counts through the batch in steps")
    return t.retyped(t.arange(call.trace, end - first) + first, call.kind)


def split_unevenly(call: Call) -> list[t.Value]:
    x, sizes, axis = call.value(), call.fixed(1), call.fixed(2)
    rest = x.shape[axis] - sum(size for size in sizes if size != -1)
    return t.split(x, [rest if size == -1 else size for size in sizes], axis)


def split_evenly(call: Call) -> list[t.Value]:
    axis, x, count = call.fixed(0), call.value(1), call["num_split"]
    return t.split(x, [x.shape[axis] // count] * count, axis)


def mirrored(call: Call) -> t.Value:
    x = call.value()
    if call["mode"] == "REFLECT":
        return t.pad(x, call.fixed(1), "reflect")
    for axis, (before, after) in enumerate(call.fixed(1)):
        if before or after:
            side = int(x.shape[axis])
            ends = t.narrow(x, axis, before - 1, before, -1), t.narrow(x, axis, side - 1, after, -1)
            x = t.concat([ends[0], x, ends[1]], axis)
    return x


def rolled(call: Call) -> t.Value:
    x = call.value()
    for shift, axis in zip(sides_in(call, 1), sides_in(call, 2), strict=True):
        x = t.roll(x, shift, int(axis))
    return x


def with_channels_last(change: Callable[[t.Value, int], t.Value]) -> Rule:
    def rule(call: Call) -> t.Value:
        axis = 1 if call["data_format"] == "NCHW" else -1
        y = change(t.move_axis(call.value(), axis, -1), call["block_size"])
        return t.move_axis(y, -1, axis)

    return rule


def depth_to_space(x: t.Value, block: int) -> t.Value:
    batch, height, width, _ = x.shape
    blocks = t.swap_axes(t.reshape(x, (batch, height, width, block, block, -1)), 2, 3)
    return t.reshape(blocks, (batch, height * block, width * block, -1))


def space_to_depth(x: t.Value, block: int) -> t.Value:
    batch, height, width = x.shape[0], x.shape[1] // block, x.shape[2] // block
    blocks = t.swap_axes(t.reshape(x, (batch, height, block, width, block, -1)), 2, 3)
    return t.reshape(blocks, (batch, height, width, -1))


def shape_of(x: t.Value) -> Array:
    return sides_as_array(x.shape)


RULES: dict[str, Rule] = {
    "BroadcastTo": lambda call: t.broadcast_to(call.value(), call.fixed(1)),
    "ConcatV2": lambda call: t.concat(call.values(-1), call.fixed(-1)),
    "DepthToSpace": with_channels_last(depth_to_space),
    "ExpandDims": lambda call: t.expand_dims(call.value(), int(sides_in(call, 1)[0])),
    "Fill": lambda call: t.full(call.trace, sides_in(call, 0), call.value(1)),
    "MirrorPad": mirrored,
    "OnesLike": filled_like(1),
    "Pack": lambda call: t.stack(call.values(), call["axis"]),
    "Pad": lambda call: t.pad(call.value(), call.fixed(1)),
    "PadV2": lambda call: t.pad(call.value(), call.fixed(1), filling=call.value(2)),
    "Range": counted,
    "Rank": plain(lambda x: np.array(x.ndim)),
    "Reshape": lambda call: t.reshape(call.value(), sides_in(call, 1)),
    "ReverseV2": lambda call: t.flip(call.value(), call.fixed(1)),
    "Roll": rolled,
    "Shape": plain(shape_of),
    "ShapeN": lambda call: [shape_of(x) for x in call.values()],
    "Size": plain(lambda x: sides_as_array([x.size], ())),
    "SpaceToDepth": with_channels_last(space_to_depth),
    "Split": split_evenly,
    "SplitV": split_unevenly,
    "Squeeze": lambda call: t.squeeze(call.value(), call["squeeze_dims"] or None),
    "Tile": lambda call: t.tile(call.value(), call.fixed(1)),
    "Transpose": lambda call: t.transpose(call.value(), call.fixed(1)),
    "Unpack": lambda call: t.unstack(call.value(), call["axis"]),
    "ZerosLike": filled_like(0),
}
