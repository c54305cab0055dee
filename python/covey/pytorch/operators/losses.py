"""The usual losses. The others are decomposed."""

from covey import trace as t
from covey.pytorch.operators.table import Table
from covey.trace import Value

NONE, MEAN, SUM = range(3)
LEAST_LOG = -100  # of binary_cross_entropy
LEAST_PRODUCT = 1e-12  # in its gradient


def reduced(losses: Value, reduction: int, weight: Value | None = None) -> Value:
    losses = losses if weight is None else losses * weight
    if reduction == NONE:
        return losses
    return t.reduce_mean(losses) if reduction == MEAN else t.reduce_sum(losses)


def nll(
    x: Value,
    target: Value,
    weight: Value | None,
    reduction: int,
    ignore_index: int | None,
    label_smoothing: float = 0,
) -> Value:
    axis = min(1, x.ndim - 1)
    counts = None if ignore_index is None else t.not_equal(target, ignore_index)

    def counted(values: Value) -> Value:
        return values if counts is None else t.where(counts, values, False)

    labels = counted(target)
    shares = t.full(x.trace, target.shape, 1.0) if weight is None else t.take(weight, labels)
    losses = -t.squeeze(t.take_along(x, t.expand_dims(labels, axis), axis), axis) * shares
    if label_smoothing:
        evenly = -t.reduce_mean(x if weight is None else x * t.along(weight, axis, x.ndim), axis)
        losses = losses * (1 - label_smoothing) + evenly * label_smoothing
    if reduction == MEAN and (counts or weight):
        return t.reduce_sum(counted(losses)) / t.reduce_sum(counted(shares))
    return reduced(counted(losses), reduction)


def cross_entropy(
    x: Value,
    target: Value,
    weight: Value | None,
    reduction: int,
    ignore_index: int | None,
    label_smoothing: float,
) -> Value:
    """On labels. The export has spelled out that on probabilities."""
    logs = t.log_softmax(x, min(1, x.ndim - 1))
    return nll(logs, target, weight, reduction, ignore_index, label_smoothing)


def binary_cross_entropy(x: Value, target: Value, weight: Value | None, reduction: int) -> Value:
    """Its gradient stays finite at 0 and 1, so it is not that of the formula."""
    p = t.stop_gradient(x)
    yes, no = (t.maximum(log, LEAST_LOG) for log in (t.log(p), t.log(1 - p)))
    losses = -(target * yes + (1 - target) * no)
    slope = t.stop_gradient((p - target) / t.maximum(p * (1 - p), LEAST_PRODUCT))
    is_inside = p * (1 - p) > LEAST_PRODUCT
    inside = t.where(is_inside, x, 0.5)
    plain = -(target * t.log(inside) + (1 - target) * t.log(1 - inside))
    return reduced(t.where(is_inside, plain, losses + (x - p) * slope), reduction, weight)


def with_logits(
    x: Value, target: Value, weight: Value | None, pos_weight: Value | None, reduction: int
) -> Value:
    misses = -t.log_sigmoid(x)
    if pos_weight is not None:
        misses = misses * ((pos_weight - 1) * target + 1)
    return reduced((1 - target) * x + misses, reduction, weight)


def huber(x: Value, target: Value, delta: float) -> Value:
    distance = abs(x - target)
    return t.where(distance < delta, (x - target) ** 2 / 2, (distance - delta / 2) * delta)


def kl_div(x: Value, target: Value, reduction: int, log_target: bool) -> Value:
    if log_target:
        return reduced(t.exp(target) * (target - x), reduction)
    return reduced(target * (t.log(t.where(t.equal(target, 0), 1, target)) - x), reduction)


RULES: Table = {
    "cross_entropy_loss": cross_entropy,
    "nll_loss nll_loss_nd nll_loss2d": nll,
    "binary_cross_entropy": binary_cross_entropy,
    "binary_cross_entropy_with_logits": with_logits,
    "mse_loss": lambda x, target, reduction: reduced((x - target) ** 2, reduction),
    "l1_loss": lambda x, target, reduction: reduced(abs(x - target), reduction),
    "huber_loss": lambda x, target, reduction, delta: reduced(huber(x, target, delta), reduction),
    "smooth_l1_loss": lambda x, target, reduction, beta: reduced(
        huber(x, target, beta) / beta if beta else abs(x - target), reduction
    ),
    "kl_div": kl_div,
}
