"""The same command again continues the run."""

import math

import pytest

from harness.launch import numbers_in
from harness.runs import assert_close, assert_identical, relative_difference

STOPPED = 75


@pytest.mark.parametrize(
    "options",
    [
        {"ranks": 2},
        {"optimizer": "adamw", "momentum": None, "weight_decay": 0.1, "warmup_steps": 9},
        {"steps_per_epoch": 3},
    ],
    ids=["momentum-on-two-ranks", "adamw", "steps-per-epoch"],
)
def test_stopping_mid_epoch_changes_no_bit(train, options):
    whole = train("whole", **options)
    stopped = train(stop_at_step=7, status=STOPPED, **options)
    assert max(stopped.checkpoints) == 7

    continued = train(**options)
    assert_identical(continued.weights, whole.weights)
    assert continued.series("step", "loss") == whole.series("step", "loss")
    for key in ("step", "train_loss", "train_accuracy", "val_loss"):
        assert continued.series("epoch", key) == pytest.approx(whole.series("epoch", key))


def test_stopping_at_the_end_of_an_epoch_scores_it_once(train, baseline):
    train(stop_at_step=10, status=STOPPED)
    run = train()
    assert run.series("epoch", "epoch") == [1, 2, 3, 4]
    assert_identical(run.weights, baseline.weights)


def test_a_run_continues_on_other_rank_counts(train, baseline):
    train(ranks=2, stop_at_step=7, status=STOPPED)
    train(ranks=3, stop_at_step=13, status=STOPPED)
    run = train()
    assert_close(run.weights, baseline.weights)
    losses = baseline.series("epoch", "train_loss")
    assert run.series("epoch", "train_loss") == pytest.approx(losses, rel=1e-4)


def test_steps_logged_after_the_last_checkpoint_do_not_appear_twice(train, baseline):
    stopped = train(stop_at_step=13, status=STOPPED, keep=10)
    for step in (10, 13):
        stopped.checkpoints[step].unlink()
    with (stopped.path / "metrics.jsonl").open("a") as metrics:
        metrics.write('{"event": "step", "st')

    run = train()
    assert run.series("step", "step") == list(range(1, 21))
    assert run.series("epoch", "step") == [5, 10, 15, 20]
    assert_identical(run.weights, baseline.weights)


def test_a_finished_run_is_left_as_it_is(train):
    first = train()
    weights, metrics = first.weights, (first.path / "metrics.jsonl").read_text()
    again = train(ranks=2)
    assert again.result.output
    assert_identical(again.weights, weights)
    assert (again.path / "metrics.jsonl").read_text() == metrics


@pytest.mark.parametrize(
    ("option", "before", "after"), [("lr", 0.02, 0.03), ("batch-size", 8, 11), ("seed", 5, 77)]
)
def test_a_changed_option_is_refused_with_both_values(train, option, before, after):
    key = option.replace("-", "_")
    train(stop_at_step=3, status=STOPPED, **{key: before})
    refused = train(status=2, ranks=2, **{key: after})
    assert option in refused.result.error
    assert {before, after} <= set(numbers_in(refused.result.error))
    assert max(refused.checkpoints) == 3


def test_raising_the_epochs_trains_on(train):
    train(epochs=2, schedule="constant")
    longer = train(epochs=4, schedule="constant")
    assert_identical(longer.weights, train("whole", epochs=4, schedule="constant").weights)


def test_the_remaining_steps_follow_the_longer_schedule(train):
    def cosine(steps):
        return [0.02 * (1 + math.cos(math.pi * step / steps)) / 2 for step in range(steps)]

    train(epochs=2)
    rates = train(epochs=4).series("step", "lr")
    assert rates == pytest.approx(cosine(10) + cosine(20)[10:], rel=1e-5)


def test_overwrite_starts_over_with_new_options(train, baseline):
    assert relative_difference(train(lr=0.1, epochs=6).weights, baseline.weights) > 1e-2
    run = train(overwrite=True)
    assert_identical(run.weights, baseline.weights)
    assert run.series("step", "step") == list(range(1, 21))
    assert max(run.checkpoints) == 20
