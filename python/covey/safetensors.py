"""The float32 safetensors that go to the program and come back."""

import json
from pathlib import Path

import numpy as np

from covey.arrays import Array

LENGTH_BYTES = 8


def decode(contents: bytes) -> dict[str, Array]:
    start = LENGTH_BYTES + int.from_bytes(contents[:LENGTH_BYTES], "little")
    header = json.loads(contents[LENGTH_BYTES:start])
    header.pop("__metadata__", None)
    values = memoryview(contents)[start:]
    return {
        name: np.frombuffer(values[slice(*entry["data_offsets"])], "<f4").reshape(entry["shape"])
        for name, entry in header.items()
    }


def write(path: Path, arrays: dict[str, Array], metadata: dict[str, str]) -> None:
    header: dict[str, object] = {"__metadata__": metadata}
    end = 0
    for name, array in arrays.items():
        start, end = end, end + 4 * array.size
        header[name] = {"dtype": "F32", "shape": array.shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    with path.open("wb") as file:
        file.write(len(text).to_bytes(LENGTH_BYTES, "little") + text)
        for array in arrays.values():
            file.write(array.astype("<f4", copy=False).tobytes())
