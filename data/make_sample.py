"""Cuts fashion-mnist-sample.h5 from the full set, which `data/fetch.sh` puts beside this file."""

import argparse
import gzip
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

HERE = Path(__file__).parent
SPLITS = {"train": ("train", 6000), "test": ("t10k", 1000)}
CLASS_NAMES = [
    "T-shirt/top",
    "Trouser",
    "Pullover",
    "Dress",
    "Coat",
    "Sandal",
    "Shirt",
    "Sneaker",
    "Bag",
    "Ankle boot",
]


def read_idx(path: Path) -> NDArray[np.uint8]:
    content = gzip.decompress(path.read_bytes())
    dimensions = content[3]
    shape = np.frombuffer(content, ">u4", count=dimensions, offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", type=Path, default=HERE / "fashion-mnist")
    source = parser.parse_args().source

    with h5py.File(HERE / "fashion-mnist-sample.h5", "w") as file:
        file["class_names"] = CLASS_NAMES
        for split, (prefix, count) in SPLITS.items():
            images = read_idx(source / f"{prefix}-images-idx3-ubyte.gz")[:count, :, :, np.newaxis]
            file.create_dataset(
                f"{split}/images",
                data=images,
                chunks=(500, *images.shape[1:]),
                compression="gzip",
                compression_opts=9,
            )
            file[f"{split}/labels"] = read_idx(source / f"{prefix}-labels-idx1-ubyte.gz")[:count]


if __name__ == "__main__":
    main()
