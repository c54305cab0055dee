"""Pickles a script's classes and functions by value, and what lies in files by its name."""

import mmap
import sys
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np


class Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        torch, h5py = sys.modules.get("torch"), sys.modules.get("h5py")
        if isinstance(value, np.memmap):
            return reduced_map(value)
        if torch and type(value) is torch.Tensor and is_like_numpys(value):
            return torch.from_numpy, (value.numpy(force=True),)
        if h5py and isinstance(value, h5py.Dataset | h5py.Group):
            return reduced_hdf5(value)
        return super().reducer_override(value)


def is_like_numpys(tensor: Any) -> bool:
    is_plain = not (tensor.is_sparse or tensor.is_quantized or tensor.requires_grad)
    return is_plain and not str(tensor.dtype).startswith(("torch.bfloat", "torch.float8"))


def reduced_map(array: "np.memmap[Any, Any]") -> Any:
    """A view of a map knows only the offset of the whole."""
    whole: Any = array
    while isinstance(whole.base, np.ndarray):
        whole = whole.base
    is_in_file = isinstance(whole.base, mmap.mmap) and array.mode != "c"
    if not is_in_file or not array.filename or not Path(array.filename).exists():
        return np.asarray, (np.asarray(array),)
    if array.mode != "r":
        whole.flush()
    offset = whole.offset + array.ctypes.data - whole.ctypes.data
    return mapped_array, (array.filename, array.shape, array.dtype, offset, array.strides)


def mapped_array(path: str, shape: Any, dtype: Any, offset: int, strides: Any) -> Any:
    # A private map of a file that is larger than memory would be refused.
    return np.ndarray(shape, dtype, np.memmap(path, mode="r"), offset, strides)


def reduced_hdf5(node: Any) -> Any:
    file = node.file
    if not Path(file.filename).is_file():
        raise TypeError(f"the HDF5 file {file.filename} is not on disk")
    if file.mode != "r":
        file.flush()
    is_file = isinstance(node, sys.modules["h5py"].File)
    return opened_hdf5, (str(Path(file.filename).absolute()), None if is_file else node.name)


def opened_hdf5(path: str, name: str | None) -> Any:
    import h5py

    file = h5py.File(path, "r", locking=False)  # the script may have it open to write
    return file if name is None else file[name]
