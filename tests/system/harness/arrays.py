"""Saves and reshapes arrays with the calls that people use."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def hdf5(path: Path, arrays: dict[str, Array], **storage: object) -> Path:
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            text = array.dtype.kind == "U"
            file.create_dataset(name, data=array.astype(object) if text else array, **storage)
    return path


def npz(path: Path, arrays: dict[str, Array], save: Callable[..., None] = np.savez) -> Path:
    with path.open("wb") as file:
        save(file, **arrays)
    return path


def flat(images: Array) -> Array:
    return images.reshape(len(images), -1)


def one_hot(labels: Array) -> Array:
    return np.eye(3, dtype="f4").take(labels, axis=0)
