"""Layers train, curve and export as PyTorch's do."""

import pytest
import torch
from torch import nn
from torch.nn import functional

from harness.runs import assert_close, read_weights
from twin import SAMPLES, Network, Twin, channels_first, noise

SHAPES = {1: (9, 2), 2: (5, 6, 2), 3: (3, 4, 5, 2)}
in_each_dimension = pytest.mark.parametrize("axes", SHAPES, ids=["series", "image", "volume"])


def module(name, axes):
    return getattr(nn, f"{name}{axes}d")


def twin(axes, layers, forward, **modules):
    """The layers, on an input with so many spatial axes, and then a dense head."""
    model = f"""layers = [{layers}
      {{ type = "flatten" }},
      {{ type = "dense", name = "head", units = "outputs" }},
    ]
    [input]
    shape = {list(SHAPES[axes])}"""
    inputs = noise(*SHAPES[axes])
    features = Network(forward, **modules)(channels_first(inputs).float())[0].numel()
    head = nn.Linear(features, 3)
    network = Network(lambda n, x: n.head(forward(n, x).flatten(1)), **modules, head=head)
    return Twin(model, network, inputs)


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


@in_each_dimension
def test_convolutions_and_pools(covey, axes):
    kernel, stride = [2, 1, 3][-axes:], [1, 2, 1][-axes:]
    up = 'type = "conv_transpose", kernel = 3, stride = 2'
    layers = f"""
      {{ type = "conv", filters = 4, kernel = {kernel}, dilation = 2, padding = 1, groups = 2 }},
      {{ {up}, name = "up1", filters = 2, padding = 1, output_padding = 1, groups = 2 }},
      {{ type = "max_pool", kernel = 3, stride = 2, padding = 1 }},
      {{ {up}, name = "up2", filters = 3, padding = "same", bias = false }},
      {{ type = "avg_pool", kernel = 2 }},
      {{ type = "conv", filters = 2, kernel = 2, stride = {stride}, padding = "same" }},"""

    def forward(n, x):
        x = module("MaxPool", axes)(3, 2, 1)(n.up1(n.conv1(x)))
        x = module("AvgPool", axes)(2)(functional.pad(n.up2(x), [0, -1] * axes))
        return n.conv2(functional.pad(x, [0, 1] * axes))

    conv, transpose = module("Conv", axes), module("ConvTranspose", axes)
    twin(
        axes,
        layers,
        forward,
        conv1=conv(2, 4, kernel, dilation=2, padding=1, groups=2),
        up1=transpose(4, 2, 3, stride=2, padding=1, output_padding=1, groups=2),
        up2=transpose(2, 3, 3, stride=2, bias=False),
        conv2=conv(3, 2, 2, stride=stride),
    ).check(covey)


@in_each_dimension
def test_resampling_and_reshaping(covey, axes):
    scale = [1, 2, 3][-axes:]
    layers = f"""
      {{ type = "conv", filters = 2, kernel = 1 }},
      {{ type = "upsample", scale = {scale}, mode = "linear" }},
      {{ type = "pad", padding = {[[2, 1]] * axes} }},
      {{ type = "crop", cropping = {[[0, 2]] * axes} }},
      {{ type = "upsample", scale = 2 }},
      {{ type = "crop", like = "input" }},
      {{ type = "reshape", shape = [-1, 3] }},
      {{ type = "conv", filters = 2, kernel = 2 }},"""

    def forward(n, x):
        mode = ["linear", "bilinear", "trilinear"][axes - 1]
        y = functional.interpolate(n.conv1(x), scale_factor=scale, mode=mode)
        y = functional.interpolate(functional.pad(y, [2, -1] * axes), scale_factor=2)
        for axis in range(2, x.ndim):
            y = y.narrow(axis, (y.shape[axis] - x.shape[axis]) // 2, x.shape[axis])
        return n.conv2(y.reshape(len(y), 3, -1))

    conv1, conv2 = module("Conv", axes)(2, 2, 1), nn.Conv1d(3, 2, 2)
    twin(axes, layers, forward, conv1=conv1, conv2=conv2).check(covey)


@in_each_dimension
def test_norms_and_the_global_maximum(covey, axes):
    layers = """
      { type = "conv", filters = 6, kernel = 2 },
      { type = "group_norm", name = "group", groups = 2, activation = "tanh" },
      { type = "instance_norm", name = "instance", epsilon = 0.01, activation = "tanh" },
      { type = "layer_norm", name = "layer" },
      { type = "group_norm", groups = 3, affine = false },
      { type = "global_max_pool" },"""

    def forward(n, x):
        x = n.instance(n.group(n.conv1(x)).tanh()).tanh()
        x = n.layer(x.movedim(1, -1)).movedim(-1, 1)
        return functional.group_norm(x.contiguous(), 3).flatten(2).amax(2)

    twin(
        axes,
        layers,
        forward,
        conv1=module("Conv", axes)(2, 6, 2),
        group=nn.GroupNorm(2, 6),
        instance=module("InstanceNorm", axes)(6, eps=0.01, affine=True),
        layer=nn.LayerNorm(6),
    ).check(covey)


@in_each_dimension
def test_activations_side_by_side(covey, axes):
    names = ["relu6", "hardswish", "hardsigmoid", "elu", "selu", "softplus", "mish"]
    layers = """
      { type = "conv", filters = 1, kernel = 2 },
      { type = "scale", name = "wide", factor = 6 },"""
    for name in names:
        layers += (
            f'{{ type = "activation", name = "{name}", from = "wide", activation = "{name}" }},'
        )
    layers += f"""
      {{ type = "concat", from = {names} }},
      {{ type = "scale", factor = 0.1 }},"""

    def activated(name, x):  # PyTorch's own hardsigmoid has no second derivative
        return (
            functional.relu6(x + 3) / 6 if name == "hardsigmoid" else getattr(functional, name)(x)
        )

    def forward(n, x):
        return 0.1 * torch.cat([activated(name, 6 * n.conv1(x)) for name in names], 1)

    twin(axes, layers, forward, conv1=module("Conv", axes)(2, 1, 2)).check(covey)


def test_drop_path_drops_whole_samples_by_their_position(covey):
    """With one-hot inputs, each column of the weight learns from one sample alone."""
    model = """layers = [
      { type = "drop_path", rate = 0.5 },
      { type = "flatten" },
      { type = "dense", units = "outputs", bias = false },
    ]"""
    inputs = torch.eye(SAMPLES).repeat_interleave(5, 1).reshape(SAMPLES, SAMPLES, 5, 1)
    network = Network(
        lambda n, x: n.dense1(x.flatten(1)), dense1=nn.Linear(5 * SAMPLES, 3, bias=False)
    )
    Twin(model, network, inputs.numpy()).write_files(covey)
    initial = network.dense1.weight.detach().clone()
    doubled = network(2 * channels_first(inputs.numpy()).float())
    functional.cross_entropy(doubled, torch.arange(SAMPLES) % 3).backward()

    files = {"model": "model.toml", "data": "data.h5", "init": "init.h5"}
    for ranks in (1, 3):
        covey("train", out=f"run-{ranks}", ranks=ranks, epochs=1, lr=1, **files)
    alone, shared = (read_weights(covey.cwd / f"run-{n}" / "model.h5") for n in (1, 3))
    assert_close(shared, alone)
    step = initial - torch.from_numpy(alone["dense1.weight"])
    kept = step.reshape(3, SAMPLES, 5).any(2).any(0)
    assert 0 < kept.sum() < SAMPLES
    torch.testing.assert_close(step, network.dense1.weight.grad * kept.repeat_interleave(5))
