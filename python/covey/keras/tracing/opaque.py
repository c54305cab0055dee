"""Layers and functions that keep their meaning, where TensorFlow's graph would dissolve them.

Their classes are changed while a step is traced, so that holds for sublayers and subclasses too.
"""

import contextlib
import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import keras
import tensorflow as tf

from covey import trace as t
from covey.keras.layers import replaced
from covey.keras.tracing.calls import Call
from covey.keras.tracing.notes import Notes


@contextlib.contextmanager
def kept_whole(notes: Notes) -> Iterator[None]:
    layers = keras.layers
    changes = [
        (layers.BatchNormalization, "call", batch_norm),
        (layers.LayerNormalization, "call", layer_norm),
        (layers.GroupNormalization, "call", group_norm),
        (layers.UpSampling1D, "call", upsampling),
        (layers.UpSampling2D, "call", upsampling),
        (layers.UpSampling3D, "call", upsampling),
        (tf.nn, "dropout", dropout),
        (tf.nn.experimental, "stateless_dropout", stateless_dropout),
    ]
    with contextlib.ExitStack() as stack:
        for holder, name, marking in changes:
            stack.enter_context(
                replaced(holder, name, instead(getattr(holder, name), marking, notes))
            )
        yield


def instead(original: Any, marking: Any, notes: Notes) -> Any:
    """A marking gives None for a use that it leaves to the original."""

    @functools.wraps(original)
    def marked(*operands: Any, **keywords: Any) -> Any:
        result = None if tf.executing_eagerly() else marking(notes, *operands, **keywords)
        return original(*operands, **keywords) if result is None else result

    return marked


def scale_and_shift(layer: Any, count: int) -> list[Any]:
    return [
        layer.gamma if layer.scale else tf.ones(count),
        layer.beta if layer.center else tf.zeros(count),
    ]


@dataclass(frozen=True)
class BatchNorm:
    notes: Notes
    layer: Any

    def __call__(self, call: Call) -> t.Value:
        x, weight, bias, mean, variance = call.values()[1:]
        x, layer = t.move_axis(x, self.layer.axis, 1), self.layer
        of_batch = {mode: self.notes.settings[op] for mode, op in call.by_mode.items()}
        y = t.batch_norm(
            *(x, weight, bias, mean, variance),
            epsilon=layer.epsilon,
            momentum=1 - layer.momentum,
            running=not of_batch.get(True),
            correction=0,
        )
        if of_batch.get(False):
            always = t.batch_norm(x, weight, bias, None, None, layer.epsilon)
            y = t.where(call.trace.in_training(), y, always)
        return t.move_axis(y, 1, layer.axis)


def batch_norm(
    notes: Notes, layer: Any, inputs: Any, training: Any = None, mask: Any = None
) -> Any:
    if mask is not None or getattr(layer, "renorm", False):
        return None
    affine = scale_and_shift(layer, inputs.shape[layer.axis])
    operands = (inputs, *affine, layer.moving_mean, layer.moving_variance)
    takes_batch = bool(training and layer.trainable)
    result = tf.cast(inputs, layer.compute_dtype)
    return notes.mark(BatchNorm(notes, layer), result, *operands, setting=takes_batch)


@dataclass(frozen=True)
class LayerNorm:
    epsilon: float

    def __call__(self, call: Call) -> t.Value:
        x, weight, bias = call.values()[1:]
        return t.layer_norm(x, x.ndim - 1, weight, bias, self.epsilon)


def layer_norm(notes: Notes, layer: Any, inputs: Any) -> Any:
    axes = [axis % inputs.ndim for axis in keras.tree.flatten(layer.axis)]
    if axes != [inputs.ndim - 1] or getattr(layer, "rms_scaling", False):
        return None
    affine, result = scale_and_shift(layer, inputs.shape[-1]), tf.cast(inputs, layer.compute_dtype)
    return notes.mark(LayerNorm(layer.epsilon), result, inputs, *affine)


@dataclass(frozen=True)
class GroupNorm:
    layer: Any

    def __call__(self, call: Call) -> t.Value:
        x, weight, bias = call.values()[1:]
        x = t.move_axis(x, self.layer.axis, 1)
        groups = int(x.shape[1]) if self.layer.groups == -1 else self.layer.groups
        y = t.group_norm(x, groups, weight, bias, self.layer.epsilon)
        return t.move_axis(y, 1, self.layer.axis)


def group_norm(notes: Notes, layer: Any, inputs: Any, mask: Any = None) -> Any:
    if mask is not None:
        return None
    affine = scale_and_shift(layer, inputs.shape[layer.axis])
    return notes.mark(GroupNorm(layer), tf.cast(inputs, layer.compute_dtype), inputs, *affine)


@dataclass(frozen=True)
class Upsampling:
    axis: int
    scales: tuple[int, ...]

    def __call__(self, call: Call) -> t.Value:
        y = t.resize(t.move_axis(call.value(1), self.axis, 1), scales=self.scales)
        return t.move_axis(y, 1, self.axis)


def upsampling(notes: Notes, layer: Any, inputs: Any) -> Any:
    if getattr(layer, "interpolation", "nearest") != "nearest":
        return None
    axis = 1 if getattr(layer, "data_format", "") == "channels_first" else -1
    scales = tuple(keras.tree.flatten(layer.size))
    result = tf.tile(inputs, [1, 1, *scales] if axis == 1 else [1, *scales, 1])  # for its shape
    return notes.mark(Upsampling(axis, scales), result, inputs)


@dataclass(frozen=True)
class Dropout:
    rate: float
    shared: tuple[int, ...]

    def __call__(self, call: Call) -> t.Value:
        x = call.value(1)
        y = t.dropout(x, self.rate, self.shared)
        if False not in call.by_mode:
            return y
        sides = [1 if axis in self.shared else side for axis, side in enumerate(x.shape)]
        always = t.where(t.random(call.trace, sides) < self.rate, 0, x / (1 - self.rate))
        return t.where(call.trace.in_training(), y, always)


def is_plain_dropout(rate: Any, noise_shape: Any) -> bool:
    return not tf.is_tensor(rate) and not tf.is_tensor(noise_shape) and 0 < rate < 1


def dropout(notes: Notes, x: Any, rate: Any, noise_shape: Any = None, *_: Any, **__: Any) -> Any:
    if not is_plain_dropout(rate, noise_shape):
        return None
    sides = [math.inf if tf.is_tensor(side) else side for side in noise_shape or ()]
    sides = [1] * (x.ndim - len(sides)) + sides if sides else []
    shared = tuple(axis for axis, side in enumerate(sides) if side == 1)
    return notes.mark(Dropout(float(rate), shared), x, x)


def stateless_dropout(
    notes: Notes, x: Any, rate: Any, seed: Any, rng_alg: Any = None, noise_shape: Any = None
) -> Any:
    return dropout(notes, x, rate, noise_shape)
