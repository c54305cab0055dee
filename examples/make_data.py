"""Makes the examples' data from the bundled Fashion-MNIST sample.

usage: make_data.py regression|segmentation OUT.npz
"""

import sys
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

SAMPLE = Path(__file__).parent.parent / "data" / "fashion-mnist-sample.h5"
GARMENT, CANVAS = 28, 48
SHOES = (5, 7, 9)

Array = NDArray[Any]
random = np.random.default_rng(0)


def background(count: int) -> Array:
    return random.integers(0, 60, (count, CANVAS, CANVAS), np.uint8)


def paste(canvas: Array, garment: Array) -> tuple[Array, Array]:
    """Puts it somewhere. Returns its top left corner, and which pixels it covers."""
    top, left = corner = random.integers(0, CANVAS - GARMENT + 1, 2)
    covered = np.zeros(canvas.shape, bool)
    covered[top : top + GARMENT, left : left + GARMENT] = garment > 30
    canvas[covered] = garment[garment > 30]
    return corner, covered


def regression(garments: Array, _labels: Array) -> tuple[Array, Array]:
    """Where is the garment, and how many pixels does it cover?"""
    images = background(len(garments))
    values = []
    for canvas, garment in zip(images, garments, strict=True):
        corner, covered = paste(canvas, garment)
        values.append([*(corner + (GARMENT - 1) / 2), covered.sum()])
    return images, np.array(values)


def segmentation(garments: Array, labels: Array) -> tuple[Array, Array]:
    """Which pixels are shoes, and which are other things to wear?"""
    images = background(len(garments) // 2)
    masks = np.zeros_like(images)
    for i, (garment, label) in enumerate(zip(garments, labels, strict=True)):
        _, covered = paste(images[i // 2], garment)
        masks[i // 2, covered] = 2 if label in SHOES else 1
    return images, masks


def main(task: str, out: str) -> None:
    make, names = {
        "regression": (regression, ["row", "column", "area"]),
        "segmentation": (segmentation, ["background", "clothes", "shoes"]),
    }[task]
    arrays: dict[str, Any] = {"class_names": np.array(names)}
    with h5py.File(SAMPLE) as file:
        for source, split, count in (("train", "train", 3000), ("test", "val", 300)):
            pair = make(file[source]["images"][:count, :, :, 0], file[source]["labels"][:count])
            arrays[f"x_{split}"], arrays[f"y_{split}"] = pair
    np.savez(out, **arrays)


if __name__ == "__main__":
    main(*sys.argv[1:])
