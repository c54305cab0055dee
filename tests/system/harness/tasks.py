"""A small data set for each kind of task, and models that suit them."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from harness.recipe import MODELS

Arrays = dict[str, NDArray[Any]]

WHOLE = MODELS / "pooled.toml"
PER_PIXEL = MODELS / "per-pixel.toml"
MASK_LABELS = np.array([0, 7, 255], np.uint8)


def blocks(count: int, shape: tuple[int, ...], seed: int = 0, side: int = 3) -> NDArray[Any]:
    """Maps of 0, 1 and 2 that stay the same for `side` pixels, and differ in their shares."""
    random = np.random.default_rng(seed)
    coarse = random.random((count, *(-(-length // side) for length in shape)))
    maps = np.digitize((coarse.T ** random.uniform(0.4, 2.5, count)).T, [0.4, 0.7])
    for axis in range(1, maps.ndim):
        maps = maps.repeat(side, axis)
    return maps[(slice(None), *map(slice, shape))]


def task_arrays(task: str, count: int, shape: tuple[int, ...] = (8, 10), seed: int = 0) -> Arrays:
    """Noisy pictures of such maps, with targets that follow from them."""
    maps = blocks(count, shape, seed)
    images = maps + np.random.default_rng(seed).normal(0, 0.4, maps.shape)
    shares = np.stack([(maps == k).reshape(count, -1).mean(1) for k in range(3)], 1)
    targets = {
        "classes": shares.argmax(1),
        "binary": (shares[:, 0] > 0.4).astype(int),
        "labels": (shares > 0.25).astype(np.uint8),
        "value": 100 + 40 * shares[:, 0] + 0.123,
        "values": 100 + shares * [40, 3, 0.5],
        "masks": MASK_LABELS[maps],
        "maps": np.stack([maps * 1.5, 0.25 - maps], -1),
    }
    return {"images": images[..., None].astype(np.float32), "labels": targets[task]}


def write_task(path: Path, task: str, shape: tuple[int, ...] = (8, 10)) -> Path:
    """With the splits train and val."""
    with h5py.File(path, "w") as file:
        for seed, (split, count) in enumerate({"train": 34, "val": 23}.items()):
            file.create_group(split).update(task_arrays(task, count, shape, seed))
    return path


def options_for(task: str) -> dict[str, Any]:
    """What a `Trainer` must change to learn it."""
    model = PER_PIXEL if task in ("masks", "maps") else WHOLE
    has_values = task in ("value", "values", "maps")
    return {"model": model, "augment": None, "standardize": has_values, "lr": 0.1}
