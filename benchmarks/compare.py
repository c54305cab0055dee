"""Times Covey, PyTorch and TensorFlow in turn on the same cores, and prints the ratios."""

import argparse
import contextlib
import dataclasses
import json
import os
import sys
from pathlib import Path

from chart import chart
from probe import finalists, finalists_in_bf16, peer_version
from settings import Setting, changes_to_try
from tables import Rounds, rate_table, ratio_table
from trainers import PEER_PREFIXES, TrainerError, export_if_needed, start
from workloads import WORKLOADS, Workload


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benchmarks/run.sh", description=__doc__)
    add = parser.add_argument
    add("--networks", nargs="+", choices=WORKLOADS, default=list(WORKLOADS), help="default: all")
    add("--peers", nargs="*", choices=PEER_PREFIXES, default=list(PEER_PREFIXES), help="or none")
    add("--cores", type=int, default=2, help="use the first N allowed cores (default: 2)")
    add("--rounds", type=int, default=3, help="default: 3")
    add("--seconds", type=float, default=2, help="of one measurement (default: 2)")
    add("--probe", action="store_true", help="try all of the peers' settings again")
    add(
        "--no-compilers", action="store_true", help="leave out torch.compile and XLA, slow to start"
    )
    add(
        "--one-core",
        action="store_true",
        help="also time Covey on one rank, with one thread and with all",
    )
    add("--out", type=Path, metavar="FILE", help="write every measurement as JSON")
    add("--chart", type=Path, metavar="FILE", help="draw the speeds as SVG")
    arguments = parser.parse_args()
    if not 1 <= arguments.cores <= (allowed := len(os.sched_getaffinity(0))):
        parser.error(f"--cores must be from 1 to {allowed} here")
    if arguments.rounds < 1 or arguments.seconds <= 0:
        parser.error("--rounds and --seconds must be positive")
    return arguments


def choose_settings(workload: Workload, arguments: argparse.Namespace) -> list[Setting]:
    cores = arguments.cores
    settings = [Setting("covey", cores, 1), Setting("covey", cores, 1, ("bf16",))]
    if arguments.one_core and cores > 1:
        settings = [Setting("covey", 1, 1), Setting("covey", 1, cores), *settings]
    seconds, compilers, afresh = arguments.seconds, not arguments.no_compilers, arguments.probe
    for peer in (peer for peer in workload.peers if peer in arguments.peers):
        changes = changes_to_try(peer, compilers=compilers)
        best = finalists(Setting(peer, cores, 1), changes, workload, seconds, afresh=afresh)
        settings += best
        if peer == "pytorch":
            settings += finalists_in_bf16(
                best[0], workload, seconds, compilers=compilers, afresh=afresh
            )
    return settings


def race(workload: Workload, settings: list[Setting], rounds: int, seconds: float) -> Rounds:
    results: Rounds = {setting: [] for setting in settings}
    with contextlib.ExitStack() as stack:
        trainers = {setting: stack.enter_context(start(setting, workload)) for setting in settings}
        for number in range(1, rounds + 1):
            # Every other round runs backwards, so that a drift in the machine favours nobody.
            for setting in settings if number % 2 else reversed(settings):
                results[setting].append(trainers[setting].measure(seconds))
                rate = results[setting][-1].images_per_second
                print(f"  round {number} {setting!s:<45}{rate:>10,.0f} images/s", file=sys.stderr)
    return results


def write_json(path: Path, results: dict[str, Rounds]) -> None:
    rows = [
        {"network": network, "round": number, **dataclasses.asdict(setting), **vars(measurement)}
        for network, rounds in results.items()
        for setting, measurements in rounds.items()
        for number, measurement in enumerate(measurements, start=1)
    ]
    path.write_text(json.dumps(rows, indent=2) + "\n")


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, os.uname().machine)


def main() -> None:
    arguments = parse_arguments()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: arguments.cores])
    results = {}
    for network in arguments.networks:
        print(network, file=sys.stderr)
        export_if_needed(WORKLOADS[network])
        settings = choose_settings(WORKLOADS[network], arguments)
        results[network] = race(WORKLOADS[network], settings, arguments.rounds, arguments.seconds)
        # A run of all the networks takes most of an hour, and may be cut short.
        if arguments.out:
            write_json(arguments.out, results)
        if arguments.chart:
            arguments.chart.write_text(chart(results))

    versions = [f"{peer} {peer_version(peer)}" for peer in arguments.peers]
    facts = [f"{arguments.cores} cores of {processor()}", f"{arguments.rounds} rounds", *versions]
    print("; ".join(facts), rate_table(results), ratio_table(results), sep="\n\n")


if __name__ == "__main__":
    try:
        main()
    except TrainerError as error:
        sys.exit(f"error: a trainer failed:\n{error}")
