"""`fit` and `crossval`."""

import contextlib
import itertools
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from covey.commands import Answer, Options
from covey.errors import Stopped, UsageError
from covey.feeding.choice import source_of
from covey.feeding.terms import Terms
from covey.frameworks import model_of, source_to_score
from covey.job import Job
from covey.keras.call import read_call
from covey.keras.model import KerasModel
from covey.meeting import once
from covey.optimizers.choice import optimizer_of
from covey.optimizers.optimizer import Advance
from covey.run import Run
from covey.scratch import PREFIX, remove_abandoned
from covey.script import Script

Folder = str | os.PathLike[str]


def fit(
    model: object,
    x: object,
    y: object = None,
    batch_size: int | None = None,
    epochs: int | None = None,
    *,
    out: Folder | None = None,
    validation: object = None,
    ranks: int | None = None,
    check: bool = True,
    **options: Any,
) -> Run:
    """Trains a keras.Model, a torch.nn.Module, a model in a file or a built-in model.

    `x` and `y` are arrays or tensors, or `x` is the path of data with its targets. The other
    keywords are the options of `covey train`, and for a Keras model the arguments of its `fit` too.
    The trained weights are left in `model`. A call with
    the same `out` continues that run, and one without starts a new run in `runs/`.

    Unless `check` is False, Covey first shows on a few samples that it computes what the model's
    framework does. `resume=True` takes a finished run's weights into a model whose own are new.
    """
    counts = {"batch_size": batch_size, "epochs": epochs}  # in the places that Keras has for them
    options |= {name: count for name, count in counts.items() if count is not None}
    job = job_of(model, x, y, validation, out, ranks, check, options)
    has_weights = False

    def train() -> tuple[Path, tuple[bytes, Advance | None]]:
        nonlocal has_weights
        has_weights = True
        with run_folder(out) as folder:
            return folder, job.train(folder)

    folder, (weights, advance) = once(lambda: "fit", train, lambda: job.outline(out))
    if not has_weights:  # since another task has trained
        job.model.load(weights)
        if advance:
            optimizer_of(job.model).advance(advance)
    run = Run(folder, job.model, ranks)
    job.model.note_history(run.history)
    job.source.note_trained(max((event["step"] for event in run.history), default=0))
    return run


def crossval(
    model: object,
    x: object,
    y: object = None,
    *,
    folds: int = 5,
    out: Folder | None = None,
    ranks: int | None = None,
    check: bool = True,
    **options: Any,
) -> Answer:
    """Trains each fold from the model as it is, and leaves the model so.

    Returns the dictionary of `covey crossval --json`, with the folder as `out`.
    """
    job = job_of(model, x, y, None, out, ranks, check, {"folds": folds, **options})

    def train() -> Answer:
        with run_folder(out) as folder:
            return {**job.cross_validate(folder), "out": str(folder)}

    return once(lambda: "crossval", train, lambda: job.outline(out))


def job_of(
    given: object,
    x: object,
    y: object,
    validation: object,
    out: Folder | None,
    ranks: int | None,
    check: bool,
    keywords: Options,
) -> Job:
    script, options = Script.apart_from(keywords)
    model = model_of(given, script)
    if isinstance(model, KerasModel):
        source, scored, options = read_call(model, x, y, validation, options, out)
    else:
        terms, options = Terms.apart_from(options, "train", out, validation)
        source = source_of(*model.members(x, y), terms=terms)
        scored = source_to_score(model, validation, terms)
    return Job(model, source, scored, ranks, check, options)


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
    for earlier in {scratch.parent for scratch in Path("runs").glob(f"*/{PREFIX}*")}:
        remove_abandoned(earlier)
    now = time.strftime("%Y-%m-%d-%H%M%S")
    for count in itertools.count(1):
        folder = Path("runs", now if count == 1 else f"{now}-{count}").absolute()
        with contextlib.suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
    return folder
