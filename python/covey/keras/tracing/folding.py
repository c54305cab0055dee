"""TensorFlow itself works out the operations on constants and on shapes.

A shape may hold the batch's size, which is open. Such an operation is tried for several sizes, and
its results must then be the same, or the same multiple of a power of that size.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager.context import context
from tensorflow.python.eager.execute import execute

from covey import trace as t
from covey.arrays import Array
from covey.keras.tracing.calls import Known, sides_as_array

BATCH_SIZES = (1, 2, 3, 131)
POWERS = (0, 1, 2)


def folded(op: Any, operands: Sequence[Known]) -> list[Array] | None:
    """Nothing if its results depend on more than that."""
    if op.type == "Const" and op.outputs[0].dtype != tf.string:
        return [as_array(tf.constant(tf.make_ndarray(op.get_attr("value"))))]
    arrays = [operand for operand in operands if isinstance(operand, np.ndarray)]
    if len(arrays) < len(operands) or op.op_def.is_stateful or "Random" in op.type:
        return None
    if not all(y.dtype.is_numeric or y.dtype.is_bool for y in op.outputs):
        return None
    if all(array.dtype != object for array in arrays):
        return computed(op, arrays)
    if not all(y.dtype.is_integer and y.shape.is_fully_defined() for y in op.outputs):
        return None
    trials = [computed(op, [sized(array, size) for array in arrays]) for size in BATCH_SIZES]
    found = [as_sides(results) for results in zip(*trials, strict=True)]
    sides = [each for each in found if each is not None]
    return sides if len(sides) == len(found) else None


def sized(array: Array, batch: int) -> Array:
    if array.dtype != object:
        return array
    numbers = [s.factor * batch**s.power if isinstance(s, t.Batched) else s for s in array.flat]
    return np.reshape(numbers, array.shape)


def as_sides(results: Sequence[Array]) -> Array | None:
    """From one result for each of the sizes."""
    sides: list[t.Side] = []
    for numbers in np.reshape(results, (len(results), -1)).T.tolist():
        factor = numbers[0]
        powers = [p for p in POWERS if numbers == [factor * size**p for size in BATCH_SIZES]]
        if not powers:
            return None
        sides.append(t.Batched(factor, powers[0]) if powers[0] else factor)
    return sides_as_array(sides, results[0].shape)


def computed(op: Any, arrays: Sequence[Array]) -> list[Array]:
    tensors = [tf.constant(a, x.dtype) for a, x in zip(arrays, op.inputs, strict=True)]
    settings = tuple(each for a in op.op_def.attr for each in (a.name, op.get_attr(a.name)))
    results = execute(op.type.encode(), len(op.outputs), tensors, settings, context())
    return [as_array(result) for result in results]


def as_array(tensor: Any) -> Array:
    return np.asarray(tensor, np.float32 if tensor.dtype == tf.bfloat16 else None)
