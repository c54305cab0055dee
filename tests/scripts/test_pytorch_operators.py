"""Each of PyTorch's operators gives its values and its gradients."""

import copy

import pytest
import torch
from torch import nn

import covey
from pytorch_forms import FORMS

SHAPE = (4, 6, 8)


class Inputs(nn.Module):
    """Gives each form its own weights, so that their gradient tells which one is wrong."""

    def __init__(self, count):
        super().__init__()
        self.gains = nn.ParameterList(torch.rand(SHAPE) + 0.5 for _ in range(count))

    def forward(self, x):
        return [x * gain for gain in self.gains]


def weighed(values):
    """A mean in which each place counts otherwise."""
    for axis, side in enumerate(values.shape[1:], 1):
        shares = (torch.arange(side) + axis).cos() + 1.5
        values = values * shares.view(-1, *[1] * (values.ndim - axis - 1))
    return values.mean()


def assert_step_is_pytorchs(forms):
    def loss(inputs, y):
        return sum(weighed(form(x, y)) for form, x in zip(forms, inputs, strict=True))

    torch.manual_seed(0)
    x, y = torch.randn(5, *SHAPE), torch.randint(4, (5, *SHAPE[1:]))
    theirs = Inputs(len(forms))
    ours = copy.deepcopy(theirs)
    run = covey.fit(ours, x, y, loss=loss, epochs=1, lr=100, shuffle=False, check=False, ranks=1)
    (expected := loss(theirs(x), y)).backward()
    for i, (trained, gain) in enumerate(zip(ours.gains, theirs.gains, strict=True)):
        error = ((gain - trained) / 100 - gain.grad).abs().max()
        assert error <= 1e-4 * gain.grad.abs().max(), f"form {i}"
    assert run.history[0]["train_loss"] == pytest.approx(expected.item(), rel=1e-5)


@pytest.mark.parametrize("topic", FORMS)
def test_a_step_through_the_operators_is_pytorchs(topic, script):
    assert_step_is_pytorchs(FORMS[topic])
