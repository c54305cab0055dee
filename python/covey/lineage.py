"""What a run folder knows of the model objects that were trained in it.

A script may draw new weights at each start, so the program is told to go on whatever they are. It
is decided here whether a run that is finished belongs to the model.
"""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from covey.commands import Options
from covey.errors import UsageError

RECORD = "python.json"


class Lineage:
    def __init__(self, folder: Path, weights: str, options: Options) -> None:
        """`weights` is the digest of the model's, and `options` are the caller's."""
        self.folder, self._weights = folder, weights
        self._job = os.environ.get("SLURM_JOB_ID")
        self._record = record_in(self.folder)
        self._is_same_job = self._job in self._record["jobs"]
        is_requeued = self._is_same_job and "SLURM_RESTART_COUNT" in os.environ
        self._starts_again = bool(options.get("overwrite")) and not is_requeued
        self._resumes = bool(options.get("resume"))
        runs = [] if self._starts_again else begun_runs(folder)
        fold = options.get("fold")
        self.continues = any(not fold or run.name == f"fold-{fold}" for run in runs)
        self.stored = settings_in(runs[0] / "run.toml") if runs else {}
        self.is_of_earlier_release = bool(runs) and not (folder / RECORD).exists()
        self.notes: dict[str, Any] = self._record.get("notes", {}) if runs else {}
        """What the model had to note of the call that began the run."""

    @contextlib.contextmanager
    def launching(self, notes: dict[str, Any]) -> Iterator[None]:
        """Writes the record first, since the launch may be killed. A refusal takes that back."""
        before, self.notes = record_in(self.folder), notes
        self._add([] if self.continues else [self._weights])
        try:
            yield
        except UsageError:
            self._write(before)
            raise
        if self._starts_again:
            self._write({"weights": [], "jobs": []})
            self._add([self._weights])

    def require_result_is_the_models(self, has_trained: bool) -> None:
        is_confirmed = self._resumes or self._is_same_job or self.is_of_earlier_release
        if self._is_stranger() and not has_trained and not is_confirmed:
            raise UsageError(
                f"the run in {self.folder} is finished, and the model's weights are none that it "
                "began with or handed back. Give another out= to train this model, resume=True to "
                "take the run's result for it, or overwrite=True to discard the run"
            )

    def note_handed_back(self, weights: str) -> None:
        self._add([weights])

    def _is_stranger(self) -> bool:
        return self.continues and self._weights not in self._record["weights"]

    def _add(self, weights: list[str]) -> None:
        record = record_in(self.folder)
        more = {"weights": weights, "jobs": [self._job] if self._job else []}
        lists = {key: sorted({*record[key], *more[key]}) for key in more}
        self._write({**lists, "notes": self.notes} if self.notes else lists)

    def _write(self, record: dict[str, Any]) -> None:
        if self.is_of_earlier_release or record == record_in(self.folder):
            return
        if not any(record.values()):
            (self.folder / RECORD).unlink()
            return
        write_whole(self.folder / RECORD, json.dumps(record))


def write_whole(file: Path, text: str) -> None:
    """A kill leaves the old text or the new."""
    partial = file.with_name(f"{file.name}.{os.getpid()}.partial")
    with partial.open("w") as stream:
        stream.write(text)
        stream.flush()
        os.fsync(stream.fileno())
    partial.replace(file)


def record_in(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / RECORD).read_text()))
    except (OSError, ValueError):
        return {"weights": [], "jobs": []}


def begun_runs(folder: Path) -> list[Path]:
    """It, or its folds, if they have saved anything."""
    runs = [folder, *sorted(folder.glob("fold-*"))]
    return [run for run in runs if (run / "model.h5").exists() or any(run.glob("checkpoints/*.h5"))]


def settings_in(file: Path) -> dict[str, str]:
    """Those of a run.toml or a `config=` that are a number, a word or the start of a path."""
    try:
        text = file.read_text()
    except (OSError, ValueError):
        return {}
    return dict(re.findall(r"""(?m)^\s*([\w-]+)\s*=\s*["']?([\w./+-]+)""", text))
