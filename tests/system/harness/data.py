"""Tiny seeded data sets, and writers for the formats that Covey reads."""

import gzip
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
from numpy.typing import NDArray

CLASSES = 3


class Samples(NamedTuple):
    images: NDArray[Any]
    labels: NDArray[Any]


def samples(count: int, seed: int = 0, shape: tuple[int, int, int] = (8, 10, 1)) -> Samples:
    """Noise with a bright band whose height gives the class: easy to learn, mirrored or not."""
    random = np.random.default_rng(seed)
    labels = random.permutation(count) % CLASSES
    band = np.arange(shape[0]) * CLASSES // shape[0] == labels[:, None]
    images = random.integers(128, size=(count, *shape)) + 128 * band[:, :, None, None]
    return Samples(images.astype(np.uint8), labels)


def write_hdf5(
    path: Path,
    content: Samples | dict[str, Samples],
    class_names: Sequence[str] = (),
    **storage: object,
) -> Path:
    """Writes samples at the root, or splits in groups. `storage` goes to h5py for the images."""
    groups = content if isinstance(content, dict) else {"": content}
    with h5py.File(path, "w") as file:
        for group, (images, labels) in groups.items():
            file.create_dataset(f"{group}/images", data=images, **storage)
            file[f"{group}/labels"] = labels
        if class_names:
            file["class_names"] = list(class_names)
    return path


def write_idx(folder: Path, splits: dict[str, Samples], *, compressed: bool) -> Path:
    """Writes the four MNIST-style files from the splits `train` and `test`."""
    folder.mkdir()
    for split, prefix in (("train", "train"), ("test", "t10k")):
        images, labels = splits[split]
        for kind, array in (("images", images.squeeze(axis=3)), ("labels", labels)):
            header = bytes([0, 0, 0x08, array.ndim]) + np.array(array.shape, ">u4").tobytes()
            content = header + array.astype(np.uint8).tobytes()
            name = f"{prefix}-{kind}-idx{array.ndim}-ubyte" + (".gz" if compressed else "")
            (folder / name).write_bytes(gzip.compress(content) if compressed else content)
    return folder


def standard_splits() -> dict[str, Samples]:
    """In batches of 8, an epoch has 5 steps, and the last has fewer samples than 3 ranks."""
    return {"train": samples(34, seed=1), "test": samples(13, seed=2)}


def write_matlab(path: Path, variables: dict[str, NDArray[Any] | list[str]]) -> Path:
    """As `save -v7.3` lays a file out. A list of strings becomes a cell array."""
    classes = {"float64": "double", "float32": "single", "bool": "logical"}

    def put(name: str, array: NDArray[Any], matlab_class: str) -> h5py.Dataset:
        dataset = file.create_dataset(name, data=np.atleast_2d(array).T)
        dataset.attrs["MATLAB_class"] = np.bytes_(matlab_class)
        return dataset

    def put_chars(name: str, rows: list[str]) -> h5py.Dataset:
        width = max(map(len, rows))
        return put(name, np.array([list(map(ord, r.ljust(width))) for r in rows], "u2"), "char")

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            if isinstance(value, list):
                cells = [put_chars(f"#refs#/{name}{i}", [t]).ref for i, t in enumerate(value)]
                put(name, np.array(cells, h5py.ref_dtype), "cell")
            elif value.dtype.kind == "U":
                put_chars(name, value.tolist())
            else:
                stored = value.astype("u1") if value.dtype == bool else value
                put(name, stored, classes.get(value.dtype.name, value.dtype.name))
    with path.open("r+b") as raw:
        raw.write(b"MATLAB 7.3 MAT-file, Platform: GLNXA64".ljust(124) + b"\x00\x02IM")
    return path


def read_packed(path: Path) -> dict[str, Any]:
    """Every data set of an HDF5 file by its path, with strings as lists."""
    found: dict[str, Any] = {}

    def take(name: str, item: h5py.Dataset | h5py.Group) -> None:
        if isinstance(item, h5py.Dataset):
            found[name] = item.asstr()[()].tolist() if item.dtype.kind in "SO" else item[()]

    with h5py.File(path) as file:
        file.visititems(take)
    return found
