"""covey eval and covey predict."""

import csv
import sys

import h5py
import numpy as np
import pytest

from harness.data import Samples, samples, standard_splits, write_hdf5
from harness.launch import Launched
from harness.recipe import MODELS
from harness.runs import read_probabilities

PEAK_MEMORY = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def linear_probabilities(weights, images):
    """The output of linear.toml. Its dropout does nothing outside training."""
    values = images.transpose(0, 3, 1, 2).reshape(len(images), -1) / 255
    for layer in ("dense1", "dense2"):
        values = values @ weights[f"{layer}.weight"].T + weights[f"{layer}.bias"]
    return np.exp(values) / np.exp(values).sum(axis=1, keepdims=True)


@pytest.mark.parametrize(("count", "ranks"), [(301, 1), (301, 2), (301, 3), (3, 4)])
def test_every_sample_is_scored_once_and_in_order(covey, train, tmp_path, count, ranks):
    shape = (6, 5, 3)
    colour = write_hdf5(tmp_path / "colour.h5", samples(34, shape=shape))
    run = train(model=MODELS / "linear.toml", data=colour, epochs=1)
    images, labels = samples(count, seed=9, shape=shape)
    unseen = write_hdf5(tmp_path / "unseen.h5", Samples(images, labels))
    expected = linear_probabilities(run.weights, images)

    score = covey("eval", run.path, data=unseen, json=True, ranks=ranks).json
    assert score["samples"] == count
    assert score["accuracy"] == pytest.approx(np.mean(expected.argmax(axis=1) == labels))
    assert score["loss"] == pytest.approx(-np.log(expected[range(count), labels]).mean(), rel=1e-5)

    covey("predict", run.path, data=unseen, out="out.h5", ranks=ranks)
    np.testing.assert_allclose(read_probabilities(tmp_path / "out.h5"), expected, rtol=1e-4)


@pytest.mark.parametrize("source", ["", "model.h5", "checkpoints/step-20.h5"])
def test_eval_repeats_the_last_validation(covey, baseline, data, source):
    score = covey("eval", baseline.path / source, data=data, json=True).json
    last_epoch = baseline.events("epoch")[-1]
    assert score["loss"] == pytest.approx(last_epoch["val_loss"], rel=1e-5)
    assert score["accuracy"] == pytest.approx(last_epoch["val_accuracy"])


@pytest.mark.parametrize(
    ("groups", "split", "count"),
    [
        (["train", "val", "test"], None, 13),
        (["train", "val"], None, 9),
        (["train", "val", "test"], "train", 34),
    ],
)
def test_the_split_is_the_one_asked_for_else_test_else_val(covey, baseline, groups, split, count):
    splits = standard_splits() | {"val": samples(9)}
    data = write_hdf5(covey.cwd / "data.h5", {group: splits[group] for group in groups})
    assert covey("eval", baseline.path, data=data, split=split, json=True).json["samples"] == count


def test_the_csv_has_a_row_a_sample_with_the_users_own_labels(covey, train, tmp_path):
    own = np.array([3, 7, 10])
    splits = {name: Samples(x, own[y]) for name, (x, y) in standard_splits().items()}
    data = write_hdf5(tmp_path / "data.h5", splits)
    run = train(data=data)
    covey("predict", run.path, data=data, out="out.csv", ranks=3)
    covey("predict", run.path, data=data, out="out.h5")

    rows, probabilities = read_csv(tmp_path / "out.csv"), read_probabilities(tmp_path / "out.h5")
    assert list(rows[0]) == ["index", "prediction", "probability"]
    assert [int(row["index"]) for row in rows] == list(range(13))
    assert [int(row["prediction"]) for row in rows] == list(own[probabilities.argmax(axis=1)])
    written = [float(row["probability"]) for row in rows]
    assert written == pytest.approx(probabilities.max(axis=1), abs=1e-4)


def test_class_names_survive_commas_and_quotes(covey, train, tmp_path):
    names = ["top, bright", 'the "middle"', "bottom"]
    data = write_hdf5(tmp_path / "named.h5", standard_splits(), class_names=names)
    run = train(data=data, augment=None, epochs=10)
    covey("predict", run.path, data=data, out="out.csv")
    predictions = [row["prediction"] for row in read_csv(tmp_path / "out.csv")]
    assert predictions == [names[label] for label in standard_splits()["test"].labels]


def test_eval_uses_the_models_classes_when_the_data_lacks_one(covey, baseline, data, tmp_path):
    images, labels = standard_splits()["test"]
    kept = labels != 0
    subset = write_hdf5(tmp_path / "subset.h5", Samples(images[kept], labels[kept]))
    covey("predict", baseline.path, data=data, out="all.h5")
    expected = -np.log(read_probabilities(tmp_path / "all.h5")[kept, labels[kept]]).mean()
    score = covey("eval", baseline.path, data=subset, json=True).json
    assert score["loss"] == pytest.approx(expected, rel=1e-4)


def test_eval_passes_over_a_split_without_labels(covey, baseline, tmp_path):
    data = write_hdf5(tmp_path / "contest.h5", {"val": samples(7), "test": samples(9)})
    with h5py.File(data, "r+") as file:
        del file["test/labels"]
    assert covey("eval", baseline.path, data=data, json=True).json["samples"] == 7
    assert covey("predict", baseline.path, data=data, out="p.csv", json=True).json["samples"] == 9
    assert "no labels" in covey("eval", baseline.path, data=data, split="test", status=2).error


def test_predict_replaces_no_hdf5_file_but_predictions(covey, baseline, data, tmp_path):
    other = write_hdf5(tmp_path / "other.h5", samples(5))
    before = other.read_bytes()
    assert "other.h5" in covey("predict", baseline.path, data=data, out=other, status=2).error
    assert other.read_bytes() == before


def test_labels_that_could_be_numbers_or_names_are_refused(covey, train, tmp_path):
    run = train(data=write_hdf5(tmp_path / "named.h5", samples(34), ["1", "2", "blank"]), epochs=1)
    images, labels = samples(9)
    covey("eval", run.path, data=write_hdf5(tmp_path / "plain.h5", Samples(images, labels)))
    doubtful = write_hdf5(tmp_path / "doubtful.h5", Samples(images, 1 + labels % 2))
    assert "the name '1'" in covey("eval", run.path, data=doubtful, status=2).error


def test_numerals_in_the_validation_file_add_no_class(train, tmp_path):
    images, labels = samples(34)
    data = write_hdf5(tmp_path / "numbers.h5", Samples(images, labels + 1))
    np.savez(tmp_path / "numerals.npz", x=images, y=(labels + 1).astype(str))
    spelled, plain = (train(n, data=data, val=v) for n, v in (("a", "numerals.npz"), ("b", data)))
    assert spelled.series("epoch", "val_loss") == plain.series("epoch", "val_loss")


def test_large_samples_are_taken_in_smaller_batches(covey, train):
    (covey.cwd / "large.toml").write_text(
        """layers = [
          { type = "conv", filters = 16, kernel = 1 },
          { type = "upsample", scale = 100 },
          { type = "global_avg_pool" },
          { type = "dense", units = "outputs" },
        ]"""
    )
    data = write_hdf5(covey.cwd / "data.h5", samples(60))  # of 51 MB each, once they are enlarged
    train(model="large.toml", data=data, batch_size=1, steps_per_epoch=1, epochs=1)
    measured = Launched(covey.cwd, [sys.executable, "-c", PEAK_MEMORY])
    *log, kibibytes = measured("eval", "run", data=data).stdout.splitlines()
    assert "on 60 samples" in log[-1]
    assert int(kibibytes) < 1.5 * 2**20
