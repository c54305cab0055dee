"""Nothing chooses by the test split, and nothing is scored on what a model has learnt by heart."""

import json
import re
import shutil

import h5py
import numpy as np
import pytest

from harness import ROOT
from harness.arrays import hdf5, npz
from harness.data import Samples, samples, write_hdf5
from harness.pages import read_page
from harness.pictures import save_picture
from harness.recipe import MODELS
from harness.runs import assert_close, assert_identical, read_weights

LINEAR = {"model": MODELS / "linear.toml", "lr": 0.2}
RANDOM = np.random.default_rng(0)
PATIENT = RANDOM.permutation(400) % 80
# Each patient's pictures are alike, and their label says nothing about them.
X = RANDOM.normal(size=(80, 16, 16))[PATIENT] + RANDOM.normal(0, 0.1, (400, 16, 16))
Y = PATIENT % 2
NOISE = {"x": RANDOM.normal(size=(100, 16, 16)), "y": np.arange(100) % 2}


def in_one_file(folder):
    npz(folder / "data.npz", {"x": X, "y": Y, "groups": PATIENT})
    return {"data": "data.npz"}


def beside_a_split(folder):
    hdf5(folder / "data.h5", {"x_train": X, "y_train": Y, "Groups": PATIENT.astype("S")})
    return {"data": "data.h5"}


def in_shards(folder):
    (folder / "shards").mkdir()
    for i, rows in enumerate(np.split(np.arange(400), 4)):
        npz(folder / f"shards/{i}.npz", {"x": X[rows], "y": Y[rows], "groups": PATIENT[rows]})
    return {"data": "shards"}


def beside_the_labels(folder):
    np.save(folder / "x.npy", X)
    np.savetxt(folder / "t.csv", np.c_[Y, PATIENT], "%d", ",", header="y,groups", comments="")
    return {"data": "x.npy", "labels": "t.csv:y"}


@pytest.mark.parametrize("write", [in_one_file, beside_a_split, in_shards, beside_the_labels])
@pytest.mark.parametrize("packs", [False, True])
def test_groups_are_used_unasked(covey, write, packs):
    options = write(covey.cwd)
    if packs:
        covey("pack", options.pop("data"), out="packed.h5", **options)
        options = {"data": "packed.h5"}
    result = covey("crossval", folds=4, out="folds", json=True, **LINEAR, **options)
    assert result.json["mean_accuracy"] == pytest.approx(0.5, abs=0.15)
    with h5py.File(covey.cwd / "folds/predictions.h5") as file:
        assert len(set(zip(PATIENT, file["folds"][()], strict=True))) == 80


def test_groups_can_be_ignored(covey):
    job = LINEAR | in_one_file(covey.cwd) | {"val_fraction": 0.25, "json": True}
    assert covey("train", out="whole", **job).json["val_accuracy"] < 0.8
    assert covey("train", out="parted", groups="none", **job).json["val_accuracy"] > 0.95
    (covey.cwd / "old.toml").write_text('holdout = "random"')
    assert "--groups none" in covey("train", out="r", config="old.toml", status=2, **job).error


def test_pack_takes_a_column_of_groups(covey):
    for i, image in enumerate(samples(2).images):
        save_picture(covey.cwd / f"{i}.png", image[..., 0])
    (covey.cwd / "t.csv").write_text("file,y,groups\n0.png,a,P7\n1.png,b,P8\n")
    covey("pack", "t.csv", files="file", labels="y", out="packed.h5")
    with h5py.File(covey.cwd / "packed.h5") as file:
        assert file["groups"].asstr()[()].tolist() == ["P7", "P8"]


@pytest.mark.parametrize("way", ["splits", "packed", "named", "two files"])
def test_splits_that_share_a_group_are_refused(covey, way):
    name = "patient" if way == "named" else "groups"
    train = {"x": X[:4], "y": [0, 1, 0, 1], name: [10, 11, 12, 13]}
    job = LINEAR | {"data": "data.npz", "out": "run", "epochs": 1}

    def write(groups):
        test = {"x": X[4:6], "y": [0, 1], name: groups}
        if way == "two files":
            npz(covey.cwd / "data.npz", train)
            return job | {"val": npz(covey.cwd / "val.npz", test)}
        splits = {"train": train, "test": test}
        npz(job["data"], {f"{key}_{s}": part[key] for s, part in splits.items() for key in part})
        if way == "packed":
            covey("pack", "data.npz", out="packed.h5")
        return job | {"packed": {"data": "packed.h5"}, "named": {"groups": name}}.get(way, {})

    job["data"] = covey.cwd / "data.npz"
    assert "'12' is in both" in covey("train", status=2, **write([14, 12])).error
    covey("train", **write([14, 15]))


def test_the_test_split_is_shown_and_picks_no_best(covey, baseline, data):
    assert baseline.series("epoch", "val_samples") == [13] * 4
    assert not (baseline.path / "best.h5").exists()
    assert "best" not in baseline.result.stdout
    assert not re.search("best[: ]", read_page(baseline.path).text.partition("Training run")[2])
    assert "test split" in covey("eval", baseline.path, data=data, best=True, status=2).error


CHOOSERS = [{"patience": 1}, {"monitor": "accuracy"}, {"schedule": "plateau", "plateau_epochs": 0}]


def with_test_labels(path, shift):
    images, labels = samples(30, seed=2)
    return write_hdf5(path, {"train": samples(60), "test": Samples(images, (labels + shift) % 3)})


@pytest.mark.parametrize("chooser", CHOOSERS, ids=lambda options: next(iter(options)))
def test_what_chooses_holds_out_a_tenth(covey, train, chooser):
    right, wrong = (with_test_labels(covey.cwd / f"{shift}.h5", shift) for shift in (0, 1))
    train("wrong", data=wrong, stop_at_step=9, status=75, **chooser)
    runs = train("wrong", data=wrong, **chooser), train(data=right, val_fraction=0.1, **chooser)
    assert set(runs[0].series("epoch", "val_samples")) == {6}
    assert_identical(*(run.weights for run in runs))
    assert_identical(*(read_weights(run.path / "best.h5") for run in runs))
    assert covey("eval", "wrong", data=wrong, json=True).json["samples"] == 30


def test_a_test_split_stays_one_under_val(covey, train, data):
    assert not (train("shown", val=data).path / "best.h5").exists()
    assert "--accept-test" in train(val=data, patience=9, status=2).result.error
    train(val=data, patience=9, accept_test=True, stop_at_step=3, status=75)
    assert (train(val=data, patience=9).path / "best.h5").exists()
    assert not (train("shown", val=data, epochs=5).path / "best.h5").exists()


def test_a_sweep_ranks_by_what_it_holds_out(covey):
    with_test_labels(covey.cwd / "data.h5", 1)
    (covey.cwd / "plan.toml").write_text(
        f'[defaults]\nmodel = "{LINEAR["model"]}"\ndata = "data.h5"\n'
        '[runs.test]\nlr = 0.1\n[runs.still]\nlr = 0\n[runs.score]\ncommand = "eval"\nrun = "still"'
    )
    runs = covey("sweep", "plan.toml", out="sweep", json=True).json["runs"]
    assert [(run["rank"], run["name"]) for run in runs] == [
        (1, "test"),
        (2, "still"),
        (None, "score"),
    ]
    assert (runs[0]["val_samples"], runs[2]["samples"]) == (6, 30)
    assert "already finished" in covey("sweep", "plan.toml", out="sweep").stdout


def test_a_fold_is_not_stopped_by_the_samples_that_score_it(covey):
    job = LINEAR | {"folds": 4, "patience": 2, "epochs": 30, "data": "data.npz"}
    npz(covey.cwd / "data.npz", NOISE)
    covey("crossval", out="first", **job)
    with h5py.File(covey.cwd / "first/predictions.h5") as file:
        is_held = file["folds"][()] == 1
    npz(covey.cwd / "data.npz", NOISE | {"x": np.where(is_held[:, None, None], 0, NOISE["x"])})
    result = covey("crossval", out="second", fold=1, json=True, **job)
    assert result.json["folds"][0]["val_samples"] == 25
    assert "stopping early" in result.stderr
    for name in ("model.h5", "best.h5"):
        assert_identical(
            *(read_weights(covey.cwd / f / "fold-1" / name) for f in ("first", "second"))
        )
    assert "stopped early" in read_page(covey.cwd / "second/fold-1").text


@pytest.fixture
def memorised(covey):
    """The answer of a run that has learnt four fifths of some noise by heart."""
    npz(covey.cwd / "noise.npz", NOISE)
    job = {"data": "noise.npz", "val_fraction": 0.2, "epochs": 20, "json": True}
    return covey("train", out="run", **LINEAR, **job).json


def test_eval_takes_what_the_run_held_out(covey, memorised):
    hdf5(covey.cwd / "copy.h5", NOISE)
    for data in ("noise.npz", "copy.h5"):
        held = covey("eval", "run", data=data, json=True, ranks=2).json
        assert (held["samples"], held["accuracy"]) == (20, memorised["val_accuracy"])
        assert covey("eval", "run", data=data, split="root", json=True).json["samples"] == 100
    assert covey("predict", "run", data="copy.h5", json=True).json["samples"] == 100

    npz(covey.cwd / "turned.npz", {name: array[::-1] for name, array in NOISE.items()})
    assert "--split root" in covey("eval", "run", data="turned.npz", status=2).error
    npz(covey.cwd / "other.npz", NOISE | {"x": -NOISE["x"]})
    assert covey("eval", "run", data="other.npz", json=True).json["samples"] == 100


def test_weights_are_not_scored_on_what_their_start_was_trained_on(covey, memorised):
    some = npz(covey.cwd / "some.npz", {"x": NOISE["x"][:60][::-1], "y": NOISE["y"][:60]})
    other = npz(covey.cwd / "other.npz", NOISE | {"x": -NOISE["x"]})
    job = LINEAR | {"epochs": 1, "out": "next"}
    covey("train", **job | {"data": other, "init": "run", "out": "child"})
    covey("export", "run", out="run.safetensors")
    for init in ("run", "run/model.h5", "child", "run.safetensors"):
        result = covey("crossval", folds=2, data=some, init=init, status=2, **job)
        assert "--accept-seen" in result.error
    assert not (covey.cwd / "next").exists()

    job |= {"data": "noise.npz", "init": "run", "val_fraction": 0.2}
    assert "same --seed" in covey("train", seed=1, status=2, **job).error
    covey("train", **job)
    covey("train", seed=1, accept_seen=True, overwrite=True, **job)
    covey("crossval", **job | {"data": other, "folds": 2, "val_fraction": None, "out": "folds"})


def test_nor_on_other_samples_of_the_groups_that_it_was_trained_on(covey):
    for name, rows in (("first", slice(200)), ("second", slice(200, 400))):
        npz(covey.cwd / f"{name}.npz", {"x": X[rows], "y": Y[rows], "groups": PATIENT[rows]})
    for epochs in (1, 2):
        covey("train", data="first.npz", out="pre", epochs=epochs, **LINEAR)
    job = LINEAR | {"data": "second.npz", "init": "pre", "folds": 2, "out": "folds"}
    assert "groups of the same names" in covey("crossval", status=2, **job).error


def test_eval_says_when_a_model_has_seen_the_samples(covey, memorised):
    covey("export", "run", out="run.onnx")
    npz(covey.cwd / "other.npz", NOISE | {"x": -NOISE["x"]})
    assert "was trained on some" in covey("eval", "run.onnx", data="noise.npz").stdout
    assert "was trained on some" not in covey("eval", "run.onnx", data="other.npz").stdout


@pytest.fixture
def first_edition(covey):
    """Jobs that were stopped under the rules before these, and what they would have ended with."""
    shutil.copytree(ROOT / "tests/fixtures/held-out/first-edition", covey.cwd, dirs_exist_ok=True)
    return covey.cwd


def test_a_stored_run_goes_on_choosing_as_it_did(covey, first_edition):
    result = covey("train", config="tested/run.toml", out="tested")
    assert "test split" in result.stderr
    for name in ("model", "best"):
        expected = read_weights(first_edition / f"expected/tested-{name}.h5")
        assert_close(read_weights(first_edition / f"tested/{name}.h5"), expected)
    assert "--accept-" in covey("train", config="tested/run.toml", out="new", status=2).error
    shutil.rmtree(first_edition / "tested/checkpoints")
    assert "already finished" in covey("train", config="tested/run.toml", out="tested").stdout


def test_stored_folds_and_sweeps_go_on_with_the_splits_that_they_had(covey, first_edition):
    expected = json.loads((first_edition / "expected/losses.json").read_text())
    job = {"config": "folds.toml", "out": "folds", "json": True}
    alone = covey("crossval", fold=3, **job).json["folds"]
    assert alone[0]["val_loss"] == pytest.approx(expected["folds"][2], rel=1e-4)
    folds = covey("crossval", **job).json["folds"]
    assert [fold["val_loss"] for fold in folds] == pytest.approx(expected["folds"], rel=1e-4)
    runs = covey("sweep", "plan.toml", out="sweep", json=True).json["runs"]
    assert {run["name"]: run["loss"] for run in runs} == pytest.approx(expected["sweep"], rel=1e-4)


def test_the_data_of_a_stored_run_is_recognised(covey, first_edition):
    job = {"config": "folds.toml", "init": "expected/tested-model.h5", "groups": "none"}
    error = covey("crossval", out="new", accept_fixed_targets=True, status=2, **job).error
    assert "--accept-seen" in error
