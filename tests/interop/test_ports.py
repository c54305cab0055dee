"""Models with several inputs and outputs train, score and predict as they do in PyTorch."""

import copy

import h5py
import numpy as np
import onnxruntime
import pytest
import torch
from torch import nn
from torch.nn import functional

from exported import EXPORTERS
from harness.ports import MODEL, arrays
from harness.runs import assert_close, read_weights
from twin import flat, weights_of

DATA = arrays(14)
LOSS_WEIGHTS = (1, 0.3, 2)
TRAINING = {"lr": 0.1, "momentum": 0.9, "batch_size": 5, "epochs": 2, "no_shuffle": True}


class Patient(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1, self.spots = nn.Conv2d(2, 3, 3, padding=1), nn.Conv2d(3, 2, 1)
        self.seen, self.told = nn.Linear(144, 4), nn.Linear(3, 4)
        self.kind, self.age = nn.Linear(8, 3), nn.Linear(8, 1)

    def forward(self, image, table):
        maps = self.conv1(image).tanh()
        both = torch.cat([self.seen(maps.flatten(1)), self.told(table)], 1).tanh()
        return self.kind(both), self.age(both), self.spots(maps)


def inputs_of(rows=slice(None), dtype=torch.float64):
    image = torch.from_numpy(DATA["image"][rows]).movedim(-1, 1).to(dtype) / 255
    return image, torch.from_numpy(DATA["table"][rows]).to(dtype)


def losses_of(network, rows=slice(None), weighted=False):
    kind, age, spots = network(*inputs_of(rows))
    targets = {name: torch.from_numpy(values[rows]) for name, values in DATA.items()}
    each = [
        functional.cross_entropy(kind, targets["kind"], reduction="none"),
        (age[:, 0] - targets["age"]).abs(),
        functional.cross_entropy(spots, targets["spots"].long(), reduction="none").mean((1, 2)),
    ]
    return [(loss * (targets["trust"] if weighted else 1)).mean() for loss in each]


def total(losses, factors=LOSS_WEIGHTS):
    return sum(factor * loss for factor, loss in zip(factors, losses, strict=True) if factor)


def trained(network, factors=LOSS_WEIGHTS, weighted=False, decay=0.0):
    network = copy.deepcopy(network).double()
    groups = [{"params": [p], "weight_decay": decay * (p.ndim > 1)} for p in network.parameters()]
    optimizer = torch.optim.SGD(groups, 0.1, momentum=0.9)
    for first in [0, 5, 10] * 2:
        optimizer.zero_grad()
        total(losses_of(network, slice(first, first + 5), weighted), factors).backward()
        optimizer.step()
    return network


@pytest.fixture
def network(covey):
    torch.manual_seed(0)
    network = Patient()
    (covey.cwd / "model.toml").write_text(MODEL)
    np.savez(covey.cwd / "data.npz", **DATA)
    with h5py.File(covey.cwd / "start.h5", "w") as file:
        for name, values in weights_of(network).items():
            file[f"weights/{name}"] = values
    return network


def train(covey, **options):
    files = {"model": "model.toml", "init": "start.h5", "data": "data.npz", "out": "run"}
    losses = {"loss": "cross-entropy,l1,cross-entropy", "loss_weights": "1,0.3,2"}
    covey("train", **(files | losses | TRAINING | options))
    return read_weights(covey.cwd / "run" / "model.h5")


@pytest.mark.parametrize(
    "options", [{}, {"ranks": 3, "accumulate": 2}, {"ranks": 2, "exact": True}]
)
def test_training(covey, network, options):
    assert_close(train(covey, **options), weights_of(trained(network)))


def test_weights_of_samples_count_in_every_loss(covey, network):
    actual = train(covey, sample_weights="trust", ranks=2)
    expected = trained(network, weighted=True)
    assert_close(actual, weights_of(expected))
    loss = covey("eval", "run", data="data.npz", json=True).json["loss"]
    assert loss == pytest.approx(total(losses_of(expected, weighted=True)).item(), rel=1e-4)


def test_an_output_without_targets_stays_as_it_is(covey, network):
    actual = train(covey, labels="kind,,spots", weight_decay=0.1)
    assert_close(actual, weights_of(trained(network, (1, 0, 2), decay=0.1)))


def test_scores_predictions_hessian_and_export(covey, network):
    train(covey)
    network = trained(network)
    kind, age, spots = (y.detach() for y in network(*inputs_of()))

    scores = covey("eval", "run", data="data.npz", json=True, ranks=2).json
    losses = losses_of(network)
    expected = {
        "loss": total(losses).item(),
        "kind_loss": losses[0].item(),
        "age_loss": losses[1].item(),
        "age_mae": losses[1].item(),
        "kind_accuracy": (kind.argmax(1).numpy() == DATA["kind"]).mean(),
        "spots_accuracy": (spots.argmax(1).numpy() == DATA["spots"]).mean(),
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected, rel=1e-4)

    np.savez(covey.cwd / "new.npz", image=DATA["image"], table=DATA["table"])
    covey("predict", "run", data="new.npz", out="p.h5", ranks=3)
    with h5py.File(covey.cwd / "p.h5") as file:
        np.testing.assert_allclose(file["kind/probabilities"], kind.softmax(1), atol=1e-5)
        np.testing.assert_allclose(file["age/values"], age, atol=1e-5)
        np.testing.assert_array_equal(file["spots/masks"], spots.argmax(1))

    covey("hessian", "run", data="data.npz", full=True, layers="told,age,spots", ranks=2)
    chosen = [p for name in ("told", "age", "spots") for p in getattr(network, name).parameters()]
    gradient = flat(torch.autograd.grad(total(losses), chosen, create_graph=True))
    rows = [
        flat(torch.autograd.grad(g, chosen, retain_graph=True, materialize_grads=True))
        for g in gradient
    ]
    with h5py.File(covey.cwd / "run" / "hessian.h5") as file:
        np.testing.assert_allclose(file["hessian"], torch.stack(rows), atol=1e-5)

    covey("export", "run", out="run.onnx")
    image, table = (x.numpy() for x in inputs_of(dtype=torch.float32))
    session = onnxruntime.InferenceSession(covey.cwd / "run.onnx")
    outputs = session.run(["kind", "age", "spots"], {"image": image, "table": table})
    for actual, wanted in zip(outputs, (kind, age, spots), strict=True):
        np.testing.assert_allclose(actual, wanted, atol=1e-4)


@pytest.mark.parametrize("exporter", ["default", "legacy"])
def test_an_onnx_file_trains_as_its_module_does(covey, network, exporter):
    names = {"input_names": ["image", "table"], "output_names": ["kind", "age", "spots"]}
    example = inputs_of(slice(2), torch.float32)
    torch.onnx.export(network, example, covey.cwd / "model.onnx", **names, **EXPORTERS[exporter])
    actual = train(covey, model="model.onnx", init=None, ranks=2)
    assert_close(actual, weights_of(trained(network)))


def test_an_export_is_read_back_with_its_scaling_and_tasks(covey, network):
    train(covey, standardize=True)
    covey("export", "run", out="run.onnx")
    run, file = (covey("eval", x, data="data.npz", json=True).json for x in ("run", "run.onnx"))
    for name in ("loss", "kind_loss", "age_mae", "spots_dice"):
        assert file[name] == pytest.approx(run[name], rel=1e-4)
