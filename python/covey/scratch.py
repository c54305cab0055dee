"""Folders for what the program is handed. One that a killed call leaves goes with the next call."""

import contextlib
import fcntl
import os
import shutil
import socket
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from covey.heartbeat import SILENCE_SECONDS, beating

PREFIX = ".python-"


@contextlib.contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    """All nodes see the run's folder, but not each other's /tmp."""
    place = folder if os.access(folder, os.W_OK) else Path(tempfile.gettempdir())
    with contextlib.ExitStack() as stack:
        with locked(place):  # so that no other call sees the new folder before its lock
            scratch = Path(tempfile.mkdtemp(f"@{socket.gethostname()}", PREFIX, place))
            stack.enter_context(locked(scratch))
        stack.callback(remove_abandoned, place)
        stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        stack.enter_context(beating(scratch))
        remove_abandoned(place)
        yield scratch


def remove_abandoned(folder: Path) -> None:
    with contextlib.suppress(OSError), locked(folder):
        for scratch in folder.glob(f"{PREFIX}*/"):
            with contextlib.suppress(OSError):
                if is_abandoned(scratch):
                    shutil.rmtree(scratch)


def is_abandoned(scratch: Path) -> bool:
    """A folder's lock holds only on its own node, and not on every file system."""
    is_local = scratch.name.partition("@")[2] in ("", socket.gethostname())
    with locked(scratch, fcntl.LOCK_NB) as is_free:
        return (is_local and is_free) or time.time() - scratch.stat().st_mtime > SILENCE_SECONDS


@contextlib.contextmanager
def locked(folder: Path, flags: int = 0) -> Iterator[bool]:
    """Gives False if the file system has no locks. Raises if it may not wait for another's."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | flags)
            has_lock = True
        except BlockingIOError:
            raise
        except OSError:
            has_lock = False
        yield has_lock
    finally:
        os.close(descriptor)
