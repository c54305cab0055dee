"""The float32 safetensors that go to the program and come back."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from covey.arrays import Array

LENGTH_BYTES = 8


def header_of(contents: bytes) -> tuple[dict[str, Any], int]:
    """It, and where it ends."""
    end = LENGTH_BYTES + int.from_bytes(contents[:LENGTH_BYTES], "little")
    return json.loads(contents[LENGTH_BYTES:end]), end


def metadata_of(contents: bytes) -> dict[str, str]:
    return dict(header_of(contents)[0]["__metadata__"])


def decode(contents: bytes) -> dict[str, Array]:
    header, start = header_of(contents)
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
