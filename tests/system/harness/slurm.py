"""A real Slurm cluster of three nodes, and Covey launched on it."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import ROOT
from harness.launch import DEADLINE_SECONDS, NO_MEMORY_HOOKS, Covey, Launched
from harness.processes import wait_for

SCRIPT = ROOT / "tests" / "system" / "slurm" / "cluster.sh"


def why_no_cluster() -> str | None:
    """What this machine lacks for a cluster, if anything."""
    path = os.environ["PATH"] + ":/usr/sbin:/sbin"
    for program in ("slurmctld", "slurmd", "srun", "munged", "ip", "pgrep", "unshare"):
        if not shutil.which(program, path=path):
            return f"{program} is not installed"
    user = ["--map-root-user"] if os.geteuid() else []
    probe = subprocess.run(["unshare", *user, "--net", "--mount", "true"], capture_output=True)
    return "namespaces are not allowed" if probe.returncode else None


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.prefix = [str(SCRIPT), "run", str(folder)]
        # Nothing of a real cluster around the tests may reach this one, and MPI needs the links.
        foreign = ("SLURM", "SBATCH", "SRUN", "SALLOC", "PMI", "UCX", "HYDRA", "OMP_")
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(foreign)}
        self.env |= NO_MEMORY_HOOKS

    def __call__(self, *command: object, cwd: Path | None = None) -> str:
        """Runs a command on the head node, and returns its output."""
        return self._output_of([*self.prefix, *command], cwd)

    def admin(self, *command: object) -> str:
        """The same for a command that changes the cluster's network."""
        return self._output_of([SCRIPT, "admin", self.folder, *command])

    def _output_of(self, command: list[object], cwd: Path | None = None) -> str:
        done = subprocess.run(
            list(map(str, command)),
            cwd=cwd,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=DEADLINE_SECONDS,
        )
        assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
        return done.stdout.strip()

    def covey(self, cwd: Path, *launcher: str) -> Covey:
        """Launches with `launcher` before the executable."""
        return Launched(cwd, [*self.prefix, *launcher], self.env)

    def submit(self, *arguments: object, cwd: Path) -> str:
        """The id of the job that sbatch makes. Its output goes to slurm-ID.out in `cwd`."""
        return self("sbatch", "--parsable", *arguments, cwd=cwd)

    def describe(self, job: str) -> dict[str, str]:
        words = self("scontrol", "show", "job", job).split()
        return dict(word.split("=", 1) for word in words if "=" in word)

    def wait(self, job: str) -> dict[str, str]:
        """Describes the job once it has ended for good."""
        wait_for(lambda: job not in self("squeue", "-ho", "%i").split(), f"job {job} to end", 0.2)
        return self.describe(job)

    def bring_nodes_back(self) -> None:
        """As an administrator would, with those that Slurm has given up on."""
        for line in self("sinfo", "-hNo", "%N %t").splitlines():
            node, state = line.split()
            if state.endswith("*") or state in ("down", "drain", "drng"):
                self("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=fault")
                self("scontrol", "update", f"NodeName={node}", "State=RESUME")

    def clear(self) -> None:
        self("scancel", "--partition=test")
        wait_for(lambda: not self("squeue", "-h"), "the cluster to empty", 0.2)


@contextlib.contextmanager
def running_cluster() -> Iterator[Cluster]:
    # Its sockets need a shorter path than those that pytest gives out.
    with tempfile.TemporaryDirectory(prefix="slurm-", dir="/tmp") as folder:
        try:
            subprocess.run([SCRIPT, "up", folder], check=True)
            yield Cluster(Path(folder))
        finally:
            subprocess.run([SCRIPT, "down", folder], check=True)
