"""Has `tf.function` record what `Model.fit` computes for a batch, up to the loss and metrics."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import tensorflow as tf

from covey.batches import Batch, Field
from covey.keras.layers import layers_of, metrics_of, replaced
from covey.keras.steps import compiled_step, filled
from covey.keras.tracing.metrics import noting_updates, outputs_for
from covey.keras.tracing.notes import Notes
from covey.keras.tracing.opaque import kept_whole
from covey.keras.tracing.operators.loops import MOST_STEPS


@dataclass
class Step:
    """A graph, and its tensors that matter."""

    graph: Any = None
    inputs: Sequence[Any] = ()
    predictions: Any = None
    """In the structure that the model returns."""
    loss: Any = None
    metrics: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)
    """By Keras's name for a metric, the outputs that it needs."""


def captured(model: Any, fields: Sequence[Field], example: Batch, notes: Notes, mode: bool) -> Step:
    """`mode` is Keras's `training`."""
    found = Step()

    def step(*inputs: Any) -> None:
        with noting_updates() as updates:
            x, y, weights = filled(example, fields, inputs)
            found.predictions, loss = compiled_step(model, x, y, weights, mode)
            model.compute_metrics(x, y, found.predictions, sample_weight=weights)
        found.graph, found.inputs = tf.compat.v1.get_default_graph(), inputs
        found.loss = keras.ops.sum(loss)
        batch = tf.cast(tf.shape(inputs[0])[0], tf.float32)
        found.metrics = {
            name: outputs_for(name, metric, updates[id(metric)], batch)
            for name, metric in metrics_of(model).items()
            if id(metric) in updates
        }

    specs = [spec_of(model, each, example) for each in fields]
    with kept_whole(notes), naming_layers(model, notes), inlining(notes), unrolling():
        tf.function(step, autograph=False).get_concrete_function(*specs)
    model._clear_losses()
    return found


def spec_of(model: Any, field: Field, example: Batch) -> Any:
    """Pixels that the model casts anyway come as floats, since the program may scale them."""
    array, declared = field.leaf(example), {x.dtype for x in getattr(model, "inputs", None) or ()}
    is_float = array.dtype.kind == "f" or (declared == {"float32"} and not field.is_target)
    dtype = keras.config.floatx() if is_float else array.dtype
    return tf.TensorSpec((None, *array.shape[1:]), dtype)


@contextlib.contextmanager
def naming_layers(model: Any, notes: Notes) -> Iterator[None]:
    """With dots, so that `freeze=` takes a layer with all its sublayers."""
    names = {id(layer): path.replace("/", ".") for path, layer in reversed([*layers_of(model)])}
    original, within = keras.layers.Layer.__call__, [""]

    def call(layer: Any, *operands: Any, **keywords: Any) -> Any:
        sublayer = f"{within[-1]}.{layer.name}" if within[-1] else ""
        within.append(names.get(id(layer), sublayer))
        graph = tf.compat.v1.get_default_graph()
        since = graph.version
        try:
            return original(layer, *operands, **keywords)
        finally:
            if name := within.pop():
                notes.name(graph, since, name)

    with replaced(keras.layers.Layer, "__call__", call):
        yield


@contextlib.contextmanager
def inlining(notes: Notes) -> Iterator[None]:
    """The user's own `tf.function`s, and both branches of a `cond`, go into the one graph."""

    def cond(pred: Any, true_fn: Any = None, false_fn: Any = None, name: Any = None) -> Any:
        pred = tf.convert_to_tensor(pred)
        if (known := tf.get_static_value(pred)) is not None:
            return true_fn() if known else false_fn()
        since = pred.graph.version
        branches = true_fn(), false_fn()
        notes.conditional.update(pred.graph.get_operations()[since:])
        return tf.nest.map_structure(lambda *both: tf.where(pred, *both), *branches)

    ran_eagerly = tf.config.functions_run_eagerly()
    tf.config.run_functions_eagerly(True)
    try:
        with replaced(tf, "cond", cond), replaced(tf.__internal__.smart_cond, "smart_cond", cond):
            yield
    finally:
        tf.config.run_functions_eagerly(ran_eagerly)


@contextlib.contextmanager
def unrolling() -> Iterator[None]:
    """A trace has no loops, so a recurrent layer is repeated for each of its steps."""
    original = keras.layers.RNN.call

    @functools.wraps(original)
    def call(layer: Any, sequences: Any, *operands: Any, **keywords: Any) -> Any:
        steps = keras.tree.flatten(sequences)[0].shape[1]
        with replaced(layer, "unroll", layer.unroll or 0 < (steps or 0) <= MOST_STEPS):
            return original(layer, sequences, *operands, **keywords)

    with replaced(keras.layers.RNN, "call", call):
        yield
