"""Convolutions, pools, resizing, norms, dropout and attention."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from covey import trace as t
from covey.pytorch.operators.table import Rule, Table
from covey.trace import Shape, Value

Lengths = Sequence[int]
Optional = Value | None


def convolution(
    x: Value,
    weight: Value,
    bias: Optional,
    stride: Lengths,
    padding: Lengths | str,
    dilation: Lengths,
    groups: int,
    output_padding: Lengths = (0,),
    transposed: bool = False,
) -> Value:
    images = x if x.ndim == weight.ndim else t.expand_dims(x, 0)
    given = (images, weight, bias, stride, padding, dilation, groups)
    y = t.transposed_convolution(*given, output_padding) if transposed else t.convolution(*given)
    return y if images is x else t.squeeze(y, 0)


def on_planes(axes: int, rule: Rule) -> Rule:
    """For a pool over so many axes, whose input may lack one for the batch or for the channels."""

    @functools.wraps(rule)
    def widened(x: Value, **others: Any) -> Any:
        if x.ndim == axes + 2:
            return rule(x, **others)
        y = rule(t.expand_dims(x, 1), **others)
        return t.squeeze(y, 1) if isinstance(y, Value) else [t.squeeze(part, 1) for part in y]

    return widened


def max_pool(
    x: Value,
    kernel_size: Lengths,
    stride: Lengths,
    padding: Lengths,
    dilation: Lengths,
    ceil_mode: bool,
    shapes: Sequence[Shape],
) -> list[Value]:
    finders = (t.max_pool, t.max_pool_indices)[: len(shapes)]
    return [find(x, kernel_size, stride, padding, dilation, ceil_mode) for find in finders]


def avg_pool(
    x: Value,
    kernel_size: Lengths,
    stride: Lengths,
    padding: Lengths,
    ceil_mode: bool,
    count_include_pad: bool,
) -> Value:
    return t.avg_pool(x, kernel_size, stride, padding, ceil_mode, count_include_pad)


POOLS: dict[str, Rule] = {
    "max_pool{0}d max_pool{0}d_with_indices": max_pool,
    "avg_pool{0}d": avg_pool,
    "adaptive_avg_pool{0}d _adaptive_avg_pool{0}d": (
        lambda x, output_size: t.adaptive_avg_pool(x, output_size)
    ),
    "adaptive_max_pool{0}d": lambda x, output_size: [t.adaptive_max_pool(x, output_size)],
}


def max_unpool(x: Value, indices: Value, output_size: Lengths, shape: Shape) -> Value:
    return t.max_unpool(x, indices, output_size)


def resizing(mode: str, **settings: Any) -> Rule:
    def rule(
        x: Value,
        output_size: Lengths | None,
        scale_factors: Sequence[float] | None = None,
        align_corners: bool = False,
    ) -> Value:
        usual = {"coordinates": "align_corners" if align_corners else "half_pixel"}
        return t.resize(x, output_size, scale_factors, mode=mode, **usual | settings)

    return rule


def resize_like(x: Value, like: Value, mode: str, align_corners: bool) -> Value:
    places = "align_corners" if align_corners else "half_pixel"
    mode, places = ("nearest", "asymmetric") if mode == "nearest" else ("linear", places)
    return t.resize(x, like=like, mode=mode, coordinates=places)


def im2col(
    x: Value, kernel_size: Lengths, dilation: Lengths, padding: Lengths, stride: Lengths
) -> Value:
    windows = t.flatten(t.patches(x, kernel_size, stride, padding, dilation), 2, 3)
    return t.flatten(t.swap_axes(windows, 2, 3), 1, 2)


def batch_norm(
    x: Value,
    weight: Optional,
    bias: Optional,
    running_mean: Optional,
    running_var: Optional,
    training: bool,
    momentum: float,
    eps: float,
    is_evaluation: bool,
) -> Value:
    statistics = (None, None) if training and is_evaluation else (running_mean, running_var)
    return t.batch_norm(x, weight, bias, *statistics, eps, momentum, running=not training)


def instance_norm(
    x: Value,
    weight: Optional,
    bias: Optional,
    running_mean: Optional,
    running_var: Optional,
    use_input_stats: bool,
    eps: float,
    shape: Shape,
) -> Value:
    if not use_input_stats:
        return t.batch_norm(x, weight, bias, running_mean, running_var, eps, running=True)
    if running_mean is not None:
        raise t.Unsupported("it has track_running_stats=True")
    return t.group_norm(x, int(shape[1]), weight, bias, eps)


def rms_norm(x: Value, normalized_shape: Lengths, weight: Optional, eps: float | None) -> Value:
    squares = t.reduce_mean(x * x, range(-len(normalized_shape), 0), keep=True)
    y = x * t.rsqrt(squares + (2**-23 if eps is None else eps))
    return y if weight is None else y * weight


def dropping(first_shared: Callable[[Value], int]) -> Rule:
    return lambda x, p, train: t.dropout(x, p, range(first_shared(x), x.ndim)) if train and p else x


RULES: Table = {
    "conv1d conv2d conv3d convolution": convolution,
    "conv_transpose1d conv_transpose2d conv_transpose3d": functools.partial(
        convolution, transposed=True
    ),
    **{name.format(n): on_planes(n, rule) for name, rule in POOLS.items() for n in (1, 2, 3)},
    "max_unpool2d max_unpool3d": max_unpool,
    "upsample_nearest1d upsample_nearest2d upsample_nearest3d": resizing(
        "nearest", coordinates="asymmetric"
    ),
    "_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d": resizing(
        "nearest", rounding="round_prefer_ceil"
    ),
    "upsample_linear1d upsample_bilinear2d upsample_trilinear3d": resizing("linear"),
    "upsample_bicubic2d": resizing("cubic"),
    "_upsample_bilinear2d_aa": resizing("linear", antialias=True),
    "_upsample_bicubic2d_aa": resizing("cubic", antialias=True),
    "covey::resize_like": resize_like,
    "pixel_shuffle": lambda x, upscale_factor: t.pixel_shuffle(x, upscale_factor),
    "pixel_unshuffle": lambda x, downscale_factor: t.pixel_unshuffle(x, downscale_factor),
    "im2col": im2col,
    "batch_norm": batch_norm,
    "instance_norm": instance_norm,
    "group_norm": lambda x, num_groups, weight, bias, eps: t.group_norm(
        x, num_groups, weight, bias, eps
    ),
    "layer_norm": lambda x, normalized_shape, weight, bias, eps: t.layer_norm(
        x, x.ndim - len(normalized_shape), weight, bias, eps
    ),
    "rms_norm": rms_norm,
    "_weight_norm": lambda v, g, dim: t.weight_norm(v, g, None if dim == -1 else dim),
    "dropout": dropping(lambda x: x.ndim),
    "feature_dropout": dropping(lambda _: 2),
    "scaled_dot_product_attention": (
        lambda query, key, value, attn_mask, dropout_p, is_causal, scale: t.attention(
            query, key, value, attn_mask, dropout_p, is_causal, scale
        )
    ),
}
