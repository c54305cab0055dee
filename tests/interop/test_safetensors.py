"""Weights pass between Covey and PyTorch, both ways."""

import json
import textwrap

import numpy as np
import pytest
import torch
import torchvision
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from harness.data import CLASSES, samples, write_hdf5
from harness.runs import assert_identical, read_weights
from outputs import TOLERANCE, assert_same_logits, covey_logits, onnx_logits, scaled, torch_logits


def test_torchvisions_resnet18_loads_an_export_and_gives_the_same_logits(covey, tmp_path):
    images = samples(8, shape=(40, 32, 3))
    data = write_hdf5(tmp_path / "data.h5", images)
    options = {"epochs": 1, "steps_per_epoch": 5, "batch_size": 8, "lr": 1e-3}
    covey("train", model="resnet18", data=data, out="run", mean="0.4,0.5,0.6", std=0.25, **options)
    covey("export", "run", out="model.safetensors")
    covey("export", "run", out="model.onnx")

    network = torchvision.models.resnet18(num_classes=CLASSES)
    network.load_state_dict(load_file(tmp_path / "model.safetensors"), strict=True)
    with safe_open(tmp_path / "model.safetensors", "pt") as file:
        about = file.metadata()
    assert json.loads(about["input_shape"]) == [3, 40, 32]
    pixels = scaled(images.images)
    expected = torch_logits(network, pixels, json.loads(about["mean"]), json.loads(about["std"]))
    assert_same_logits(covey_logits(covey, "run", data), expected)
    assert np.abs(onnx_logits(tmp_path / "model.onnx", pixels) - expected).max() < TOLERANCE


@pytest.mark.parametrize(("model", "head"), [("resnet50", "fc"), ("mobilenet-v2", "classifier")])
def test_torchvisions_weights_give_the_same_logits_in_covey(covey, tmp_path, model, head):
    images = samples(6, shape=(32, 32, 3))
    data = write_hdf5(tmp_path / "data.h5", images)
    pixels = scaled(images.images)
    torch.manual_seed(0)
    network = torchvision.models.get_model(model.replace("-", "_"), num_classes=CLASSES)
    with torch.no_grad():
        for _ in range(3 if model == "resnet50" else 100):  # moves the running statistics
            network(torch.from_numpy(pixels))
    save_file(network.state_dict(), tmp_path / "init.safetensors")

    options = {"init": "init.safetensors", "freeze_except": head, "lr": 0, "epochs": 1}
    covey("train", model=model, data=data, out="run", **options)
    assert_same_logits(covey_logits(covey, "run", data), torch_logits(network, pixels))


@pytest.fixture
def loaded(covey, data):
    """The weights that an mlp has after starting from a file and learning nothing."""

    def weights(file):
        covey("train", model="mlp", data=data, out="run", init=file, lr=0, epochs=1)
        return read_weights(covey.cwd / "run" / "model.h5")

    return weights


@pytest.fixture
def state():
    """Of the built-in mlp, with magnitudes down to those that float16 holds as subnormals."""
    torch.manual_seed(0)
    sizes = {"dense1": (80, 500), "dense2": (500, 500), "dense3": (500, CLASSES)}
    layers = torch.nn.ModuleDict({name: torch.nn.Linear(*size) for name, size in sizes.items()})
    return {
        n: t * 10 ** (-5 * torch.rand(t.shape).double()) for n, t in layers.state_dict().items()
    }


def as_floats(state):
    # Adding zero, as a step at a rate of zero does, drops the sign of a zero.
    return {name: np.add(tensor.float().numpy(), 0) for name, tensor in state.items()}


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_each_type_is_read_as_pytorch_converts_it(loaded, state, tmp_path, dtype):
    state = {name: tensor.to(dtype) for name, tensor in state.items()}
    save_file(state, tmp_path / "init.safetensors")
    weights = {name: np.add(array, 0) for name, array in loaded("init.safetensors").items()}
    assert_identical(weights, as_floats(state))


@pytest.mark.parametrize("zipped", [True, False])
def test_a_pickle_gets_instructions_that_work(covey, data, loaded, state, monkeypatch, zipped):
    monkeypatch.chdir(covey.cwd)
    state["dense1.weight"] = state["dense1.weight"].T.contiguous().T
    name = 'my "best".pth'
    wrapped = {f"module._orig_mod.{key}": tensor for key, tensor in state.items()}
    torch.save(wrapped, name, _use_new_zipfile_serialization=zipped)

    message = covey("train", model="mlp", data=data, out="run", init=name, status=2).error
    exec(textwrap.dedent(message.partition("\n")[2]), {})
    assert_identical(loaded("weights.safetensors"), as_floats(state))
