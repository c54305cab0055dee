"""What `covey doctor` reports, and the warnings about a launch that every command gives."""

import os
import socket

import pytest

from harness import ROOT
from harness.launch import BIN, Job, Launched

CPUS = sorted(os.sched_getaffinity(0))


def problems(covey, **options):
    return "\n".join(covey("doctor", json=True, **options).json["problems"])


def test_alone_it_finds_nothing_wrong(covey):
    report = covey("doctor", json=True).json
    assert (report["ranks"], report["nodes"], report["problems"]) == (1, 1, [])
    assert "cpu" in report["backends"]


def test_it_lists_the_ranks_and_times_the_network(covey):
    result = covey("doctor", ranks=2, json=True)
    assert result.json["ranks"] == result.stderr.count(f" {socket.gethostname()} ") == 2
    assert "mpirun" in result.json["launcher"]
    assert result.json["mpi"] in result.stderr
    assert min(result.json["latency_us"], result.json["bandwidth_mb_per_second"]) > 0


def test_threads_fit_the_cores_allowed(tmp_path):
    covey = Launched(tmp_path, ["taskset", "-c", str(CPUS[0])])
    covey.env["OMP_NUM_THREADS"] = "64"
    assert "OMP_NUM_THREADS=64 is more than a rank's 1 core, so it uses 1" in problems(covey)
    assert "--threads 3 is more than" in problems(covey, threads=3)


def test_more_ranks_than_cores(tmp_path):
    covey = Launched(tmp_path, ["taskset", "-c", str(CPUS[0]), str(BIN / "mpirun"), "-n", "2"])
    assert "fewer cores than its 2 ranks" in problems(covey)


def test_idle_cores(covey, tmp_path):
    if covey("doctor", json=True).json["layout"][0]["threads"] < 2:
        pytest.skip("needs two cores")
    covey.env["OMP_NUM_THREADS"] = "1"
    assert "idle; unset it" in problems(covey)

    bound = Launched(tmp_path, ["env", "SLURM_CPUS_PER_TASK=2", "taskset", "-c", str(CPUS[0])])
    assert "idle; give srun --cpus-per-task=2" in problems(bound)


def test_it_finds_tight_limits(tmp_path):
    found = problems(Launched(tmp_path, ["prlimit", "--nofile=200", "--fsize=1000000"]))
    assert "only 200 files may be open" in found
    assert "ulimit -f" in found


def test_it_finds_little_shared_memory(tmp_path, private_mounts):
    script = 'mount -t tmpfs -o size=64m none /dev/shm && exec "$@"'
    launcher = [*private_mounts, "sh", "-c", script, "sh", str(BIN / "mpirun"), "-n", "2"]
    assert "--shm-size" in problems(Launched(tmp_path, launcher))


def test_it_times_the_data(covey, data):
    assert covey("doctor", data=data, json=True).json["data_mb_per_second"] > 0
    assert "absent.h5" in problems(covey, data="absent.h5")


@pytest.mark.alone
def test_it_names_a_rank_that_is_slower_than_the_others(tmp_path):
    if len(CPUS) < 2:
        pytest.skip("needs two cores")
    cores = f"user:{CPUS[0]},{CPUS[-1]}"
    covey = Launched(tmp_path, [str(BIN / "mpirun"), "-n", "2", "-bind-to", cores])
    loop = ["taskset", "-c", str(CPUS[-1]), "sh", "-c", "while :; do :; done"]
    with Job(loop, tmp_path, covey.env), Job(loop, tmp_path, covey.env):
        assert "rank 1 is slower than the others" in problems(covey)


def test_it_names_the_build_that_slingshot_needs(covey, tmp_path):
    (tmp_path / "sys/class/cxi/cxi0").mkdir(parents=True)
    covey.env["SYSFS_PATH"] = str(tmp_path / "sys")
    assert "cxi0 needs the site's libfabric" in problems(covey)


def test_torchrun_is_refused(covey, train):
    covey.env |= {"TORCHELASTIC_RUN_ID": "none", "WORLD_SIZE": "4", "RANK": "0"}
    run = train(status=2)
    assert "mpirun -n 4" in run.result.error
    assert not run.path.exists()


def test_the_workstation_script_passes_its_arguments_on(covey):
    env = covey.env | {"COVEY": str(BIN / "covey"), "RANKS": "2"}
    with Job([str(ROOT / "jobs" / "workstation.sh"), "doctor", "--json"], covey.cwd, env) as job:
        assert job.wait().json["ranks"] == 2
