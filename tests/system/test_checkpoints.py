"""Which checkpoints are kept, what they hold, and what happens when one is damaged."""

import h5py
import numpy as np
import pytest

from harness.recipe import MODELS
from harness.runs import assert_identical, read_weights


def flip_a_weight_byte(path):
    tensor = read_weights(path)["dense1.weight"]
    content = bytearray(path.read_bytes())
    # The lowest byte of a float: the value stays plausible, so only a checksum can tell.
    content[content.index(tensor.tobytes())] ^= 0xFF
    path.write_bytes(content)


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def test_checkpoints_come_at_the_interval_and_at_the_end_of_each_epoch(train):
    run = train(epochs=2, checkpoint_every=4, keep=100)
    names = {file.name for file in (run.path / "checkpoints").iterdir()}
    assert names == {f"step-{step}.h5" for step in (4, 5, 8, 10)}


def test_only_the_newest_are_kept(train):
    assert list(train(epochs=2, checkpoint_every=1, keep=3).checkpoints) == [8, 9, 10]


def test_the_last_checkpoint_holds_the_final_weights(baseline):
    assert_identical(read_weights(baseline.checkpoints[20]), baseline.weights)


def test_weights_are_float32_in_the_layouts_of_pytorch(baseline):
    assert {name: tensor.shape for name, tensor in baseline.weights.items()} == {
        "conv1.weight": (4, 1, 3, 3),
        "batch_norm1.weight": (4,),
        "batch_norm1.bias": (4,),
        "batch_norm1.running_mean": (4,),
        "batch_norm1.running_var": (4,),
        "conv2.weight": (4, 4, 3, 3),
        "conv2.bias": (4,),
        "dense1.weight": (12, 80),
        "dense1.bias": (12,),
        "dense2.weight": (3, 12),
        "dense2.bias": (3,),
    }
    assert {tensor.dtype for tensor in baseline.weights.values()} == {np.dtype(np.float32)}
    with h5py.File(baseline.path / "model.h5") as file:
        assert "format_version" in file.attrs


def test_a_saved_model_needs_neither_its_run_nor_its_model_file(covey, train, data, tmp_path):
    model_file = tmp_path / "mine.toml"
    model_file.write_text((MODELS / "smooth.toml").read_text())
    run = train(model=model_file)
    model_file.unlink()
    moved = (run.path / "model.h5").rename(tmp_path / "moved.h5")
    loss = covey("eval", moved, data=data, json=True).json["loss"]
    assert loss == pytest.approx(run.series("epoch", "val_loss")[-1], rel=1e-5)


@pytest.mark.parametrize("damage", [flip_a_weight_byte, truncate])
def test_a_damaged_checkpoint_is_named_and_never_used(covey, train, baseline, data, damage):
    newest = train(stop_at_step=7, status=75, keep=2).checkpoints[7]
    damage(newest)

    refused = covey("eval", newest, data=data, status=None)
    assert refused.status in (1, 2)
    assert newest.name in refused.error

    continued = train()
    assert newest.name in continued.result.output
    assert_identical(continued.weights, baseline.weights)


def test_a_finished_run_outlives_its_checkpoints(train):
    run = train(keep=1)
    weights = run.weights
    truncate(run.checkpoints[20])
    assert_identical(train(keep=1).weights, weights)


def test_a_run_folder_stands_for_its_latest_weights(train, covey, data):
    train(epochs=1)
    run = train(epochs=3, stop_at_step=12, status=75)
    by_folder = covey("eval", run.path, data=data, json=True).json
    assert by_folder == covey("eval", run.checkpoints[12], data=data, json=True).json


def test_nothing_replaces_the_weights_that_it_reads(train, covey, data):
    run = train(epochs=1)
    weights = run.weights
    assert "an input" in train(init="run/", overwrite=True, status=2).result.error
    covey("predict", run.checkpoints[5], data=data, out="run/model.h5", status=2)
    assert_identical(run.weights, weights)


@pytest.mark.parametrize("name", ["best.h5", "metrics.jsonl", "run.toml"])
def test_someone_elses_files_are_kept(train, tmp_path, name):
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / name).write_text("mine")
    assert name in train(status=2).result.error
    assert (tmp_path / "run" / name).read_text() == "mine"
