"""Modules whose output is their loss train from ONNX files as they do in PyTorch."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from exported import EXPORTERS
from harness.runs import assert_close, read_weights
from twin import weights_of

SAMPLES, BATCH, RATE = 11, 5, 0.1  # so the last batch leaves two ranks without samples


def clip(u, v):
    scores, places = u @ v.T, torch.arange(u.shape[0])
    return functional.cross_entropy(scores, places) + functional.cross_entropy(scores.T, places)


def info_nce(u, v):
    scores = u @ v.T
    return scores.logsumexp(0).mean() - (scores * torch.eye(u.shape[0])).sum() / u.shape[0]


def dice(u, v):
    p, t = u.sigmoid(), (v > 0).to(u.dtype)
    return (1 - (2 * (p * t).sum(0) + 1) / (p.sum(0) + t.sum(0) + 1)).mean() + v.mean()


def redundancy(u, v):
    return (((u - u.mean(0)).T @ v / u.shape[0] - torch.eye(3)) ** 2).sum()


def extremes(u, v):
    return (u.amax(0) + v.softmax(0) * u).mean()


class Pair(nn.Module):
    def __init__(self, loss):
        super().__init__()
        self.conv, self.words, self.loss = nn.Conv2d(2, 3, 3), nn.Embedding(9, 3), loss

    def forward(self, image, text):
        return self.loss(self.conv(image).tanh().mean((2, 3)), self.words(text).mean(1))


def export(covey, module, exporter):
    """With a free batch. Returns the data."""
    data = {"image": torch.randn(SAMPLES, 2, 4, 6), "text": torch.randint(9, (SAMPLES, 4))}
    np.savez(covey.cwd / "data.npz", **data)
    options = {"input_names": list(data), "verbose": False, **EXPORTERS[exporter]}
    if exporter == "legacy":
        options["dynamic_axes"] = {name: {0: "batch"} for name in data}
    else:
        options["dynamic_shapes"] = [{0: torch.export.Dim("batch")}] * 2
    examples = tuple(values[:3] for values in data.values())
    torch.onnx.export(module.eval(), examples, covey.cwd / "model.onnx", **options)
    return data


@pytest.mark.parametrize(
    ("loss", "exporter"),
    [(loss, "legacy") for loss in (clip, info_nce, dice, extremes)] + [(redundancy, "unoptimized")],
)
def test_a_loss_that_mixes_samples_is_the_files_output(covey, loss, exporter):
    torch.manual_seed(0)
    module = Pair(loss)
    data = export(covey, module, exporter)
    optimizer = torch.optim.SGD(module.double().parameters(), RATE)
    for image, text in zip(*(values.split(BATCH) for values in data.values()), strict=True):
        optimizer.zero_grad()
        module(image.double(), text).backward()
        optimizer.step()

    job = {"model": "model.onnx", "data": "data.npz", "loss": "own", "no_shuffle": True}
    for ranks, exact in ((1, "false"), (3, "4")):
        out = f"run-{ranks}"
        job |= {"out": out, "ranks": ranks, "lr": RATE, "epochs": 1, "batch_size": BATCH}
        covey("train", f"--exact={exact}", **job)
        assert_close(read_weights(covey.cwd / out / "model.h5"), weights_of(module))


def test_a_file_that_gives_its_loss_is_scored_as_its_run_is(covey):
    export(covey, Pair(dice), "legacy")
    job = {"data": "data.npz", "loss": "own", "batch_size": BATCH, "json": True}
    run = covey("train", model="model.onnx", out="run", epochs=1, lr=0, no_shuffle=True, **job).json
    assert covey("eval", "model.onnx", **job).json["loss"] == pytest.approx(
        run["train_loss"], rel=1e-6
    )


def test_a_loss_for_a_fixed_batch_is_refused(covey):
    examples = torch.randn(3, 2, 4, 6), torch.randint(9, (3, 4))
    torch.onnx.export(Pair(dice), examples, covey.cwd / "model.onnx", dynamo=False)
    assert "export it with a free batch" in covey("summary", model="model.onnx", status=2).error


class Token(nn.Module):
    def __init__(self):
        super().__init__()
        self.token, self.words = nn.Parameter(torch.randn(1, 1, 3)), nn.Embedding(9, 3)

    def forward(self, image, text):
        tokens = torch.cat([self.token.expand(text.shape[0], -1, -1), self.words(text)], 1)
        return tokens.mean((1, 2)) * image.mean((1, 2, 3))


def test_a_token_before_the_first_layer_is_not_silently_left_untrained(covey):
    export(covey, Token(), "legacy")
    result = covey("train", model="model.onnx", data="data.npz", loss="own", out="run", status=2)
    assert 'computes with "token"' in result.error
