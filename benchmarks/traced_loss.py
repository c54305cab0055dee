"""Times a U-Net with a loss that is traced from Python, against the same loss built in."""

import argparse
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional

from tables import spread
from trainers import BIN, LOOPBACK

HERE = Path(__file__).resolve().parent
sys.path[:0] = [str(HERE.parent / "python"), str(HERE / "peers")]

import covey  # noqa: E402
import pytorch_networks  # noqa: E402

SIDE, BATCH = 128, 8


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benchmarks/run.sh traced-loss", description=__doc__)
    add = parser.add_argument
    add("--classes", type=int, default=2, help="default: 2")
    add("--ranks", type=int, default=2, help="default: 2")
    add("--steps", type=int, default=10, help="of one epoch (default: 10)")
    add("--rounds", type=int, default=3, help="default: 3")
    return parser.parse_args()


def dice_and_cross_entropy(logits: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
    p = logits.softmax(1)
    wanted = functional.one_hot(masks, logits.shape[1]).permute(0, 3, 1, 2)
    dice = (2 * (p * wanted).sum((2, 3)) + 1e-5) / ((p + wanted).sum((2, 3)) + 1e-5)
    return functional.cross_entropy(logits, masks) + 1 - dice.mean()


def speed(arguments: argparse.Namespace, loss: Any) -> float:
    """Samples a second in the fastest of four epochs."""
    torch.manual_seed(0)
    count = BATCH * arguments.steps
    images = torch.rand(count, 1, SIDE, SIDE)
    masks = torch.randint(arguments.classes, (count, SIDE, SIDE))
    network = pytorch_networks.build("unet-batch-norm", (SIDE, SIDE, 1), arguments.classes)
    with tempfile.TemporaryDirectory() as out:
        run = covey.fit(
            network,
            images,
            masks,
            loss=loss,
            out=out,
            epochs=4,
            batch_size=BATCH,
            ranks=arguments.ranks,
            progress="none",
        )
        return max(float(epoch["images_per_second"]) for epoch in run.history)


def main() -> None:
    arguments = parse_arguments()
    os.environ.update(LOOPBACK, COVEY=str(BIN / "covey"))
    pairs = {
        "cross-entropy": functional.cross_entropy,
        "dice+cross-entropy": dice_and_cross_entropy,
    }
    for name, traced in pairs.items():
        costs = [speed(arguments, name) / speed(arguments, traced) for _ in range(arguments.rounds)]
        print(f"{name}: traced, a step takes {spread(costs)} times as long", flush=True)


if __name__ == "__main__":
    main()
