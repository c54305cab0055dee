"""What a run holds out, and which weights it calls the best."""

import shutil

import h5py
import numpy as np
import pytest

from harness import ROOT
from harness.data import samples, write_hdf5
from harness.pages import read_page
from harness.recipe import MODELS
from harness.runs import assert_close, assert_identical, read_weights

LINEAR = {"model": MODELS / "linear.toml", "augment": None}


@pytest.fixture
def patients(covey):
    """Each patient's pictures are alike, and their label says nothing about them."""
    random = np.random.default_rng(0)
    patient = random.permutation(400) % 80
    images = random.normal(size=(80, 16, 16))[patient] + random.normal(0, 0.1, (400, 16, 16))
    names = np.array([f"P{number}" for number in patient])
    np.savez(covey.cwd / "patients.npz", x=images, y=patient % 2, patient=patient, name=names)
    return patient


@pytest.mark.parametrize("groups", ["patient", "name"])
def test_folds_keep_groups_whole(covey, patients, groups):
    job = {"folds": 4, "model": LINEAR["model"], "data": "patients.npz", "lr": 0.2, "json": True}
    assert covey("crossval", out="leaky", **job).json["mean_accuracy"] > 0.95
    honest = covey("crossval", out="folds", groups=groups, ranks=2, **job).json
    assert honest["mean_accuracy"] == pytest.approx(0.5, abs=0.15)
    with h5py.File(covey.cwd / "folds" / "predictions.h5") as file:
        folds, labels = file["folds"][()], file["labels"][()]
    assert len(set(zip(patients, folds, strict=True))) == 80
    assert np.bincount(2 * (folds - 1) + labels).tolist() == [50] * 8
    leak = covey("predict", "folds", data="patients.npz", split="val", out="out.csv", status=2)
    assert "predictions.h5" in leak.error


def test_a_fraction_keeps_groups_whole(train, patients):
    run = train(data="patients.npz", val_fraction=0.25, groups="patient", **LINEAR)
    assert run.series("epoch", "val_samples")[-1] == 100
    assert run.series("epoch", "val_accuracy")[-1] < 0.8 < run.series("epoch", "train_accuracy")[-1]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"groups": "x", "val_fraction": 0.2}, "(400, 16, 16)"),
        ({"groups": "ward", "val_fraction": 0.2}, "patient"),
        ({"groups": "y", "folds": 3, "fold": 1}, "only 2 groups"),
        ({"groups": "patient"}, "--val-fraction"),
    ],
)
def test_groups_that_cannot_be_used_are_refused(train, patients, options, words):
    assert words in train(data="patients.npz", status=2, **options).result.error


def test_a_fraction_is_stratified_and_eval_finds_it_again(covey, train):
    data = write_hdf5(covey.cwd / "data.h5", samples(400)._replace(labels=np.arange(400) // 10))
    run = train(data=data, val_fraction=0.2, epochs=1)
    held = covey("eval", "run", data=data, split="val", json=True).json
    assert [one["samples"] for one in held["per_class"]] == [2] * 40
    assert held["loss"] == pytest.approx(run.series("epoch", "val_loss")[-1], rel=1e-6)
    covey("predict", "run", data=data, split="val", out="held.csv")
    rows = np.loadtxt(covey.cwd / "held.csv", delimiter=",", skiprows=1)[:, 0]
    assert np.array_equal(rows // 10, np.arange(80) // 2)
    whole = covey("eval", "run", data=data, split="root").stdout
    assert "400 samples" in whole
    assert "--split val" in whole

    write_hdf5(data, samples(400, seed=1)._replace(labels=np.arange(400) % 40))
    assert "no longer" in covey("eval", "run", data=data, split="val", status=2).error


@pytest.fixture
def old_run(covey):
    """A run of format 1 with a --val-fraction, stopped at step 7, and its final model."""
    shutil.copytree(ROOT / "tests/fixtures/held-out/version-1", covey.cwd, dirs_exist_ok=True)


def test_runs_that_join_a_sweep_of_format_1_hold_out_the_same(covey, old_run):
    settings = (covey.cwd / "run" / "run.toml").read_text()
    (covey.cwd / "plan.toml").write_text(
        f"[defaults]\n{settings}\n[runs.new]\nlr = 0.5\n[runs.run]"
    )
    (covey.cwd / "sweep").mkdir()
    shutil.move(covey.cwd / "run", covey.cwd / "sweep")
    covey("sweep", "plan.toml", out="sweep")
    with (
        h5py.File(covey.cwd / "sweep/new/model.h5") as new,
        h5py.File(covey.cwd / "final.h5") as old,
    ):
        assert new.attrs["val_data"] == old.attrs["val_data"]


def test_a_run_of_format_1_goes_on_with_the_split_that_it_had(covey, old_run):
    assert "from step 7" in covey("train", config="run/run.toml", out="run").stdout
    assert_close(*(read_weights(covey.cwd / name) for name in ("run/model.h5", "final.h5")))
    with h5py.File(covey.cwd / "final.h5") as file:
        loss = file.attrs["val_loss_sum"] / file.attrs["val_samples"]
    held = covey("eval", "run", data="data.h5", split="val", json=True).json
    assert held["loss"] == pytest.approx(loss, rel=1e-4)


@pytest.mark.parametrize("monitor", [None, "val_auc"])
def test_the_best_epoch_is_named_and_picked(covey, train, monitor):
    random = np.random.default_rng(1)
    data = covey.cwd / "noise.npz"
    arrays = {"x_train": random.normal(size=(40, 8, 8)), "x_val": random.normal(size=(40, 8, 8))}
    np.savez(data, **arrays, y_train=np.arange(40) % 2, y_val=np.arange(40) % 2)
    run = train(data=data, epochs=30, patience=4, monitor=monitor, **LINEAR)
    scores = run.series("epoch", monitor or "val_loss")
    best = int(np.argmax(scores) if monitor else np.argmin(scores))
    assert len(scores) == best + 5
    assert f"in epoch {best + 1}; those weights are run/best.h5" in run.result.stdout
    picked = covey("eval", "run", data=data, best=True, json=True).json
    assert picked["auc" if monitor else "loss"] == pytest.approx(scores[best])

    step = f"best.h5, at step {5 * (best + 1)}"
    for command, options in {
        "predict": {"data": data, "out": "out.csv"},
        "hessian": {"data": data, "top": 1},
        "export": {"out": "out.safetensors"},
        "report": {},
    }.items():
        assert step in covey(command, "run", best=True, **options).stdout
    again = train("again", data=data, init="run", best=True, lr=0, epochs=1, **LINEAR)
    assert_identical(again.weights, read_weights(run.path / "best.h5"))


def test_best_needs_validation_data(covey, train):
    data = write_hdf5(covey.cwd / "data.h5", samples(9))
    train(data=data)
    assert "validation" in covey("eval", "run", data=data, best=True, status=2).error


def test_a_test_split_is_called_so(baseline):
    assert "test split" not in baseline.result.stderr
    assert "Test accuracy" in read_page(baseline.path).terms()
    assert "Validation" not in read_page(baseline.path).text


@pytest.mark.parametrize(
    ("options", "words"), [({"monitor": "auc"}, "auc"), ({"ignore_label": 2}, "ignored")]
)
def test_validation_data_that_gives_no_score_is_refused(covey, train, options, words):
    alike = samples(6)._replace(labels=np.full(6, 2))
    data = write_hdf5(covey.cwd / "data.h5", {"train": samples(9), "val": alike})
    assert words in train(data=data, status=2, ranks=2, **options).result.error
