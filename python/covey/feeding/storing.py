"""Writes one pass over some batches as arrays, for what needs the same samples more than once."""

import contextlib
import math
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import numpy as np

from covey.arrays import Array, save_array
from covey.batches import Batch
from covey.errors import UsageError
from covey.feeding.deliveries import Form

HEADER_BYTES = 256


def store(folder: Path, form: Form, batches: Iterable[Batch]) -> None:
    """It holds one batch in memory at a time."""
    room = shutil.disk_usage(folder).free // 2
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context((folder / f"{f.name}.npy").open("wb")) for f in form.fields]
        for file in files:
            file.seek(HEADER_BYTES)
        shapes: list[list[tuple[int, ...]]] = [[] for _ in files]
        for number, batch in enumerate(batches, 1):
            arrays = form.of_batch(batch, f"batch {number}")
            for file, array, own in zip(files, arrays, shapes, strict=True):
                room -= file.write(array.tobytes())
                own += [array.shape[1:]] * len(array)
            if room < 0:
                raise UsageError(
                    f"{number} batches have taken half of the free space of {folder.parents[1]}. "
                    "If they never end, give their number as validation_steps= or steps="
                )
        for field, file, array, own in zip(form.fields, files, arrays, shapes, strict=True):
            if len(set(own)) == 1:
                write_header(file, array, (len(own), *own[0]))
            else:
                write_header(file, array, (sum(map(math.prod, own)),))
                save_array(folder, f"{field.name}_shapes", own)


def write_header(file: BinaryIO, rows: Array, shape: tuple[int, ...]) -> None:
    facts = {"descr": rows.dtype.str, "fortran_order": False, "shape": shape}
    opening = np.lib.format.magic(1, 0)
    length = HEADER_BYTES - len(opening) - 2
    file.seek(0)
    file.write(opening + length.to_bytes(2, "little") + f"{facts!r:{length - 1}}\n".encode())
