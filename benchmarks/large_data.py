"""Times training on data that is larger than the job's memory, and on ten times the data."""

import argparse
import contextlib
import json
import os
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from trainers import BIN, LOOPBACK

SAMPLE = (32, 32, 3)
SAMPLE_BYTES = 32 * 32 * 3
HELD = 20_000  # samples that are few enough to be kept in memory
OPEN_FILES = 1024


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benchmarks/run.sh data", description=__doc__)
    add = parser.add_argument
    add("--folder", help="where to write about 10 times --memory (default: TMPDIR)")
    add("--memory", type=int, default=400, help="the job's limit in MiB (default: 400)")
    add("--shards", type=int, default=10_000, help="default: 10000")
    add("--ranks", type=int, default=2, help="default: 2")
    add("--steps", type=int, default=60, help="of one measurement (default: 60)")
    add("--rounds", type=int, default=5, help="default: 5")
    return parser.parse_args()


def write_samples(path: Path, count: int) -> Path:
    random = np.random.default_rng(0)
    with h5py.File(path, "w") as file:
        images = file.create_dataset("images", (count, *SAMPLE), "u1")
        for first in range(0, count, HELD):
            some = min(HELD, count - first)
            images[first : first + some] = random.integers(256, size=(some, *SAMPLE), dtype="u1")
        file["labels"] = random.integers(10, size=count)
    return path


def write_shards(folder: Path, count: int, shards: int) -> Path:
    folder.mkdir()
    for shard in range(shards):
        write_samples(folder / f"{shard}.h5", -(-count // shards))
    return folder


def evict(data: Path) -> None:
    """Takes the files out of the page cache."""
    os.sync()
    for path in data.iterdir() if data.is_dir() else [data]:
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@contextlib.contextmanager
def memory_limit(mib: int) -> Iterator[Path]:
    """A cgroup below this process's own, which also counts the page cache."""
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    own = dict(line.split(":", 2)[1:] for line in lines)
    is_old = "memory" in own
    parent = f"memory{own['memory']}" if is_old else own[""]
    group = Path(f"/sys/fs/cgroup/{parent}/covey-benchmark-{os.getpid()}")
    group.mkdir()
    try:
        (group / ("memory.limit_in_bytes" if is_old else "memory.max")).write_text(f"{mib}M")
        yield group
    finally:
        group.rmdir()


@dataclass
class Measurement:
    images_per_second: float
    seconds: float  # from the launch to the end
    peak_mib: float  # of the largest rank


def train(data: Path, ranks: int, options: list[str], cgroup: Path | None = None) -> Measurement:
    def confine() -> None:
        resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, OPEN_FILES))
        if cgroup:
            (cgroup / "cgroup.procs").write_text(str(os.getpid()))

    run = data.parent / "run"
    command = [str(BIN / "mpirun"), "-n", str(ranks), str(BIN / "covey"), "train", *options]
    command += ["--data", str(data), "--out", str(run), "--overwrite", "--device", "cpu"]
    start = time.monotonic()
    process = subprocess.Popen(
        [*command, "--epochs", "1", "--lr", "0", "--momentum", "0.9"],
        env=os.environ | LOOPBACK,
        stdout=subprocess.DEVNULL,
        preexec_fn=confine,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"error: training on {data} failed")
    epoch = json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])
    return Measurement(epoch["images_per_second"], time.monotonic() - start, usage.ru_maxrss / 1024)


def compare_with_memory(folder: Path, arguments: argparse.Namespace) -> None:
    count = (4 * arguments.memory << 20) // SAMPLE_BYTES + 1
    held = write_samples(folder / "held.h5", HELD)
    large = [
        write_samples(folder / "one-file.h5", count),
        write_shards(folder / f"{arguments.shards}-shards", count, arguments.shards),
    ]
    options = ["--model", "resnet20", "--steps-per-epoch", str(arguments.steps)]
    print(
        f"resnet20 on {count:,} images, cold, in {arguments.memory} MiB; over its speed in memory"
    )
    for data in large:
        ratios = []
        for _ in range(arguments.rounds):
            evict(data)
            with memory_limit(arguments.memory) as cgroup:
                cold = train(data, arguments.ranks, options, cgroup)
            warm = train(held, arguments.ranks, options)
            ratios.append(cold.images_per_second / warm.images_per_second)
        print(
            f"  {data.name}: {statistics.median(ratios):.2f} ({min(ratios):.2f} to "
            f"{max(ratios):.2f}); the start takes {cold.seconds - warm.seconds:.1f} s longer"
        )


def compare_sizes(folder: Path, ranks: int) -> None:
    print("an epoch of mlp")
    for count in (50_000, 500_000):
        epoch = train(write_samples(folder / "sized.h5", count), ranks, ["--model", "mlp"])
        print(f"  {count:,} images: {epoch.seconds:.1f} s, {epoch.peak_mib:.0f} MiB a rank")


def main() -> None:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        compare_sizes(Path(folder), arguments.ranks)
        compare_with_memory(Path(folder), arguments)


if __name__ == "__main__":
    main()
