"""Convolutions, pools and resizing. TensorFlow's filters are (sides..., inputs, outputs)."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from covey import trace as t
from covey.keras.tracing.calls import Call, Rule

CONVOLUTIONS = ("Conv2D", "Conv3D", "DepthwiseConv2dNative")
CUBIC_TABLE = 1024  # the entries in which TensorFlow looks its weights up


def channel_axis(call: Call) -> int:
    is_first = "data_format" in call.op.node_def.attr and call["data_format"].startswith("NC")
    return 1 if is_first else -1


def on_images(compute: Callable[[Call, t.Value], t.Value], operand: int = 0) -> Rule:
    """`compute` takes and gives images with their channels first."""

    def rule(call: Call) -> t.Value:
        axis = channel_axis(call)
        return t.move_axis(compute(call, t.move_axis(call.value(operand), axis, 1)), 1, axis)

    return rule


def spatial(call: Call, each_axis: list[Any]) -> list[Any]:
    return each_axis[2:] if channel_axis(call) == 1 else each_axis[1:-1]


def padding_of(call: Call) -> Any:
    if call["padding"] == "EXPLICIT":
        return spatial(call, np.reshape(call["explicit_paddings"], (-1, 2)).tolist())
    return call["padding"].lower()


def filters_of(call: Call) -> t.Value:
    kernel = call.value(1)
    return t.transpose(kernel, (-1, -2, *range(kernel.ndim - 2)))


def dilation_of(call: Call) -> list[int]:
    own, source = spatial(call, call["dilations"]), call.op.inputs[0].op
    source = source.inputs[0].op if source.type == "ExpandDims" else source
    if source.type != "SpaceToBatchND":
        return own
    gaps: list[int] = tf.get_static_value(source.inputs[1]).tolist()
    return [1] * (len(own) - len(gaps)) + gaps


def convolved(call: Call, x: t.Value, filters: t.Value) -> t.Value:
    strides, groups = spatial(call, call["strides"]), int(x.shape[1]) // int(filters.shape[1])
    return t.convolution(x, filters, None, strides, padding_of(call), dilation_of(call), groups)


def depthwise(call: Call, x: t.Value) -> t.Value:
    filters = t.transpose(call.value(1), (2, 3, 0, 1))
    return convolved(call, x, t.reshape(filters, (-1, 1, *filters.shape[2:])))


def spread(call: Call) -> t.Value:
    """TensorFlow dilates a convolution by making a batch of the interleaved grids, and undoing that
    afterwards. Here the convolution dilates, which leaves only the margins to these two."""
    readers = [op for op in call.op.outputs[0].consumers() if op.type != "Shape"]
    while any(op.type == "ExpandDims" for op in readers):
        readers = [reader for op in readers for reader in op.outputs[0].consumers()]
    if not all(op.type in CONVOLUTIONS and op.get_attr("padding") == b"VALID" for op in readers):
        raise t.Unsupported("it moves pixels into the batch for no dilated convolution")
    return with_margins(call, 1)


def with_margins(call: Call, sign: int) -> t.Value:
    x, margins = call.value(), (sign * np.array(call.fixed(2))).tolist()
    return t.pad(x, [(0, 0), *margins, *[(0, 0)] * (x.ndim - 1 - len(margins))])


def gathered(call: Call) -> t.Value:
    source = call.op.inputs[0].op
    if (source.inputs[0].op if source.type == "Squeeze" else source).type not in CONVOLUTIONS:
        raise t.Unsupported("it moves samples into the pixels after no dilated convolution")
    return with_margins(call, -1)


def transposed(call: Call, x: t.Value) -> t.Value:
    """Its first operand is the shape of its result, from which the padding follows."""
    filters, padding = filters_of(call), padding_of(call)
    strides, gaps = spatial(call, call["strides"]), spatial(call, call["dilations"])
    full = (np.array(x.shape[2:]) - 1) * strides + (np.array(filters.shape[2:]) - 1) * gaps + 1
    spare = full - spatial(call, call.fixed(0))
    if isinstance(padding, str):
        before = np.maximum(spare, 0) // 2 * (padding == "same")
    else:
        before = np.array(padding)[:, 0]
    margins = np.stack([before, np.maximum(spare - before, 0)], 1).tolist()
    extra = np.maximum(before - spare, 0).tolist()
    return t.transposed_convolution(x, filters, None, strides, margins, gaps, 1, extra)


def window_of(call: Call) -> tuple[list[int], list[int], Any]:
    kernel, strides = spatial(call, call["ksize"]), spatial(call, call["strides"])
    if np.prod(kernel) != np.prod(call["ksize"]):
        raise t.Unsupported("it pools the channels")
    return kernel, strides, padding_of(call)


def resizing(mode: str) -> Rule:
    def compute(call: Call, x: t.Value) -> t.Value:
        is_centred = call["half_pixel_centers"]
        others = "half_pixel" if is_centred else "asymmetric"
        return t.resize(
            x,
            call.fixed(1),
            mode="keys" if mode == "cubic" and is_centred else mode,
            coordinates="align_corners" if call["align_corners"] else others,
            rounding="round_prefer_ceil" if is_centred or call["align_corners"] else "floor",
            fineness=CUBIC_TABLE,
        )

    return on_images(compute)


def patches(call: Call, x: t.Value) -> t.Value:
    kernel, strides, gaps = (spatial(call, call[name]) for name in ("ksizes", "strides", "rates"))
    sides, reach = np.array(x.shape[2:]), (np.array(kernel) - 1) * gaps + 1
    total = np.maximum((sides - 1) // strides * strides + reach - sides, 0)
    total *= call["padding"] == "SAME"
    margins = np.stack([total // 2, total - total // 2], 1).tolist()
    return t.flatten(t.move_axis(t.patches(x, kernel, strides, margins, gaps), -1, 1), 1, 2)


def warped(call: Call, x: t.Value) -> t.Value:
    """TensorFlow's maps go from the corner, and have the columns first."""
    height, width = (int(side) for side in x.shape[2:])
    if call.fixed(2) != [height, width]:
        raise t.Unsupported("it changes the size of the image")
    maps = t.broadcast_to(call.value(1), (x.shape[0], 8))
    a, b, right, c, d, down, *slant = t.unstack(maps, 1)
    row, column = (height - 1) / 2, (width - 1) / 2
    down, right = down + c * column + (d - 1) * row, right + (a - 1) * column + b * row
    is_affine = t.equal(abs(slant[0]) + abs(slant[1]), 0)
    coefficients = t.stack([d, c, down / height, b, a, right / width], 1)
    mode, fill = call["interpolation"].lower().removeprefix("bi"), call["fill_mode"].lower()
    if (mode, fill) == ("linear", "wrap"):
        raise t.Unsupported("it wraps without blending the edges; choose another fill_mode")
    outside = call.value(3) if fill == "constant" else call.trace.constant(0.0)
    y = t.warp(x - outside, coefficients, mode, fill) + outside
    return t.where(t.along(is_affine, 0, 4), y, np.nan)


RULES: dict[str, Rule] = {
    **dict.fromkeys(
        ("AvgPool", "AvgPool3D"),
        on_images(lambda call, x: t.avg_pool(x, *window_of(call), count_padding=False)),
    ),
    **dict.fromkeys(
        ("MaxPool", "MaxPool3D"), on_images(lambda call, x: t.max_pool(x, *window_of(call)))
    ),
    **dict.fromkeys(
        ("Conv2D", "Conv3D"), on_images(lambda call, x: convolved(call, x, filters_of(call)))
    ),
    **dict.fromkeys(("Conv2DBackpropInput", "Conv3DBackpropInputV2"), on_images(transposed, 2)),
    "BatchToSpaceND": gathered,
    "DepthwiseConv2dNative": on_images(depthwise),
    "ExtractImagePatches": on_images(patches),
    "ImageProjectiveTransformV3": on_images(warped),
    "ResizeBicubic": resizing("cubic"),
    "ResizeBilinear": resizing("linear"),
    "ResizeNearestNeighbor": resizing("nearest"),
    "SpaceToBatchND": spread,
}
