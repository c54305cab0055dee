"""Scores that the script computes from the model's outputs for a whole set of samples."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from covey.arrays import Array
from covey.batches import Batch, leaves, located, mapped
from covey.commands import Answer
from covey.epochs.conversation import Question
from covey.epochs.live import LiveModel
from covey.errors import UsageError
from covey.sources import Arrays, Source
from covey.uneven import Rows, rows_in


def named(metrics: Any) -> dict[str, Any]:
    """Those in a list go by their own names."""
    if not isinstance(metrics, Mapping):
        listed = metrics if isinstance(metrics, list | tuple) else [metrics] * (metrics is not None)
        metrics = {name_of(metric): metric for metric in listed}
    for name, metric in metrics.items():
        if not callable(metric) and not hasattr(metric, "update"):
            raise UsageError(f"the metric {name} must be a function of the outputs and the targets")
        if not is_name(name) or name in ("loss", "samples"):
            raise UsageError(f"a metric cannot be called {name!r}; give metrics={{NAME: metric}}")
    return dict(metrics)


def is_name(name: object) -> bool:
    return isinstance(name, str) and re.fullmatch(r"\w[\w./@-]*", name) is not None


def name_of(metric: Any) -> str:
    return str(getattr(metric, "name", None) or getattr(metric, "__name__", type(metric).__name__))


def spelling(name: str, metric: Any) -> str:
    """As `monitor` takes it: with the way that is better, if the metric shows that."""
    if "loss" in name_of(metric).lower():
        return f"{name}:min"
    is_higher = getattr(metric, "higher_is_better", None)  # as in torchmetrics
    if is_higher is None and hasattr(metric, "update_state"):
        is_higher = {"up": True, "down": False}.get(getattr(metric, "_direction", ""))
    return name if is_higher is None else f"{name}:{'max' if is_higher else 'min'}"


def computed(metric: Any, outputs: Any, targets: Any) -> Any:
    if hasattr(metric, "update_state"):  # Keras's
        metric.reset_state()
        metric.update_state(targets, outputs)
        return metric.result()
    if hasattr(metric, "aggregate"):  # MONAI's
        metric.reset()
        metric(outputs, targets)
        return metric.aggregate()
    if hasattr(metric, "compute"):  # torchmetrics'
        metric.reset()
        metric.update(outputs, targets)
        return metric.compute()
    return metric(outputs, targets)


def number_of(result: Any, name: str) -> float:
    """Values for each sample or class are averaged."""
    if isinstance(result, list) and len(result) == 1:
        result = result[0]
    values = np.asarray(result.detach().double() if hasattr(result, "detach") else result)
    if values.dtype.kind not in "biuf" or not values.size:
        raise UsageError(f"the metric {name} must give a number, not a {type(result).__name__}")
    return float(values.mean(dtype=np.float64))


class Scorer:
    """For the sets that come from one source."""

    def __init__(self, metrics: Mapping[str, Any], live: LiveModel, source: Source) -> None:
        self.metrics, self._live, self._source = metrics, live, source

    def wishes(self) -> set[str]:
        """The script has the targets itself if they are arrays."""
        if not self.metrics:
            return set()
        return {"scores", "outputs", *["targets"] * (not isinstance(self._source, Arrays))}

    def scores(self, question: Question) -> dict[str, dict[str, float]]:
        """Of each set of samples in the question."""
        sets = [name for name in ("val", "guide") if name in question]
        return {name: self._score(question.folder, question[name]) for name in sets}

    def answer(self, scores: dict[str, dict[str, float]]) -> Answer:
        return {
            of: [[spelling(name, self.metrics.get(name)), str(own[name])] for name in own]
            for of, own in scores.items()
        }

    def _score(self, folder: Path, samples: dict[str, Any]) -> dict[str, float]:
        if not self.metrics:
            return {}
        outputs = [(read(folder, each), each["ending"]) for each in samples["outputs"]]
        targets = {each["name"]: read(folder, each) for each in samples["targets"]}

        def scores_of(part: slice) -> dict[str, float]:
            raw = [ended(np.asarray(rows[part]), ending) for rows, ending in outputs]
            held = {name: np.asarray(rows[part]) for name, rows in targets.items()}
            return self._computed(self._live.model.own_outputs(raw), self._targets(held, samples))

        if not any(isinstance(rows, list) for rows, _ in outputs):
            return scores_of(slice(None))
        # Samples that differ in size make no batch, so each is scored by itself.
        each = [scores_of(slice(i, i + 1)) for i in range(len(outputs[0][0]))]
        return {name: float(np.mean([one[name] for one in each])) for name in self.metrics}

    def _computed(self, *both: Batch) -> dict[str, float]:
        scores = {}
        for name, metric in self.metrics.items():
            outputs, targets = mapped(both, lambda _, array: self._live.tensor(array))
            scores[name] = number_of(computed(metric, outputs, targets), name)
        return scores

    def _targets(self, arrays: dict[str, Array], samples: dict[str, Any]) -> Batch:
        """The second member of a batch, or else the leaves that only the loss reads."""
        source, example = self._source, self._source.example()
        fields = [field for field in located(self._live.model.fields, example) if field.is_target]
        if isinstance(source, Arrays):
            rows = samples["rows"] or slice(None)
            found = dict(leaves(source.batch))
            return arranged(source.batch, fields, lambda path: found[path][rows])
        if example is None:
            held = [as_labels(array) for array in arrays.values()]
            return held[0] if len(held) == 1 else tuple(held)
        found = {}
        for field in fields:
            like = np.asarray(field.leaf(example))
            array = arrays[field.name] if len(arrays) > 1 else next(iter(arrays.values()))
            found[field.path] = field.restored(array, like.ndim).astype(like.dtype)
        return arranged(example, fields, found.get)


def arranged(batch: Batch, fields: list[Any], leaf: Any) -> Batch:
    if isinstance(batch, tuple | list) and len(batch) > 1 and batch[1] is not None:
        return mapped(batch[1], lambda path, _: leaf(path), (1,))
    targets = {field.path[-1]: leaf(field.path) for field in fields}
    return targets if len(targets) > 1 else next(iter(targets.values()), None)


def as_labels(array: Array) -> Array:
    """Whole numbers, one for a sample or a pixel, are classes."""
    are_labels = array.shape[-1] == 1 and np.array_equal(array, np.round(array))
    return array[..., 0].astype(np.int64) if are_labels else array


def read(folder: Path, described: dict[str, Any]) -> Rows:
    """Each rank has written its share."""
    files = (folder / f"{described['file']}-{rank}" for rank in range(described["shares"]))
    values = np.concatenate([np.fromfile(file, np.float32) for file in files])
    shapes = described["shapes"]
    return rows_in(values, shapes) if len(shapes) > 1 else values.reshape(-1, *shapes[0])


def ended(logits: Array, ending: str) -> Array:
    """The program leaves a model's last softmax or sigmoid to the loss."""
    if ending == "none":
        return logits
    total = (
        np.logaddexp(0, logits)
        if ending == "sigmoid"
        else np.logaddexp.reduce(logits, axis=-1, keepdims=True)
    )
    return np.asarray(logits - total if ending == "log_softmax" else np.exp(logits - total))
