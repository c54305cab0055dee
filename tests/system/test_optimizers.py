"""The plain forms of optimisers, schedules and the moving average. tests/scripts has PyTorch's."""

import numpy as np
import pytest

from harness.gpu import needs_cuda_build, on_simulated_gpus
from harness.recipe import Trainer
from harness.runs import assert_close, assert_identical, read_weights

AVERAGED = {"optimizer": "rmsprop", "centered": True, "lr": 0.002, "eps": 1e-3, "ema": 0.8}
COSINE = [0.005 + 0.015 * (1 + np.cos(np.pi * epoch / 4)) / 2 for epoch in range(4)]


@pytest.mark.parametrize(
    ("options", "rates"),
    [
        ({"milestones": "1,3", "gamma": 0.5}, [0.02, 0.01, 0.01, 0.005]),
        ({"step_size": 1, "min_lr": 0.001}, [0.02, 0.002, 0.001, 0.001]),
        ({"schedule": "cosine", "min_lr": 0.005}, COSINE),
    ],
)
def test_the_rates_at_the_start_of_each_epoch(train, options, rates):
    run = train(**{"schedule": None, **options})
    assert run.series("step", "lr")[::5] == pytest.approx(rates)


def test_a_plateau_cuts_by_its_factor_down_to_its_floor(train):
    options = {"plateau_epochs": 0, "gamma": 0.5, "lr": 1e-9, "min_lr": 3e-10, "epochs": 6}
    rates = train(schedule="plateau", augment=None, **options).series("step", "lr")
    assert sorted(set(rates)) == pytest.approx([3e-10, 5e-10, 1e-9], abs=0)


def test_the_model_is_the_average_of_all_weights_and_statistics(covey, train, data):
    plain = train("plain", checkpoint_every=1, keep=20)
    steps = [read_weights(path) for path in plain.checkpoints.values()]
    expected = steps[0]
    for weights in steps[1:]:
        expected = {name: 0.8 * old + 0.2 * weights[name] for name, old in expected.items()}
    run = train(ema=0.8)
    assert_close(run.weights, expected)
    kept = read_weights(run.checkpoints[20], "optimizer")
    assert_identical({name: kept[f"{name}.unaveraged"] for name in expected}, plain.weights)
    scores = covey("eval", "run", data=data, json=True).json
    assert scores["loss"] == pytest.approx(run.series("epoch", "val_loss")[-1], rel=1e-5)


@pytest.mark.parametrize("exchange", ["allreduce", "sharded", "shared"])
def test_the_state_moves_between_ranks_and_exchanges(train, exchange):
    train("moved", ranks=3, exchange=exchange, stop_at_step=7, status=75, **AVERAGED)
    moved, whole = train("moved", ranks=2, exchange=exchange, **AVERAGED), train(**AVERAGED)
    assert_close(moved.weights, whole.weights)
    assert moved.series("epoch", "val_loss") == pytest.approx(
        whole.series("epoch", "val_loss"), rel=1e-4
    )


def test_an_exact_run_keeps_its_bits(train):
    options = {"optimizer": "nadam", "momentum": None, "ema": 0.8, "exact": True}
    train("moved", ranks=2, stop_at_step=7, status=75, **options)
    assert_identical(train("moved", **options).weights, train(**options).weights)


@needs_cuda_build
def test_a_gpu_takes_the_same_steps(train, data, tmp_path):
    on_gpus = Trainer(on_simulated_gpus(tmp_path, 2), data)
    run = on_gpus("gpus", ranks=2, device="cuda", precision="fp32", **AVERAGED)
    assert_close(run.weights, train(device="cpu", **AVERAGED).weights)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"amsgrad": True}, "--amsgrad is for --optimizer adam"),
        ({"milestones": 2}, "--milestones is for --schedule step"),
        ({"gamma": 0.5}, "--gamma needs"),
        ({"min_lr": 1}, "is above the rate"),
        ({"eta_min": 1}, "did you mean --min-lr"),
    ],
)
def test_what_would_have_no_effect_is_refused(train, options, message):
    assert message in train(status=2, **options).result.error
