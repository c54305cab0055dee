"""The launch scripts turn UCX's memory hooks off where there can be no RDMA."""

import pytest

from harness import ROOT
from harness.launch import BIN, LOOPBACK, Job

# Gives the rest of the command a /dev of its own, which has infiniband if $0 is that.
WITH_DEVICES = """mkdir dev && mount -t tmpfs none dev && mkdir "dev/$0" && touch dev/null &&
    ln -s /proc/self/fd dev && mount --bind /dev/null dev/null &&
    mount --rbind dev /dev && exec "$@" """
STAND_INS = {
    "covey": 'echo "${UCX_MEM_EVENTS-unset}"',
    "srun": 'while [ "${1#--}" != "$1" ]; do shift; done; exec "$@"',
}
MPIRUN = [BIN / "mpirun", "-n", "1"]
LAUNCHES = {
    "mpirun": [*MPIRUN, "covey"],
    "cpu.sbatch": ["bash", ROOT / "jobs" / "cpu.sbatch"],
    "gpu.sbatch": ["bash", ROOT / "jobs" / "gpu.sbatch"],
}


@pytest.fixture
def setting_under(tmp_path, private_mounts):
    """What UCX_MEM_EVENTS is for the covey that a command starts."""
    for name, script in STAND_INS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    def run(command, device="other", **variables):
        env = {"PATH": f"{tmp_path}:/usr/bin:/bin"} | LOOPBACK | variables
        words = [*private_mounts, "sh", "-c", WITH_DEVICES, device, *map(str, command)]
        with Job(words, tmp_path, env) as job:
            result = job.wait()
        assert result.status == 0, result
        return result.stdout.strip()

    return run


@pytest.mark.parametrize("launch", LAUNCHES)
@pytest.mark.parametrize(
    ("circumstances", "expected"),
    [({}, "no"), ({"device": "infiniband"}, "unset"), ({"UCX_MEM_EVENTS": "yes"}, "yes")],
    ids=["plain", "infiniband", "chosen"],
)
def test_only_a_node_without_infiniband_goes_without(
    setting_under, launch, circumstances, expected
):
    assert setting_under(LAUNCHES[launch], **circumstances) == expected


@pytest.mark.parametrize(
    ("options", "variables", "expected"),
    [
        (["-hosts", "localhost"], {}, "unset"),
        ([], {"SLURM_JOB_ID": "1"}, "unset"),
        ([], {"SLURM_JOB_ID": "1", "SLURMD_NODENAME": "n1"}, "no"),
    ],
    ids=["hosts", "salloc", "sbatch"],
)
def test_mpirun_does_not_judge_by_a_login_node(setting_under, options, variables, expected):
    local = ["-rmk", "user", "-launcher", "fork"]
    assert setting_under([*MPIRUN, *local, *options, "covey"], **variables) == expected


@pytest.mark.parametrize(("chosen", "expected"), [({}, "no"), ({"UCX_MEM_EVENTS": "yes"}, "yes")])
def test_one_rank_on_a_workstation_needs_none(setting_under, tmp_path, chosen, expected):
    variables = {"RANKS": "1", "COVEY": str(tmp_path / "covey")} | chosen
    assert setting_under([ROOT / "jobs" / "workstation.sh"], "infiniband", **variables) == expected
