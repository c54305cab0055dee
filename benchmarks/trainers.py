"""Starts Covey or a peer in one setting, and times it on request."""

import contextlib
import json
import os
import select
import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Protocol

from settings import Setting
from workloads import SCRATCH, Workload

ROOT = Path(__file__).resolve().parents[1]
BIN = Path(os.environ.get("COVEY_BIN", ROOT / "build" / "bin"))
PEER_PREFIXES = {"pytorch": ROOT / ".env-peers", "tensorflow": ROOT / ".env-peers-tensorflow"}
LOOPBACK = {"UCX_TLS": "self,sm", "HYDRA_IFACE": "lo"}
# Each allocator is told to keep its memory, so that no step pays for fresh pages.
ALLOCATORS = {
    "": {
        "MALLOC_MMAP_MAX_": "0",
        "MALLOC_TRIM_THRESHOLD_": str(1 << 34),
        "MALLOC_TOP_PAD_": str(1 << 28),
    },
    "tcmalloc": {
        "LD_PRELOAD": str(PEER_PREFIXES["pytorch"] / "lib" / "libtcmalloc_minimal.so"),
        "TCMALLOC_RELEASE_RATE": "0",
    },
    "jemalloc": {
        "LD_PRELOAD": str(PEER_PREFIXES["pytorch"] / "lib" / "libjemalloc.so"),
        "MALLOC_CONF": "oversize_threshold:1,thp:always,dirty_decay_ms:-1,muzzy_decay_ms:-1",
    },
}
# Long enough for torch.compile with an empty cache.
DEADLINE_SECONDS = 900


class TrainerError(Exception):
    pass


@dataclass(frozen=True)
class Measurement:
    images_per_second: float
    peak_rss_mib: float


class Trainer(Protocol):
    def measure(self, seconds: float) -> Measurement: ...


class Process:
    """A child that answers in JSON on standard output, and whose log is shown if it fails."""

    def __init__(self, command: list[str], env: dict[str, str], log: IO[str]) -> None:
        self._log = log
        self._child = subprocess.Popen(
            command,
            env=os.environ | env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            bufsize=0,
            start_new_session=True,
        )
        assert self._child.stdin
        assert self._child.stdout
        self._input, self._output = self._child.stdin, self._child.stdout

    def send(self, line: str) -> None:
        # If the child is gone, the next receive() reports why.
        with contextlib.suppress(BrokenPipeError):
            self._input.write(f"{line}\n".encode())

    def receive(self) -> dict[str, float]:
        text = b""
        while select.select([self._output], [], [], DEADLINE_SECONDS)[0]:
            if not (more := self._output.read(65536)):
                break
            text += more
            with contextlib.suppress(json.JSONDecodeError):
                return dict(json.loads(text))
        self._log.seek(0)
        raise TrainerError("".join(self._log.readlines()[-12:]) or "it gave no answer")

    def end(self) -> None:
        self._input.close()
        for number in (signal.SIGTERM, signal.SIGKILL):
            if self._child.poll() is None:
                os.killpg(self._child.pid, number)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._child.wait(5)
        self._output.close()


@contextlib.contextmanager
def launch(command: list[str], env: dict[str, str]) -> Iterator[Process]:
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        process = Process(command, env, log)
        try:
            yield process
        finally:
            process.end()


@dataclass(frozen=True)
class Covey:
    setting: Setting
    workload: Workload

    def measure(self, seconds: float) -> Measurement:
        command = [str(BIN / "mpirun"), "-n", str(self.setting.processes), str(BIN / "covey")]
        command += ["bench", *self.workload.flags(), "--device", "cpu", "--json"]
        command += ["--threads", str(self.setting.threads), "--seconds", str(seconds)]
        command += ["--precision", "bf16" if self.setting.is_bf16 else "fp32"]
        with launch(command, LOOPBACK) as process:
            answer = process.receive()
        return Measurement(answer["images_per_second"], answer["peak_rss_mib"])


class Peer:
    """Processes that sleep between rounds, so that imports and compilation are paid for once."""

    def __init__(self, processes: list[Process], batch_size: int) -> None:
        self._processes = processes
        self._batch_size = batch_size
        self._step_seconds = max(process.receive()["seconds"] for process in processes)

    def measure(self, seconds: float) -> Measurement:
        steps = max(2, round(seconds / self._step_seconds))
        for process in self._processes:
            process.send(str(steps))
        answers = [process.receive() for process in self._processes]
        self._step_seconds = max(answer["seconds"] for answer in answers) / steps
        peak = max(answer["peak_rss_mib"] for answer in answers)
        return Measurement(self._batch_size / self._step_seconds, peak)


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


def peer_environment(setting: Setting) -> dict[str, str]:
    return ALLOCATORS[setting.allocator] | {
        "PATH": f"{PEER_PREFIXES[setting.trainer] / 'bin'}:{os.environ['PATH']}",
        "OMP_NUM_THREADS": str(setting.threads),
        "MKL_NUM_THREADS": str(setting.threads),
        "CXX": "g++",
        "GLOO_SOCKET_IFNAME": "lo",
        "TORCHINDUCTOR_CACHE_DIR": str(SCRATCH / "inductor"),
        "TF_ENABLE_ONEDNN_OPTS": "1",
        "TF_CPP_MIN_LOG_LEVEL": "2",
        "CUDA_VISIBLE_DEVICES": "",
    }


def peer_command(peer: str, task: str, workload: Workload, prefix: Path | None = None) -> list[str]:
    script = ROOT / "benchmarks" / "peers" / f"{peer}_{task}.py"
    python = (prefix or PEER_PREFIXES[peer]) / "bin" / "python"
    return [str(python), "-E", "-s", str(script), *workload.flags(peer)]


def export_if_needed(workload: Workload) -> None:
    """Has PyTorch write the ONNX file that Covey is to train."""
    if workload.file and not workload.file.exists():
        SCRATCH.mkdir(parents=True, exist_ok=True)
        command = peer_command("pytorch", "export", workload, ROOT / ".env-interop")
        subprocess.run(command, cwd=SCRATCH, stdout=subprocess.DEVNULL, check=True)


@contextlib.contextmanager
def start(setting: Setting, workload: Workload, task: str = "peer") -> Iterator[Trainer]:
    """Gives a trainer that is warmed up and idle. `task` ends the name of a peer's script."""
    if setting.trainer == "covey":
        yield Covey(setting, workload)
        return
    command = peer_command(setting.trainer, task, workload)
    command += ["--threads", str(setting.threads), "--features", *setting.features]
    command += ["--ports", *map(str, free_ports(setting.processes))]
    with contextlib.ExitStack() as stack:
        processes = [
            stack.enter_context(launch([*command, "--rank", str(rank)], peer_environment(setting)))
            for rank in range(setting.processes)
        ]
        yield Peer(processes, workload.batch_size)
