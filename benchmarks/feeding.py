"""Times training from a Dataset that only indexes arrays, against training from those arrays."""

import argparse
import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from trainers import BIN, LOOPBACK

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))

import covey


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benchmarks/run.sh feeding", description=__doc__)
    add = parser.add_argument
    add("--model", default="resnet20", help="default: resnet20")
    add("--type", default="float32", help="of the pixels (default: float32)")
    add("--ranks", type=int, default=1, help="default: 1")
    add("--workers", type=int, help="beside each rank (default: Covey's)")
    add("--steps", type=int, default=40, help="of one measurement (default: 40)")
    add("--rounds", type=int, default=5, help="default: 5")
    return parser.parse_args()


def dataset_of(x: Any, y: Any) -> object:
    class Indexed:
        def __len__(self) -> int:
            return len(x)

        def __getitem__(self, i: int) -> tuple[Any, int]:
            return x[i], y[i]

    return Indexed()


def speed(arguments: argparse.Namespace, x: Any, y: Any = None, **more: Any) -> float:
    """Samples a second in the second epoch, since the first waits for the workers to start."""
    with tempfile.TemporaryDirectory() as out:
        run = covey.fit(
            arguments.model,
            x,
            y,
            out=out,
            epochs=2,
            batch_size=128,
            momentum=0.9,
            ranks=arguments.ranks,
            progress="none",
            **more,
        )
        return float(run.history[-1]["images_per_second"])


def main() -> None:
    arguments = parse_arguments()
    os.environ.update(LOOPBACK, COVEY=str(BIN / "covey"))
    random, count = np.random.default_rng(0), 128 * arguments.steps
    pixels = random.integers(256, size=(count, 32, 32, 3))
    x = (pixels if arguments.type == "uint8" else pixels / 255).astype(arguments.type)
    y = random.integers(10, size=count)
    rounds = [
        (speed(arguments, x, y), speed(arguments, dataset_of(x, y), workers=arguments.workers))
        for _ in range(arguments.rounds)
    ]
    arrays, fed = (statistics.median(speeds) for speeds in zip(*rounds, strict=True))
    print(f"{arguments.model}: {arrays:,.0f} samples/s from arrays, {fed:,.0f} from a Dataset,")
    print(f"which is {fed / arrays:.0%}; the rounds gave", *(f"{b / a:.0%}" for a, b in rounds))


if __name__ == "__main__":
    main()
