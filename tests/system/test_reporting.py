"""The log, metrics.jsonl and --json."""

import pytest

from harness.recipe import MODELS


def test_step_events(baseline):
    events = baseline.events("step")
    assert [(e["step"], e["epoch"]) for e in events] == [(s + 1, s // 5 + 1) for s in range(20)]
    assert all(event["loss"] > 0 and 0 < event["lr"] < 0.0201 for event in events)


def test_epoch_events(baseline):
    events = baseline.events("epoch")
    assert [(e["epoch"], e["step"]) for e in events] == [(1, 5), (2, 10), (3, 15), (4, 20)]
    for event in events:
        assert event["val_samples"] == 13
        assert min(event["train_loss"], event["val_loss"], event["images_per_second"]) > 0
        assert 0 <= event["train_accuracy"] <= 1
        assert 0 <= event["val_accuracy"] <= 1


def test_the_training_loss_is_a_mean_over_samples_not_over_batches(baseline):
    losses = baseline.series("step", "loss")[:5]
    mean = (8 * sum(losses[:4]) + 2 * losses[4]) / 34
    assert baseline.series("epoch", "train_loss")[0] == pytest.approx(mean, rel=1e-5)


@pytest.mark.parametrize(("log_every", "steps"), [(30, [30, 60, 90]), (None, [50, 100])])
def test_log_every_spaces_the_step_events(train, log_every, steps):
    run = train(model=MODELS / "linear.toml", epochs=1, steps_per_epoch=100, log_every=log_every)
    assert run.series("step", "step") == steps


def test_the_log_does_not_grow_with_the_rank_count(train):
    # Both counts may exceed the cores, or only one, and that earns a single warning.
    few, many = (train(f"on-{n}", ranks=n, threads=None).result.output.splitlines() for n in (2, 4))
    assert len(few) >= 20
    assert len(few) <= len(many) <= len(few) + 1


def test_a_log_that_is_not_a_terminal_gets_plain_lines(baseline):
    assert baseline.result.output.endswith("\n")
    assert not {"\r", "\x1b"} & set(baseline.result.output)


def test_json_is_one_object_and_moves_the_log_to_standard_error(train):
    run = train(json=True, ranks=2)
    last_epoch = run.events("epoch")[-1]
    for key in ("step", "epoch", "train_loss", "val_loss", "val_accuracy"):
        assert run.result.json[key] == pytest.approx(last_epoch[key])
    assert len(run.result.stderr.splitlines()) >= 20
