"""A run folder, and what can be done with the model in it."""

import contextlib
import json
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from covey.commands import Answer, Command, Options
from covey.launchers import choose_launcher
from covey.meeting import once
from covey.models import Model
from covey.samples import Array, Samples

Result = TypeVar("Result")


@contextlib.contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    """For what the program is handed. All nodes see the run's folder, but not each other's /tmp."""
    place = folder if os.access(folder, os.W_OK) else None
    with tempfile.TemporaryDirectory(
        prefix=".python-", dir=place, ignore_cleanup_errors=True
    ) as name:
        yield Path(name)


class Run:
    """What `fit` returns. `Run("runs/a")` opens an earlier one.

    The keywords of its methods are the options of the commands `eval`, `predict` and `hessian`, and
    `ranks`.
    """

    def __init__(
        self, out: str | os.PathLike[str], model: Model | None = None, ranks: int | None = None
    ) -> None:
        self.out = Path(out).absolute()
        self._model = model or Model(out)
        self._ranks = ranks

    def __repr__(self) -> str:
        return f"covey.Run({str(self.out)!r})"

    def __fspath__(self) -> str:
        return str(self.out)

    @property
    def history(self) -> list[dict[str, Any]]:
        """The epoch events of metrics.jsonl."""
        events = map(json.loads, (self.out / "metrics.jsonl").read_text().splitlines())
        return [event for event in events if event["event"] == "epoch"]

    @property
    def fingerprint(self) -> str | None:
        """Of the weights that the last launch ended with."""
        events = map(json.loads, (self.out / "report.journal.jsonl").read_text().splitlines())
        ends = [str(event["fingerprint"]) for event in events if event["event"] == "end"]
        return ends[-1] if ends else None

    def evaluate(self, x: object, y: object = None, **options: Any) -> Answer:
        """The loss and the scores, as in `covey eval --json`."""
        return self._ask("eval", Samples.of(x, y), options, lambda command, _: command({}))

    def predict(self, x: object, **options: Any) -> Array:
        """The probabilities, values or masks of `covey predict`."""

        def predictions(command: Callable[[Options], Answer], scratch: Path) -> Array:
            command({"out": scratch / "predictions.npy"})
            return np.asarray(np.load(scratch / "predictions.npy"))

        return self._model.arranged(self._ask("predict", Samples.of(x), options, predictions))

    def hessian(self, x: object, y: object = None, **options: Any) -> Answer:
        """The curvature of the loss, as in `covey hessian --json`."""
        return self._ask("hessian", Samples.of(x, y), options, lambda command, _: command({}))

    def _ask(
        self,
        name: str,
        samples: Samples,
        options: dict[str, Any],
        use: Callable[[Callable[[Options], Answer], Path], Result],
    ) -> Result:
        """Has `use` run the command, which knows of the samples and the options already."""
        ranks = options.pop("ranks", self._ranks)

        def work() -> Result:
            command = Command(choose_launcher(ranks), name, self.out)
            with scratch_in(self.out) as scratch:
                given = {**self._model.hand_over(samples, scratch / "data"), **options}
                return use(lambda more: command({**given, **more}), scratch)

        return once(lambda: f"{name}-{samples.checksum()}", work)
