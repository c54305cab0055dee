"""covey crossval: the same folds and scores on any number of ranks."""

import csv
import json
import os
import signal
import statistics

import h5py
import numpy as np
import pytest

from harness.data import CLASSES, Samples, samples, standard_splits, write_hdf5
from harness.launch import Covey
from harness.processes import ENDLESS, last_step, ranks_in, wait_for_step
from harness.recipe import Trainer
from harness.runs import assert_close, assert_identical, read_probabilities, read_weights

FOLDS = (1, 2, 3)
STOPPED = 75


def crossval(train, out="folds", **changes):
    options = train.options | {"folds": len(FOLDS), "epochs": 2, "json": True} | changes
    return train.covey("crossval", out=out, **options)


def read_folds(folder):
    with h5py.File(folder / "predictions.h5") as file:
        return file["folds"][()]


def weights_of(folder, fold):
    return read_weights(folder / f"fold-{fold}" / "model.h5")


def scores(answer):
    return [fold[key] for fold in answer["folds"] for key in ("val_loss", "val_accuracy")]


@pytest.fixture(scope="module")
def alone(tmp_path_factory, data):
    """The folder of all folds, trained in turn on one rank."""
    cwd = tmp_path_factory.mktemp("crossval")
    crossval(Trainer(Covey(cwd), data))
    return cwd / "folds"


@pytest.fixture
def answer(alone):
    return json.loads((alone / "results.json").read_text())


@pytest.mark.parametrize(("ranks", "sizes"), [(2, [1, 1, 1]), (3, [1, 1, 1]), (4, [2, 1, 1])])
def test_the_rank_count_changes_nothing(train, tmp_path, alone, answer, ranks, sizes):
    result = crossval(train, ranks=ranks)
    out = tmp_path / "folds"
    assert scores(result.json) == pytest.approx(scores(answer), rel=1e-5)
    assert np.array_equal(read_folds(out), read_folds(alone))
    predictions = [read_probabilities(folder / "predictions.h5") for folder in (out, alone)]
    np.testing.assert_allclose(*predictions, atol=1e-5)
    for fold, size in zip(FOLDS, sizes, strict=True):
        assert_close(weights_of(out, fold), weights_of(alone, fold))
        stored = json.loads((out / f"fold-{fold}" / "result.json").read_text())
        assert stored["result"]["ranks"] == size
        assert result.stderr.count(f"fold-{fold}  epoch 2/2") == 1


def test_each_sample_is_held_out_once_and_classes_are_spread(alone, answer):
    labels, folds = standard_splits()["train"].labels, read_folds(alone)
    counts = np.array([np.bincount(labels[folds == fold], minlength=CLASSES) for fold in FOLDS])
    assert counts.sum() == len(labels)
    assert np.ptp(counts, axis=0).max() <= 1
    assert np.ptp(counts.sum(axis=1)) <= 1
    assert [fold["val_samples"] for fold in answer["folds"]] == list(counts.sum(axis=1))


def test_a_fold_is_a_run_on_just_the_other_samples(train, tmp_path, alone, answer):
    images, labels = standard_splits()["train"]
    held = read_folds(alone) == 2
    splits = {"train": Samples(images[~held], labels[~held])}
    splits["val"] = Samples(images[held], labels[held])
    run = train(data=write_hdf5(tmp_path / "by-hand.h5", splits), epochs=2, json=True)
    assert_identical(run.weights, weights_of(alone, 2))
    assert run.result.json["val_loss"] == answer["folds"][1]["val_loss"]


def test_the_predictions_give_the_scores(alone, answer):
    labels, folds = standard_splits()["train"].labels, read_folds(alone)
    probabilities = read_probabilities(alone / "predictions.h5")
    losses = -np.log(probabilities[np.arange(len(labels)), labels])
    with (alone / "predictions.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [(int(r["label"]), int(r["fold"])) for r in rows] == list(
        zip(labels, folds, strict=True)
    )
    hits = np.array([row["prediction"] == row["label"] for row in rows])
    expected = [values[folds == fold].mean() for fold in FOLDS for values in (losses, hits)]
    assert scores(answer) == pytest.approx(expected, rel=1e-5)
    for key, values in (("loss", expected[::2]), ("accuracy", expected[1::2])):
        assert answer[f"mean_{key}"] == pytest.approx(statistics.mean(values), rel=1e-5)
        assert answer[f"std_{key}"] == pytest.approx(statistics.stdev(values), rel=1e-3)


def test_a_fold_alone_is_that_fold_among_the_others(covey, train, tmp_path, alone, answer):
    assert crossval(train, fold=3).json["folds"] == answer["folds"][2:]
    assert [path.name for path in (tmp_path / "folds").iterdir()] == ["fold-3"]
    assert_identical(weights_of(tmp_path / "folds", 3), weights_of(alone, 3))
    written = (tmp_path / "folds/fold-3/model.h5").stat().st_mtime_ns
    assert crossval(train).json == answer
    assert (tmp_path / "folds/fold-3/model.h5").stat().st_mtime_ns == written

    covey("train", config=alone / "fold-3" / "run.toml", out="again", threads=1)
    assert_identical(read_weights(tmp_path / "again/model.h5"), weights_of(alone, 3))


def test_the_seed_decides_the_folds(train, tmp_path, alone):
    crossval(train, seed=6, epochs=1)
    assert not np.array_equal(read_folds(tmp_path / "folds"), read_folds(alone))


def test_each_fold_has_a_timeline_of_its_own(train, tmp_path):
    crossval(train, epochs=1, trace="steps.json")
    assert len(list(tmp_path.glob("folds/fold-*/steps.json"))) == len(FOLDS)


def test_stopped_it_continues_on_other_ranks(train, tmp_path, answer):
    stopped = crossval(train, ranks=3, stop_at_step=4, status=STOPPED).json
    assert (stopped["finished"], stopped["mean_accuracy"]) == (False, None)
    assert [last_step(tmp_path / "folds" / f"fold-{fold}") for fold in FOLDS] == [4, 4, 4]
    assert crossval(train, ranks=2).json == answer
    assert "already finished" in crossval(train).stderr

    message = crossval(train, folds=4, status=2).error
    assert "--folds was 3 and is now 4" in message
    assert "--data" not in message
    assert len(crossval(train, folds=4, overwrite=True).json["folds"]) == 4


def test_a_signal_to_one_rank_stops_every_fold(train, tmp_path):
    folds = [tmp_path / "folds" / f"fold-{fold}" for fold in (1, 2)]
    options = train.options | ENDLESS | {"folds": 2}
    with train.covey.start("crossval", out="folds", ranks=3, **options) as job:
        for fold in folds:
            wait_for_step(fold)
        os.kill(ranks_in(tmp_path)[1], signal.SIGUSR1)
        result = job.wait()
    assert result.status == STOPPED, result
    assert result.stdout.count("SIGUSR1") == 1
    for fold in folds:
        assert (fold / "checkpoints" / f"step-{last_step(fold)}.h5").exists()


def test_folds_that_diverge_give_no_mean(train):
    result = crossval(train, ranks=2, lr=1e30, status=1)
    assert "NaN" in result.error
    assert result.json["mean_accuracy"] is None


def test_a_class_with_too_few_samples_is_named(train, tmp_path):
    images, labels = samples(12)
    labels[0] = 7
    data = write_hdf5(tmp_path / "rare.h5", Samples(images, labels))
    assert "class 7 has only 1 sample" in crossval(train, data=data, epochs=1).stderr


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"folds": None}, "--folds is missing"),
        ({"folds": 1}, "from 2 to"),
        ({"folds": 35}, "34 samples"),
        ({"folds": 14, "split": "test"}, "13 samples"),
        ({"fold": 4}, "from 1 to 3"),
        ({"val_fraction": 0.2}, "--val-fraction"),
        ({"init": "folds/fold-1", "overwrite": True}, "one of these folds"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(train, tmp_path, changes, words):
    assert words in crossval(train, status=2, **changes).error
    assert not (tmp_path / "folds").exists()
