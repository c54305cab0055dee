"""`fit` and `crossval`."""

import contextlib
import itertools
import os
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from covey.commands import Answer, Command, Options
from covey.errors import Stopped, UsageError
from covey.launchers import choose_launcher, on_this_machine
from covey.meeting import once
from covey.models import Model, model_of
from covey.run import Run, scratch_in
from covey.samples import Samples, as_array, is_path, save_array

Folder = str | os.PathLike[str]


def fit(
    model: object,
    x: object,
    y: object = None,
    *,
    out: Folder | None = None,
    validation: tuple[object, object] | Folder | None = None,
    ranks: int | None = None,
    **options: Any,
) -> Run:
    """Trains a keras.Model, a torch.nn.Module, a model file or a built-in model.

    `x` and `y` are arrays or tensors, or `x` is the path of data with its targets. The other
    keywords are the options of `covey train`. The trained weights are left in `model`. A call with
    the same `out` continues that run, and one without starts a new run in `runs/`.
    """
    job = Job(model_of(model), Samples.of(x, y), samples_to_score(validation), ranks, options)

    def train() -> tuple[Path, bytes | None]:
        with run_folder(out) as folder:
            job.run("train", folder)
            return folder, exported(folder, job.model.export_ending)

    folder, weights = once(lambda: "fit", train)
    if weights is not None:
        job.model.load(weights)
    return Run(folder, job.model, ranks)


def crossval(
    model: object,
    x: object,
    y: object = None,
    *,
    folds: int = 5,
    out: Folder | None = None,
    ranks: int | None = None,
    **options: Any,
) -> Answer:
    """Trains each fold from the model as it is, and leaves the model so.

    Returns the dictionary of `covey crossval --json`, with the folder as `out`.
    """
    job = Job(model_of(model), Samples.of(x, y), None, ranks, {"folds": folds, **options})

    def train() -> Answer:
        with run_folder(out) as folder:
            return {**job.run("crossval", folder), "out": str(folder)}

    return once(lambda: "crossval", train)


@dataclass(frozen=True)
class Job:
    model: Model
    samples: Samples
    validation: Samples | None
    ranks: int | None
    options: Options

    def __post_init__(self) -> None:
        self.model.prepare(self.samples)

    def run(self, name: str, folder: Path) -> Answer:
        command = Command(choose_launcher(self.ranks), name)
        with scratch_in(folder) as scratch:
            options = {
                **self.model.save(scratch, self.samples, self.options),
                **self.model.hand_over(self.samples, scratch / "data"),
                "out": folder,
                **self.options,
            }
            self.model.name_classes(self.samples, scratch / "data")
            if self.validation:
                options["val"] = self.validation.save(scratch / "validation")
                self.model.name_classes(self.validation, scratch / "validation")
            if not is_path(groups := options.get("groups", "")) and groups is not None:
                save_array(scratch / "data", "groups", as_array(groups, "groups"))
                options["groups"] = "groups"
            return command(options)


def samples_to_score(validation: tuple[object, object] | Folder | None) -> Samples | None:
    if validation is None:
        return None
    if is_path(validation):
        return Samples.of(validation)
    if not isinstance(validation, tuple | list) or len(validation) != 2:
        raise UsageError("validation must be a pair (x, y), or a path")
    return Samples.of(*validation)


@contextlib.contextmanager
def run_folder(out: Folder | None) -> Iterator[Path]:
    """That of `out`, or a new one. It is not left behind empty."""
    try:
        folder = new_folder() if out is None else Path(out).absolute()
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot make the folder {error.filename}: {error.strerror}") from None
    try:
        yield folder
    except (KeyboardInterrupt, Stopped):
        if out is None:
            print(f"The same call with out={str(folder)!r} continues.", file=sys.stderr)
        raise
    finally:
        with contextlib.suppress(OSError):
            folder.rmdir()


def new_folder() -> Path:
    now = time.strftime("%Y-%m-%d-%H%M%S")
    for count in itertools.count(1):
        folder = Path("runs", now if count == 1 else f"{now}-{count}").absolute()
        with contextlib.suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
    return folder


def exported(folder: Path, ending: str | None) -> bytes | None:
    if ending is None:
        return None
    with scratch_in(folder) as scratch:
        path = scratch / f"trained{ending}"
        Command(on_this_machine(1), "export", folder)({"out": path})
        return path.read_bytes()
