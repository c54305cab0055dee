"""Gives Covey the faults of tests/system/faults."""

import contextlib
import fcntl
from collections.abc import Iterator
from pathlib import Path

from harness.launch import BIN, Covey

PRELOAD = {"LD_PRELOAD": str(BIN.parent / "lib" / "libcovey-faults.so")}


class FaultyDisk:
    """A folder on which all that `covey` launches can be given trouble."""

    def __init__(self, folder: Path, covey: Covey) -> None:
        self.folder = folder
        folder.mkdir(exist_ok=True)
        covey.env |= PRELOAD | {"COVEY_FAULTY_DISK": str(folder)}

    @contextlib.contextmanager
    def being(self, trouble: str) -> Iterator[None]:
        """`trouble` is full, stalled or remembers."""
        switch = self.folder.with_suffix(f".{trouble}")
        with switch.open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            try:
                yield
            finally:
                switch.unlink()
