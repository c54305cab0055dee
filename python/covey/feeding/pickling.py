"""Takes a data set to the workers' processes, where its large arrays are mapped, not copied."""

import io
import mmap
import pickle
from pathlib import Path
from typing import Any

ALIGNMENT = 64
LEAST_MAPPED_BYTES = 1 << 12
OBJECTS, VALUES = "source.pickle", "source.values"


class Pickled:
    """It refers to the arrays until it is saved."""

    def __init__(self, source: object) -> None:
        from covey.feeding.pickler import Pickler  # only this needs cloudpickle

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
