"""With --exact, no bit depends on the ranks, the threads or the exchange."""

import contextlib
import json
import os
import random
import signal
import zlib
from pathlib import Path

import numpy as np
import pytest

from harness import ROOT
from harness.data import samples, write_hdf5
from harness.faults import PRELOAD
from harness.gpu import needs_cuda_build, on_simulated_gpus
from harness.launch import BIN, Job, flags
from harness.plans import by_name, write_plan
from harness.processes import last_step, ranks_in, wait_for, wait_for_step
from harness.random_runs import random_layout, random_recipe
from harness.recipe import MODELS, Trainer
from harness.runs import Run, assert_close, assert_identical
from harness.scripts import Python
from harness.tasks import write_task

KILLS = int(os.environ.get("COVEY_KILLS", "6"))
RECIPES = int(os.environ.get("COVEY_RECIPES", "12"))
KERAS = ROOT / "tests" / "fixtures" / "keras"
PROCESSOR = Path("/proc/cpuinfo").read_text()
ALONE = {"ranks": 1, "threads": 1}
LAYOUTS = [
    {"ranks": 1, "threads": 4},
    {"ranks": 2, "threads": 2, "exchange": "allreduce"},
    {"ranks": 3, "threads": 1, "exchange": "shared"},
    {"ranks": 5, "threads": 1, "exchange": "allreduce"},
    {"ranks": 8, "threads": 1, "exchange": "shared"},
]
if "COVEY_ALL_LAYOUTS" in os.environ:
    LAYOUTS = [
        {"ranks": ranks, "threads": threads, "exchange": exchange}
        for ranks in (1, 2, 3, 5, 8)
        for threads in (1, 2, 3, 4)
        for exchange in ("shared", "allreduce")[: 1 + (ranks > 1)]
    ]


@pytest.fixture(autouse=True)
def patient_threads(covey):
    """There are more threads than cores here."""
    covey.env["OMP_WAIT_POLICY"] = "passive"


def assert_same_run(run, expected):
    assert_identical(run.weights, expected.weights)
    assert run.events("step") == expected.events("step")
    untimed = {"images_per_second": None}
    epochs = [[event | untimed for event in one.events("epoch")] for one in (run, expected)]
    assert epochs[0] == epochs[1]


def trained(covey, out, *words, **options):
    return Run(covey.cwd / out, covey("train", *words, out=out, json=True, **options))


@pytest.mark.parametrize("model", ["resnet20", "mnist-cnn", "mobilenet-v2", "unet", "imported"])
def test_known_networks_have_one_fingerprint(covey, tmp_path, model):
    options = {"model": model, "data": "data.h5", "batch_size": 32, "momentum": 0.9, "epochs": 1}
    if model == "unet":
        write_task(tmp_path / "data.h5", "masks", (8, 8, 8))
    elif model == "imported":
        arrays = np.load(KERAS / "expected.npz")
        np.savez(tmp_path / "data.npz", x=arrays["x"], y=arrays["y"])
        options = {"model": KERAS / "operators.keras", "data": "data.npz", "epochs": 2}
    else:
        shape = (28, 28, 1) if model == "mnist-cnn" else (32, 32, 3)
        write_hdf5(
            tmp_path / "data.h5", {"train": samples(37, 1, shape), "val": samples(19, 2, shape)}
        )
    alone = trained(covey, "alone", "--exact=8", **options, **ALONE)
    for layout in LAYOUTS:
        run = trained(covey, "run", "--exact=8", overwrite=True, **options, **layout)
        assert run.result.json == alone.result.json, layout
        assert_same_run(run, alone)


@pytest.mark.parametrize("seed", range(RECIPES))
def test_any_recipe_has_the_same_bits_on_any_layout(covey, tmp_path, seed):
    options, draw = random_recipe(seed, tmp_path), random.Random(seed)
    exact = [f"--exact={draw.randint(1, min(12, options['batch_size']))}"]
    if seed % 4 == 3 and "avx2" in PROCESSOR:
        exact += ["--instruction-set", "avx2" if seed % 8 == 3 else "baseline"]
    alone = trained(covey, "alone", *exact, **options, **ALONE)
    trained(covey, "run", *exact, stop_at_step=1, status=75, **options, **random_layout(draw))
    exact += ["--recompute", "on" if seed % 3 else "off"]
    assert_same_run(trained(covey, "run", *exact, **options, **random_layout(draw)), alone)

    # The model remembers that it is exact.
    def uses(**layout):
        given = {"data": "data.npz", "json": True, **layout}
        covey("predict", "run", out="p.npy", batch_size=draw.randint(1, 50), **given)
        study = {"top": 1, "max_steps": 2, "samples": 5, "overwrite": True}
        return [
            np.load(tmp_path / "p.npy").tobytes(),
            covey("hessian", "run", **study, **given).json["eigenvalues"],
        ]

    assert uses(**random_layout(draw)) == uses(**ALONE)


def test_it_is_the_usual_training_but_for_rounding(train, baseline):
    assert_close(train(exact=True, ranks=2).weights, baseline.weights)
    options = {"model": MODELS / "wide.toml", "accumulate": 2, "epochs": 1}
    assert_close(
        train("exact", exact=True, ranks=3, **options).weights, train("usual", **options).weights
    )


def test_the_fingerprint_tells_runs_apart_and_is_shown_everywhere(train):
    run = train(json=True)
    fingerprint, checksum = run.result.json["fingerprint"], 0
    for name, values in sorted(run.weights.items()):
        checksum = zlib.crc32(name.encode() + values.tobytes(), checksum)
    assert fingerprint == f"{checksum:08x}"
    assert f"the fingerprint of the weights is {fingerprint}" in run.result.stderr
    assert fingerprint in (run.path / "report.html").read_text()
    assert train(json=True).result.json["fingerprint"] == fingerprint
    assert train("two", json=True, ranks=2).result.json["fingerprint"] != fingerprint


def test_kills_and_changes_of_layout_change_no_bit(train, tmp_path):
    options = {"exact": True, "batch_size": 64, "epochs": 10 * KILLS, "steps_per_epoch": 7}
    folder, draw = tmp_path / "run", random.Random(0)
    for _ in range(KILLS):
        launch = {"checkpoint_every": 1, **random_layout(draw)}
        with train.start(**options, **launch) as job:
            wait_for_step(folder, last_step(folder) + draw.randint(1, 4))
            for rank in ranks_in(tmp_path).values():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(rank, signal.SIGKILL)
            assert job.wait().status != 0
        wait_for(lambda: not ranks_in(tmp_path), "the ranks to end")
    assert_same_run(train(**options, ranks=3), train("whole", **options))


@needs_cuda_build
@pytest.mark.parametrize("seed", [0, 1, 2])
def test_simulated_gpus_agree_too(tmp_path, seed):
    covey = on_simulated_gpus(tmp_path, gpus=4)
    options = random_recipe(seed, tmp_path, longest=6) | {"epochs": 1, "batch_size": 11}
    options |= {"precision": "bf16" if seed == 1 else "fp32"}
    alone = trained(covey, "alone", "--exact=6", **options)
    assert "simulated GPU" in alone.result.stderr
    for ranks, exchange in ((2 + seed, "nccl"), (4 - seed, "allreduce")):
        run = trained(covey, exchange, "--exact=6", ranks=ranks, exchange=exchange, **options)
        assert_same_run(run, alone)


def test_scores_and_curvature_of_any_model_can_be_exact(covey, baseline, data):
    def results(**layout):
        given = {"data": data, "exact": True, "json": True, **layout}
        study = {"top": 2, "trace": True, "trace_probes": 3, "out": f"{layout['ranks']}.h5"}
        curvature = covey("hessian", baseline.path, **study, **given).json
        scores = covey("eval", baseline.path, batch_size=layout["ranks"], **given).json
        return scores, curvature["eigenvalues"], curvature["trace"]

    assert results(ranks=3, threads=2) == results(**ALONE)


def test_folds_and_sweeps_do_not_depend_on_their_groups(covey, train, tmp_path):
    def folds(ranks):
        options = train.options | {"exact": True, "folds": 2, "epochs": 1, "json": True}
        answer = covey("crossval", out=f"folds-{ranks}", ranks=ranks, **options).json
        assert len({fold["fingerprint"] for fold in answer["folds"]}) == 2
        return answer, (tmp_path / f"folds-{ranks}" / "predictions.csv").read_text()

    assert folds(5) == folds(1)
    runs = {"a": {"exact": True}, "b": {"exact": 2}}
    write_plan(tmp_path / "plan.toml", train.options, runs)
    swept = by_name(covey("sweep", "plan.toml", out="swept", ranks=3, json=True).json)
    expected = train(exact=True, val_fraction=0.1, json=True).result.json["fingerprint"]
    assert [run["fingerprint"] for run in swept.values()] == [expected] * 2


@pytest.mark.skipif("avx2" not in PROCESSOR, reason="the processor has only one instruction set")
def test_a_plan_has_one_instruction_set(covey, train, tmp_path):
    runs = {"a": {"lr": 0.01}, "b": {"exact": True, "instruction_set": "baseline"}}
    write_plan(tmp_path / "plan.toml", train.options, runs)
    assert "b would use baseline" in covey("sweep", "plan.toml", out="swept", status=2).error
    assert not (tmp_path / "swept/a").exists()


def test_a_processor_that_lacks_the_set_is_refused_until_other_bits_are_accepted(covey, train):
    covey.env |= PRELOAD | {"COVEY_WITHOUT_AVX512": "1"}
    options = {"exact": True, "instruction_set": "avx512", "epochs": 1}
    assert "--accept-other-bits" in train(**options, status=2).result.error
    assert "kept to avx512" not in train(**options, accept_other_bits=True).result.stdout


def test_a_hessian_warns_of_idle_ranks(covey, baseline, data):
    study = {"top": 1, "max_steps": 2, "samples": 20, "out": "h.h5"}
    result = covey("hessian", baseline.path, data=data, exact=True, ranks=3, **study)
    assert "--exact=2 leaves 1 of the 3 ranks idle" in result.stderr


def test_python_takes_it_as_a_keyword(tmp_path, data):
    script = f"""
        runs = [covey.fit("mlp", {str(data)!r}, exact=4, epochs=1, ranks=n) for n in (1, 3)]
        print(json.dumps([run.fingerprint for run in runs]), file=open("found.json", "w"))
    """
    output = Python(tmp_path)(script).stdout
    one, three = json.loads((tmp_path / "found.json").read_text())
    assert one == three
    assert output.count(f"the fingerprint of the weights is {one}") == 2


def test_the_parts_and_the_instruction_set_are_stored(train):
    first = train(exact=True, batch_size=64, instruction_set="baseline", stop_at_step=1, status=75)
    assert 'exact = 4\ninstruction-set = "baseline"' in (first.path / "run.toml").read_text()
    assert "--exact was 4 and is now not given" in train(batch_size=64, status=2).result.error
    later = train(exact=True, batch_size=64, ranks=2)
    assert "4 parts, 2 on each rank" in later.result.stdout
    assert "kept to baseline" in later.result.stdout
    assert_same_run(later, train("whole", exact=True, batch_size=64, instruction_set="baseline"))


@pytest.mark.parametrize(
    ("layout", "warning"),
    [
        ({"ranks": 2}, None),
        ({"ranks": 3}, "--exact=2 leaves 1 of the 3 ranks idle; a new run with --exact=3"),
        ({"threads": 3}, "--exact=2 leaves 1 of the 3 threads idle"),
    ],
)
def test_idle_ranks_and_threads_get_a_warning(train, layout, warning):
    output = train(exact=True, epochs=1, **layout).result.output
    assert warning in output if warning else "idle" not in output


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--exact", "--batch-norm", "local"], "--batch-norm local"),
        (["--exact=9"], "more parts than the 8 samples"),
        (["--exact=0"], "--exact must be a whole number"),
        (["--exact", "4"], "write --exact=4"),
        (["--exact", "--seed", "1", "4"], "the usage is"),
        (["--exact", "--device", "reference"], "--device reference"),
    ],
)
def test_what_cannot_be_exact_is_refused(train, covey, words, cause):
    assert cause in covey("train", *words, out="run", status=2, **train.options).error


def test_a_rank_that_computes_otherwise_is_named(train, covey, tmp_path):
    each = [str(BIN / "covey"), "train", *flags(train.options), "--exact", "--out", "run"]
    odd = ["env", f"LD_PRELOAD={PRELOAD['LD_PRELOAD']}", "COVEY_ROUND_TO_ZERO=1"]
    command = [str(BIN / "mpirun"), "-n", "1", *odd, *each, ":", "-n", "2", *each]
    with Job(command, tmp_path, covey.env) as job:
        result = job.wait()
    assert result.status == 2
    assert result.error.startswith(f"rank 0 on {os.uname().nodename}")
    assert "other bits" in result.error


@needs_cuda_build
def test_a_launch_that_computes_otherwise_is_refused_until_that_is_accepted(train, data, tmp_path):
    Trainer(on_simulated_gpus(tmp_path, gpus=1), data)(exact=True, stop_at_step=3, status=75)
    error = train(exact=True, status=2).result.error
    assert os.uname().nodename in error
    assert "--accept-other-bits" in error
    accepted = train(exact=True, accept_other_bits=True, stop_at_step=6, status=75)
    assert "fingerprint will differ" in accepted.result.output
    assert "other bits" not in train(exact=True).result.output
