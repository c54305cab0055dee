"""What Slurm's variables say about this process."""

import os
from dataclasses import dataclass


def number(variable: str, otherwise: int = 0) -> int:
    text = os.environ.get(variable, "")
    return int(text) if text.isdigit() else otherwise


def in_allocation() -> bool:
    return "SLURM_JOB_ID" in os.environ and not number("COVEY_ALONE")


@dataclass(frozen=True)
class Step:
    """The copies of the script that one `srun` has started."""

    name: str
    tasks: int
    task: int
    nodes: int
    node_list: str


def own_step() -> Step | None:
    """Nothing in a batch script, or in a shell that srun or salloc has opened."""
    tasks = number("SLURM_STEP_NUM_TASKS")
    # A batch script that was submitted from within a step inherits the variables of that step.
    if not in_allocation() or tasks != number("SLURM_NTASKS", -1) or is_in_shell():
        return None
    names = ("SLURM_JOB_ID", "SLURM_RESTART_COUNT", "SLURM_STEP_ID")
    return Step(
        name=".".join(str(number(name)) for name in names),
        tasks=tasks,
        task=number("SLURM_PROCID"),
        nodes=number("SLURM_STEP_NUM_NODES", 1),
        node_list=os.environ["SLURM_STEP_NODELIST"],
    )


def is_in_shell() -> bool:
    """The tasks of an srun that is typed there inherit the shell's port, but not its terminal."""
    if "SLURM_PTY_PORT" not in os.environ:
        return False
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY))
    except OSError:
        return False
    return True
