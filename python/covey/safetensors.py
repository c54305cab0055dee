"""Reads the float32 safetensors that the program exports."""

import json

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
