"""Graphs of the general operations train, curve and export as PyTorch's do in float64."""

import itertools
import os

import h5py
import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from drawn_graphs import INPUT, SEEDS_FOR_ALL, drawn, toml
from harness.runs import assert_close, read_weights
from twin import BATCH, SAMPLES, Network, Twin, channels_first, noise, weights_of

SEEDS = range(int(os.environ.get("COVEY_GRAPHS", 2 * SEEDS_FOR_ALL)))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_drawn_graph_agrees_with_pytorch_on_one_and_three_ranks(covey, seed):
    graph = drawn(seed, BATCH)
    twin = Twin(graph.text(), graph, noise(*INPUT))
    twin.check(covey)
    twin.check_hessian(covey, ranks=3)

    expected = twin.loaded(covey)(channels_first(twin.inputs)).softmax(1).detach().numpy()
    for ranks in (1, 3):
        covey("predict", "run-1", data="data.h5", out="p.npy", batch_size=BATCH, ranks=ranks)
        assert_close({"p": np.load(covey.cwd / "p.npy")}, {"p": expected})


@pytest.mark.parametrize("seed", range(SEEDS_FOR_ALL))
def test_exact_gives_a_drawn_graph_the_same_bits_on_any_ranks(covey, seed):
    graph = drawn(seed, BATCH)
    Twin(graph.text(), graph, noise(*INPUT)).write_files(covey)
    job = {"model": "model.toml", "data": "data.h5", "init": "init.h5", "lr": 0.05}
    job |= {"epochs": 2, "batch_size": 7}
    for ranks, recompute in ((1, "on"), (3, "off")):
        covey("train", "--exact=4", out=f"run-{ranks}", ranks=ranks, recompute=recompute, **job)
    one, three = (read_weights(covey.cwd / f"run-{ranks}" / "model.h5") for ranks in (1, 3))
    for name, weights in one.items():
        np.testing.assert_array_equal(three[name], weights)


@pytest.mark.parametrize(
    ("distribution", "mean", "deviation"), [("uniform", 0.5, 12**-0.5), ("normal", 0, 1)]
)
def test_random_values_have_their_distribution_on_any_ranks(covey, distribution, mean, deviation):
    """One step at this rate leaves each weight at the mean of its noise over the batch."""
    count = 4000
    (covey.cwd / "model.toml").write_text(f"""layers = [
      {{ type = "random", name = "noise", shape = [{count}], distribution = "{distribution}" }},
      {{ type = "parameter", name = "p", shape = [{count}] }},
      {{ type = "subtract", from = ["p", "noise"] }},
    ]""")
    with h5py.File(covey.cwd / "data.h5", "w") as file:
        file.update({"images": noise(*INPUT), "labels": np.zeros((SAMPLES, count), np.float32)})
    job = {"model": "model.toml", "data": "data.h5", "loss": "mse", "epochs": 1, "lr": count / 2}
    for ranks in (1, 3):
        covey("train", out=f"run-{ranks}", ranks=ranks, batch_size=SAMPLES, **job)
    one, three = (read_weights(covey.cwd / f"run-{ranks}" / "model.h5") for ranks in (1, 3))
    assert_close(three, one)
    assert one["p.weight"].mean() == pytest.approx(mean, abs=0.02 * deviation)
    assert one["p.weight"].std() == pytest.approx(deviation / SAMPLES**0.5, rel=0.05)


def dice_over_the_batch(network, x, masks):
    p = network.conv1(x).sigmoid()
    return 1 - 2 * (p * masks).sum() / (p + masks).sum()


DICE = """
  { type = "conv", from = "x", filters = 2, kernel = 1, activation = "sigmoid" },
  { type = "multiply", from = ["conv1", "other"] }, { type = "sum" },
  { type = "batch_sum", name = "overlap" },
  { type = "add", from = ["conv1", "other"] }, { type = "sum" },
  { type = "batch_mean", name = "mean" },
  { type = "constant", name = "one", values = 1 }, { type = "batch_sum", name = "count" },
  { type = "divide", from = ["overlap", "mean", "count"] }, { type = "scale", factor = 2 },
  { type = "subtract", from = ["one", "scale1"] },
"""


def contrastive(network, x, other):
    a, b = (network.conv1(view).mean((2, 3)) for view in (x, other))
    return functional.cross_entropy(a @ b.T, torch.arange(len(a)))


CONTRASTIVE = """
  { type = "conv", from = "x", filters = 2, kernel = 1 },
  { type = "mean", axes = [0, 1] }, { type = "rearrange", name = "a", shape = [1, 2] },
  { type = "conv", from = "other", filters = 2, kernel = 1, parameters = TIED },
  { type = "mean", axes = [0, 1] },
  { type = "batch_gather" }, { type = "transpose", name = "b", axes = [1, 0] },
  { type = "matmul", from = ["a", "b"] }, { type = "log_softmax" },
  { type = "batch_index" }, { type = "gather", from = ["log_softmax1", "batch_index1"], axis = 1 },
  { type = "scale", factor = -1 },
""".replace("TIED", toml({n: {"name": f"conv1.{n}", "tied": True} for n in ("weight", "bias")}))


@pytest.mark.parametrize(
    ("layers", "loss"),
    [(DICE, dice_over_the_batch), (CONTRASTIVE, contrastive)],
    ids=["dice", "contrastive"],
)
def test_a_loss_that_mixes_samples_gives_what_one_process_gives(covey, layers, loss):
    network = Network(None, conv1=nn.Conv2d(2, 2, 1))
    x, other = noise(*INPUT), noise(*INPUT)[::-1].clip(0, 1)
    Twin(f"layers = [{layers}]\n[inputs.x]\n[inputs.other]", network, x).write_files(covey)
    np.savez(covey.cwd / "pairs.npz", x=x, other=other)
    network.double()
    batches = list(zip(*(channels_first(a).split(BATCH) for a in (x, other)), strict=True))
    optimizer = torch.optim.SGD(network.parameters(), 0.5)
    for batch in batches * 2:
        optimizer.zero_grad()
        loss(network, *batch).backward()
        optimizer.step()
    mean = sum(loss(network, *batch).item() * len(batch[0]) for batch in batches) / SAMPLES

    job = {"model": "model.toml", "data": "pairs.npz", "init": "init.h5", "loss": "own", "lr": 0.5}
    job |= {"epochs": 2, "batch_size": BATCH, "no_shuffle": True, "layout": "nhwc"}
    prints = set()
    for ranks, exact in itertools.product((1, 3), ("false", "4")):
        out = f"run-{ranks}-{exact}"
        result = covey("train", f"--exact={exact}", out=out, ranks=ranks, json=True, **job)
        assert_close(read_weights(covey.cwd / out / "model.h5"), weights_of(network))
        prints |= {result.json["fingerprint"]} if exact == "4" else set()
    assert len(prints) == 1
    scores = covey("eval", out, data="pairs.npz", batch_size=BATCH, ranks=3, json=True).json
    assert scores["loss"] == pytest.approx(mean, rel=1e-5)
    refusal = covey("train", out="portions", accumulate=2, status=2, **job)
    assert "mixes the samples of a batch" in refusal.stderr


def test_a_shared_batch_norm_is_frozen_with_the_layer_that_owns_it(covey):
    roles = ("weight", "bias", "running_mean", "running_var")
    tied = toml({role: {"name": f"norm.{role}", "tied": True} for role in roles})
    (covey.cwd / "model.toml").write_text(f"""layers = [
      {{ type = "batch_norm", name = "norm" }}, {{ type = "batch_norm", parameters = {tied} }},
      {{ type = "flatten" }}, {{ type = "dense", units = "outputs" }},
    ]""")
    np.savez(covey.cwd / "data.npz", x=noise(*INPUT), y=np.arange(SAMPLES) % 3)
    covey("train", model="model.toml", data="data.npz", out="run", freeze="norm", layout="nhwc")
    assert not read_weights(covey.cwd / "run" / "model.h5")["norm.running_mean"].any()


def test_weights_without_a_gradient_do_not_decay(covey):
    (covey.cwd / "model.toml").write_text("""layers = [
      { type = "conv", filters = 2, kernel = 1 }, { type = "stop_gradient" },
      { type = "flatten" }, { type = "dense", units = "outputs" },
    ]""")
    np.savez(covey.cwd / "data.npz", x=noise(*INPUT), y=np.arange(SAMPLES) % 3)
    job = {"model": "model.toml", "data": "data.npz", "layout": "nhwc", "epochs": 1}
    for decay in (0, 1):
        covey("train", out=f"run-{decay}", weight_decay=decay, **job)
    plain, decayed = (read_weights(covey.cwd / f"run-{decay}" / "model.h5") for decay in (0, 1))
    np.testing.assert_array_equal(decayed["conv1.weight"], plain["conv1.weight"])
    assert not np.array_equal(decayed["dense1.weight"], plain["dense1.weight"])
