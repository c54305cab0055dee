"""All that a call gives to be done between epochs, from the options to the last answer."""

import contextlib
import copy
import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from covey.commands import Answer, Listener, Options
from covey.epochs.callbacks import Callback, Plain, Plateau, is_a
from covey.epochs.conversation import Question, conversation
from covey.epochs.hooks import Hooks
from covey.epochs.live import LiveModel
from covey.epochs.metrics import Scorer, named, spelling
from covey.errors import UsageError
from covey.models import FrameworkModel, Model
from covey.sources import Source


class Steering:
    def __init__(self, model: Model, scored: Source, options: Options, has_folds: bool) -> None:
        """It comes after the model's `save`. The samples to score are among those of `scored`."""
        self._live = live = live_model(model)
        self._options, self._has_folds = options, has_folds
        self._scorer = Scorer({**live.own_metrics(), **named(model.script.metrics)}, live, scored)
        self._callbacks = self._adapted(given_callbacks(model))
        self._hooks: dict[str, Hooks] = {}

    def options(self) -> Options:
        """Those that shape the run."""
        metrics = self._scorer.metrics
        names, options = list(metrics), dict[str, object]()
        if isinstance(monitor := self._options.get("monitor"), str):
            name = monitor.partition(":")[0].removeprefix("val_")
            if name in metrics and ":" not in monitor:
                options["monitor"] = spelling(name, metrics[name])
            if name not in metrics and ":" in monitor and self._callbacks:
                names.append(name)  # which a callback may add
        if any(callback.steers for callback in self._callbacks):
            options["steered"] = True
        return {**options, "script_scores": names} if names else options

    @contextlib.contextmanager
    def answering(self, scratch: Path) -> Iterator[Listener | None]:
        """Leaves the model and the optimiser as they were."""
        if not self._callbacks and not self._scorer.metrics:
            yield None
            return
        live = self._live
        weights, rates = live.weights(), live.rates()
        try:
            with conversation(scratch, self._wishes(), self._reply) as listener:
                yield listener
        finally:
            live.set_weights(weights)
            live.set_rates(rates)
            for hooks in self._hooks.values():
                hooks.close()

    def _wishes(self) -> set[str]:
        wishes = {wish for callback in self._callbacks for wish in callback.wishes}
        if not isinstance(self._live.model, FrameworkModel):
            wishes.discard("weights")
        return {"launch", "end", *wishes, *self._scorer.wishes()}

    def _reply(self, question: Question) -> Answer:
        fold = f"fold-{question['fold']}" if self._has_folds else ""
        if fold not in self._hooks:
            given = given_callbacks(self._live.model)
            callbacks = self._adapted(self._copies(given), fold) if fold else self._callbacks
            self._hooks[fold] = Hooks(callbacks, self._scorer, self._live)
        if fold:
            question["event"]["fold"] = question["fold"]
        return self._hooks[fold].reply(question)

    def _copies(self, given: list[Any]) -> list[Any]:
        """Functions and methods stay as they are, and the copies share the model and optimiser."""
        model = self._live.model
        shared = [model.model, model.script.optimizer, *filter(inspect.isroutine, given)]
        try:
            return copy.deepcopy(given, {id(thing): thing for thing in shared})
        except Exception as error:
            raise UsageError(f"each fold needs its own copy of the callbacks: {error}") from error

    def _adapted(self, given: list[Any], fold: str = "") -> list[Callback]:
        callbacks: list[Callback] = []
        of_keras = [each for each in given if hasattr(each, "on_epoch_end")]
        for each in given:
            if is_a(each, "ReduceLROnPlateau") and hasattr(each, "step"):
                callbacks.append(Plateau(each))
            elif callable(each) and not hasattr(each, "on_epoch_end"):
                callbacks.append(Plain(each))
            elif not hasattr(each, "on_epoch_end"):
                raise UsageError(f"a callback must be callable, which {each!r} is not")
        return [*self._live.adapted(of_keras, fold), *callbacks]


def given_callbacks(model: Model) -> list[Any]:
    scheduler, callbacks = model.script.scheduler, model.script.callbacks
    if not isinstance(callbacks, list | tuple):
        callbacks = getattr(callbacks, "callbacks", [callbacks] * (callbacks is not None))
    return [*[scheduler] * is_a(scheduler, "ReduceLROnPlateau"), *callbacks]


def live_model(model: Model) -> LiveModel:
    if is_a(model, "KerasModel"):
        from covey.keras.live import LiveKerasModel

        return LiveKerasModel(model)
    if is_a(model, "TorchModule"):
        from covey.pytorch.live import LiveModule

        return LiveModule(model)
    return LiveModel(model)


@contextlib.contextmanager
def scoring(model: Model, source: Source, scratch: Path, metrics: Any) -> Iterator[Listener | None]:
    """For a command that only scores."""
    live = live_model(model)
    scorer = Scorer({**live.own_metrics(), **named(metrics)}, live, source)
    if not scorer.metrics:
        yield None
        return
    with conversation(
        scratch, scorer.wishes(), lambda q: scorer.answer(scorer.scores(q))
    ) as listener:
        yield listener
