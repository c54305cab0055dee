"""The callbacks of one run, which answer its questions."""

import math
import numbers
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from covey import safetensors
from covey.arrays import Array
from covey.commands import Answer
from covey.epochs.callbacks import Callback, Epoch, is_a
from covey.epochs.conversation import Question
from covey.epochs.live import LiveModel
from covey.epochs.metrics import Scorer, is_name
from covey.epochs.state import NotPlain, load_state, packed, save_state
from covey.errors import UsageError


class Hooks:
    def __init__(self, callbacks: Sequence[Callback], scorer: Scorer, live: LiveModel) -> None:
        self._callbacks = by_unique_names(callbacks)
        self._scorer, self._live = scorer, live
        self._settings: dict[str, object] | None = None

    def reply(self, question: Question) -> Answer:
        """Gives the model the run's weights and rates, and tells what became of them."""
        live = self._live
        live.take(question)
        with live.at(question["event"]["step"]):
            rates, weights = live.rates(), live.weights() if "weights" in question else {}
            if weights and self._settings is None:
                self._settings = live.settings()
            answer = getattr(self, f"_on_{question['moment']}")(question) or {}
            if self._settings is not None:
                refuse_changes(self._settings, live.settings())
            answer |= self._new_rates(question, rates) | self._new_weights(question, weights)
        if self._callbacks:
            answer["state"] = str(self._save_state(question.folder / "next-state.npz"))
        return answer

    def close(self) -> None:
        for callback in self._callbacks.values():
            callback.close()

    def _on_launch(self, question: Question) -> None:
        """What callbacks do to the model as a run starts, its checkpoints have already."""
        states = load_state(question.folder / question["state"]) if "state" in question else {}
        for name, callback in self._callbacks.items():
            callback.launch(question, states.get(name))
        if question["event"]["step"] > 0:
            self._live.take(question)

    def _on_begin(self, question: Question) -> None:
        for callback in self._callbacks.values():
            callback.begin(question)

    def _on_scores(self, question: Question) -> Answer:
        return self._scorer.answer(self._scorer.scores(question))

    def _on_end(self, question: Question) -> Answer:
        """A fold's callbacks choose by its guide, and are not shown the fold's own scores."""
        scores = self._scorer.scores(question)
        shown = "guide" if "guide" in scores else "val"
        further = scores.setdefault(shown, {})
        question["event"] |= question.get(shown, {}).get("scores", {})
        question["event"] |= {f"val_{name}": value for name, value in further.items()}
        epoch = Epoch(numbers_in(question["event"]), self._live)
        before = dict(epoch)
        for callback in self._callbacks.values():
            callback.end(question, epoch)
        for key, value in epoch.items():
            if key not in before and is_name(key) and key.startswith("val_") and is_number(value):
                further[key.removeprefix("val_")] = float(value)
        return {**self._scorer.answer(scores), "stop": int(epoch.is_last)}

    def _on_finish(self, question: Question) -> None:
        for callback in self._callbacks.values():
            callback.finish(question)

    def _new_rates(self, question: Question, before: list[float]) -> Answer:
        rates, scheduler = self._live.rates(), self._live.model.script.scheduler
        if rates == before or question["moment"] == "finish":
            return {}
        if question["is_scheduled"] or (scheduler and not is_a(scheduler, "ReduceLROnPlateau")):
            raise UsageError("a callback has set the rate, which has a schedule too; leave one out")
        if not all(0 <= rate < math.inf for rate in rates):
            raise UsageError(f"a callback has set the rates to {rates}")
        return {"rates": rates}

    def _new_weights(self, question: Question, before: dict[str, Array]) -> Answer:
        now = self._live.weights() if before else {}
        changed = {n: now[n] for n in before if not np.array_equal(now[n], before[n], True)}
        if not changed:
            return {}
        if question["is_averaged"] and question["moment"] != "finish":
            raise UsageError(
                "a callback has changed the weights, but with ema= it sees the average"
            )
        safetensors.write(path := question.folder / "next-weights.safetensors", changed, {})
        return {"weights": str(path)}

    def _save_state(self, path: Path) -> Path:
        states = {name: callback.state() for name, callback in self._callbacks.items()}
        for name, state in states.items():
            try:
                packed(state, [])
            except NotPlain as error:
                raise UsageError(
                    f"the state of the callback {name} is not plain: {error}"
                ) from None
        save_state(path, states)
        return path


def by_unique_names(callbacks: Sequence[Callback]) -> dict[str, Callback]:
    """So that each finds its state again, though others were added or removed."""
    counts: Counter[str] = Counter()
    named = {}
    for callback in callbacks:
        counts[callback.name] += 1
        count = counts[callback.name]
        named[callback.name + (f" ({count})" if count > 1 else "")] = callback
    return named


def numbers_in(event: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in event.items() if isinstance(v, numbers.Real) and k != "val_samples"}


def is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) or getattr(value, "shape", None) == ()


def refuse_changes(before: dict[str, object], now: dict[str, object]) -> None:
    for name in before:
        if str(now.get(name)) != str(before[name]):
            raise UsageError(
                f"a callback has changed {name}, but a run can take only rates and weights from "
                "it. Keep that in a variable or a parameter that is not trained, or call fit twice"
            )
