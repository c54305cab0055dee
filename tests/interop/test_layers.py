"""Layers train, curve and export as PyTorch's do."""

import pytest
from torch import nn
from torch.nn import functional

from twin import Network, Twin, noise


@pytest.mark.parametrize(("keys", "slope"), [("", 0.01), (", slope = 0.3", 0.3)])
def test_leaky_relu(covey, keys, slope):
    model = f"""layers = [
      {{ type = "conv", filters = 4, kernel = 3, activation = "leaky_relu"{keys} }},
      {{ type = "flatten" }},
      {{ type = "dense", units = "classes" }},
    ]"""
    network = Network(
        lambda n, x: n.dense1(functional.leaky_relu(n.conv1(x), slope).flatten(1)),
        conv1=nn.Conv2d(2, 4, 3),
        dense1=nn.Linear(4 * 3 * 4, 3),
    )
    Twin(model, network, noise(5, 6, 2)).check(covey)


def test_multiply_by_a_gate_and_by_an_image(covey):
    model = """layers = [
      { type = "conv", filters = 2, kernel = 3, padding = 1 },
      { type = "global_avg_pool" },
      { type = "dense", units = 2, activation = "sigmoid" },
      { type = "multiply", from = ["dense1", "conv1", "input"] },
      { type = "flatten" },
      { type = "dense", units = "classes" },
    ]"""

    def forward(n, x):
        image = n.conv1(x)
        gate = n.dense1(image.mean((2, 3))).sigmoid()
        return n.dense2((gate[..., None, None] * image * x).flatten(1))

    network = Network(
        forward,
        conv1=nn.Conv2d(2, 2, 3, padding=1),
        dense1=nn.Linear(2, 2),
        dense2=nn.Linear(60, 3),
    )
    Twin(model, network, noise(5, 6, 2)).check(covey)
