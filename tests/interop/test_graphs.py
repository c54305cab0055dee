"""Graphs of the general operations train, curve and export as PyTorch's do in float64."""

import os

import h5py
import numpy as np
import pytest

from drawn_graphs import INPUT, SEEDS_FOR_ALL, drawn
from harness.runs import assert_close, read_weights
from twin import BATCH, SAMPLES, Twin, channels_first, noise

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
    job = {"model": "model.toml", "data": "data.h5", "init": "init.h5", "exact": 4, "lr": 0.05}
    for ranks in (1, 3):
        covey("train", out=f"run-{ranks}", ranks=ranks, epochs=2, batch_size=7, **job)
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
