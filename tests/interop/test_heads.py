"""A PyTorch module keeps its last layer, and gets its weights back only if they suit it."""

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from sklearn.metrics import f1_score
from torch import nn

from exported import export

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(12, 2, 6, 7)).astype(np.float32)
MASKS = (X[:, :1] > 0).astype(np.uint8)


def segmenter(outputs, *ending):
    return nn.Sequential(nn.Conv2d(2, outputs, 1), *ending)


def classifier(outputs):
    return nn.Sequential(nn.Conv2d(2, 2, 3), nn.Flatten(), nn.Linear(40, outputs))


@pytest.fixture
def train_module(covey):
    def launch(module, targets, exporter="legacy", **options):
        export(module, torch.from_numpy(X), covey.cwd / "model.onnx", exporter)
        np.savez(covey.cwd / "data.npz", x=X, y=targets)
        files = {"model": "model.onnx", "data": "data.npz", "out": "run", "layout": "nchw"}
        return covey("train", epochs=1, **files, **options)

    return launch


@pytest.mark.parametrize(
    ("module", "targets", "options", "task"),
    [
        (segmenter(1), MASKS, {"loss": "dice"}, "dice on one logit"),
        (segmenter(1), MASKS, {"loss": "cross-entropy"}, "bce"),
        (segmenter(1), RANDOM.integers(256, size=MASKS.shape), {}, "mse"),
        (segmenter(2, nn.Sigmoid()), np.hstack([MASKS, 1 - MASKS]), {}, "bce"),
        (classifier(1), np.arange(12) % 5, {"keep_head": True}, "mse"),
        (classifier(1), np.arange(12) % 2 + 1, {"keep_head": True}, "bce"),
        (classifier(7), np.arange(12) % 3 + 2, {"keep_head": True}, "cross-entropy"),
    ],
)
def test_the_loss_suits_the_modules_outputs(covey, train_module, module, targets, options, task):
    assert f"with the loss {task}" in train_module(module, targets, **options).stdout
    covey("export", "run", out="trained.safetensors")
    module.load_state_dict(load_file(covey.cwd / "trained.safetensors"))


@pytest.mark.parametrize(
    ("module", "targets", "options", "words"),
    [
        (classifier(1), np.arange(12) % 5, {}, "--loss mse"),
        (segmenter(1), MASKS + 255 * (X[:, 1:] > 1) * (1 - MASKS), {}, "--ignore-label"),
        (classifier(3), np.arange(12) % 5, {"keep_head": True}, "has 3 outputs"),
        (classifier(2), np.arange(12) % 2, {"keep_head": True, "loss": "bce"}, "has 2 outputs"),
    ],
)
def test_targets_that_do_not_suit_them_are_refused(train_module, module, targets, options, words):
    assert words in train_module(module, targets, status=2, **options).error


def test_masks_that_overlap_are_predicted_and_scored(covey, train_module):
    module, masks = segmenter(3), np.hstack([MASKS, X > -0.5])
    train_module(module, masks, lr=1, ranks=2)
    covey("export", "run", out="trained.safetensors")
    module.load_state_dict(load_file(covey.cwd / "trained.safetensors"))
    expected = module(torch.from_numpy(X)).sigmoid().movedim(1, -1).detach().numpy()
    covey("predict", "run", data="data.npz", out="p.npy")
    np.testing.assert_allclose(np.load(covey.cwd / "p.npy"), expected, atol=1e-6)

    scores = covey("eval", "run", data="data.npz", json=True, ranks=2).json
    actual, said = np.moveaxis(masks, 1, -1).reshape(-1, 3), expected.reshape(-1, 3) > 0.5
    assert scores["accuracy"] == pytest.approx((actual == said).mean())
    assert scores["dice"] == pytest.approx(f1_score(actual, said, average="macro"))


@pytest.mark.parametrize("options", [{"standardize": True}, {"std": 2}, {"pixel_scale": 4}])
def test_weights_are_not_handed_back_without_their_scaling(covey, train_module, options):
    train_module(classifier(3), np.arange(12) % 3, **options)
    assert "--accept-unscaled" in covey("export", "run", out="w.safetensors", status=2).error
    assert not (covey.cwd / "w.safetensors").exists()
    assert (
        "your code must" in covey("export", "run", out="w.safetensors", accept_unscaled=True).stdout
    )


@pytest.mark.parametrize("exporter", ["default", "legacy-default"])
def test_folded_norms_do_not_go_back_to_their_module(covey, train_module, exporter):
    module = nn.Sequential(nn.Conv2d(2, 2, 1), nn.BatchNorm2d(2), nn.ReLU(), *classifier(3))
    train_module(module, np.arange(12) % 3, exporter)
    for source in ("run", "model.onnx"):
        assert "folded" in covey("export", source, out="w.safetensors", status=2).error
    covey("export", "run", out="trained.onnx")
