"""Takes a data set to the workers' processes, where its large arrays are mapped, not copied."""

import io
import mmap
import pickle
import sys
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

ALIGNMENT = 64
LEAST_MAPPED_BYTES = 1 << 12
OBJECTS, VALUES = "source.pickle", "source.values"


class Pickled:
    """It refers to the arrays until it is saved."""

    def __init__(self, source: object) -> None:
        self._buffers: list[pickle.PickleBuffer] = []
        self._objects = io.BytesIO()
        Pickler(self._objects, 5, self._is_in_band).dump(source)

    def _is_in_band(self, buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < LEAST_MAPPED_BYTES:
            return True
        self._buffers.append(buffer)
        return False

    def save(self, folder: Path) -> None:
        places = []
        with (folder / VALUES).open("wb") as file:
            for buffer in self._buffers:
                file.write(bytes(-file.tell() % ALIGNMENT))
                places.append((file.tell(), file.tell() + file.write(buffer.raw())))
        with (folder / OBJECTS).open("wb") as file:
            pickle.dump(places, file)
            file.write(self._objects.getbuffer())


def load(folder: Path) -> Any:
    """A page of the arrays is copied only by a worker that writes to it."""
    with (folder / OBJECTS).open("rb") as objects, (folder / VALUES).open("rb") as file:
        places = pickle.load(objects)
        values = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) if places else b"")
        return pickle.load(objects, buffers=[values[begin:end] for begin, end in places])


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
