"""Under `srun python`, one copy of the script does the work of a call, and all get its result.

They meet in a folder, so they need no MPI plug-in, address or port. Whoever makes it leads. The
others sleep until the result is there, and the last to leave removes the folder.
"""

import contextlib
import os
import pickle
import shutil
import signal
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from covey import slurm
from covey.commands import handling_stop_signals
from covey.errors import Error, Stopped, UsageError
from covey.heartbeat import SILENCE_SECONDS, beating

Result = TypeVar("Result")
Call = dict[str, str]  # its parts, by the names that a message gives them

POLL_SECONDS = 0.1
HEAD_START_SECONDS = 20  # which the first task has to lead, and the others to tell their calls

calls: Counter[str] = Counter()


def once(
    topic: Callable[[], str], work: Callable[[], Result], call: Callable[[], Call] = dict
) -> Result:
    """What `work` returns or raises, on all tasks with the same topic. Their calls must agree."""
    step = slurm.own_step()
    if step is None or step.tasks == 1:
        return work()
    name = topic()
    calls[name] += 1
    place = Path.cwd() if os.access(".", os.W_OK) else Path.home()
    meeting = Meeting(place / f".covey-{step.name}-{name}-{calls[name]}", step, call())
    try:
        return meeting.lead(work) if meeting.is_mine() else meeting.follow()
    finally:
        meeting.leave()


class Meeting:
    def __init__(self, folder: Path, step: slurm.Step, call: Call) -> None:
        self._folder = folder
        self._step = step
        self._call = call

    def is_mine(self) -> bool:
        deadline = time.monotonic() + (HEAD_START_SECONDS if self._step.task > 0 else 0)
        while time.monotonic() < deadline and not is_listed(self._folder):
            time.sleep(POLL_SECONDS)
        try:
            self._folder.mkdir(mode=0o700)
        except FileExistsError:
            return False
        return True

    def lead(self, work: Callable[[], Result]) -> Result:
        try:
            with beating(self._folder):
                if self._call:
                    self._write(f"call-{self._step.task}", self._call)
                    self._wait_for_calls()
                result = work()
        except BaseException as error:
            is_ours = isinstance(error, Error | Stopped | KeyboardInterrupt)
            self._tell(error if is_ours else Error(f"task {self._step.task} failed: {error!r}"))
            raise
        self._tell(result)
        return result

    def follow(self) -> Any:
        self._write(f"call-{self._step.task}", self._call)
        # The leader gets the same signals, and tells what came of them.
        with handling_stop_signals(ignore_all_but_interrupt):
            self._wait_for_result()
        call, result = pickle.loads((self._folder / "result").read_bytes())
        require_same(self._call, call)
        if isinstance(result, BaseException):
            raise result
        return result

    def leave(self) -> None:
        with contextlib.suppress(OSError):
            (self._folder / f"left-{self._step.task}").touch()
            if len(list(self._folder.glob("left-*"))) == self._step.tasks:
                shutil.rmtree(self._folder)

    def _tell(self, result: object) -> None:
        self._write("result", (self._call, result))

    def _write(self, name: str, contents: object) -> None:
        partial = self._folder / f"partial-{name}"
        partial.write_bytes(pickle.dumps(contents))
        partial.rename(self._folder / name)

    def _wait_for_calls(self) -> None:
        """Refuses those that differ from this task's. Who comes later compares for itself."""
        deadline = time.monotonic() + HEAD_START_SECONDS
        while len(told := sorted(self._folder.glob("call-*"))) < self._step.tasks:
            if time.monotonic() > deadline:
                break
            time.sleep(POLL_SECONDS)
        for file in told:
            require_same(self._call, pickle.loads(file.read_bytes()))

    def _wait_for_result(self) -> None:
        last_beat, silent_polls = 0, 0
        while not is_listed(self._folder / "result"):
            beat = self._folder.stat().st_mtime_ns
            silent_polls = silent_polls + 1 if beat == last_beat else 0
            last_beat = beat
            if silent_polls * POLL_SECONDS > SILENCE_SECONDS:
                raise Error(f"the task that started Covey has been silent for {SILENCE_SECONDS} s")
            time.sleep(POLL_SECONDS)


def require_same(one: Call, other: Call) -> None:
    if unlike := [part for part in {**one, **other} if one.get(part) != other.get(part)]:
        raise UsageError(
            f"the tasks of this srun differ in {', '.join(unlike)}, but they train one model "
            "together. Give all the same, with one seed for what they draw, or set COVEY_ALONE=1 "
            "to make each task a job of its own"
        )


def ignore_all_but_interrupt(number: int) -> None:
    if number == signal.SIGINT:
        raise KeyboardInterrupt


def is_listed(path: Path) -> bool:
    """NFS remembers that a name was missing, but it looks again when its folder is listed."""
    return path in path.parent.iterdir()
