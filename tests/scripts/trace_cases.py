"""Functions of covey.trace beside PyTorch's. Each takes images of (batch, 4, 6, 7)."""

import math
from typing import Any

import torch
import torch.nn.functional as F

from covey import trace as t
from covey.trace import BATCH

FILTERS = torch.randn(4, 2, 3, 2, generator=torch.Generator().manual_seed(0))
ALL = slice(None)


def filters(x: Any) -> Any:
    return x.trace.constant(FILTERS.numpy())


def rows(x: Any) -> Any:
    return t.reshape(x, (x.shape[0], -1)) * 0.1 if isinstance(x, t.Value) else x.flatten(1) * 0.1


def resized(mode: str, antialias: bool = False, corners: bool = False, **size: Any) -> Any:
    theirs = {"linear": "bilinear", "cubic": "bicubic"}[mode]
    coordinates = "align_corners" if corners else "half_pixel"
    return (
        lambda x: t.resize(x, mode=mode, coordinates=coordinates, antialias=antialias, **size),
        lambda x: F.interpolate(
            x, size.get("sides"), size.get("scales"), theirs, corners, antialias=antialias
        ),
    )


def unpooled(x: Any) -> Any:
    return t.max_unpool(t.max_pool(x, 2) * 2, t.max_pool_indices(x, 2), (6, 7))


def their_unpooled(x: Any) -> Any:
    values, indices = F.max_pool2d(x, 2, return_indices=True)
    return F.max_unpool2d(values * 2, indices, 2, output_size=(6, 7))


def similarities(x: Any) -> Any:
    views = t.concat([x, t.flip(x, 3)])
    z = rows(t.convolution(t.batch_norm(views, None, None, None, None), filters(x), groups=2))
    return t.matmul(z, t.transpose(z)) * 0.1


def their_similarities(x: Any) -> Any:
    views = torch.cat([x, x.flip(3)])
    z = rows(F.conv2d(F.batch_norm(views, None, None, training=True), FILTERS, groups=2))
    return z @ z.T * 0.1


def contrastive(x: Any) -> Any:
    scores = t.where(t.eye(x.trace, BATCH * 2), -math.inf, similarities(x))
    partners = t.remainder(t.arange(x.trace, BATCH * 2) + BATCH, BATCH * 2)
    return -t.take_along(t.log_softmax(scores), t.expand_dims(partners, 1), 1)


def their_contrastive(x: Any) -> Any:
    n = len(x)
    scores = their_similarities(x).masked_fill(torch.eye(2 * n, dtype=torch.bool), -math.inf)
    return F.cross_entropy(scores, (torch.arange(2 * n) + n) % (2 * n), reduction="none")[:, None]


def pairs(x: Any) -> Any:
    z = rows(x)
    return t.matmul(z, t.transpose(z * z)) if isinstance(x, t.Value) else z @ (z * z).T


POINTWISE = {
    "expm1": (t.expm1, torch.expm1),
    "expm1_tiny": (lambda x: t.expm1(x * 1e-7) * 1e7, lambda x: torch.expm1(x * 1e-7) * 1e7),
    "log1p": (lambda x: t.log1p(x * x), lambda x: torch.log1p(x * x)),
    "log1p_tiny": (lambda x: t.log1p(x * 1e-7) * 1e7, lambda x: torch.log1p(x * 1e-7) * 1e7),
    "atan2": (lambda x: t.atan2(x, t.flip(x, 1)), lambda x: torch.atan2(x, x.flip(1))),
    "asin": (lambda x: t.asin(x * 0.1), lambda x: torch.asin(x * 0.1)),
    "acos": (lambda x: t.acos(x * 0.1), lambda x: torch.acos(x * 0.1)),
    "sinh": (t.sinh, torch.sinh),
    "gelu_tanh": (t.gelu_tanh, lambda x: F.gelu(x, approximate="tanh")),
    "log_sigmoid": (t.log_sigmoid, F.logsigmoid),
    "remainder": (lambda x: t.remainder(x, 0.7), lambda x: x % 0.7),
    "whole": (lambda x: t.cast(x * 3, "int"), lambda x: (x * 3).long()),
    "ties": (
        lambda x: t.maximum(x, t.stop_gradient(x), share_ties=True),
        lambda x: torch.maximum(x, x.detach()),
    ),
}

ALONG_AXES = {
    "variance": (lambda x: t.variance(x, (0, 2), correction=1), lambda x: x.var((0, 2))),
    "norm": (lambda x: t.vector_norm(x, 3, 1), lambda x: x.norm(3, 1)),
    "logsumexp": (lambda x: t.logsumexp(x, (1, 3)), lambda x: x.logsumexp((1, 3))),
    "masked_mean": (lambda x: t.masked_mean(x * x, x > 0.5), lambda x: (x * x)[x > 0.5].mean()),
    "argmax": (lambda x: t.argmax(t.floor(x), 1), lambda x: x.floor().argmax(1)),
    "one_hot": (lambda x: t.one_hot(t.argmin(x, 3), 7), lambda x: F.one_hot(x.argmin(3), 7)),
    "cumsum": (lambda x: t.cumsum(x, 3), lambda x: x.cumsum(3)),
    "prod": (lambda x: t.reduce_prod(x, 3), lambda x: x.prod(3)),
    "roll": (lambda x: t.roll(x, -2, 2), lambda x: x.roll(-2, 2)),
    "windows": (lambda x: t.windows(x, 3, 3, 2), lambda x: x.unfold(3, 3, 2)),
    "tile": (lambda x: t.tile(x, (2, 1, 3)), lambda x: x.tile(2, 1, 3)),
    "triu": (lambda x: t.triu(x, 1), lambda x: x.triu(1)),
    "diagonal": (lambda x: t.diagonal(x, -2), lambda x: x.diagonal(-2, 2, 3)),
    "index": (
        lambda x: t.index(x, (ALL, -1, None, ..., slice(1, -1, 2))),
        lambda x: x[:, -1, None, ..., 1:-1:2],
    ),
    "listed": (
        lambda x: t.index(x, (ALL, [0, 3], ALL, [-1, 2])),
        lambda x: x[:, [0, 3], :, [-1, 2]],
    ),
    "sort": (lambda x: t.sort(x, 2, True)[0], lambda x: x.sort(2, True)[0]),
    "argsort": (lambda x: t.sort(x, 3)[1], lambda x: x.argsort(3)),
    "top_k": (lambda x: t.top_k(x, 3, 2)[0], lambda x: x.topk(3, 2)[0]),
    "gather": (
        lambda x: t.take_along(x, t.top_k(x * x, 2)[1], 3),
        lambda x: x.gather(3, (x * x).topk(2)[1]),
    ),
    "scatter": (
        lambda x: t.put_along(x, t.top_k(x, 2, 1)[1], 5.0, 1),
        lambda x: x.scatter(1, x.topk(2, 1)[1], 5.0),
    ),
    "einsum": (
        lambda x: t.einsum("b...i,b...j,b...j->b...i", x, x, x),
        lambda x: torch.einsum("b...i,b...j,b...j->b...i", x, x, x),
    ),
    "attention": (
        lambda x: t.attention(x, x * x, -x, is_causal=True),
        lambda x: F.scaled_dot_product_attention(x, x * x, -x, is_causal=True),
    ),
}

IMAGES = {
    "conv": (
        lambda x: t.convolution(x, filters(x), None, (2, 1), (1, 2), (1, 2), 2),
        lambda x: F.conv2d(x, FILTERS, None, (2, 1), (1, 2), (1, 2), 2),
    ),
    "transposed": (
        lambda x: t.transposed_convolution(x, filters(x), None, 2, 1, 1, 2, (0, 1)),
        lambda x: F.conv_transpose2d(x, FILTERS, None, 2, 1, (0, 1), 2),
    ),
    "avg_pool": (
        lambda x: t.avg_pool(x, 3, 2, 1, True, False),
        lambda x: F.avg_pool2d(x, 3, 2, 1, True, False),
    ),
    "dilated_pool": (
        lambda x: t.max_pool(x, 2, 2, 1, 2, True),
        lambda x: F.max_pool2d(x, 2, 2, 1, 2, True),
    ),
    "indices": (
        lambda x: t.max_pool_indices(x, 3, 2, 1),
        lambda x: F.max_pool2d(x, 3, 2, 1, return_indices=True)[1],
    ),
    "unpool": (unpooled, their_unpooled),
    "adaptive_avg": (
        lambda x: t.adaptive_avg_pool(x, (4, 9)),
        lambda x: F.adaptive_avg_pool2d(x, (4, 9)),
    ),
    "adaptive_max": (
        lambda x: t.adaptive_max_pool(x, (4, 3)),
        lambda x: F.adaptive_max_pool2d(x, (4, 3)),
    ),
    "shuffle": (lambda x: t.pixel_shuffle(x, 2), lambda x: F.pixel_shuffle(x, 2)),
    "unshuffle": (
        lambda x: t.pixel_unshuffle(t.narrow(x, 3, 0, 4), 2),
        lambda x: F.pixel_unshuffle(x[..., :4], 2),
    ),
    "bilinear": resized("linear", sides=(9, 4)),
    "bicubic": resized("cubic", scales=(1.7, 0.6)),
    "bicubic_corners": resized("cubic", corners=True, sides=(11, 5)),
    "smooth_bilinear": resized("linear", antialias=True, sides=(2, 9)),
    "smooth_bicubic": resized("cubic", antialias=True, sides=(4, 3)),
}

ACROSS_SAMPLES = {
    "flip": (lambda x: x * t.flip(x, 0), lambda x: x * x.flip(0)),
    "roll": (lambda x: x * t.roll(x, 1, 0), lambda x: x * x.roll(1, 0)),
    "last": (lambda x: x * t.index(x, [-1]), lambda x: x * x[-1]),
    "by_size": (lambda x: x / (x.trace.value(BATCH) - 1), lambda x: x / (len(x) - 1)),
    "ones": (
        lambda x: t.concat([t.full(x.trace, (BATCH, 1, 6, 7), 2.0), x], 1),
        lambda x: torch.cat([torch.full((len(x), 1, 6, 7), 2.0), x], 1),
    ),
    "repeated": (
        lambda x: t.repeat(x, 2, 0) * t.tile(x, (2, 1, 1, 1)),
        lambda x: x.repeat_interleave(2, 0) * x.repeat(2, 1, 1, 1),
    ),
    "apart": (
        lambda x: t.split(t.softmax(t.concat([x, x * x]), 0), [BATCH, BATCH], 0)[1],
        lambda x: torch.cat([x, x * x]).softmax(0).chunk(2)[1],
    ),
    "contrastive": (contrastive, their_contrastive),
    "positives": (
        lambda x: t.diagonal(similarities(x), -BATCH),
        lambda x: their_similarities(x).diagonal(-len(x)),
    ),
    "both_ways": (
        lambda x: t.log_softmax(pairs(x), 0) * t.transpose(t.log_softmax(pairs(x), 1)),
        lambda x: pairs(x).log_softmax(0) * pairs(x).log_softmax(1).T,
    ),
    "all_pairs": (lambda x: t.flatten(pairs(x)), lambda x: pairs(x).flatten()),
    "hardest": (
        lambda x: t.take(rows(x), t.argmax(pairs(x), 1)),
        lambda x: rows(x)[pairs(x).argmax(1)],
    ),
    "labelled": (
        lambda x: t.index(rows(x), (t.arange(x.trace, BATCH), t.argmin(rows(x), 1))),
        lambda x: rows(x)[torch.arange(len(x)), rows(x).argmin(1)],
    ),
    "distances": (
        lambda x: t.reduce_sum((t.expand_dims(x, 1) - x) ** 2, (2, 3, 4)),
        lambda x: ((x[:, None] - x) ** 2).sum((2, 3, 4)),
    ),
    "covariance": (
        lambda x: t.matmul(t.transpose(rows(x)), rows(x)),
        lambda x: rows(x).T @ rows(x),
    ),
}
