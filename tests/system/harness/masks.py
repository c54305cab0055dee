"""Images whose pixels are their own classes, and a model that reads those off."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from harness.arrays import Array
from harness.launch import Covey, Result
from harness.pictures import save_picture

READ_OFF = 'layers = [{ type = "conv", filters = "outputs", kernel = 1 }]'


def classes_of(shape: Sequence[int], seed: int = 0) -> Array:
    """Three classes in blocks of two pixels along each axis."""
    coarse = np.random.default_rng(seed).integers(3, size=[side // 2 for side in shape])
    return np.kron(coarse, np.ones([2] * len(shape), int)).astype("u1")


def write_pairs(
    root: Path,
    shapes: Sequence[Sequence[int]],
    ending: str = "png",
    labels: Any = (0, 1, 2),
    mask_ending: str | None = None,
    affine: Array | None = None,
) -> list[Array]:
    """The pixels of each image are its classes. Returns the masks."""
    masks = []
    for i, shape in enumerate(shapes):
        classes = classes_of(shape, i)
        masks.append(np.asarray(labels, np.min_scalar_type(np.max(labels)))[classes])
        save_picture(root / f"images/{i}.{ending}", classes, affine)
        save_picture(root / f"masks/{i}.{mask_ending or ending}", masks[-1], affine)
    return masks


def train_read_off(covey: Covey, axes: int, data: str = "packed.h5", **options: Any) -> Result:
    """Trains, at a rate of 0, a model that gives each pixel the class that is its value."""
    (covey.cwd / "model.toml").write_text(READ_OFF)
    with h5py.File(covey.cwd / "init.h5", "w") as file:
        file["weights/conv1.weight"] = np.array([0, 20, 40], "f4").reshape(3, 1, *[1] * axes)
        file["weights/conv1.bias"] = np.array([0, -10, -40], "f4")
    usual: dict[str, Any] = {"model": "model.toml", "init": "init.h5", "lr": 0, "epochs": 1}
    return covey("train", data=data, out="run", **usual | {"pixel_scale": 1} | options)


def rows_in(packed: dict[str, Any], name: str) -> list[Array]:
    """The samples of a packed array, whether or not they differ in size."""
    if (shapes := packed.get(f"{name}_shapes")) is None:
        return list(packed[name])
    parts = np.split(packed[name], np.cumsum(shapes.prod(axis=1))[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
