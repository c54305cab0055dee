"""Runs a Keras model for the check, on any of its backends."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from covey.arrays import Array
from covey.check.losses import Loss
from covey.check.twin import LayerOutput, Pass, Slope, Task, Twin
from covey.keras.layers import (
    gives_channels_first,
    layers_of,
    name_of,
    names_of,
    replaced,
    takes_channels_first,
)

HALVES = {"float16": 2**-10, "bfloat16": 2**-7}  # and their rounding

ENDINGS = {"Softmax": "softmax", "LogSoftmax": "log_softmax", "Sigmoid": "sigmoid"}  # by class

# Takes the values of the trained variables to the outputs, and to those of the other variables.
Forward = Callable[[list[Any]], tuple[Any, list[Any]]]
Results = tuple[Any, list[Any], list[Any]]  # those two, and the gradients


class KerasTwin(Twin):
    framework = "Keras"
    is_plain = True

    def __init__(self, model: Any, keras: Any, loss: object) -> None:
        """`loss` is the compiled one, if Covey is to train with that."""
        self._model, self._keras, self._loss = model, keras, loss
        self._layers = dict(layers_of(model))
        self._names = names_of(model)
        self._is_turned = gives_channels_first(model)
        halves = (HALVES.get(layer.compute_dtype, 0) for layer in self._layers.values())
        self.rounding = max([self.rounding, *halves])

    def trained_weights(self) -> dict[str, Array]:
        variables = self._model.trainable_variables
        return {self._names[id(v)]: np.array(v.numpy(), np.float32) for v in variables}

    def run(self, task: Task) -> Pass:
        model, found = self._model, Pass()
        names = [self._names[id(variable)] for variable in model.trainable_variables]
        inputs = task.first_input.reshape(shape_like(model.inputs[0], task.first_input))
        if takes_channels_first(model):
            inputs = np.moveaxis(inputs, -1, 1)
        with self._steady(task, found):
            outputs, state, gradients = self._pass([task.weights[n] for n in names], inputs, task)
        found.outputs = [as_floats(outputs)]
        named = zip(names, gradients, strict=False)
        found.gradients = {name: as_floats(each) for name, each in named if each is not None}
        for variable, value in zip(model.non_trainable_variables, state, strict=False):
            if id(variable) in self._names:
                found.state[self._names[id(variable)]] = as_floats(value)
        return found

    def own_loss(self, outputs: list[Array], losses: Sequence[Loss | None]) -> float | None:
        values, loss = outputs[0], losses[0]
        # Keras takes the weights of turned outputs along another axis.
        if self._loss is None or loss is None or self._is_turned:
            return None
        shape = shape_like(self._model.outputs[0], values)
        targets = loss.targets.reshape(shape)
        weights = np.broadcast_to(loss.sample_weights, values.shape).reshape(shape)
        is_ignored = np.isnan(targets)
        ignored = getattr(self._loss, "_fn_kwargs", {}).get("ignore_class")
        if is_ignored.any() and ignored is None:  # as the padding of masks is
            return None
        if "sparse" in name_of(self._loss).lower():
            targets = np.where(is_ignored[..., 0], ignored or 0, targets.argmax(-1))
        # Keras adds its penalties, whose rounding must not drown the loss.
        penalties = float(sum(map(as_floats, self._model.losses)))
        scale = 1 + 1000 * penalties
        arrays = targets, values.reshape(shape), scale * weights[..., 0]
        total = self._model.compute_loss(None, *(self._tensor(a.astype("f")) for a in arrays))
        return (float(as_floats(total)) - penalties) / scale

    def _tensor(self, array: Array) -> Any:
        return self._keras.ops.convert_to_tensor(np.array(array))

    def _pass(self, weights: list[Array], inputs: Array, task: Task) -> Results:
        def forward(values: list[Any]) -> tuple[Any, list[Any]]:
            others = [variable.value for variable in self._model.non_trainable_variables]
            x = self._tensor(inputs)
            outputs, state = self._model.stateless_call(values, others, x, training=task.training)
            y = self._keras.ops.cast(self._keras.tree.flatten(outputs)[0], "float32")
            return self._keras.ops.moveaxis(y, 1, -1) if self._is_turned else y, state

        values = list(map(self._tensor, weights))
        backend = {"torch": with_torch, "tensorflow": with_tensorflow, "jax": with_jax}
        return backend[self._keras.backend.backend()](forward, values, task.slope)

    @contextlib.contextmanager
    def _steady(self, task: Task, found: Pass) -> Iterator[None]:
        """Changes the layers for one pass."""
        with contextlib.ExitStack() as changes:
            layers = {id(item[1]): item for item in self._layers.items()}.values()  # each once
            for step in (*(layer for _, layer in layers), *operations_of(self._model)):
                own = ENDINGS.get(type(step).__name__)
                function = own or name_of(getattr(step, "activation", None))
                found.endings[function] += 1
                if (function, found.endings[function] - 1) in task.skipped:
                    changed = "call" if own else "activation"
                    changes.enter_context(replaced(step, changed, lambda x, **_: x))
            for path, layer in layers:
                for part in layer._flatten_layers():
                    if task.training and (change := without_chance(part)):
                        changes.enter_context(replaced(part, *change))
                if task.lists_layers:
                    changes.enter_context(replaced(layer, "call", listing(path, layer, found)))
            yield


class Keras2Twin(KerasTwin):
    """Its models cannot be called with other weights than their own. Their loss would keep a
    record, and their norms' statistics follow Keras 3 in Covey, so neither is compared."""

    def own_loss(self, outputs: list[Array], losses: Sequence[Loss | None]) -> None:
        return None

    def _tensor(self, array: Array) -> Any:
        return sys.modules["tensorflow"].constant(array)

    def _pass(self, weights: list[Array], inputs: Array, task: Task) -> Results:
        def forward(_: list[Any]) -> tuple[Any, list[Any]]:
            return self._model(self._tensor(inputs), training=task.training), []

        before, variables = self._model.get_weights(), self._model.trainable_variables
        try:
            for variable, array in zip(variables, weights, strict=True):
                variable.assign(array)
            return with_tensorflow(forward, variables, task.slope)
        finally:
            self._model.set_weights(before)


# Each backend's way to gradients, and to full float32 on a GPU.


def with_torch(forward: Forward, values: list[Any], slope: Slope | None) -> Results:
    torch = sys.modules["torch"]
    with torch.set_grad_enabled(bool(slope)), torch.backends.cudnn.flags(enabled=False):
        outputs, state = forward([value.requires_grad_() for value in values])
        if not slope:
            return outputs, state, []
        outputs.backward(outputs.new_tensor(slope([as_floats(outputs)])[0]).view_as(outputs))
    return outputs, state, [value.grad for value in values]


def with_tensorflow(forward: Forward, values: list[Any], slope: Slope | None) -> Results:
    tf = sys.modules["tensorflow"]
    settings = tf.config.experimental
    had_tf32 = settings.tensor_float_32_execution_enabled()
    settings.enable_tensor_float_32_execution(False)
    try:
        with tf.GradientTape() as tape:
            tape.watch(values)
            outputs, state = forward(values)
        if not slope:
            return outputs, state, []
        given = tf.constant(slope([as_floats(outputs)])[0].reshape(outputs.shape), outputs.dtype)
        return outputs, state, tape.gradient(outputs, values, given)
    finally:
        settings.enable_tensor_float_32_execution(had_tf32)


def with_jax(forward: Forward, values: list[Any], slope: Slope | None) -> Results:
    jax = sys.modules["jax"]
    with jax.default_matmul_precision("highest"):
        if not slope:
            return *forward(values), []
        outputs, backward, state = jax.vjp(forward, values, has_aux=True)
        given = slope([as_floats(outputs)])[0].reshape(outputs.shape).astype(np.float32)
        return outputs, state, backward(given)[0]


def as_floats(tensor: Any) -> Array:
    is_pytorchs = hasattr(tensor, "detach")
    return np.array(tensor.detach().float().cpu().numpy() if is_pytorchs else tensor, np.float32)


def shape_like(declared: Any, array: Array) -> tuple[int, ...]:
    """Covey's samples may have more axes than the model's, or fewer."""
    sides = [side or -1 for side in declared.shape[1:]]
    return array.shape if array.ndim == len(declared.shape) else (len(array), *sides)


def operations_of(model: Any) -> Iterator[Any]:
    """Those of `keras.ops`, which are not among its layers."""
    for part in model._flatten_layers():
        yield from (
            step for step in getattr(part, "operations", ()) if not hasattr(step, "weights")
        )


def without_chance(layer: Any) -> tuple[str, Callable[..., Any]] | None:
    """A method, and what replaces it in training. Dropout keeps all, and other noise stays away."""
    kind = type(layer).__name__

    def kept(x: Any, rate: float, training: bool) -> Any:
        return x / (1 - rate) if training else x

    def attend(*operands: Any, training: bool = False, **keywords: Any) -> Any:
        results = type(layer)._apply_scores(layer, *operands, training=False, **keywords)
        return tuple(kept(each, layer.dropout, training) for each in results)

    if kind.startswith(("Random", "Gaussian", "Alpha")):
        return "call", lambda x, training=False: x
    if kind in ("Attention", "AdditiveAttention"):
        return "_apply_scores", attend
    if "Dropout" in kind:
        return "call", lambda x, training=False: kept(x, layer.rate, training)
    return None


def listing(path: str, layer: Any, found: Pass) -> Callable[..., Any]:
    call = layer.call

    def listed(*operands: Any, **keywords: Any) -> Any:
        output = call(*operands, **keywords)
        first = output[0] if isinstance(output, tuple) else output
        found.layers.append(LayerOutput.of(path, layer, bool(layer.weights), as_floats(first)))
        return output

    return listed
