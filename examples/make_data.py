"""Makes the data of the examples and of the manual from the bundled Fashion-MNIST sample.

usage: make_data.py photos|scans|regression|segmentation|series|volumes OUT
"""

import sys
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray
from PIL import Image

SAMPLE = Path(__file__).parent.parent / "data" / "fashion-mnist-sample.h5"
GARMENT, CANVAS = 28, 48
SHOES = {5: "sandal", 7: "sneaker", 9: "boot"}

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


def series(garments: Array, labels: Array) -> tuple[Array, Array]:
    """Is it a shoe, by its width and its brightness from top to bottom?"""
    outline = np.stack([(garments > 30).mean(axis=2), garments.mean(axis=2) / 255], axis=2)
    return outline.astype(np.float32), np.isin(labels, list(SHOES)).astype(int)


def volumes(garments: Array, _labels: Array) -> tuple[Array, Array]:
    """Which voxels belong to a garment, which is some slices thick?"""
    garments = garments[::30]
    scans = random.integers(0, 60, (len(garments), 16, GARMENT, GARMENT), np.uint8)
    masks = np.zeros_like(scans)
    for scan, mask, garment in zip(scans, masks, garments, strict=True):
        first = random.integers(0, 10)
        mask[first : first + 6] = garment > 30
        scan[first : first + 6] += garment // 2
    return scans, masks


def read(split: str, count: int) -> tuple[Array, Array]:
    with h5py.File(SAMPLE) as file:
        return file[split]["images"][:count, :, :, 0], file[split]["labels"][:count]


def save(pixels: Array, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def write_photos(out: Path) -> None:
    """A folder for each kind of shoe, and one more of each in the folder `new` beside `out`."""
    for i, (garment, label) in enumerate(zip(*read("train", 4000), strict=True)):
        if label in SHOES:
            save(garment, out / SHOES[label] / f"{i:04}.png")
    garments, labels = read("test", 100)
    for label, name in SHOES.items():
        save(garments[labels == label][0], out.parent / "new" / f"{name}.png")


def write_scans(out: Path) -> None:
    for i, (image, mask) in enumerate(zip(*segmentation(*read("train", 500)), strict=True)):
        save(image, out / "images" / f"{i:03}.png")
        save(mask, out / "masks" / f"{i:03}.png")


def write_arrays(task: str, out: Path) -> None:
    make, names = {
        "regression": (regression, ["row", "column", "area"]),
        "segmentation": (segmentation, ["background", "clothes", "shoes"]),
        "series": (series, ["other", "shoe"]),
        "volumes": (volumes, ["background", "garment"]),
    }[task]
    arrays: dict[str, Any] = {"class_names": np.array(names)}
    for source, split, count in (("train", "train", 3000), ("test", "val", 300)):
        arrays[f"x_{split}"], arrays[f"y_{split}"] = make(*read(source, count))
    np.savez(out, **arrays)


def main(kind: str, out: str) -> None:
    if write := {"photos": write_photos, "scans": write_scans}.get(kind):
        write(Path(out))
    else:
        write_arrays(kind, Path(out))


if __name__ == "__main__":
    main(*sys.argv[1:])
