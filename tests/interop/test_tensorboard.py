"""TensorBoard's own readers on the event files, also across stops, kills and new starts."""

import shutil

import numpy as np
import pytest
from tensorboard.backend.event_processing import event_accumulator, plugin_event_accumulator
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

from harness import ROOT
from harness.data import samples, write_hdf5
from harness.processes import ENDLESS, wait_for_step
from harness.runs import Run

STOPPED = 75
VALIDATION = ("val_loss", "val_accuracy", "val_balanced_accuracy", "val_f1", "val_auc")
KEYS = {
    "step": ("loss", "lr"),
    "epoch": ("train_loss", "train_accuracy", *VALIDATION, "images_per_second"),
}


def in_metrics(run):
    found = {}
    for kind, keys in KEYS.items():
        for event in run.events(kind):
            for key in (key for key in keys if event.get(key) is not None):
                value = float(np.float32(event[key]))
                found.setdefault(f"{kind}/{key}", []).append((event["step"], value))
    return found


def in_records(run):
    """Every scalar in the files, as a script sees them that ignores the marks of a restart."""
    found = {}
    for path in sorted(run.path.glob("events.out.tfevents.*")):
        for event in LegacyEventFileLoader(str(path)).Load():
            for value in event.summary.value:
                found.setdefault(value.tag, []).append((event.step, value.simple_value))
    return found


class Board:
    """The reader of a TensorBoard that stays open while the run changes."""

    def __init__(self, run):
        everything = {"scalars": 0}
        self.reader = plugin_event_accumulator.EventAccumulator(
            str(run.path), tensor_size_guidance=everything
        )

    def scalars(self):
        self.reader.Reload()
        return {
            tag: [(one.step, one.tensor_proto.float_val[0]) for one in self.reader.Tensors(tag)]
            for tag in self.reader.PluginTagToContent("scalars")
        }


def test_the_scalars_are_the_metrics(baseline):
    assert Board(baseline).scalars() == in_metrics(baseline)
    assert len(in_metrics(baseline)) == 10
    reader = event_accumulator.EventAccumulator(str(baseline.path)).Reload()
    written = (baseline.path / "model.h5").stat().st_mtime
    assert reader.Scalars("step/loss")[-1].wall_time == pytest.approx(written, abs=60)


def test_what_does_not_exist_has_no_tag(train, tmp_path):
    run = train(data=write_hdf5(tmp_path / "train.h5", samples(34)), epochs=1)
    assert in_records(run) == in_metrics(run)
    assert "epoch/val_loss" not in in_records(run)


def test_no_step_appears_twice_after_stops_and_lost_checkpoints(train):
    board = Board(train(stop_at_step=3, status=STOPPED))
    board.scalars()
    stopped = train(stop_at_step=13, status=STOPPED, keep=10)
    assert board.scalars() == in_metrics(stopped)
    for step in (10, 13):
        stopped.checkpoints[step].unlink()
    with max(stopped.path.glob("events.*")).open("ab") as newest:
        newest.write(b"\x30\0\0\0\0\0\0\0torn")

    run = train(ranks=2)
    assert run.series("step", "step") == list(range(1, 21))
    assert in_records(run) == board.scalars() == Board(run).scalars() == in_metrics(run)


def test_no_step_appears_twice_after_a_kill(train, tmp_path):
    options = ENDLESS | {"checkpoint_every": 150}
    with train.start(**options) as job:
        wait_for_step(tmp_path / "run", 320)
        job.process.kill()
        killed = Run(tmp_path / "run", job.wait())
    end = max(killed.checkpoints) + 200
    run = train(stop_at_step=end, status=STOPPED, **options)
    assert run.series("step", "step") == list(range(1, end + 1))
    assert in_records(run) == in_metrics(run)


def test_overwrite_leaves_only_the_new_run(train):
    train()
    run = train(overwrite=True, lr=0.1, epochs=1)
    assert Board(run).scalars() == in_records(run) == in_metrics(run)


def test_a_released_run_gets_and_keeps_the_events_of_its_past(covey, tmp_path):
    shutil.copytree(ROOT / "tests/fixtures/formats/version-1", tmp_path, dirs_exist_ok=True)
    options = {"config": "run/run.toml", "out": "run", "log_every": 2}
    stopped = Run(tmp_path / "run", covey("train", stop_at_step=8, status=STOPPED, **options))
    assert Board(stopped).scalars() == in_metrics(stopped)
    stopped.checkpoints[8].unlink()
    run = Run(tmp_path / "run", covey("train", **options))
    assert run.series("step", "step") == [2, 4, 6, 8, 10]
    assert Board(run).scalars() == in_metrics(run)
