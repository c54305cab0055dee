"""Times a Hessian-vector product in Covey and by PyTorch's double backward, on the same cores."""

import argparse
import dataclasses
import itertools
import os
import random
import statistics
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from compare import processor
from probe import peer_version
from settings import Setting, layouts
from trainers import BIN, LOOPBACK, TrainerError, launch, start
from workloads import WORKLOADS, Workload

# The networks that take IDX files' one channel.
NETWORKS = [name for name, workload in WORKLOADS.items() if workload.shape == "28,28,1"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benchmarks/run.sh hessian", description=__doc__)
    add = parser.add_argument
    add("--network", choices=NETWORKS, default="mnist-cnn", help="default: mnist-cnn")
    add("--samples", type=int, default=10000, help="of one product (default: 10000)")
    add("--cores", type=int, default=2, help="use the first N allowed cores (default: 2)")
    add("--rounds", type=int, default=3, help="default: 3")
    add("--seconds", type=float, default=2, help="of one measurement of PyTorch (default: 2)")
    add("--batch-sizes", type=int, nargs="+", default=[64, 128, 256, 512], help="for each process")
    arguments = parser.parse_args()
    if not 1 <= arguments.cores <= (allowed := len(os.sched_getaffinity(0))):
        parser.error(f"--cores must be from 1 to {allowed} here")
    if min(arguments.samples, arguments.rounds, arguments.seconds, *arguments.batch_sizes) <= 0:
        parser.error("counts and times must be positive")
    return arguments


def prepare(folder: Path, network: str, samples: int) -> None:
    """Writes random images as IDX files, and a run that has taken one step on them."""
    pixels = random.Random(0).randbytes(samples * 28 * 28)
    labels = bytes(sample % 10 for sample in range(samples))
    for split in ("train", "t10k"):
        header = struct.pack(">4I", 0x803, samples, 28, 28)
        (folder / f"{split}-images-idx3-ubyte").write_bytes(header + pixels)
        header = struct.pack(">2I", 0x801, samples)
        (folder / f"{split}-labels-idx1-ubyte").write_bytes(header + labels)
    command = [str(BIN / "covey"), "train", "--model", network, "--data", str(folder)]
    command += ["--out", str(folder / "run"), "--epochs", "1", "--steps-per-epoch", "1"]
    subprocess.run(command, env=os.environ | LOOPBACK, stdout=subprocess.DEVNULL, check=True)


def covey_seconds(folder: Path, ranks: int) -> float:
    """The mean of two whole products, the cold first one included."""
    command = [str(BIN / "mpirun"), "-n", str(ranks), str(BIN / "covey"), "hessian"]
    command += [str(folder / "run"), "--data", str(folder), "--trace", "--trace-probes", "2"]
    command += ["--device", "cpu", "--threads", "1", "--overwrite", "--json"]
    with launch(command, LOOPBACK) as process:
        return process.receive()["seconds_per_product"]


def best_of_pytorch(arguments: argparse.Namespace) -> tuple[Setting, Workload]:
    rates = {}
    for layout, features, batch in itertools.product(
        layouts(arguments.cores), [(), ("channels-last",)], arguments.batch_sizes
    ):
        setting = Setting("pytorch", *layout, features)
        workload = dataclasses.replace(WORKLOADS[arguments.network], batch_size=batch * layout[0])
        with start(setting, workload, task="hessian") as peer:
            rate = rates[setting, workload] = peer.measure(arguments.seconds / 2).images_per_second
        print(f"  probe  {setting!s:<26} batch {batch:<5}{rate:>8,.0f} images/s", file=sys.stderr)
    return max(rates, key=lambda choice: rates[choice])


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def main() -> None:
    arguments = parse_arguments()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: arguments.cores])
    setting, workload = best_of_pytorch(arguments)
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as folder, start(setting, workload, task="hessian") as peer:
        prepare(Path(folder), arguments.network, arguments.samples)
        for _ in range(arguments.rounds):
            ours.append(covey_seconds(Path(folder), arguments.cores))
            theirs.append(arguments.samples / peer.measure(arguments.seconds).images_per_second)

    print(f"{arguments.cores} cores of {processor()}; pytorch {peer_version('pytorch')}")
    print(f"seconds for a product of {arguments.network} over {arguments.samples:,} images")
    print(f"  covey {arguments.cores}x1: {spread(ours)}")
    print(f"  {setting}, batch {workload.batch_size // setting.processes}: {spread(theirs)}")
    print(f"ratio: {spread([b / a for a, b in zip(ours, theirs, strict=True)])}")


if __name__ == "__main__":
    try:
        main()
    except TrainerError as error:
        sys.exit(f"error: a trainer failed:\n{error}")
