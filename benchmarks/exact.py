"""Times training with --exact against training without, in turn."""

import argparse
import statistics

from trainers import BIN, LOOPBACK, launch
from workloads import WORKLOADS


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benchmarks/run.sh exact", description=__doc__)
    add = parser.add_argument
    usual = ["resnet20", "small-vgg", "resnet18", "mnist-cnn", "mlp"]
    add("--networks", nargs="+", choices=WORKLOADS, default=usual)
    add("--parts", type=int, help="default: Covey's")
    add("--ranks", type=int, default=2, help="default: 2")
    add("--rounds", type=int, default=15, help="default: 15")
    add("--seconds", type=float, default=0.5, help="of one measurement (default: 0.5)")
    add("more", nargs="*", help="options for both, after --")
    return parser.parse_args()


def speed(options: list[str], arguments: argparse.Namespace) -> float:
    command = [str(BIN / "mpirun"), "-n", str(arguments.ranks), str(BIN / "covey"), "bench"]
    command += [*options, "--device", "cpu", "--json", "--seconds", str(arguments.seconds)]
    with launch(command + arguments.more, LOOPBACK) as process:
        return process.receive()["images_per_second"]


def main() -> None:
    arguments = parse_arguments()
    exact = f"--exact={arguments.parts}" if arguments.parts else "--exact"
    for name in arguments.networks:
        usual = WORKLOADS[name].flags()
        ratios = [
            speed([*usual, exact], arguments) / speed(usual, arguments)
            for _ in range(arguments.rounds)
        ]
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print(f"{name}: {statistics.median(ratios):.2f} ({spread})", flush=True)


if __name__ == "__main__":
    main()
