"""Targets that have the shape of the output and not of the input train as they do in PyTorch."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from exported import export
from harness.scripts import Python
from twin import SAMPLES, Network, Twin, noise

HEAD = '{ type = "conv", name = "head", filters = "outputs", kernel = 1 }'


def squared(outputs, values):
    return functional.mse_loss(outputs, values.double().movedim(-1, 1))


def model_file(shape, *layers):
    return f"layers = [{', '.join(layers)}]\n[input]\nshape = {shape}"


def test_heat_maps_of_a_lower_resolution(covey):
    first = (
        '{ type = "conv", filters = 3, kernel = 3, stride = 2, padding = 1, activation = "tanh" }'
    )
    network = Network(
        lambda n, x: n.head(n.conv1(x).tanh()),
        conv1=nn.Conv2d(2, 3, 3, 2, 1),
        head=nn.Conv2d(3, 4, 1),
    )
    model = model_file([10, 12, 2], first, HEAD)
    Twin(model, network, noise(10, 12, 2), noise(5, 6, 4), squared).check(covey)


def test_the_classes_of_a_series_without_padding(covey):
    first = '{ type = "conv", filters = 3, kernel = 5, activation = "tanh" }'
    network = Network(
        lambda n, x: n.head(n.conv1(x).tanh()), conv1=nn.Conv1d(2, 3, 5), head=nn.Conv1d(3, 3, 1)
    )
    classes = np.random.default_rng(0).integers(3, size=(SAMPLES, 26))
    options = {"loss": "cross-entropy"}
    Twin(model_file([30, 2], first, HEAD), network, noise(30, 2), classes, options=options).check(
        covey
    )


def test_maps_from_flat_inputs(covey):
    layers = ['{ type = "dense", units = 24 }', '{ type = "reshape", shape = [3, 4, 2] }', HEAD]
    network = Network(
        lambda n, x: n.head(n.dense1(x.flatten(1)).view(-1, 2, 3, 4)),
        dense1=nn.Linear(5, 24),
        head=nn.Conv2d(2, 2, 1),
    )
    pair = Twin(model_file([1, 1, 5], *layers), network, noise(5), noise(3, 4, 2), squared)
    pair.options = {"layout": "nc"}
    pair.check_training(covey)
    pair.check_hessian(covey)


@pytest.mark.parametrize("exporter", ["legacy", "default"])
def test_a_sub_pixel_upscaler_from_an_onnx_file(covey, exporter):
    torch.manual_seed(0)
    module = nn.Sequential(
        nn.Conv2d(1, 4, 3, padding=1), nn.Tanh(), nn.Conv2d(4, 9, 3), nn.PixelShuffle(3)
    )
    x, y = torch.from_numpy(noise(1, 6, 7)), torch.from_numpy(noise(1, 12, 15))
    export(module, x, covey.cwd / "model.onnx", exporter)
    np.savez(covey.cwd / "data.npz", x=x, y=y)
    files = {"model": "model.onnx", "data": "data.npz", "out": "run"}
    log = covey("train", epochs=3, batch_size=SAMPLES, lr=0.5, momentum=0, ranks=2, **files).stdout
    assert "maps of 12x15 for the 4x5 around the centre of 6x7 pixels" in log

    optimizer = torch.optim.SGD(module.parameters(), 0.5)
    for _ in range(3):
        optimizer.zero_grad()
        functional.mse_loss(module(x), y).backward()
        optimizer.step()
    expected = module(x).detach()
    covey("export", "run", out="trained.onnx")
    for source in ("run", "trained.onnx"):
        covey("predict", source, data="data.npz", out="maps.npy")
        np.testing.assert_allclose(
            np.load(covey.cwd / "maps.npy"), expected.movedim(1, -1), atol=1e-5
        )
        scores = covey("eval", source, data="data.npz", json=True).json
        assert scores["loss"] == pytest.approx(functional.mse_loss(expected, y).item(), rel=1e-5)


def test_fit_takes_patches_for_an_upscaler(tmp_path):
    Python(tmp_path)("""
        import torch

        module = torch.nn.Sequential(torch.nn.Conv2d(3, 12, 1), torch.nn.PixelShuffle(2))
        x = torch.randn(16, 3, 10, 14)
        y = x.repeat_interleave(2, 2).repeat_interleave(2, 3)
        run = covey.fit(module, x, y, patch=6, augment="flip", epochs=60, lr=1, ranks=1, out="run")
        np.testing.assert_allclose(module(x).detach(), y, atol=1e-3)
        np.testing.assert_allclose(run.predict(x), y, atol=1e-3)
    """)
