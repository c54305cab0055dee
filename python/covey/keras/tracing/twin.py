"""Runs a traced model for the check: eagerly, so that none of the tracing has a part in it."""

import contextlib
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from covey.arrays import Array
from covey.batches import leaves
from covey.check.twin import NORMAL, UNIFORM, Pass, Task
from covey.keras.gradients import as_floats, in_full_precision
from covey.keras.layers import metrics_of, replaced
from covey.keras.steps import compiled_step, filled
from covey.keras.tracing.capture import spec_of
from covey.keras.tracing.model_trace import ModelTrace
from covey.keras.tracing.opaque import is_plain_dropout
from covey.keras.twin import KerasTwin, listing


class TracedTwin(KerasTwin):
    is_plain = False

    def __init__(self, model: Any, traced: ModelTrace) -> None:
        super().__init__(model, keras, None)
        self._traced = traced

    def run(self, task: Task) -> Pass:
        model, found = self._model, Pass()
        weights = {name: tf.constant(array) for name, array in task.weights.items()}
        mapping = [(v, weights[self._names[id(v)]]) for v in model.trainable_weights]
        mapping += [(v, tf.zeros(v.shape, v.dtype)) for v in model.metrics_variables]
        scope = keras.StatelessScope(mapping, collect_losses=True)
        with self._steady(task, found), scope, in_full_precision():
            with tf.GradientTape() as tape:
                tape.watch(weights)
                loss = self._step(task, found)
            gradients = tape.gradient(loss, weights) if task.lowers_loss else {}
            found.state = {
                self._names[id(v)]: as_floats(v.value) for v in model.non_trainable_weights
            }
        found.gradients = {
            name: as_floats(tf.convert_to_tensor(each))
            for name, each in gradients.items()
            if each is not None
        }
        return found

    def _step(self, task: Task, found: Pass) -> Any:
        """Returns the loss."""
        model, traced = self._model, self._traced
        inputs = [self._own(field, task.inputs[field.name]) for field in traced.fields]
        x, y, weights = filled(traced.example, traced.fields, inputs)
        predictions, loss = compiled_step(model, x, y, weights, task.training)
        model.compute_metrics(x, y, predictions, sample_weight=weights)
        named = metrics_of(model)
        outputs = {path: as_floats(tensor) for path, tensor in leaves(predictions)}
        for output in traced.predictions:
            values, is_turned = outputs[output.path], output.channels == "first"
            found.outputs.append(np.moveaxis(values, 1, -1) if is_turned else values)
        shown = {port["name"] for _, port in traced.trace.outputs}
        found.metrics = {
            name: float(named[name].result()) for name in traced.metrics if name in shown
        }
        loss = tf.reduce_sum(loss)
        found.loss = float(loss)
        return loss

    def _own(self, field: Any, canonical: Array) -> Any:
        spec = spec_of(self._model, field, self._traced.example)
        values = field.restored(canonical, len(spec.shape)).reshape(-1, *spec.shape[1:])
        return tf.cast(values if spec.dtype.is_floating else values.round(), spec.dtype)

    @contextlib.contextmanager
    def _steady(self, task: Task, found: Pass) -> Iterator[None]:
        with contextlib.ExitStack() as changes:
            for holder, name, function in without_chance(task.training):
                changes.enter_context(replaced(holder, name, function))
            layers = {id(item[1]): item for item in self._layers.items()}.values()  # each once
            for path, layer in layers if task.lists_layers else ():
                changes.enter_context(replaced(layer, "call", listing(path, layer, found)))
            for name, variable in self._traced.outside.items():
                changes.callback(variable.assign, self._traced.trace.arrays[name])
            yield


def without_chance(training: bool) -> list[tuple[Any, str, Any]]:
    """TensorFlow's functions that draw, and what takes the place of each."""

    def uniform(
        shape: Any, minval: Any = 0, maxval: Any = None, dtype: Any = "float32", *_: Any, **__: Any
    ) -> Any:
        least, end = (
            tf.cast(each, "float32") for each in (minval, 1 if maxval is None else maxval)
        )
        values = tf.fill(shape, UNIFORM) * (end - least) + least
        return tf.cast(tf.floor(values) if tf.as_dtype(dtype).is_integer else values, dtype)

    def normal(
        shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = "float32", *_: Any, **__: Any
    ) -> Any:
        return tf.cast(tf.fill(shape, NORMAL), dtype) * stddev + mean

    def dropout(x: Any, rate: Any, noise_shape: Any = None, *_: Any, **__: Any) -> Any:
        keeps = (training and is_plain_dropout(rate, noise_shape)) or rate <= UNIFORM
        return x / (1 - rate) if keeps else x * 0

    def stateless_dropout(
        x: Any, rate: Any, seed: Any, rng_alg: Any = None, noise_shape: Any = None
    ) -> Any:
        return dropout(x, rate, noise_shape)

    return [
        (tf.random, "uniform", uniform),
        (tf.random, "normal", normal),
        (tf.random, "shuffle", lambda value, *_, **__: value),
        (tf.random, "stateless_uniform", lambda shape, seed, *a, **k: uniform(shape, *a, **k)),
        (tf.random, "stateless_normal", lambda shape, seed, *a, **k: normal(shape, *a, **k)),
        (tf.nn, "dropout", dropout),
        (tf.nn.experimental, "stateless_dropout", stateless_dropout),
    ]
