"""The compiled metrics of a Keras model, and its scores under Keras's names."""

import functools
from collections.abc import Collection
from typing import Any

from covey.batches import Batch
from covey.commands import Answer
from covey.history import Event, logs_of
from covey.keras.layers import metrics_of, name_of
from covey.keras.obstacles import is_users, losses_of, settings_of

ACCURACY = ("accuracy", "acc")


def given_metrics(model: Any) -> list[Any]:
    """As `compile` got them: names, functions and objects."""

    def within(given: Any) -> list[Any]:
        if isinstance(given, dict | list | tuple):
            parts = given.values() if isinstance(given, dict) else given
            return [metric for part in parts for metric in within(part)]
        return [] if given is None else [given]

    compiled = getattr(model, "_compile_metrics", None)
    return within([compiled._user_metrics, compiled._user_weighted_metrics]) if compiled else []


def has_own_metric(model: Any) -> bool:
    return any(map(is_users, given_metrics(model)))


def has_only_accuracy(model: Any) -> bool:
    """And only one that is Covey's too."""
    return all(
        isinstance(metric, str) and metric in ACCURACY and counts_as_covey(model)
        for metric in given_metrics(model)
    )


def counts_as_covey(model: Any) -> bool:
    """Keras's accuracy goes by the shapes alone: it takes the largest of several outputs, cuts a
    single one at 0.5, and ignores no class."""
    for loss in losses_of(model):
        name, settings = name_of(loss).lower(), settings_of(loss)
        if "binary" in name or name == "bce":
            widths = {output.shape[-1] for output in getattr(model, "outputs", None) or ()}
            if widths != {1} or settings.get("from_logits"):
                return False
        elif "crossentropy" not in name or settings.get("ignore_class") is not None:
            return False
    return True


class Scores:
    def __init__(self, model: Any, example: Batch) -> None:
        self._model, self._example = model, example

    @functools.cached_property
    def metrics(self) -> dict[str, Any]:
        """By their names. Keras makes them once it knows the shapes of a batch."""
        self._model._symbolic_build(data_batch=self._example)
        return metrics_of(self._model)

    def for_the_script(self, traced: Collection[str], has_weights: bool) -> dict[str, Any]:
        """Those that are left for the validation's predictions, which come without weights."""
        if not given_metrics(self._model):
            return {}
        named, compiled = self.metrics, self._model._compile_metrics
        lists = compiled._flat_metrics + compiled._flat_weighted_metrics * (not has_weights)
        wanted = {id(metric) for each in lists if each for metric in each.metrics}
        left = {
            n: metric for n, metric in named.items() if id(metric) in wanted and n not in traced
        }
        if len(compiled._flat_metrics) == 1:
            return left
        return {name: functools.partial(of_several, compiled, each) for name, each in left.items()}

    def logs(self, event: Event, others: Collection[str]) -> dict[str, float]:
        """With the compiled metrics, and of the event's other scores only the `others`."""
        found, logs = logs_of(event), {}
        for prefix in ("", "val_"):
            for name in ("loss", *self.metrics, *others):
                if (value := self._value(found, prefix, name)) is not None:
                    logs[prefix + name] = value
        return logs

    def completed(self, answer: Answer) -> Answer:
        """With the metrics of which the program has only the total and the count."""
        named = [name for name in self.metrics if f"_{name}_total" in answer]
        return {**answer, **{name: self._value(answer, "", name) for name in named}}

    def _value(self, found: dict[str, float], prefix: str, name: str) -> float | None:
        total, count = (found.get(f"{prefix}_{name}_{part}") for part in ("total", "count"))
        if total is not None:
            metric = self.metrics[name]
            metric.total.assign(total)
            metric.count.assign(count)
            return float(metric.result())
        is_accuracy = name == "acc" or name.endswith("_acc")
        return found.get(prefix + name, found.get(f"{prefix}{name}uracy") if is_accuracy else None)


def of_several(compiled: Any, metric: Any, outputs: Any, targets: Any) -> Any:
    """Keras knows which of the outputs the metric is for."""
    compiled.reset_state()
    compiled.update_state(targets, outputs)
    return metric.result()
