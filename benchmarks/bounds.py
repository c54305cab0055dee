"""Prints the time of each layer in a training step beside its bound, the largest gaps first.

The bound is the longer of its arithmetic at a core's peak and its bytes at the memory's rate.
"""

import argparse
import json
import math
import multiprocessing
import os
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from tables import markdown
from trainers import BIN, LOOPBACK, export_if_needed
from workloads import WORKLOADS, Workload

STAGES = ("forward_ms", "backward_data_ms", "backward_weights_ms")
# Convolutions do the work of these as they load and store, so they need no time at all.
FREE = {"activation", "add", "batch_norm", "concat", "group_norm", "instance_norm", "multiply"}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benchmarks/run.sh bounds", description=__doc__)
    add = parser.add_argument
    add("--networks", nargs="+", choices=WORKLOADS, default=["resnet20"], help="default: resnet20")
    add("--precision", choices=["fp32", "bf16"], default="fp32", help="default: fp32")
    add("--ranks", type=int, default=2, help="default: 2")
    add("--rounds", type=int, default=3, help="of which each layer's fastest counts (default: 3)")
    add("--lines", type=int, default=12, help="for each network (default: 12)")
    return parser.parse_args()


@dataclass(frozen=True)
class Core:
    """What one core does in a millisecond, while the other ranks' do the same."""

    multiply_adds: float
    bytes: float


def fastest(work: Callable[[], object]) -> float:
    def milliseconds() -> float:
        start = time.perf_counter()
        work()
        return 1e3 * (time.perf_counter() - start)

    return min(milliseconds() for _ in range(20))


def measure_core(_: int) -> Core:
    import numpy as np  # here, once its threads are limited

    square = np.ones((1536, 1536), np.float32)
    source, target = np.ones((2, 1 << 25), np.float32)
    return Core(
        len(square) ** 3 / fastest(lambda: square @ square),
        2 * source.nbytes / fastest(lambda: np.negative(source, out=target)),
    )


def measure_cores(count: int) -> Core:
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    with multiprocessing.get_context("spawn").Pool(count) as pool:
        cores = pool.map(measure_core, range(count), chunksize=1)
    return Core(max(core.multiply_adds for core in cores), max(core.bytes for core in cores))


def covey(ranks: int, *words: str) -> Any:
    command = [str(BIN / "mpirun"), "-n", str(ranks), str(BIN / "covey"), *words, "--json"]
    done = subprocess.run(command, env=os.environ | LOOPBACK, capture_output=True, check=True)
    return json.loads(done.stdout)


@dataclass
class Kind:
    """The layers of one type and size."""

    layers: list[str] = field(default_factory=list)
    taken: float = 0
    arithmetic: float = 0
    memory: float = 0

    @property
    def bound(self) -> float:
        return max(self.arithmetic, self.memory)


def kinds_of(workload: Workload, core: Core, arguments: argparse.Namespace) -> list[Kind]:
    options = [*workload.flags(), "--precision", arguments.precision, "--device", "cpu"]
    rounds = [
        covey(arguments.ranks, "bench", *options, "--threads", "1", "--seconds", "1")["layers"]
        for _ in range(arguments.rounds)
    ]
    times = [{layer["name"]: sum(layer[s] for s in STAGES) for layer in each} for each in rounds]
    samples = math.ceil(workload.batch_size / arguments.ranks)
    value_bytes = 2 if arguments.precision == "bf16" else 4
    kinds: dict[tuple[object, ...], Kind] = {}
    for layer in covey(1, "summary", *workload.flags())["layers"]:
        is_free = layer["type"] in FREE
        size = () if is_free else (*layer["shape"], layer["input_values"], layer["multiply_adds"])
        kind = kinds.setdefault((layer["type"], *size), Kind())
        kind.layers.append(layer["name"])
        kind.taken += min(each.get(layer["name"], 0) for each in times)
        if is_free:
            continue
        # Forward reads x and writes y. Backward reads x and dy, and writes dx.
        values = samples * (3 * layer["input_values"] + 2 * math.prod(layer["shape"]))
        kind.arithmetic += 3 * samples * layer["multiply_adds"] / core.multiply_adds
        kind.memory += (value_bytes * values + 3 * 4 * layer["parameters"]) / core.bytes
    return sorted(kinds.values(), key=lambda kind: kind.bound - kind.taken)


def table(kinds: list[Kind], lines: int) -> str:
    def row(name: str, taken: float, bound: float, limit: str) -> list[str]:
        return [
            name,
            f"{taken:.1f}",
            f"{bound:.1f}",
            limit,
            f"{taken / bound:.1f}" if bound else "",
        ]

    rows = [
        row(
            kind.layers[0] + (f" and {len(kind.layers) - 1} like it" if kind.layers[1:] else ""),
            kind.taken,
            kind.bound,
            "" if not kind.bound else "memory" if kind.memory > kind.arithmetic else "arithmetic",
        )
        for kind in kinds[:lines]
    ]
    total = row("all", sum(kind.taken for kind in kinds), sum(kind.bound for kind in kinds), "")
    return markdown([["layers", "ms", "bound", "by", "times the bound"], *rows, total])


def main() -> None:
    arguments = parse_arguments()
    core = measure_cores(arguments.ranks)
    print(f"A core has {core.multiply_adds / 5e5:.0f} GFLOP/s and {core.bytes / 1e6:.1f} GB/s.")
    for name in arguments.networks:
        export_if_needed(WORKLOADS[name])
        kinds = kinds_of(WORKLOADS[name], core, arguments)
        print(f"\n{name}\n\n{table(kinds, arguments.lines)}", flush=True)


if __name__ == "__main__":
    main()
