"""A sweep of unequal jobs on three nodes."""

import json

import pytest

from harness import ROOT
from harness.data import samples, write_hdf5
from harness.launch import BIN
from harness.plans import by_name, write_plan
from harness.processes import held_until_signalled, ranks_in, wait_for
from harness.recipe import MODELS
from harness.runs import Run

SEEDS = range(1, 7)
STEPS = 150
RUNS = {
    "long": {"epochs": 1, "steps_per_epoch": STEPS, "data": "large.h5", "batch_size": 128},
    "score": {"command": "eval", "run": "long", "data": "large.h5"},
    "wild": {"model": MODELS / "linear.toml", "lr": 1e30},
    "short": {"epochs": 1, "grid": {"seed": list(SEEDS)}},
}


def test_it_outlasts_a_diverging_run_and_a_requeue(cluster, train, tmp_path):
    out = tmp_path / "out"
    large = {"train": samples(128, shape=(32, 32, 3)), "val": samples(9, 1, shape=(32, 32, 3))}
    write_hdf5(tmp_path / "large.h5", large)
    # With a validation split, a sweep holds nothing out, so its runs are those of `covey train`.
    small = {"train": samples(34, seed=1), "val": samples(13, seed=2)}
    train.options["data"] = write_hdf5(tmp_path / "small.h5", small)
    write_plan(tmp_path / "plan.toml", train.options, RUNS)
    # Consecutive ranks are on different nodes, so the groups must be made from where they are.
    layout = ["--nodes=3", "--ntasks-per-node=2", "--cpus-per-task=1", "--output=log"]
    export = f"--export=ALL,COVEY={BIN / 'covey'},SLURM_DISTRIBUTION=cyclic"
    command = ["sweep", "plan.toml", "--out", "out", "--ranks-per-run", "2", "--overwrite"]
    job = cluster.submit(*layout, export, ROOT / "jobs" / "cpu.sbatch", *command, cwd=tmp_path)
    wait_for(lambda: len(list(out.glob("short*/result.json"))) >= 2, "two short runs")
    with held_until_signalled(ranks_in(tmp_path).values()):
        cluster("scancel", "--signal=USR1", job)
    ended = cluster.wait(job)
    log = (tmp_path / "log").read_text()
    assert (ended["JobState"], ended["Restarts"]) == ("COMPLETED", "1"), log

    runs = by_name(json.loads((out / "results.json").read_text()))
    shorts = {seed: runs[f"short_seed={seed}"] for seed in SEEDS}
    assert len(runs) == 3 + len(SEEDS)
    assert [name for name, run in runs.items() if run["status"] != "done"] == ["wild"]
    for name, run in runs.items():
        assert log.count(f"\n{name}  {run['status']}" + (":" if name == "wild" else " after")) == 1
        assert (run["ranks"], len(run["hosts"])) == (2, 1)

    # The other two nodes did all the short runs while the first was at the long one.
    long = runs["long"]
    assert {run["hosts"][0] for run in shorts.values()} == {"n2", "n3"}
    for run in shorts.values():
        assert run["started"] + run["seconds"] < long["started"] + long["seconds"]

    assert "long  stopped" in log
    assert Run(out / "long", None).series("step", "step") == list(range(1, STEPS + 1))
    assert runs["score"]["loss"] == pytest.approx(long["val_loss"], rel=1e-4)
    for seed, run in shorts.items():
        own = train(f"seed-{seed}", epochs=1, seed=seed, json=True).result.json
        del own["fingerprint"]  # which rounding changes
        assert {key: run[key] for key in own} == pytest.approx(own, rel=1e-4)
