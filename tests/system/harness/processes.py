"""Finds the ranks of a running job, and waits for it to get somewhere."""

import contextlib
import json
import os
import re
import signal
import time
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from harness.launch import DEADLINE_SECONDS

# Options with which a run goes on until it is stopped.
ENDLESS = {"epochs": 1, "steps_per_epoch": 10**8}


def wait_for(condition: Callable[[], bool], what: str, pause: float = 0.01) -> None:
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"waited {DEADLINE_SECONDS} s for {what}"
        time.sleep(pause)


def last_step(run: Path) -> int:
    """The step of the last whole line of the metrics, or 0."""
    with contextlib.suppress(FileNotFoundError, IndexError):
        return int(json.loads((run / "metrics.jsonl").read_text().split("\n")[-2])["step"])
    return 0


def wait_for_step(run: Path, step: int = 10) -> None:
    wait_for(lambda: last_step(run) >= step, f"step {step} in {run}")


def wait_for_text(log: Path, text: str) -> None:
    """A launcher passes its ranks' output on later than their files appear."""
    wait_for(lambda: text in log.read_text(), f"{text!r} in {log}")


def ranks_in(cwd: Path) -> dict[int, int]:
    """By rank, the process ids of the covey job started from `cwd`, a test's own folder."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cwd").readlink() != cwd or (process / "exe").readlink().name != "covey":
                continue
            entries = (process / "environ").read_bytes().split(b"\0")
            variables = dict(entry.split(b"=", 1) for entry in entries if b"=" in entry)
            rank = variables.get(b"PMI_RANK") or variables.get(b"PMIX_RANK", b"0")
            found[int(rank)] = int(process.name)
    return found


@contextlib.contextmanager
def held_until_signalled(ranks: Collection[int]) -> Iterator[None]:
    """Suspends the processes until a USR1 that the block sets off, however slowly, has come."""

    def has_it(rank: int) -> bool:
        masks = re.findall(r"ShdPnd:\s*(\w+)", Path(f"/proc/{rank}/status").read_text())
        return bool(int(masks[0], 16) >> (signal.SIGUSR1 - 1) & 1)

    for rank in ranks:
        os.kill(rank, signal.SIGSTOP)
    try:
        yield
        wait_for(lambda: all(map(has_it, ranks)), "USR1 to reach the ranks")
    finally:
        for rank in ranks:
            os.kill(rank, signal.SIGCONT)
