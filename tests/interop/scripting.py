"""For tests that call the package in their own process, and compare with a plain PyTorch loop."""

import copy
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pytest
import torch
from torch import Tensor, nn

from harness.launch import BIN, LOOPBACK, NO_MEMORY_HOOKS

STEPS, RATE = 4, 0.1
FULL_BATCHES = {"epochs": STEPS, "lr": RATE, "ranks": 1}


def enter(folder: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Sets up what a script would find."""
    monkeypatch.chdir(folder)
    for name, value in {**LOOPBACK, **NO_MEMORY_HOOKS, "COVEY": str(BIN / "covey")}.items():
        monkeypatch.setenv(name, value)
    torch.manual_seed(0)


class Formula(nn.Module):
    """Computes `formula(self, x)` with the given parts."""

    def __init__(self, formula: Callable[..., Any], **parts: object) -> None:
        super().__init__()
        self.formula = formula
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x: Tensor) -> Any:
        return self.formula(self, x)


def classifier(middle: Callable[..., Tensor], **parts: object) -> Formula:
    """For `batch()`. `middle` may use the convolution `conv`, and keeps the shape."""

    def formula(m: Formula, x: Tensor) -> Tensor:
        return m.head(middle(m, m.stem(x)).tanh().flatten(1))

    stem, conv = nn.Conv2d(2, 3, 3), nn.Conv2d(3, 3, 3, padding=1)
    return Formula(formula, stem=stem, conv=conv, **parts, head=nn.Linear(3 * 5 * 4, 3))


def batch(shape: Sequence[int] = (2, 7, 6), count: int = 9) -> tuple[Tensor, Tensor]:
    return torch.randn(count, *shape), torch.arange(count) % 3


def trained_by_pytorch(
    module: nn.Module,
    x: Tensor,
    y: Tensor,
    loss: Callable[..., Tensor] = nn.functional.cross_entropy,
) -> nn.Module:
    module = copy.deepcopy(module)
    optimizer = torch.optim.SGD(module.parameters(), RATE)
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss(module(x), y).backward()
        optimizer.step()
    return module


def assert_same_weights(ours: nn.Module, theirs: nn.Module, tolerance: float = 2e-5) -> None:
    weights = [dict(module.named_parameters()) for module in (ours, theirs)]
    torch.testing.assert_close(*weights, rtol=tolerance, atol=tolerance)
