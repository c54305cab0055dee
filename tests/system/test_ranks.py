"""One run, however many ranks and threads."""

import re

import pytest

from harness.data import samples, write_hdf5
from harness.recipe import MODELS
from harness.runs import assert_close, assert_identical, relative_difference


@pytest.mark.parametrize("ranks", [2, 3, 4])
def test_ranks_agree_after_twenty_steps(train, baseline, ranks):
    run = train(ranks=ranks)
    assert run.series("step", "step") == list(range(1, 21))
    assert_close(run.weights, baseline.weights)
    for key in ("train_loss", "train_accuracy", "val_loss", "val_accuracy", "val_samples"):
        assert run.series("epoch", key) == pytest.approx(baseline.series("epoch", key), rel=1e-4)


@pytest.mark.parametrize("ranks", [2, 3, 4, 5])
def test_ranks_agree_through_every_convolution_kernel(train, tmp_path, ranks):
    data = write_hdf5(tmp_path / "larger.h5", samples(34, shape=(18, 14, 1)))
    job = {"model": MODELS / "convolutions.toml", "data": data, "device": "cpu"}
    train.covey.env["ONEDNN_VERBOSE"] = "profile_exec"
    one, many = train("one", **job), train("many", ranks=ranks, **job)
    assert_close(many.weights, one.weights)
    assert many.series("step", "loss") == pytest.approx(one.series("step", "loss"), rel=1e-4)

    # oneDNN names the channels of what it runs. Covey's own kernels must have had the other layers.
    for run in (one, many):
        assert set(re.findall(r"_ic(\d+)oc(\d+)_", run.result.stdout)) == {("32", "8")}


def test_two_threads_agree_with_one(train, baseline):
    assert_close(train(threads=2).weights, baseline.weights)


def test_three_samples_on_four_ranks_give_the_one_rank_result(train, tmp_path):
    three = write_hdf5(tmp_path / "three.h5", samples(3))
    assert_close(train("four", data=three, ranks=4).weights, train("one", data=three).weights)


def test_accumulation_agrees_when_parts_are_smaller_than_the_rank_count(train):
    assert_close(train("many", accumulate=3, ranks=3).weights, train("one", accumulate=3).weights)


@pytest.mark.parametrize(("ranks", "threads"), [(1, 2), (3, 1)])
def test_two_fresh_runs_are_identical(train, ranks, threads):
    first, second = (train(out, ranks=ranks, threads=threads) for out in ("first", "second"))
    assert_identical(first.weights, second.weights)


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 6},
        {"no_shuffle": True},
        {"augment": "crop,erase"},
        {"augment": "flip,erase"},
        {"augment": "flip,crop"},
    ],
    ids=["seed", "shuffle", "flip", "crop", "erase"],
)
def test_each_source_of_randomness_reaches_the_weights(train, baseline, change):
    assert relative_difference(train(**change).weights, baseline.weights) > 1e-3


def test_local_batch_norm_opts_out_of_the_agreement(train, baseline):
    assert_close(train("one", batch_norm="local").weights, baseline.weights)
    two = train("two", batch_norm="local", ranks=2)
    assert relative_difference(two.weights, baseline.weights) > 1e-3
