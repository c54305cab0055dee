"""The metrics that are means over samples or batches, as outputs of a trace."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import keras
import tensorflow as tf
from keras import ops
from keras.src.metrics.reduction_metrics import reduce_to_samplewise_values

from covey.keras.layers import replaced


@dataclass(frozen=True)
class Update:
    """What a step gives to a `keras.metrics.Mean`."""

    values: Any
    weights: Any


@contextlib.contextmanager
def noting_updates() -> Iterator[dict[int, list[Update]]]:
    """By the `id` of each metric."""
    updates: dict[int, list[Update]] = {}

    def update_state(metric: Any, values: Any, sample_weight: Any = None) -> None:
        updates.setdefault(id(metric), []).append(Update(values, sample_weight))

    with replaced(keras.metrics.Mean, "update_state", update_state):
        yield updates


def outputs_for(name: str, metric: Any, updates: list[Update], batch: Any) -> dict[str, Any]:
    """Tensors whose means over the epoch's samples give the metric.

    That is one tensor if the metric is just such a mean. Any other needs its total and its count.
    """
    is_mean = type(metric).result is keras.metrics.Mean.result
    if is_mean and len(updates) == 1 and updates[0].weights is None:
        values = ops.cast(updates[0].values, "float32")
        if values.ndim > 0 and values.shape[0] is None:
            return {name: ops.mean(values, tuple(range(1, values.ndim)))}
    total, count = (sum(each) for each in zip(*map(increments, updates), strict=True))
    shown = {name: ops.divide_no_nan(total, count)} if is_mean else {}
    return {**shown, f"_{name}_total": total / batch, f"_{name}_count": count / batch}


def increments(update: Update) -> tuple[Any, Any]:
    """Of the total and of the count, as Keras computes them."""
    values, weights = reduce_to_samplewise_values(
        update.values, update.weights, ops.mean, "float32"
    )
    if weights is not None:
        return ops.sum(values), ops.sum(weights)
    return ops.sum(values), tf.cast(tf.shape(values)[0] if values.ndim else 1, tf.float32)
