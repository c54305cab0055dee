"""Passes an iterable's batches to the ranks through files; src/data/feeding/spool.cpp reads them.

Each file is named after its step. The chief writes the step that it needs into `wanted`.
"""

import collections
import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from covey.batches import Batch
from covey.errors import Error

MOST_AHEAD, MOST_BYTES = 32, 1 << 28
STEPS_BEHIND = 3  # that other ranks may be, or that the chief looks back

Encode = Callable[[Batch, int, int], list[bytes | memoryview]]


class Ended(Exception):
    """The program has."""


class Spool:
    def __init__(self, folder: Path, batches: Iterator[tuple[Batch, int]], encode: Encode) -> None:
        """Each batch comes with the count of epochs that are over after it."""
        self._folder, self._batches, self._encode = folder, batches, encode
        self._is_ended = threading.Event()
        self._written: collections.deque[int] = collections.deque()
        self._error: BaseException | None = None

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        self._folder.mkdir()
        for name in ("wanted", "read"):
            (self._folder / name).touch()
        thread = threading.Thread(target=self._run, name="covey-spool", daemon=True)
        thread.start()
        try:
            yield
        except Error as ending:
            if self._error is None or "the script could not read" not in str(ending):
                raise
            raise self._error from self._error.__cause__
        finally:
            self._is_ended.set()
            thread.join(2)  # the user's code may hang

    def _run(self) -> None:
        try:
            self._feed()
        except Ended:
            pass
        except BaseException as error:
            self._error = error
            with contextlib.suppress(OSError):
                (self._folder / "failed").touch()

    def _feed(self) -> None:
        """An epoch is begun only once it is wanted, which is after the callbacks of the last."""
        step = self._wait_for(0)
        ahead, epoch = 0, self._skip(step)
        while True:
            self._wait_for(step - ahead)
            batch, epochs_done = next(self._batches)
            size = self._write(step, self._encode(batch, step, epochs_done))
            ahead = min(MOST_AHEAD, 2 + MOST_BYTES // size) if epochs_done == epoch else 0
            step, epoch = step + 1, epochs_done

    def _skip(self, count: int) -> int:
        """Returns the epochs that are then over. The waiting ranks see that it is alive."""
        epoch, told = 0, 0.0
        for step in range(count):
            epoch = next(self._batches)[1]
            if self._is_ended.is_set():
                raise Ended
            if time.monotonic() > told + 0.2:
                (self._folder / "read").write_text(str(step))
                told = time.monotonic()
        return epoch

    def _wait_for(self, step: int) -> int:
        """Until that one or a later one is wanted, which it returns."""
        nap = 0.001
        while (wanted := int((self._folder / "wanted").read_text() or -1)) < max(step, 0):
            if self._is_ended.wait(nap):
                raise Ended
            nap = min(0.02, 1.5 * nap)
        while self._written and self._written[0] < wanted - STEPS_BEHIND:
            (self._folder / str(self._written.popleft())).unlink()
        if self._is_ended.is_set():
            raise Ended
        return wanted

    def _write(self, step: int, pieces: list[bytes | memoryview]) -> int:
        partial = self._folder / "partial"
        with partial.open("wb") as file:
            size = sum(map(file.write, pieces))
        partial.rename(self._folder / str(step))
        self._written.append(step)
        return size
