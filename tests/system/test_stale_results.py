"""A run knows every byte that it was made from, and passes off no old result as a new one."""

import os
import re
import shutil

import h5py
import numpy as np
import pytest

from harness.data import Samples, samples, write_hdf5
from harness.launch import Launched
from harness.recipe import MODELS
from harness.runs import assert_identical, read_weights

QUICK = {"model": MODELS / "linear.toml", "epochs": 1}
MEAN = 'layers = [{ type = "global_avg_pool" }, { type = "dense", units = "outputs" }]'
PIXELWISE = 'layers = [{ type = "conv", filters = "outputs", kernel = 1 }]'


def change_one_value(path, array, row):
    """In place, and without a trace in the size or in the time of modification."""
    before = path.stat()
    with h5py.File(path, "r+") as file:
        sample = file[array][row]
        sample.flat[5] = 1 - bool(sample.flat[5])
        file[array][row] = sample
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.fixture
def many(covey):
    """More samples than a glance takes in."""
    return write_hdf5(covey.cwd / "many.h5", {"train": samples(900), "val": samples(600, seed=1)})


@pytest.mark.parametrize("split", ["train", "val"])
@pytest.mark.parametrize("epochs", [1, 2])
def test_a_run_refuses_data_with_one_changed_pixel(covey, many, split, epochs):
    covey("train", data=many, out="run", ranks=2, **QUICK)
    change_one_value(many, f"{split}/images", 401)
    result = covey("train", data=many, out="run", status=2, **QUICK | {"epochs": epochs})
    assert "--data was" in result.error


def test_folds_refuse_it_too(covey):
    data = write_hdf5(covey.cwd / "data.h5", samples(6000))
    covey("crossval", folds=2, data=data, out="folds", **QUICK)
    change_one_value(data, "images", 401)
    covey("crossval", folds=2, data=data, out="folds", status=2, **QUICK)


def test_scores_and_hessians_are_not_those_of_other_data(covey, baseline, many):
    (covey.cwd / "plan.toml").write_text(
        f'[runs.score]\ncommand = "eval"\nrun = "{baseline.path}"\ndata = "many.h5"'
    )
    curve = {"data": many, "top": 1, "max_steps": 1, "out": "h.h5"}
    covey("hessian", baseline.path, **curve)
    covey("sweep", "plan.toml", out="sweep")
    assert "already finished" in covey("sweep", "plan.toml", out="sweep").stdout
    for split in ("train", "val"):
        change_one_value(many, f"{split}/images", 401)
    assert "already finished" not in covey("sweep", "plan.toml", out="sweep").stdout
    assert "another job" in covey("hessian", baseline.path, status=2, **curve).error


def large_bytes(path):
    images = np.zeros((1100, 256, 256), "u1")
    images[:, 0, 0] = np.arange(1100) % 251
    write_hdf5(path, Samples(images, np.arange(1100) % 2))
    return {"model": "mean.toml"}, "images"


def large_floats(path):
    write_hdf5(path, Samples(np.ones((1100, 128, 128), "f4").cumsum(1), np.arange(1100) % 2))
    return {"model": "mean.toml", "standardize": True}, "images"


def large_masks(path):
    masks = np.zeros((1100, 256, 256), "u1")
    masks[:, 0] = 1
    write_hdf5(path, Samples(masks.astype("i2"), masks))
    return {"model": "pixelwise.toml", "class_weights": "balanced", "patch": 8}, "labels"


@pytest.mark.parametrize("write", [large_bytes, large_floats, large_masks])
def test_large_data_is_read_whole_only_when_its_files_have_changed(covey, write):
    (covey.cwd / "mean.toml").write_text(MEAN)
    (covey.cwd / "pixelwise.toml").write_text(PIXELWISE)
    data = covey.cwd / "large.h5"
    options, array = write(data)
    job = {"data": data, "out": "run", "steps_per_epoch": 1, "batch_size": 2} | options
    counted = Launched(covey.cwd, ["sh", "-c", '"$@" && cat /proc/$$/io', "sh"])

    def share_read(**more):
        output = counted("train", **job, **more).stdout
        return int(re.search(r"rchar: (\d+)", output)[1]) / data.stat().st_size

    assert share_read(epochs=1) > 1
    # Any launch looks at up to 256 samples, and counts the classes of 1,000 masks.
    assert share_read(epochs=2) < 0.6
    data.touch()
    assert share_read(epochs=2) > 1
    assert share_read(epochs=2) < 0.6
    change_one_value(data, array, 401)
    covey("train", epochs=2, status=2, **job)


@pytest.mark.parametrize("start", ["init", "model"])
def test_a_run_refuses_other_starting_weights_until_they_are_accepted(covey, data, start):
    def pretrain(seed):
        covey("train", data=data, out="pre", seed=seed, overwrite=True, **QUICK)
        covey("export", "pre", out="pre.onnx")

    job = QUICK | {"data": data, "out": "run", start: "pre" if start == "init" else "pre.onnx"}
    pretrain(1)
    covey("train", **job)
    first = read_weights(covey.cwd / "run/model.h5")
    pretrain(2)
    for epochs in (1, 2):
        error = covey("train", status=2, **job | {"epochs": epochs}).error
        assert f"other weights than --{start} pre" in error
    assert covey("train", accept_other_start=True, json=True, **job).json["trained"] is False
    assert_identical(read_weights(covey.cwd / "run/model.h5"), first)
    assert (
        covey("train", accept_other_start=True, json=True, **job | {"epochs": 2}).json["trained"]
        is True
    )


def test_starting_weights_may_move_or_go(covey, data, baseline):
    job = {"model": MODELS / "smooth.toml", "data": data, "out": "run"}
    shutil.copytree(baseline.path, covey.cwd / "pre")
    covey("train", init="pre", epochs=1, **job)
    (covey.cwd / "pre").rename(covey.cwd / "moved")
    covey("train", init="moved", epochs=2, **job)
    shutil.rmtree(covey.cwd / "moved")
    assert covey("train", init="moved", epochs=3, json=True, **job).json["epoch"] == 3


def test_folds_refuse_other_starting_weights(covey, data, many):
    for seed, status in ((1, 0), (2, 2)):
        covey("train", data=data, out="pre", seed=seed, overwrite=True, **QUICK)
        covey("crossval", folds=2, data=many, init="pre", out="folds", status=status, **QUICK)


def test_a_sweep_refuses_a_run_whose_start_is_to_train_further(covey, many):
    def sweep(epochs, **options):
        (covey.cwd / "plan.toml").write_text(
            f'[defaults]\nmodel = "{QUICK["model"]}"\ndata = "many.h5"\n'
            f'[runs.a]\nepochs = {epochs}\n[runs.b]\ninit = "a"\nepochs = 1'
        )
        return covey("sweep", "plan.toml", out="sweep", **options)

    sweep(1)
    assert "already finished" in sweep(1).stdout
    assert "trained further" in sweep(2, status=2).error
    sweep(2, accept_other_start=True)
    assert "other weights" in sweep(2, status=2).error
