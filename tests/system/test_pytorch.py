"""Covey computes what PyTorch computes. tests/fixtures/pytorch/make.py records the expectations."""

import tomllib

import h5py
import numpy as np
import pytest

from harness import ROOT
from harness.runs import Run, assert_close, read_probabilities, read_weights

SMOOTH = ROOT / "tests" / "fixtures" / "pytorch" / "smooth"
EVERY_LAYER = SMOOTH.with_name("every-layer")


def cases(fixture):
    tables = tomllib.loads((fixture / "cases.toml").read_text())
    return {name: tables["common"] | case for name, case in tables["cases"].items()}


def replay(covey, fixture, case, **launch):
    files = {"model": fixture / "model.toml", "data": fixture / "data.h5"}
    options = files | cases(fixture)[case] | launch
    result = covey(
        "train", init=fixture / "init.h5", out="run", no_shuffle=True, log_every=1, **options
    )
    return Run(covey.cwd / "run", result)


def recorded(fixture, case, name):
    with h5py.File(fixture / "expected.h5") as file:
        return file[case][name][()]


def recorded_weights(fixture, case):
    return read_weights(fixture / "expected.h5", f"{case}/weights")


@pytest.mark.parametrize("case", cases(SMOOTH))
def test_rates_losses_and_weights_agree_over_twelve_steps(covey, case):
    run = replay(covey, SMOOTH, case, threads=1)
    np.testing.assert_allclose(run.series("step", "lr"), recorded(SMOOTH, case, "lr"), rtol=1e-5)
    np.testing.assert_allclose(
        run.series("step", "loss"), recorded(SMOOTH, case, "loss"), rtol=1e-4
    )
    assert_close(run.weights, recorded_weights(SMOOTH, case))


@pytest.mark.parametrize("case", ["adamw", "clip", "accumulate", "frozen"])
def test_weights_agree_on_three_ranks(covey, case):
    assert_close(replay(covey, SMOOTH, case, ranks=3).weights, recorded_weights(SMOOTH, case))


@pytest.mark.parametrize("case", ["nesterov", "adam-decay"])
def test_the_reference_backend_agrees_more_closely(covey, case):
    run = replay(covey, SMOOTH, case, device="reference")
    assert_close(run.weights, recorded_weights(SMOOTH, case), tolerance=1e-5)


@pytest.mark.parametrize(("device", "ranks"), [("cpu", 1), ("cpu", 3), ("reference", 1)])
def test_every_layer_type_agrees_forward_and_backward(covey, device, ranks):
    run = replay(covey, EVERY_LAYER, "one-step", device=device, ranks=ranks)
    expected = recorded_weights(EVERY_LAYER, "one-step")
    assert_close(run.weights, expected)

    # A small gradient can be far off and still vanish beside its weight, so compare the steps too.
    initial = read_weights(EVERY_LAYER / "init.h5")
    assert_close(
        {name: tensor - initial[name] for name, tensor in run.weights.items()},
        {name: tensor - initial[name] for name, tensor in expected.items()},
        tolerance=1e-3,
    )

    out = covey.cwd / "probabilities.h5"
    covey("predict", run.path, data=EVERY_LAYER / "data.h5", out=out, device=device, ranks=ranks)
    np.testing.assert_allclose(
        read_probabilities(out), recorded(EVERY_LAYER, "one-step", "probabilities"), rtol=1e-4
    )
