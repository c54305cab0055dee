"""What is wrong with a file of arrays is named, with the file."""

import pickle
import zipfile

import h5py
import numpy as np
import pytest

from harness.arrays import flat, hdf5, npz, one_hot
from harness.data import samples
from harness.launch import numbers_in
from harness.recipe import MODELS

X, Y = samples(34, shape=(8, 10, 3))
BRIEF = {"model": MODELS / "linear.toml", "epochs": 1}


def with_value(array, place, value):
    changed = array.astype("f4")
    changed[place] = value
    return changed


def arrays(write=npz, **named):
    return lambda path: write(path, named)


def edited(make, edit):
    def write(path):
        make(path)
        path.write_bytes(edit(path.read_bytes()))

    return write


def never_written(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("images", (2**30, 200, 200, 3), "u1", chunks=(1, 200, 200, 3))
        file.create_dataset("labels", (2**30,), "i8", chunks=(1024,))


def unknown_filter(path):
    with h5py.File(path, "w") as file:
        images = file.create_dataset("x", X.shape, "u1", compression=400, allow_unknown_filter=True)
        images.id.write_direct_chunk((0, 0, 0, 0), b"packed")
        file["y"] = Y


def boastful_npz(path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (2**31, 2**31, 2**31)}
    with zipfile.ZipFile(path, "w") as archive, archive.open("x.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, header)


def flip_a_byte(content):
    return content[:999] + bytes([content[999] ^ 1]) + content[1000:]


FAULTS = {
    "unknown-names": (arrays(arr_0=X, arr_1=Y), ["--images", "arr_0", "(34, 8, 10, 3) uint8"]),
    "no-labels": (arrays(hdf5, x=X, kinds=Y), ["--labels", "kinds"]),
    "two-candidates": (arrays(x=X, data=X, y=Y), ["'x'", "'data'", "--images"]),
    "ambiguous": (arrays(x=X[:, :3], y=Y), ["--layout nhwc", "--layout nchw"]),
    "no-channel-axis": (arrays(x=np.zeros((34, 5, 6, 7)), y=Y), ["--layout"]),
    "flat-colour": (arrays(x=flat(X[:, :, :8]), y=Y), ["--layout nchw", "8x8x3"]),
    "flat-oblong": (arrays(x=flat(X), y=Y), ["--layout", "240"]),
    "nan": (arrays(hdf5, x=with_value(X, (29, 3), np.nan), y=Y), ["NaN", "image 29"]),
    "infinity": (arrays(x=with_value(X, 7, -np.inf), y=Y), ["infinite", "image 7"]),
    "complex": (arrays(x=X.astype("c8"), y=Y), ["c8"]),
    "no-images": (arrays(x=X[:0], y=Y[:0]), ["no images"]),
    "too-many-labels": (arrays(x=X[:30], y=one_hot(Y)), ["30", "34"]),
    "none-hot": (arrays(x=X, y=with_value(one_hot(Y), 8, 0)), ["one-hot", "sample 8"]),
    "pickled-labels": (arrays(x=X, y=Y.astype(str).astype(object)), ["pickled", "y.npy"]),
    "pickle": (lambda path: path.write_bytes(pickle.dumps((X, Y))), ["pickled"]),
    "empty-matlab": (lambda path: path.write_bytes(b"MATLAB 5.0 MAT-file".ljust(200)), ["damaged"]),
    "empty": (lambda path: path.touch(), ["empty"]),
    "cut-npz": (edited(arrays(x=X, y=Y), lambda content: content[:-300]), ["cut short"]),
    "cut-hdf5": (edited(arrays(hdf5, x=X, y=Y), lambda content: content[:-300]), ["cut short"]),
    "flipped-bit": (edited(arrays(x=X, y=Y), flip_a_byte), ["x.npy", "damaged"]),
    "never-written": (never_written, ["written"]),
    "unknown-filter": (unknown_filter, ["filter 400"]),
    "boastful-header": (boastful_npz, ["promises"]),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_named_with_its_file(covey, tmp_path, name):
    write, facts = FAULTS[name]
    write(tmp_path / "theirs")
    ranks = 3 if name == "nan" else 1
    error = covey("train", data="theirs", out="run", ranks=ranks, status=2, **BRIEF).error
    assert all(fact in error for fact in ["theirs", *facts]), error


def test_an_option_that_does_not_fit_is_refused(covey, tmp_path):
    npz(tmp_path / "d.npz", {"x": X, "y": Y})

    def error(**options):
        return covey("pack", "d.npz", out="packed.h5", status=2, **options).error

    assert "'pics'" in error(images="pics")
    assert "'tags'" in error(labels="tags")
    assert "'nhhc'" in error(layout="nhhc")
    assert "does not fit" in error(layout="nh9wc")
    assert {3, 34} <= set(numbers_in(error(layout="hwcn")))
