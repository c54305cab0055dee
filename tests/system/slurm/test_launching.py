"""Every way to start on several nodes gives the one run; a wrong way gives none."""

import shlex
import sys

import pytest

from harness.launch import BIN, flags
from harness.processes import ENDLESS, last_step, wait_for_step, wait_for_text
from harness.recipe import Trainer
from harness.runs import assert_close, read_weights

MPIRUN = str(BIN / "mpirun")


def command_of(train, out, **changes):
    return shlex.join([str(BIN / "covey"), "train", *flags(train.options | changes), "--out", out])


@pytest.mark.parametrize(
    ("allocation", "launcher", "ranks"),
    [
        ("-n3", "srun --mpi=pmix", 3),
        ("-n4", "srun --mpi=pmix", 4),
        ("-n5", "srun --mpi=pmix --distribution=cyclic", 5),
        ("-n4", "srun --mpi=pmi2", 4),
        ("-n5", "srun --mpi=pmi2 --distribution=cyclic", 5),
        ("-n4", "{mpirun}", 4),
        ("-n6", "SLURM_MPI_TYPE=pmix {mpirun} -ppn 1 -n 5", 5),
    ],
)
def test_three_nodes_train_once_and_match_one_rank(
    cluster, train, baseline, tmp_path, allocation, launcher, ranks
):
    script = f"{launcher.format(mpirun=shlex.quote(MPIRUN))} {command_of(train, 'run')}"
    job = cluster.submit("-N3", allocation, "--output=log", "--wrap", script, cwd=tmp_path)
    state = cluster.wait(job)["JobState"]
    log = (tmp_path / "log").read_text()
    assert state == "COMPLETED", log
    assert log.count(f"{ranks} ranks on 3 nodes") == log.count("done in") == 1, log
    assert_close(read_weights(tmp_path / "run" / "model.h5"), baseline.weights)


@pytest.mark.parametrize("options", [[], ["-K"]], ids=["plain", "kill-on-bad-exit"])
def test_worlds_of_one_are_refused_with_a_command_that_works(cluster, data, tmp_path, options):
    covey = cluster.covey(tmp_path, "srun", "--mpi=none", "-N3", "-n4", *options)
    refused = Trainer(covey, data)("my run", status=None)
    assert refused.result.status != 0 if options else refused.result.status == 2
    assert not refused.path.exists()

    suggested = next(line for line in refused.result.error.splitlines() if "--mpi=pmix" in line)
    assert "4 ranks" in cluster(*shlex.split(suggested), cwd=tmp_path)
    assert (refused.path / "model.h5").exists()


def test_tasks_that_are_meant_to_be_separate_may_be(cluster, tmp_path):
    covey = cluster.covey(tmp_path, "env", "COVEY_ALONE=1", "srun", "--mpi=none", "-n2")
    assert covey("--version").stdout.count("covey") == 2


def test_libpmix_is_loaded_from_the_named_path_and_only_for_pmix(cluster, tmp_path):
    srun = ("env", "COVEY_PMIX_LIBRARY=/absent/libpmix.so", "srun", "-N1", "-n2")
    assert cluster.covey(tmp_path, *srun, "--mpi=pmi2")("doctor", json=True).json["ranks"] == 2
    message = cluster.covey(tmp_path, *srun, "--mpi=pmix")("doctor", status=2).error
    assert "/absent/libpmix.so" in message
    assert "--mpi=pmi2" in message


def test_one_rank_in_a_larger_allocation_is_warned(cluster, data, tmp_path):
    run = Trainer(cluster.covey(tmp_path, "salloc", "-N2", "-n4"), data)()
    assert "alone in an allocation of 4 tasks on 2 nodes" in run.result.stderr
    assert "srun --mpi=pmix" in run.result.stderr


@pytest.mark.parametrize("sharers", ["jobs", "steps"])
def test_two_runs_share_nodes_with_no_settings(cluster, train, tmp_path, sharers):
    srun = "OMP_NUM_THREADS=64 srun --mpi=pmix --exact -N2 -n2 -c1"
    runs = {
        name: f"{srun} {command_of(train, name, threads=None, **ENDLESS)} >{name}.log 2>&1"
        for name in ("first", "second")
    }
    scripts = runs.values() if sharers == "jobs" else [" & ".join([*runs.values(), "wait"])]
    for script in scripts:
        cluster.submit("-w", "n1,n2", "--ntasks-per-node=2", "--wrap", script, cwd=tmp_path)

    # Each moves on after the other has begun, so they did not take turns.
    for name in (*runs, *runs):
        wait_for_step(tmp_path / name, last_step(tmp_path / name) + 10)
    for name in runs:
        wait_for_text(tmp_path / f"{name}.log", "2 ranks on 2 nodes, 1 thread each")
        wait_for_text(tmp_path / f"{name}.log", "OMP_NUM_THREADS=64")


def test_doctor_shows_the_layout(cluster, tmp_path):
    srun = ("srun", "--mpi=pmix", "-N3", "-n4", "--distribution=cyclic")
    result = cluster.covey(tmp_path, *srun)("doctor", json=True)
    assert (result.json["ranks"], result.json["nodes"]) == (4, 3)
    assert result.json["launcher"] == "srun --mpi=pmix"
    rows = [line.split()[:2] for line in result.stderr.splitlines() if line[:1].isdigit()]
    assert rows == [["0", "n1"], ["1", "n2"], ["2", "n3"], ["3", "n1"]]


def test_a_network_without_udp_is_reported_and_still_trains(cluster, data, baseline, tmp_path):
    rule = ("ipproto", "udp", "blackhole")
    cluster.admin("ip", "-n", "n2", "rule", "add", *rule)
    try:
        run = Trainer(cluster.covey(tmp_path, "srun", "--mpi=pmix", "-N3"), data)()
    finally:
        cluster.admin("ip", "-n", "n2", "rule", "del", *rule)
    assert "UDP" in run.result.stderr
    assert_close(run.weights, baseline.weights)


def test_an_srun_typed_in_an_interactive_shell_is_one_world(cluster, tmp_path):
    srun = ("env", "SLURM_PTY_PORT=1", "srun", "--mpi=pmix", "-N2", "-n2")
    assert cluster.covey(tmp_path, *srun)("doctor", json=True).json["ranks"] == 2


def test_a_command_typed_in_an_interactive_shell_is_one_rank(cluster, tmp_path):
    # Stands in for `srun --pty -n2 bash`, which needs a terminal of its own.
    shell = (
        "env",
        "SLURM_PTY_PORT=1",
        "SLURM_PROCID=0",
        "SLURM_NTASKS=2",
        "SLURM_STEP_NUM_TASKS=2",
    )
    on_terminal = (sys.executable, "-c", "import pty, sys; pty.spawn(sys.argv[1:])")
    result = cluster.covey(tmp_path, *shell, *on_terminal)("--version")
    assert result.stdout.split()[0] == "covey", result
