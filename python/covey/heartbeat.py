"""Shows processes on other nodes that a folder is still in use."""

import contextlib
import os
import threading
from collections.abc import Iterator
from pathlib import Path

HEARTBEAT_SECONDS = 1
SILENCE_SECONDS = 90  # more than NFS takes a file to be unchanged without asking


@contextlib.contextmanager
def beating(folder: Path) -> Iterator[None]:
    """Keeps touching it."""
    done = threading.Event()

    def beat() -> None:
        while not done.wait(HEARTBEAT_SECONDS):
            with contextlib.suppress(OSError):
                os.utime(folder)

    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    try:
        yield
    finally:
        done.set()
        heart.join()
