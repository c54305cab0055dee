"""What the peers' scripts share: their options, and how compare.py asks them for timings.

A worker warms up and answers with the time of one step. Then, for each number on standard input,
it runs that many steps and answers again. An answer is a line of JSON on standard output.
"""

import argparse
import json
import resource
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

WARM_UP_STEPS = 2
LEARNING_RATE = 0.001


@dataclass(frozen=True)
class Options:
    model: str
    shape: tuple[int, ...]
    classes: int
    batch_size: int
    optimizer: str
    momentum: float
    threads: int
    features: list[str]
    ports: list[int]
    rank: int

    @property
    def processes(self) -> int:
        return len(self.ports)

    @property
    def local_batch_size(self) -> int:
        return len(range(self.rank, self.batch_size, self.processes))


def parse_options(features: list[str]) -> Options:
    parser = argparse.ArgumentParser()
    add = parser.add_argument
    add("--model", required=True)
    add("--shape", type=lambda text: tuple(map(int, text.split(","))), required=True)
    add("--classes", type=int, default=10)
    add("--batch-size", type=int, default=128, help="global")
    add("--optimizer", choices=["sgd", "adam"], default="sgd")
    add("--momentum", type=float, default=0.0)
    add("--threads", type=int, default=1)
    add("--features", nargs="*", choices=features, default=[])
    add("--ports", nargs="+", type=int, default=[0], help="a free loopback port for each process")
    add("--rank", type=int, default=0)
    return Options(**vars(parser.parse_args()))


def serve(run_steps: Callable[[int], None]) -> None:
    """`run_steps` must return only when the steps have finished."""

    def answer(steps: int) -> None:
        start = time.perf_counter()
        run_steps(steps)
        seconds = time.perf_counter() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(json.dumps({"seconds": seconds, "peak_rss_mib": peak}), flush=True)

    run_steps(WARM_UP_STEPS)
    answer(1)
    for line in sys.stdin:
        answer(int(line))
