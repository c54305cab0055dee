"""PyTorch modules on samples that differ in size."""

import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader

import covey
from scripting import FULL_BATCHES, assert_same_weights, enter, trained_by_pytorch

SHAPES = [(6, 6), (9, 12), (15, 6)]


@pytest.fixture(autouse=True)
def script(tmp_path, monkeypatch):
    enter(tmp_path, monkeypatch)


def pairs_of(shapes):
    return [(torch.randn(2, *shape), torch.randint(3, shape)) for shape in shapes]


def own_loss(outputs, targets):
    return functional.cross_entropy(outputs, targets) + outputs.square().mean()


def share_right(outputs, targets):
    return (outputs.argmax(1) == targets).float().mean()


@pytest.mark.parametrize("loss", [None, own_loss], ids=["built-in", "own"])
def test_a_module_trains_on_patches_and_is_scored_on_whole_samples(loss):
    """Each pixel is looked at by itself, so that windows give what the whole sample does."""
    module, patches, whole = nn.Conv2d(2, 3, 1), pairs_of([(6, 6)] * 5), pairs_of(SHAPES)
    x, y = map(torch.stack, zip(*patches, strict=True))
    expected = trained_by_pytorch(module, x, y, loss or functional.cross_entropy)
    options = {"loss": loss, "patch": 6, "metrics": {"right": share_right}, **FULL_BATCHES}
    run = covey.fit(module, x, y, validation=DataLoader(whole), **options)
    assert_same_weights(module, expected)

    with torch.no_grad():
        outputs = [expected(image[None]) for image, _ in whole]
    shares = [share_right(out, mask[None]) for out, (_, mask) in zip(outputs, whole, strict=True)]
    assert run.history[-1]["val_right"] == pytest.approx(np.mean(shares))
    for actual, out in zip(run.predict([image for image, _ in whole]), outputs, strict=True):
        np.testing.assert_allclose(actual, out[0] if loss else out[0].argmax(0), atol=1e-4)


def test_lists_and_a_loader_give_the_same_patches_to_a_loss_of_ones_own():
    one, whole = nn.Conv2d(2, 3, 3, padding=1), pairs_of(SHAPES)
    other, before = copy.deepcopy(one), one.weight.detach().clone()
    options = {"loss": own_loss, "patch": 5, **FULL_BATCHES}
    covey.fit(one, *map(list, zip(*whole, strict=True)), batch_size=3, shuffle=False, **options)
    covey.fit(other, DataLoader(whole, 3), **options)
    assert_same_weights(one, other, 1e-6)
    assert not torch.allclose(one.weight, before)
