"""Equals of the few functions of PyTorch's that an export cannot follow."""

import math
from typing import Any

import torch
from torch.nn import functional
from torch.nn._reduction import legacy_get_string

from covey.errors import UsageError
from covey.pytorch.calls import name_of, place

TRIES = 4


def reduced(
    losses: Any, reduction: str, size_average: Any = None, reduce: Any = None, **_: Any
) -> Any:
    if (size_average, reduce) != (None, None):
        reduction = legacy_get_string(size_average, reduce)
    return losses if reduction == "none" else getattr(losses, reduction)()


def cross_entropy(input: Any, target: Any, **settings: Any) -> Any:
    """With probabilities as targets, PyTorch's makes a plain number of the batch."""
    if not target.is_floating_point():
        return functional.cross_entropy(input, target, **settings)
    weight, smoothing = settings["weight"], settings["label_smoothing"]
    shares = target * (1 - smoothing) + smoothing / input.shape[1] if smoothing else target
    if weight is not None:
        shares = shares * weight.view(-1, *[1] * (input.ndim - 2))
    return reduced(-(input.log_softmax(1) * shares).sum(1), **settings)


def binary_cross_entropy(input: Any, target: Any, weight: Any, **settings: Any) -> Any:
    """PyTorch's fits the weight to sizes that must be plain numbers."""
    if weight is None:
        return functional.binary_cross_entropy(input, target, **settings)
    losses = functional.binary_cross_entropy(input, target, reduction="none")
    return reduced(losses * weight, **settings)


def gaussian_nll_loss(
    input: Any, target: Any, var: Any, full: bool, eps: float, reduction: str
) -> Any:
    """PyTorch's looks at the variances, where no mode sees that."""
    var = var if torch.is_tensor(var) else torch.full_like(input, var)
    var = var.unsqueeze(-1) if var.ndim < input.ndim else var
    var = var + (var.clamp(min=eps) - var).detach()
    losses = var.log() + (input - target) ** 2 / var + full * math.log(2 * math.pi)
    return reduced(losses / 2, reduction)


def one_hot(tensor: Any, num_classes: int = -1) -> Any:
    if num_classes == -1:
        raise UsageError(f"one_hot {place()} counts the classes in each batch; give num_classes")
    return functional.one_hot(tensor, num_classes)


def diag(input: Any, diagonal: Any = 0) -> Any:
    """PyTorch's makes a plain number of an offset that follows the batch."""
    if input.ndim != 2 or not isinstance(diagonal, torch.SymInt):
        return torch.diag(input, diagonal)
    square, offset = (input, diagonal) if diagonal > 0 else (input.T, -diagonal)
    return square[: square.shape[1] - offset, offset:].diagonal()


def dirichlet(concentration: Any) -> Any:
    """From gamma variates by Marsaglia and Tsang, whose every try succeeds 95 times in 100."""
    least = concentration + 2 / 3
    cube = torch.ones_like(least)
    for _ in range(TRIES):
        normal, uniform = torch.randn_like(least), torch.rand_like(least)
        new = (1 + normal * (9 * least).rsqrt()).clamp(min=1e-9) ** 3
        cube = new.where(uniform.log() < normal**2 / 2 + least * (1 - new + new.log()), cube)
    logs = (least * cube).log() + (1 - torch.rand_like(least)).log() / concentration
    return (logs - logs.logsumexp(-1, keepdim=True)).exp()


ON_DATA = {
    "data.__get__": lambda tensor: tensor.detach(),
    "data.__set__": lambda tensor, values: tensor.detach().copy_(values.detach()),
}
EXPORTABLE: dict[Any, Any] = {
    functional.cross_entropy: cross_entropy,
    functional.binary_cross_entropy: binary_cross_entropy,
    functional.gaussian_nll_loss: gaussian_nll_loss,
    functional.one_hot: one_hot,
    torch.diag: diag,
    torch.Tensor.diag: diag,
}
DRAWS: dict[Any, Any] = {torch._sample_dirichlet: dirichlet}
"""For every pass, so that the check can fix the plain random numbers that they are made of."""


def without_data(func: Any) -> Any:
    """Writes through `.data` are hidden from an export, and from a tensor's version."""
    return ON_DATA.get(name_of(func), func)


def exportable(func: Any) -> Any:
    return EXPORTABLE.get(func) or without_data(func)
