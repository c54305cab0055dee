"""The command that starts the program's ranks, wherever the script finds itself."""

import os
import shutil
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

from covey import slurm
from covey.errors import UsageError
from covey.programs import covey_program

# These describe the launch of the script, and would mislead the launch that it makes.
OF_THE_SCRIPTS_LAUNCH = (
    "COVEY_ALONE",
    "MPI_LOCAL",
    "OMPI_COMM_WORLD_",
    "PMI_",
    "PMIX_",
    "SLURM_CPU_BIND",
    "SLURM_DISTRIBUTION",
    "SLURM_LABELIO",
    "SLURM_MEM_BIND",
    "SLURM_PMI",
    "SLURM_PTY_",
    "SLURM_STEP_",
    "TORCHELASTIC_",
)


@dataclass(frozen=True)
class Launcher:
    words: list[str]
    """Up to and with the program."""
    environment: dict[str, str]
    quit_signal: signal.Signals = signal.SIGKILL
    """It ends all ranks at once."""


def choose_launcher(ranks: int | None) -> Launcher:
    if ranks is not None and (not isinstance(ranks, int) or ranks < 1):
        raise UsageError(f"ranks must be a whole number from 1, not {ranks!r}")
    refuse_other_launchers()
    step = slurm.own_step()
    if step and step.tasks > 1:
        nodes = min(step.nodes, ranks or step.nodes)
        places = [f"--nodes={nodes}", f"--nodelist={step.node_list}"] if nodes == step.nodes else []
        return srun(ranks or step.tasks, places)
    if slurm.in_allocation() and not step:
        return srun(ranks, [])
    return on_this_machine(ranks or count_gpus() or count_sockets())


def refuse_other_launchers() -> None:
    for variable, launcher in (
        ("MPI_LOCALNRANKS", "mpirun"),
        ("OMPI_COMM_WORLD_SIZE", "mpirun"),
        ("TORCHELASTIC_RUN_ID", "torchrun"),
    ):
        if variable in os.environ and not slurm.number("COVEY_ALONE"):
            raise UsageError(
                f"{launcher} started this script, so each copy would train alone. Start it with "
                "plain python or with srun, and Covey starts the ranks. If the copies are meant "
                "to be separate jobs, set COVEY_ALONE=1."
            )


def fresh_environment() -> dict[str, str]:
    def is_kept(name: str) -> bool:
        return not name.startswith(OF_THE_SCRIPTS_LAUNCH) or name.startswith("PMIX_MCA_")

    return {name: value for name, value in os.environ.items() if is_kept(name)}


def on_this_machine(ranks: int) -> Launcher:
    program = covey_program()
    if ranks == 1:  # It transfers nothing, so UCX's memory hooks would only delay its start.
        alone = {"UCX_MEM_EVENTS": "no", **fresh_environment(), "COVEY_ALONE": "1"}
        return Launcher([str(program)], alone)
    # Otherwise mpirun would spread the ranks over an allocation that it finds itself in.
    here = {**fresh_environment(), "HYDRA_RMK": "user", "HYDRA_LAUNCHER": "fork"}
    return Launcher([str(program.with_name("mpirun")), "-n", str(ranks), str(program)], here)


def srun(ranks: int | None, places: list[str]) -> Launcher:
    """A step of its own, which shares its cores with the waiting script."""
    if not shutil.which("srun"):
        raise UsageError("this is a Slurm job without srun; COVEY_ALONE=1 trains on this node only")
    words = ["srun", "--overlap", "--quiet", f"--mpi={mpi_plugin()}", *places]
    environment = fresh_environment()
    if ranks:
        words.append(f"--ntasks={ranks}")
    if ranks and ranks != slurm.number("SLURM_NTASKS"):
        environment.pop("SLURM_NTASKS_PER_NODE", None)
        if not places:
            words.append(f"--nodes={min(ranks, slurm.number('SLURM_JOB_NUM_NODES', 1))}")
    elif cpus := slurm.number("SLURM_CPUS_PER_TASK"):  # which srun does not inherit
        words.append(f"--cpus-per-task={cpus}")
    return Launcher([*words, str(covey_program())], environment, signal.SIGTERM)


def mpi_plugin() -> str:
    """PMI-2 needs no library of the site's, so it is taken unless the user has chosen PMIx."""
    chosen = os.environ.get("SLURM_MPI_TYPE", "")
    if chosen.startswith("pmi"):
        return chosen
    listed = subprocess.run(["srun", "--mpi=list"], capture_output=True, text=True)
    return "pmi2" if "pmi2" in listed.stdout + listed.stderr else "pmix"


def count_gpus() -> int:
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return sum(1 for name in visible.split(",") if name and not name.startswith("-"))
    return len(list(Path("/dev").glob("nvidia[0-9]*")))


def count_sockets() -> int:
    cpus = Path("/sys/devices/system/cpu")
    files = (cpus / f"cpu{cpu}/topology/physical_package_id" for cpu in os.sched_getaffinity(0))
    return len({file.read_text() for file in files if file.exists()}) or 1
