"""The job script that ships with Covey."""

import json
import os
import signal

import pytest

from harness import ROOT
from harness.data import samples, write_hdf5
from harness.launch import BIN, flags
from harness.processes import (
    ENDLESS,
    held_until_signalled,
    last_step,
    ranks_in,
    wait_for,
    wait_for_step,
    wait_for_text,
)
from harness.recipe import Trainer
from harness.runs import assert_identical, read_weights

LAYOUT = ["--nodes=2", "--ntasks-per-node=1", "--cpus-per-task=1"]


@pytest.fixture
def submit(cluster, train, tmp_path):
    def job(out, *more, **changes):
        options = [
            *LAYOUT,
            "--output=log",
            f"--export=ALL,COVEY={BIN / 'covey'},COVEY_RETRIES=1",
            *more,
        ]
        arguments = ["train", *flags(train.options | changes), "--out", out]
        return cluster.submit(*options, ROOT / "jobs" / "cpu.sbatch", *arguments, cwd=tmp_path)

    return job


def test_requeued_twice_it_ends_with_the_same_bits(cluster, submit, tmp_path):
    # The run must be caught twice on its way. Few heavy steps allow that at less cost on a busy
    # machine than many light ones, each of which would wait for the scheduler.
    data = write_hdf5(tmp_path / "large.h5", samples(128, shape=(32, 32, 3)))
    length = {"data": data, "batch_size": 128, "epochs": 4, "steps_per_epoch": 40}
    run = tmp_path / "it's a $run"
    job = submit(run.name, overwrite=True, **length)
    for restarts, target in enumerate((["--signal=USR1"], ["--signal=TERM", "--batch"]), start=1):
        wait_for_step(run, last_step(run) + 3)
        with held_until_signalled(ranks_in(tmp_path).values()):
            cluster("scancel", *target, job)
        wait_for(lambda n=restarts: cluster.describe(job)["Restarts"] == str(n), "a requeue", 0.1)

    srun = cluster.covey(tmp_path, "srun", "--mpi=pmix", *LAYOUT)
    whole = Trainer(srun, data)("whole", **length)
    ended = cluster.wait(job)
    log = (tmp_path / "log").read_text()
    assert (ended["JobState"], ended["Restarts"]) == ("COMPLETED", "2"), log[-2000:]
    assert log.count("stopped at step") == 2
    assert_identical(read_weights(run / "model.h5"), whole.weights)
    events = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    assert [event for event in events if event["event"] == "step"] == whole.events("step")


def test_cancelled_it_saves_and_stays_cancelled(cluster, submit, tmp_path):
    job = submit("run", **ENDLESS)
    wait_for_step(tmp_path / "run")
    cluster("scancel", job)
    ended = cluster.wait(job)
    assert (ended["JobState"], ended["Restarts"]) == ("CANCELLED", "0")
    assert (tmp_path / "run" / "checkpoints" / f"step-{last_step(tmp_path / 'run')}.h5").exists()


@pytest.mark.parametrize(("fault", "status"), [({"data": "absent.h5"}, 2), ({"lr": 1e30}, 1)])
def test_a_fault_that_would_repeat_is_not_requeued(cluster, submit, fault, status):
    ended = cluster.wait(submit("run", **fault))
    assert (ended["JobState"], ended["ExitCode"], ended["Restarts"]) == (
        "FAILED",
        f"{status}:0",
        "0",
    )


def test_after_a_loss_it_continues_on_fewer_nodes_but_only_so_often(cluster, submit, tmp_path):
    wait_for(lambda: cluster("sinfo", "-h", "-t", "idle", "-o", "%D:%t") == "3:idle", "idle nodes")
    run = tmp_path / "run"
    job = submit(
        "run", "--nodes=2-3", "--ntasks-per-node=2", stall_timeout=2, checkpoint_every=5, **ENDLESS
    )
    wait_for_step(run, 20)
    cluster("scontrol", "update", "NodeName=n3", "State=DRAIN", "Reason=lost")
    try:
        os.kill(ranks_in(tmp_path)[5], signal.SIGSTOP)
        wait_for_text(tmp_path / "log", "continuing from step")
        assert "4 ranks on 2 nodes" in (tmp_path / "log").read_text()
        os.kill(ranks_in(tmp_path)[1], signal.SIGKILL)
        ended = cluster.wait(job)
    finally:
        cluster("scontrol", "update", "NodeName=n3", "State=RESUME")
    assert (ended["JobState"], ended["Restarts"]) == ("FAILED", "1")
    assert not list(tmp_path.glob(".covey-*"))


def test_the_two_scripts_differ_only_in_what_they_ask_for():
    cpu, gpu = ((ROOT / "jobs" / f"{kind}.sbatch").read_text() for kind in ("cpu", "gpu"))
    assert cpu[cpu.index("PATH=$PATH") :] == gpu[gpu.index("PATH=$PATH") :]
