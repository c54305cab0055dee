"""Passes a model, or refuses it."""

import contextlib
import time
from pathlib import Path
from typing import NoReturn

from covey.check.comparison import Comparison
from covey.check.generators import generators_restored
from covey.check.probe import Probe
from covey.check.twin import Twin
from covey.commands import Options, is_quiet
from covey.errors import UsageError
from covey.launchers import Launcher
from covey.sources import Source


def check(twin: Twin, source: Source, options: Options, launcher: Launcher, scratch: Path) -> None:
    """Refuses a model that Covey would not train as its framework does."""
    start = time.monotonic()
    try:
        probe = Probe.take(source, {**options, "plain": twin.is_plain}, launcher, scratch)
    except UsageError:
        # A habit leaves a graph that makes no sense, and says better what is wrong.
        habit = None
        with contextlib.suppress(Exception), generators_restored():
            habit = twin.habit(None)
        if habit:
            refuse(twin, habit)
        raise
    try:
        with generators_restored():
            problem = twin.habit(probe.inputs) or Comparison(twin, probe).problem()
    except Exception as error:
        failure = f"the model fails in {twin.framework} on {probe.samples} samples: {error!r}"
        raise UsageError(f"{failure}. check=False trains without trying that") from error
    if problem:
        refuse(twin, problem)
    if is_quiet(options):
        return
    print(
        f"check   passed: the loss, gradients and outputs of {probe.samples} samples are "
        f"{twin.framework}'s ({time.monotonic() - start:.1f} s)",
        flush=True,
    )


def refuse(twin: Twin, problem: str) -> NoReturn:
    raise UsageError(
        f"Covey would not train this model as {twin.framework} does: {problem}. Nothing was "
        "trained. check=False trains Covey's version of the model all the same"
    ) from None
