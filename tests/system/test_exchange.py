"""The ways to combine gradients give one result, and a trace shows what they do."""

import json
from itertools import pairwise

import pytest

from harness.recipe import MODELS
from harness.runs import assert_close, assert_identical

WIDE = MODELS / "wide.toml"


@pytest.mark.parametrize(
    "options",
    [
        {"weight_decay": 0.01},
        {"clip_norm": 0.3, "accumulate": 2},
        {"optimizer": "lamb", "momentum": None, "lr": 0.002, "epochs": 1},
        {"device": "reference", "clip_norm": 0.3, "epochs": 1},
    ],
    ids=lambda options: "-".join(options),
)
def test_all_exchanges_match_one_rank(train, options):
    alone = train("alone", model=WIDE, **options).weights
    for exchange in ("shared", "sharded", "allreduce"):
        run = train(exchange, model=WIDE, ranks=3, exchange=exchange, **options)
        assert_close(run.weights, alone)


def test_a_run_may_change_its_exchange(train, baseline):
    train(ranks=2, exchange="shared", stop_at_step=7, status=75)
    train(ranks=5, exchange="sharded", stop_at_step=12, status=75)
    assert_close(train(ranks=2, exchange="allreduce").weights, baseline.weights)


@pytest.mark.parametrize(("ranks", "exchange"), [(1, "allreduce"), (2, "shared")])
def test_bench_accounts_for_its_time(covey, ranks, exchange):
    result = covey("bench", model="small-vgg", batch_size=8, seconds=0.1, json=True, ranks=ranks)
    figures = result.json
    assert (figures["ranks"], figures["exchange"]) == (ranks, exchange)
    assert figures["images_per_second"] * figures["step_ms"] == pytest.approx(8000)
    assert figures["peak_rss_mib"] > 1
    layers = {layer["name"]: layer for layer in figures["layers"]}
    assert layers["conv1"]["backward_data_ms"] == 0 < layers["conv2"]["backward_data_ms"]
    forward = sum(layer["forward_ms"] for layer in layers.values())
    assert forward == pytest.approx(figures["stages"]["forward_ms"])


def test_a_trace_has_each_step_of_each_rank_and_changes_nothing(train, covey):
    traced = train("traced", ranks=2, trace="trace.json")
    assert_identical(traced.weights, train("plain", ranks=2).weights)
    events = json.loads((covey.cwd / "trace.json").read_text())["traceEvents"]
    for rank in (0, 1):
        spans = [event for event in events if event["ph"] == "X" and event["pid"] == rank]
        assert sum(span["name"] == "conv1 backward_weights" for span in spans) == 20
        for earlier, later in pairwise(spans):
            assert earlier["ts"] + earlier["dur"] <= later["ts"] + 0.002


def test_a_trace_that_cannot_be_written_is_refused_before_training(train):
    run = train(trace="absent/trace.json", status=2)
    assert "absent/trace.json" in run.result.error
    assert not run.checkpoints
