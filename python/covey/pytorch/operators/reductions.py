"""Statistics along axes, and products of matrices."""

from collections.abc import Callable, Sequence
from typing import Any

from covey import trace as t
from covey.pytorch.operators.pointwise import scaled
from covey.pytorch.operators.table import Rule, Table
from covey.trace import Value

Dim = int | Sequence[int] | None


def axes(dim: Dim) -> Dim:
    """To PyTorch, an empty list means all."""
    return dim if isinstance(dim, int) or dim else None


def along(reduce: Callable[[Value, Dim, bool], Value]) -> Rule:
    return lambda x, dim=None, keepdim=False: reduce(x, axes(dim), keepdim)


def extreme(reduce: Rule, find: Rule, of_two: Rule) -> Rule:
    def rule(
        x: Value, other: Value | None = None, dim: int | None = None, keepdim: bool = False
    ) -> Any:
        if other is not None:
            return of_two(x, other, share_ties=True)
        return reduce(x) if dim is None else (reduce(x, dim, keepdim), find(x, dim, keepdim))

    return rule


def spread(finish: Callable[[Value, Value], Any]) -> Rule:
    """`finish` gets the variance and the mean."""

    def rule(
        x: Value,
        dim: Dim = None,
        unbiased: bool = True,
        correction: float | None = None,
        keepdim: bool = False,
    ) -> Any:
        lost = int(unbiased) if correction is None else correction
        return finish(t.variance(x, axes(dim), keepdim, lost), t.reduce_mean(x, axes(dim), keepdim))

    return rule


def norm(x: Value, p: float | None = 2, dim: Dim = None, keepdim: bool = False) -> Value:
    return t.vector_norm(x, 2 if p is None else p, axes(dim), keepdim)


def add_product(x: Value, product: Value, beta: float, alpha: float) -> Any:
    return scaled(product, alpha) + scaled(x, beta) if beta else scaled(product, alpha)


def bilinear(input1: Value, input2: Value, weight: Value, bias: Value | None) -> Value:
    y = t.einsum("...i,oij,...j->...o", input1, weight, input2)
    return y if bias is None else y + bias


RULES: Table = {
    "sum": along(t.reduce_sum),
    "mean": along(t.reduce_mean),
    "prod": along(t.reduce_prod),
    "amax": along(t.reduce_max),
    "amin": along(t.reduce_min),
    "logsumexp": along(t.logsumexp),
    "any": along(lambda x, dim, keep: t.reduce_max(t.cast(x, "bool"), dim, keep)),
    "all": along(lambda x, dim, keep: t.reduce_min(t.cast(x, "bool"), dim, keep)),
    "max": extreme(t.reduce_max, t.argmax, t.maximum),
    "min": extreme(t.reduce_min, t.argmin, t.minimum),
    "argmax": lambda x, dim, keepdim: t.argmax(x, dim, keepdim),
    "argmin": lambda x, dim, keepdim: t.argmin(x, dim, keepdim),
    "var": spread(lambda variance, _: variance),
    "std": spread(lambda variance, _: t.guarded_sqrt(variance)),
    "var_mean": spread(lambda variance, mean: (variance, mean)),
    "std_mean": spread(lambda variance, mean: (t.guarded_sqrt(variance), mean)),
    "norm": norm,
    "linalg_vector_norm": lambda x, ord, dim, keepdim: norm(x, ord, dim, keepdim),
    "cdist": lambda x1, x2, p, shape: norm(t.expand_dims(x1, -2) - t.expand_dims(x2, -3), p, -1),
    "softmax _softmax": lambda x, dim, shape: t.softmax(x, dim),
    "log_softmax _log_softmax": lambda x, dim, shape: t.log_softmax(x, dim),
    "cumsum": lambda x, dim: t.cumsum(x, dim),
    "sort": lambda x, dim, descending, shape: t.sort(x, dim, descending),
    "topk": lambda x, dim, largest, shape: t.top_k(x, shape[dim], dim, largest),
    # Products.
    "matmul vdot": lambda x, other: t.matmul(x, other),
    "mm bmm": lambda x, mat2: t.matmul(x, mat2),
    "mv": lambda x, vec: t.matmul(x, vec),
    "dot": lambda x, tensor: t.matmul(x, tensor),
    "addmm": lambda x, mat1, mat2, beta, alpha: add_product(x, t.matmul(mat1, mat2), beta, alpha),
    "baddbmm": lambda x, batch1, batch2, beta, alpha: add_product(
        x, t.matmul(batch1, batch2), beta, alpha
    ),
    "einsum": lambda equation, tensors, shape: t.einsum(equation, *tensors),
    "linear": lambda x, weight, bias: t.linear(x, weight, bias),
    "bilinear": bilinear,
}
