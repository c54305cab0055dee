"""Options of train that no other file covers: epoch length, initial weights and config files."""

import h5py
import numpy as np
import pytest

from harness.recipe import MODELS
from harness.runs import Run, assert_close, assert_identical, read_weights


def changed_tensors(before, after):
    return {name for name in before if not np.array_equal(before[name], after[name])}


def test_steps_per_epoch_cuts_one_stream_into_epochs(train):
    short = train("short", epochs=6, steps_per_epoch=2)
    long = train("long", epochs=1, steps_per_epoch=12)
    assert short.series("epoch", "step") == [2, 4, 6, 8, 10, 12]
    assert long.series("epoch", "step") == [12]
    assert_identical(short.weights, long.weights)


def test_accumulation_changes_nothing_without_batch_norm(train):
    model = MODELS / "linear.toml"
    assert_close(train("parts", model=model, accumulate=3).weights, train(model=model).weights)


@pytest.mark.parametrize(("optimizer", "rate"), [("sgd", 0.01), ("adam", 0.001)])
def test_the_default_rate_follows_the_optimizer(train, optimizer, rate):
    run = train(optimizer=optimizer, lr=None, momentum=None, schedule=None, epochs=1)
    assert run.series("step", "lr") == pytest.approx([rate] * 5)


def test_frozen_layers_keep_their_initial_weights_and_statistics(train, baseline):
    run = train(init=baseline.path / "model.h5", freeze="conv1,batch_norm1", weight_decay=0.1)
    frozen = {name for name in baseline.weights if name.startswith(("conv1.", "batch_norm1."))}
    assert changed_tensors(baseline.weights, run.weights) == baseline.weights.keys() - frozen


def test_init_reads_any_file_with_a_weights_group(train, baseline, tmp_path):
    with h5py.File(tmp_path / "bare.h5", "w") as file:
        file.create_group("weights").update(baseline.weights)
    bare = train("bare", init=tmp_path / "bare.h5")
    from_checkpoint = train(init=baseline.checkpoints[20])
    assert_identical(bare.weights, from_checkpoint.weights)
    assert bare.series("step", "step") == from_checkpoint.series("step", "step")


def test_a_default_that_is_spelled_out_continues_the_run(covey, train, tmp_path):
    job = {"schedule": "plateau", "val_fraction": 0.25, "epochs": 1}
    train(**job)
    (tmp_path / "old.toml").write_text('holdout = "stratified"\nplateau-epochs = 10')
    again = train(config="old.toml", formulas="pytorch", clip_scope="all", **job)
    assert "already finished" in again.result.stdout
    assert "unknown option --holdout" in covey("train", holdout="random", status=2).error


def test_run_toml_repeats_the_run(covey, baseline, tmp_path):
    covey("train", config=baseline.path / "run.toml", out="again", threads=1)
    assert_identical(read_weights(tmp_path / "again" / "model.h5"), baseline.weights)


def test_flags_win_over_the_config_file(covey, baseline, tmp_path):
    result = covey("train", config=baseline.path / "run.toml", out="run", epochs=1)
    assert Run(tmp_path / "run", result).series("epoch", "step") == [5]


def test_files_saved_on_windows(covey, baseline, tmp_path):
    model = (MODELS / "smooth.toml").read_text().replace("silu", "SiLU").replace('"conv"', '"Conv"')
    config = (baseline.path / "run.toml").read_text().replace('"sgd"', '"SGD"')
    for name, text in {"net.toml": model, "config.toml": config}.items():
        (tmp_path / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    covey("train", config="config.toml", model="net.toml", out="run", threads=1)
    assert_identical(read_weights(tmp_path / "run" / "model.h5"), baseline.weights)
