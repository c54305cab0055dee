"""Each backend's way to gradients, and to full float32 on a GPU."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from covey.arrays import Array
from covey.check.twin import Slope

# Takes the values of the trained variables to the outputs, and to those of the other variables.
Forward = Callable[[list[Any]], tuple[list[Any], list[Any]]]
Results = tuple[list[Any], list[Any], list[Any]]  # those two, and the gradients


def with_torch(forward: Forward, values: list[Any], slope: Slope | None) -> Results:
    torch = sys.modules["torch"]
    with torch.set_grad_enabled(bool(slope)), torch.backends.cudnn.flags(enabled=False):
        outputs, state = forward([value.requires_grad_() for value in values])
        if not slope:
            return outputs, state, []
        given = zip(outputs, slopes_at(outputs, slope), strict=True)
        torch.stack([(y * y.new_tensor(dy)).sum() for y, dy in given]).sum().backward()
    return outputs, state, [value.grad for value in values]


def with_tensorflow(forward: Forward, values: list[Any], slope: Slope | None) -> Results:
    tf = sys.modules["tensorflow"]
    with in_full_precision():
        with tf.GradientTape() as tape:
            tape.watch(values)
            outputs, state = forward(values)
        if not slope:
            return outputs, state, []
        given = zip(outputs, slopes_at(outputs, slope), strict=True)
        slopes = [tf.constant(dy, y.dtype) for y, dy in given]
        gradients = tape.gradient(outputs, values, slopes)
        return outputs, state, [g if g is None else tf.convert_to_tensor(g) for g in gradients]


def with_jax(forward: Forward, values: list[Any], slope: Slope | None) -> Results:
    jax = sys.modules["jax"]
    with jax.default_matmul_precision("highest"):
        if not slope:
            return *forward(values), []
        outputs, backward, state = jax.vjp(forward, values, has_aux=True)
        return outputs, state, backward(slopes_at(outputs, slope))[0]


BY_BACKEND = {"torch": with_torch, "tensorflow": with_tensorflow, "jax": with_jax}


@contextlib.contextmanager
def in_full_precision() -> Iterator[None]:
    """For TensorFlow."""
    settings = sys.modules["tensorflow"].config.experimental
    had_tf32 = settings.tensor_float_32_execution_enabled()
    settings.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        settings.enable_tensor_float_32_execution(had_tf32)


def slopes_at(outputs: list[Any], slope: Slope) -> list[Array]:
    given = zip(outputs, slope([as_floats(y) for y in outputs]), strict=True)
    return [dy.reshape(y.shape).astype(np.float32) for y, dy in given]


def as_floats(tensor: Any) -> Array:
    is_pytorchs = hasattr(tensor, "detach")
    return np.array(tensor.detach().float().cpu().numpy() if is_pytorchs else tensor, np.float32)
