"""Runs the covey executable as a user would, alone or under mpirun, always with a deadline."""

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import ROOT

BIN = Path(os.environ.get("COVEY_BIN", ROOT / "build" / "bin")).resolve()
DEADLINE_SECONDS = 60
ERROR_PREFIX = "covey: error: "
# MPICH and its launcher would otherwise talk through the machine's network interface.
LOOPBACK = {"UCX_TLS": "self,sm", "HYDRA_IFACE": "lo"}
# UCX spends 0.4 s of every launch hooking mmap, which only RDMA networks need.
NO_MEMORY_HOOKS = {"UCX_MEM_EVENTS": "no"}


@dataclass(frozen=True)
class Result:
    command: str
    status: int
    stdout: str
    stderr: str

    @property
    def output(self) -> str:
        return self.stdout + self.stderr

    @property
    def json(self) -> dict[str, Any]:
        """Standard output, which must be one JSON object and nothing else."""
        value = json.loads(self.stdout)
        assert isinstance(value, dict), self
        return value

    @property
    def error(self) -> str:
        """The error message, which must have been printed exactly once."""
        assert self.stderr.count(ERROR_PREFIX) == 1, self
        return self.stderr.partition(ERROR_PREFIX)[2]

    def __str__(self) -> str:
        return f"$ {self.command}\n{self.output}[exit status {self.status}]"


def numbers_in(text: str) -> list[float]:
    """The numbers that stand alone in a message: not the digits in a name or a path."""
    return [float(n) for n in re.findall(r"(?<![\w./-])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?(?!\w)", text)]


class Job:
    """A command in a process group of its own, which is ended on leaving the `with` block."""

    def __init__(self, command: Sequence[str], cwd: Path, env: Mapping[str, str]) -> None:
        self.command = shlex.join(command)
        # Files rather than pipes: a stray rank that holds a pipe open would block the reader.
        self._logs = Path(tempfile.mkdtemp(prefix=".job-", dir=cwd))
        with (self._logs / "out").open("w") as out, (self._logs / "err").open("w") as err:
            self.process = subprocess.Popen(
                command,
                cwd=cwd,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )

    def __enter__(self) -> "Job":
        return self

    def __exit__(self, *exception: object) -> None:
        self._end()

    def wait(self, deadline: float = DEADLINE_SECONDS) -> Result:
        try:
            self.process.wait(deadline)
        except subprocess.TimeoutExpired:
            self._end()
            raise AssertionError(f"still running after {deadline} s:\n{self._result()}") from None
        return self._result()

    def output(self) -> str:
        """So far."""
        return self._result().output

    def _result(self) -> Result:
        out, err = ((self._logs / name).read_text(errors="replace") for name in ("out", "err"))
        return Result(self.command, self.process.returncode, out, err)

    def _end(self) -> None:
        # mpirun puts its ranks in other groups, so it first gets the chance to end them itself.
        for number in (signal.SIGTERM, signal.SIGKILL):
            if self.process.poll() is None:
                os.killpg(self.process.pid, number)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self.process.wait(3)


def flags(options: Mapping[str, object]) -> list[str]:
    """Spells `batch_size=8, json=True, val=None` as `--batch-size 8 --json`."""
    words = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            words.append(flag)
        elif value is not None and value is not False:
            words += [flag, str(value)]
    return words


class Covey:
    """Launches from one working directory. Keyword arguments become flags."""

    def __init__(self, cwd: Path) -> None:
        self.cwd = cwd
        self.env = os.environ | LOOPBACK | NO_MEMORY_HOOKS
        self.env.pop("OMP_NUM_THREADS", None)

    def launcher(self, ranks: int) -> list[str]:
        """What goes before the executable. Override it to launch in another way."""
        return [] if ranks == 1 else [str(BIN / "mpirun"), "-n", str(ranks)]

    def start(self, *arguments: object, ranks: int = 1, **options: object) -> Job:
        command = [*self.launcher(ranks), str(BIN / "covey"), *map(str, arguments), *flags(options)]
        return Job(command, self.cwd, self.env)

    def __call__(
        self,
        *arguments: object,
        ranks: int = 1,
        status: int | None = 0,
        deadline: float = DEADLINE_SECONDS,
        **options: object,
    ) -> Result:
        """Runs to the end, and requires that exit status unless it is None."""
        with self.start(*arguments, ranks=ranks, **options) as job:
            result = job.wait(deadline)
        assert status in (None, result.status), f"expected exit status {status}:\n{result}"
        return result


class Launched(Covey):
    """Covey behind a fixed command."""

    def __init__(
        self, cwd: Path, command: Sequence[str], env: dict[str, str] | None = None
    ) -> None:
        super().__init__(cwd)
        self.command = list(command)
        self.env = dict(env or self.env)

    def launcher(self, ranks: int) -> list[str]:
        return self.command
