"""--precision bf16 on a CPU. Where the processor lacks the instructions, they are emulated."""

import random
import re

import numpy as np
import pytest

from harness.data import samples, write_hdf5
from harness.launch import BIN, Job, flags
from harness.random_runs import random_layout, random_recipe
from harness.recipe import MODELS
from harness.runs import Run, assert_identical, relative_difference


@pytest.mark.parametrize("products", ["none", "vectors", "tiles"])
def test_it_stays_near_float32_and_keeps_float32_weights(train, tmp_path, products):
    data = write_hdf5(tmp_path / "larger.h5", samples(34, shape=(18, 14, 1)))
    job = {"model": MODELS / "convolutions.toml", "data": data, "device": "cpu", "epochs": 1}
    expected = train("float32", **job)
    train.covey.env["COVEY_BF16_PRODUCTS"] = products
    run = train(precision="bf16", ranks=2, **job)
    assert run.series("step", "loss") == pytest.approx(expected.series("step", "loss"), rel=2**-6)
    assert relative_difference(run.weights, expected.weights) > 1e-4
    assert all((weights.view("u4") & 0xFFFF).any() for weights in run.weights.values())


@pytest.mark.parametrize("seed", range(200, 206))
def test_an_exact_run_has_the_same_bits_on_any_layout(covey, tmp_path, seed):
    options = random_recipe(seed, tmp_path) | {"precision": "bf16", "device": "cpu"}
    layout = random_layout(random.Random(seed)) | {"recompute": "on" if seed % 2 else "off"}
    covey.env["OMP_WAIT_POLICY"] = "passive"
    alone, other = (
        Run(tmp_path / out, covey("train", "--exact=6", out=out, **options, **launch))
        for out, launch in {"alone": {"threads": 1}, "other": layout}.items()
    )
    assert_identical(other.weights, alone.weights)


def test_it_halves_the_memory_of_the_activations(covey):
    def peak(**options):
        job = {"model": "resnet20", "device": "cpu", "seconds": 0.01, "json": True}
        return covey("bench", **job, **options).json["peak_rss_mib"]

    program = peak(batch_size=1)
    whole, half = (peak(batch_size=256, precision=each) - program for each in ("fp32", "bf16"))
    assert half / whole == pytest.approx(0.5, abs=0.05)


def test_the_reference_and_unknown_products_are_refused(train):
    assert "float64" in train(precision="bf16", device="reference", status=2).result.error
    train.covey.env["COVEY_BF16_PRODUCTS"] = "amx"
    assert "none, vectors or tiles" in train(precision="bf16", device="cpu", status=2).result.error


def test_ranks_with_differing_instructions_multiply_in_float32(train, covey, tmp_path):
    job = train.options | {"precision": "bf16", "device": "cpu", "out": "run"}
    each = [str(BIN / "covey"), "train", *flags(job)]
    odd = ["env", "COVEY_BF16_PRODUCTS=vectors"]
    covey.env["COVEY_BF16_PRODUCTS"] = "tiles"
    command = [str(BIN / "mpirun"), "-n", "1", *odd, *each, ":", "-n", "1", *each]
    with Job(command, tmp_path, covey.env) as launch:
        result = launch.wait()
    assert result.status == 0
    assert "bf16 with products in float32" in result.output


def test_an_exact_run_says_that_it_multiplies_in_float32(train):
    train.covey.env["COVEY_BF16_PRODUCTS"] = "vectors"
    job = {"precision": "bf16", "device": "cpu", "exact": True, "instruction_set": "baseline"}
    assert "kept to baseline, with products in float32" in train(**job).result.output


@pytest.mark.parametrize(
    ("inputs", "targets", "cause"),
    [(0, 2000, "the targets run only from"), (290, 0, "data.npz.* run only from")],
)
def test_values_that_it_cannot_tell_apart_must_be_standardized(
    covey, tmp_path, inputs, targets, cause
):
    x = np.random.default_rng(0).uniform(-3, 3, (64, 1, 1, 1)).repeat(4, 1).repeat(4, 2)
    np.savez(tmp_path / "data.npz", x=x + inputs, y=2 * x[:, 0, 0] + targets)
    (tmp_path / "line.toml").write_text(
        'layers = [{ type = "global_avg_pool" }, { type = "dense", units = "outputs" }]'
    )
    job = {"model": "line.toml", "data": "data.npz", "layout": "nhwc", "precision": "bf16"}
    job |= {"out": "run", "epochs": 10, "batch_size": 8, "lr": 0.1, "device": "cpu"}
    assert re.search(f"{cause}.*--standardize", covey("train", status=2, **job).error)
    covey("train", standardize=True, overwrite=True, **job)
    scores = covey("eval", "run", data="data.npz", precision="bf16", json=True).json
    assert scores["r2"] > 0.999
