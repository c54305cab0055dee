"""Which data scores each epoch, the best weights, and early stopping."""

import pytest

from harness.data import CLASSES, Samples, samples, standard_splits, write_hdf5
from harness.recipe import MODELS
from harness.runs import assert_close, assert_identical, read_weights


@pytest.fixture
def worsening(tmp_path):
    """Options under which validation is best after epoch 1, because its labels are all wrong."""
    images, labels = samples(12, seed=3)
    wrong = write_hdf5(tmp_path / "wrong.h5", Samples(images, (labels + 1) % CLASSES))
    return {"val": wrong, "model": MODELS / "linear.toml", "augment": None, "schedule": "constant"}


def test_a_val_group_is_preferred_to_test(train, baseline, tmp_path):
    data = write_hdf5(tmp_path / "data.h5", standard_splits() | {"val": samples(9)})
    run = train(data=data)
    assert run.series("epoch", "val_samples") == [9] * 4
    assert_identical(run.weights, baseline.weights)


def test_val_names_another_file(covey, train, tmp_path):
    held_out = write_hdf5(tmp_path / "held-out.h5", samples(11, seed=3))
    run = train(val=held_out)
    assert run.series("epoch", "val_samples") == [11] * 4
    loss = covey("eval", run.path, data=held_out, json=True).json["loss"]
    assert run.series("epoch", "val_loss")[-1] == pytest.approx(loss, rel=1e-5)


def test_val_fraction_holds_out_the_same_samples_on_any_rank_count(train, tmp_path):
    data = write_hdf5(tmp_path / "data.h5", samples(60))
    one, three = (train(f"on-{n}", data=data, val_fraction=0.2, epochs=2, ranks=n) for n in (1, 3))
    assert one.series("epoch", "val_samples") == [12, 12]
    assert one.series("epoch", "step") == [6, 12]
    losses = one.series("epoch", "val_loss")
    assert three.series("epoch", "val_loss") == pytest.approx(losses, rel=1e-4)
    assert_close(three.weights, one.weights)


def test_patience_stops_every_rank_and_best_keeps_the_best_epoch(train, worsening):
    run = train(epochs=10, patience=2, keep=10, ranks=3, **worsening)
    assert run.series("epoch", "epoch") == [1, 2, 3]
    assert_identical(read_weights(run.path / "best.h5"), read_weights(run.checkpoints[5]))


def test_patience_is_remembered_across_launches(train, worsening):
    options = {"epochs": 10, "patience": 2, "keep": 10} | worsening
    train(stop_at_step=12, status=75, **options)
    run = train(**options)
    assert run.series("epoch", "epoch") == [1, 2, 3]
    assert_identical(read_weights(run.path / "best.h5"), read_weights(run.checkpoints[5]))
    assert train(**options).series("epoch", "epoch") == [1, 2, 3]
