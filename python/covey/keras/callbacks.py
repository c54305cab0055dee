"""Keras's callbacks, which are called as its own `fit` would call them."""

import importlib
import os
from pathlib import Path
from typing import Any

from covey.arrays import checksum_of
from covey.epochs.callbacks import Callback, Epoch, is_a
from covey.epochs.hooks import is_number
from covey.epochs.state import Attributes
from covey.errors import UsageError
from covey.history import note_added
from covey.keras.batch_hooks import is_default, refusal, watches_batches
from covey.keras.model import KerasModel

# The program does their work: it stops at NaN, continues a run, and shows its progress.
NEEDLESS = ("TerminateOnNaN", "BackupAndRestore", "ProgbarLogger")
# These change as a callback gets ready. Keras turns the sign of `min_delta` in each new object.
SETTINGS = ("min_delta", "append", "append_header")
PLACES = ("filename", "filepath", "log_dir")


def adapted(callbacks: list[Any], model: KerasModel, fold: str) -> list[Callback]:
    if any(is_a(each, "SwapEMAWeights") for each in callbacks):
        raise UsageError("SwapEMAWeights is not taken; ema= validates with the averaged weights")
    wanted = [each for each in callbacks if type(each).__name__ not in NEEDLESS]
    if wanted and not any(is_a(each, "History") for each in wanted):
        wanted.append(importlib.import_module("keras").callbacks.History())
    for each in wanted if fold else ():
        move_files(each, fold)
    kinds = [CsvLogger if is_a(each, "CSVLogger") else KerasCallback for each in wanted]
    found: list[Callback] = [kind(each, model) for kind, each in zip(kinds, wanted, strict=True)]
    if model.tallies:
        found.insert(0, Settler(model))
    return [*found, Recorder(model)] if found and not fold else found


def move_files(callback: Any, fold: str) -> None:
    """Into a folder of the fold's own."""
    for name in vars(callback).keys() & PLACES:
        if isinstance(place := getattr(callback, name), str | Path):
            folder = Path(place).parent / fold
            folder.mkdir(parents=True, exist_ok=True)
            setattr(callback, name, type(place)(folder / Path(place).name))


class KerasCallback(Callback):
    def __init__(self, callback: Any, model: KerasModel) -> None:
        self._callback, self._model = callback, model
        self._attributes = Attributes(None)
        self._logs: dict[str, Any] = {}
        self.name = type(callback).__name__
        monitors_validation = str(getattr(callback, "monitor", "")).startswith("val_")
        self.steers = monitors_validation and not is_a(callback, "ModelCheckpoint")
        self.wishes = frozenset({"weights", "finish"})
        if not is_default(callback.on_epoch_begin):
            self.wishes |= {"begin"}
        if watches_batches(callback):
            self.wishes |= {"losses"}

    def launch(self, question: dict[str, Any], state: Any) -> None:
        """Hooks that may open something are called again, and then the state is put back."""
        callback, model = self._callback, self._model.model
        epochs = self._model.first_epoch + question["epochs"]
        steps = question["steps_per_epoch"] or None
        callback.set_model(model)
        callback.set_params({"verbose": 0, "epochs": epochs, "steps": steps})
        if is_a(callback, "History"):
            model.history = callback
        model.stop_training = False
        self._attributes = Attributes(callback, SETTINGS)
        callback.on_train_begin({})
        self._attributes.load_state_dict(state or {})
        if question["has_begun"]:
            kept = self._attributes.copy()
            self.begin(question)
            self._attributes.load_state_dict(kept)

    def begin(self, question: dict[str, Any]) -> None:
        self._callback.on_epoch_begin(self._model.first_epoch + question["event"]["epoch"], {})

    def end(self, question: dict[str, Any], epoch: Epoch) -> None:
        logs = self._logs = self._shared_logs(question)
        before = set(logs)
        if "losses" in self.wishes:
            self._tell_batches(question)
        if scores := {k.removeprefix("val_"): v for k, v in logs.items() if k.startswith("val_")}:
            self._callback.on_test_begin({})
            self._callback.on_test_batch_begin(0, {})
            self._callback.on_test_batch_end(0, scores)  # as if all were one batch
            self._callback.on_test_end(scores)
        self._callback.on_epoch_end(self._model.first_epoch + epoch["epoch"] - 1, logs)
        epoch.update({key: logs[key] for key in logs.keys() - before})
        if self._model.model.stop_training:
            self._model.model.stop_training = False  # for other folds
            epoch.stop()

    def finish(self, question: dict[str, Any]) -> None:
        self._callback.on_train_end(self._logs or self._shared_logs(question))

    def state(self) -> Any:
        return self._attributes.state_dict()

    def _shared_logs(self, question: dict[str, Any]) -> dict[str, Any]:
        """Each callback finds what those before it have added."""
        if "logs" not in question:
            question["logs"] = self._model.logs(question["event"])
        logs: dict[str, Any] = question["logs"]
        return logs

    def _tell_batches(self, question: dict[str, Any]) -> None:
        """Late, and with only the mean loss so far. So they must change nothing."""
        before, losses = self._mark(), question["losses"]
        for batch, loss in enumerate(losses, max(question["steps_per_epoch"] - len(losses), 0)):
            self._callback.on_train_batch_begin(batch, {})
            self._callback.on_train_batch_end(batch, {"loss": loss})
        if self._mark() != before:
            raise refusal(self._callback)

    def _mark(self) -> str:
        model = self._model.model
        rate = getattr(getattr(model, "optimizer", None), "learning_rate", 0)
        weights = (variable.numpy() for variable in self._model.variables().values())
        return checksum_of(model.stop_training, float(rate), *weights)


class Settler(Callback):
    """Adds the tallies of the epoch's training to its logs."""

    name = "Settler"
    wishes = frozenset({"weights"})

    def __init__(self, model: KerasModel) -> None:
        self._model = model

    def end(self, question: dict[str, Any], epoch: Epoch) -> None:
        scores = {name: tally.settle() for name, tally in self._model.tallies.items()}
        question["logs"] = {**scores, **self._model.logs(question["event"])}
        epoch.update({f"train_{name}": score for name, score in scores.items()})


class Recorder(Callback):
    """Keeps what the callbacks before it have added to the logs, for the run's history."""

    name = "Recorder"

    def __init__(self, model: KerasModel) -> None:
        self._model = model

    def end(self, question: dict[str, Any], epoch: Epoch) -> None:
        logs, own = question["logs"], self._model.logs(question["event"])
        added = {k: float(v) for k, v in logs.items() if k not in own and is_number(v)}
        note_added(self._model.folder, epoch["epoch"], added)


class CsvLogger(KerasCallback):
    """A continued run goes on after the last row that was saved."""

    def launch(self, question: dict[str, Any], state: Any) -> None:
        logger, appends = self._callback, self._callback.append
        size, attributes = state or (0, None)
        if size := min(size, self._size()):
            os.truncate(logger.filename, size)
        logger.append, logger.append_header = appends or size > 0, True
        super().launch(question, attributes)
        logger.append = appends

    def state(self) -> Any:
        return self._size(), super().state()

    def close(self) -> None:
        if self._callback.csv_file is not None:
            self._callback.csv_file.close()

    def _size(self) -> int:
        file = Path(self._callback.filename)
        return file.stat().st_size if file.exists() else 0
