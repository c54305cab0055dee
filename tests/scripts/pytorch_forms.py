"""Uses of operators, on images `x` of (batch, 4, 6, 8) and labels `y` of (batch, 6, 8)."""

import math
from typing import Any

import torch
from torch.nn import functional as F

CLASS_WEIGHTS = torch.tensor([0.5, 1.0, 2.0, 1.5])
FILTERS = torch.linspace(-1, 1, 4 * 4 * 6).sin().view(4, 4, 3, 2)


def rows(x: Any) -> Any:
    return x.mean((2, 3)) * 4


def first(y: Any) -> Any:
    return y[:, 0, 0]


def soft(y: Any) -> Any:
    return F.one_hot(y, 4).movedim(-1, 1) * 0.8 + 0.05


def signs(y: Any) -> Any:
    return first(y) % 2 * 2 - 1


def decorrelated(x: Any, y: Any) -> Any:
    products = rows(x).T @ rows(x)
    return torch.diagonal(products).add_(-1).pow_(2).sum() + products.sin().sum()


def assigned(x: Any, y: Any) -> Any:
    z = x * 2
    kept = z[:, 1:3]
    z[:, 0] = 1
    z[:, 1:3, ::2] += x[:, :2, 1::2]
    z.transpose(1, 2)[:, -1].mul_(3)
    z.flatten(2)[..., 5:9] = x[:, :, 0, :4].sin()
    z.narrow(3, 4, 4).tanh_()
    return z + kept.mean(1, keepdim=True)


def assigned_by_mask(x: Any, y: Any) -> Any:
    z = x + 0
    z[x < -0.5] = 0
    z[x > 0.5] *= 2
    z[y[:, 0, :4] == 1] = 0.25
    return z


def assigned_at_labels(x: Any, y: Any) -> Any:
    z = rows(x)
    z[torch.arange(len(z)), first(y)] -= 0.3
    z[:, [0, 2]] = z[:, [1, 3]] * 2
    return z


def unseen_by_autograd(x: Any, y: Any) -> Any:
    z = x * 2
    with torch.no_grad():
        scale = x.abs().mean((1, 2, 3), keepdim=True)
        z.clamp_(-1, 1)
    z.data.mul_(0.5)
    return z * x / scale


def unpooled(x: Any, y: Any) -> Any:
    values, places = F.max_pool2d(x, 2, return_indices=True)
    return F.max_unpool2d(values.tanh(), places, 2)


def contrasted(x: Any, y: Any) -> Any:
    z = F.normalize(torch.cat([rows(x), rows(x.flip(1) ** 2)]))
    n = len(x)
    scores = (z @ z.T / 0.5).masked_fill(torch.eye(2 * n, dtype=torch.bool), -math.inf)
    return F.cross_entropy(scores, torch.cat([torch.arange(n) + n, torch.arange(n)]))


FORMS = {
    "arithmetic": [
        lambda x, y: (1 - x) / (2 + x.square()) + torch.add(x, x.cos(), alpha=3) - 2**x,
        lambda x, y: x.abs().add(1).rsqrt() + x.exp().log1p() + x.expm1() * x.sign() + x.erf(),
        lambda x, y: x.sigmoid().log2() + x.sigmoid().logit(0.1) + x.tanh().mul(0.9).acos(),
        lambda x, y: x * (x.floor() + x.round() + x.ceil()) + x % 0.7 + x.fmod(0.6),
        lambda x, y: x * (y // 2 + y % 3 + y.div(3, rounding_mode="trunc")).unsqueeze(1),
        lambda x, y: x.clamp(-0.5, 0.7) + x.maximum(x.flip(3)) + torch.min(x, x.flip(2)),
        lambda x, y: torch.where((x > 0) & ~(x >= 1) | (x.long() == -1), x, 0.1 * x.sin()),
        lambda x, y: torch.lerp(x, x.flip(1), 0.3).addcmul(x, x, value=2).nan_to_num(),
        lambda x, y: torch.atan2(x, x.flip(1)) + x.cosh() + torch.logaddexp(x, 2 * x),
        lambda x, y: x * x.detach() + x * (x.size(0) - 1) / x.shape[0] ** 0.5,
    ],
    "activations": [
        lambda x, y: F.relu(x) + F.relu6(4 * x) + F.leaky_relu(x, 0.2) + F.elu(x, 0.7) + F.selu(x),
        lambda x, y: (
            F.gelu(x) + F.gelu(x, approximate="tanh") + F.silu(x) + F.mish(x) + F.celu(x, 2)
        ),
        lambda x, y: F.hardswish(3 * x) + F.hardsigmoid(3 * x) + F.hardtanh(x) + F.softplus(x, 2),
        lambda x, y: F.prelu(x, CLASS_WEIGHTS) + F.logsigmoid(x) + F.softsign(x) + F.tanhshrink(x),
        lambda x, y: F.threshold(x, 0.2, -1.0) + F.softshrink(x) + F.hardshrink(x),
        lambda x, y: F.glu(x, 1),
        lambda x, y: x.softmax(1) + x.log_softmax(-1) + F.softmin(x, 2),
    ],
    "views": [
        lambda x, y: x.permute(0, 3, 1, 2).reshape(len(x), 2, -1).unflatten(2, (4, -1)).mT,
        lambda x, y: x[:, 1, None, 1:-1, ::3].expand(-1, 2, -1, -1).repeat(1, 1, 2, 1),
        lambda x, y: torch.cat(x.split([1, 3], 1)[::-1], 1) + torch.stack(x.unbind(1), 1),
        lambda x, y: x.roll((1, -2), (2, 3)).rot90(1, (2, 3)).repeat_interleave(2, 1).triu(1),
        lambda x, y: (
            F.pad(x, (1, 2, 0, -1), value=0.5) + F.pad(x[:, :, 1:], (2, 1, 0, 0), "reflect")
        ),
        lambda x, y: F.pad(x, (1, 2, 2, 1), "replicate") + F.pad(x, (2, 1, 1, 2), "circular"),
        lambda x, y: x.unfold(3, 3, 2).diagonal(1, 2, 3),
        lambda x, y: x.view(-1, 6, 8).tanh().view_as(x) + F.channel_shuffle(x, 2),
        assigned,
        unseen_by_autograd,
    ],
    "indices": [
        lambda x, y: x.gather(1, y.unsqueeze(1)) * torch.zeros_like(x).scatter(1, y[:, None], 2.0),
        lambda x, y: x[:, [2, 0]] + x.index_select(1, torch.tensor([3, 3])),
        lambda x, y: rows(x)[torch.arange(len(x)), first(y)] * CLASS_WEIGHTS[first(y)],
        lambda x, y: F.embedding(y, FILTERS.flatten(1)[:, :4]) * x.movedim(1, -1),
        lambda x, y: rows(x).sort(1).values + rows(x).topk(2)[0].sum(1, keepdim=True),
        lambda x, y: x * x.argmax(1, keepdim=True) + x.max(1, keepdim=True).values,
        assigned_at_labels,
    ],
    "masks": [
        lambda x, y: x[x > 0].log().mean() + x[x < 0].sum() / 100 + x[x < 1].max(),
        lambda x, y: F.cross_entropy(x.movedim(1, -1)[y > 0], y[y > 0], CLASS_WEIGHTS),
        lambda x, y: F.mse_loss(x[:, 0][y == 1], x[:, 1].masked_select(y == 1)),
        lambda x, y: (z := x.movedim(1, -1)[y != 2]).softmax(1).square().sum() / z.shape[0],
        assigned_by_mask,
    ],
    "statistics": [
        lambda x, y: x.sum(1) + x.amax(1) + x.logsumexp(1) + x.prod(1) + x.norm(dim=1) + x.amin(1),
        lambda x, y: x.var((2, 3)) + x.std((2, 3), unbiased=False) + x.norm(1, (2, 3)),
        lambda x, y: (x - x.mean(0)) / x.std() * (x > 0).any(1, keepdim=True),
        lambda x, y: x.cumsum(3) + F.normalize(x, dim=1),
        lambda x, y: x @ x.transpose(2, 3) + torch.einsum("bchw,bcgw->bchg", x, x.sin()),
        lambda x, y: torch.addmm(CLASS_WEIGHTS, rows(x), FILTERS[:, :, 0, 0], beta=2),
        lambda x, y: F.cosine_similarity(x, x.flip(3)) + torch.bmm(x[:, 0], x[:, 1, :1].mT),
        lambda x, y: torch.cdist(rows(x), rows(x.flip(1)) + 1).mean(),
        contrasted,
        decorrelated,
        lambda x, y: x[:, 0].diff(2, 1) * ((y > 0) + (y > 1))[:, 2:],
        lambda x, y: torch.cat([x, x.sin()], 3)[:, :1].flatten(1).topk(40).values,
        lambda x, y: rows(x).flatten().topk(len(x)).values.mean() / min(len(x), 9),
        lambda x, y: torch.diag((z := torch.cat([rows(x), rows(x).cos()])) @ z.T, -len(x)),
        lambda x, y: rows(x)[range(len(x)), first(y)] / float(x.size(0)) * int(x.size(0)),
    ],
    "layers": [
        lambda x, y: (
            F.conv2d(x, FILTERS, padding="same") + F.conv2d(x, FILTERS[:, :1, :1, :1], groups=4)
        ),
        lambda x, y: F.conv_transpose2d(x, FILTERS, CLASS_WEIGHTS, 2, 1, 1),
        lambda x, y: F.conv1d(x.flatten(2), FILTERS[..., 0], None, 2, 1, 2),
        lambda x, y: F.max_pool2d(x, 3, 2, 1, ceil_mode=True),
        lambda x, y: F.avg_pool2d(x[:, 0], 3, 2, 1, count_include_pad=False),
        lambda x, y: F.adaptive_avg_pool2d(x, (4, 3)) + F.adaptive_max_pool2d(x, (4, 3)),
        lambda x, y: F.lp_pool2d(x, 2, 2) + F.adaptive_avg_pool2d(x, 1),
        lambda x, y: F.pixel_shuffle(x, 2).view_as(x) + F.pixel_unshuffle(x, 2).reshape_as(x),
        lambda x, y: F.unfold(x, (2, 3), padding=1, stride=2),
        lambda x, y: (
            F.group_norm(x, 2, CLASS_WEIGHTS) + F.instance_norm(x) + F.layer_norm(x, (6, 8))
        ),
        lambda x, y: F.batch_norm(x, None, None, training=True) + F.rms_norm(x, (8,)),
        lambda x, y: F.local_response_norm(x, 3, 1.0),
        lambda x, y: F.scaled_dot_product_attention(x, x.sin(), x.cos(), is_causal=True),
        unpooled,
    ],
    "resizing": [
        lambda x, y: F.interpolate(x, scale_factor=2) + F.interpolate(x, (12, 16), mode="bilinear"),
        lambda x, y: F.interpolate(x, (7, 5), mode="bicubic") + F.interpolate(x, (7, 5)),
        lambda x, y: F.interpolate(x, scale_factor=1.7, mode="bilinear", align_corners=True),
        lambda x, y: F.interpolate(x, (4, 3), mode="bilinear", antialias=True),
        lambda x, y: (
            F.interpolate(x, (4, 5), mode="area") + F.interpolate(x, (4, 5), mode="nearest-exact")
        ),
        lambda x, y: F.interpolate(x.unsqueeze(1), scale_factor=2, mode="trilinear"),
    ],
    "losses of classes": [
        lambda x, y: F.cross_entropy(x, y, CLASS_WEIGHTS, ignore_index=2, label_smoothing=0.1),
        lambda x, y: F.cross_entropy(x, y, reduction="none", label_smoothing=0.2),
        lambda x, y: F.cross_entropy(x, soft(y), CLASS_WEIGHTS, label_smoothing=0.1),
        lambda x, y: F.nll_loss(rows(x).log_softmax(1), first(y), reduction="sum"),
        lambda x, y: F.binary_cross_entropy(x.sigmoid(), soft(y), soft(y) + 1),
        lambda x, y: F.binary_cross_entropy_with_logits(
            x, soft(y), pos_weight=CLASS_WEIGHTS.view(4, 1, 1)
        ),
        lambda x, y: F.kl_div(x.log_softmax(1), soft(y), reduction="batchmean"),
        lambda x, y: F.kl_div(x, x.flip(1).log_softmax(1), reduction="none", log_target=True),
        lambda x, y: F.multi_margin_loss(rows(x), first(y), 2, weight=CLASS_WEIGHTS),
        lambda x, y: F.multilabel_soft_margin_loss(rows(x), soft(y)[..., 0, 0]),
        lambda x, y: F.multilabel_margin_loss(rows(x), torch.arange(4).where(y[:, 0, :4] > 0, -1)),
        lambda x, y: F.soft_margin_loss(rows(x)[:, 0], signs(y).float()),
    ],
    "losses of values": [
        lambda x, y: F.mse_loss(x, soft(y)) + F.l1_loss(x, soft(y), reduction="sum") / 100,
        lambda x, y: F.huber_loss(x, soft(y), delta=0.5) + F.smooth_l1_loss(x, soft(y), beta=0.3),
        lambda x, y: F.mse_loss(x, soft(y), weight=soft(y)),
        lambda x, y: F.poisson_nll_loss(x[:, 0], y.float() + 0.5, full=True),
        lambda x, y: F.gaussian_nll_loss(x[:, 0], y.float(), x[:, 1].abs(), full=True, eps=0.1),
        lambda x, y: F.margin_ranking_loss(rows(x)[:, 0], rows(x)[:, 1], signs(y), 0.5),
        lambda x, y: F.hinge_embedding_loss(rows(x)[:, 0], signs(y)),
        lambda x, y: F.cosine_embedding_loss(x[:, 0, 0], x[:, 1, 0], signs(y)),
        lambda x, y: F.triplet_margin_loss(*x.flatten(2).unbind(1)[:3], swap=True),
    ],
}
