"""Runs a Keras model for the check, on any of its backends."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from covey.arrays import Array
from covey.batches import leaves, mapped
from covey.check.losses import Loss
from covey.check.twin import LayerOutput, Pass, Task, Twin
from covey.keras.gradients import BY_BACKEND, Results, as_floats, with_tensorflow
from covey.keras.layers import (
    ends_of,
    gives_channels_first,
    layers_of,
    name_of,
    names_of,
    replaced,
    shape_like,
    structure_of,
    takes_channels_first,
)

HALVES = {"float16": 2**-10, "bfloat16": 2**-7}  # and their rounding

ENDINGS = {"Softmax": "softmax", "LogSoftmax": "log_softmax", "Sigmoid": "sigmoid"}  # by class


class KerasTwin(Twin):
    framework = "Keras"
    is_plain = True

    def __init__(self, model: Any, keras: Any, losses: Sequence[object] | None) -> None:
        """`losses` are the compiled ones, if Covey is to train with those."""
        self._model, self._keras, self._loss = model, keras, losses[0] if losses else None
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
        with self._steady(task, found):
            outputs, state, gradients = self._pass([task.weights[n] for n in names], task)
        found.outputs = list(map(as_floats, outputs))
        named = zip(names, gradients, strict=False)
        found.gradients = {name: as_floats(each) for name, each in named if each is not None}
        for variable, value in zip(model.non_trainable_variables, state, strict=False):
            if id(variable) in self._names:
                found.state[self._names[id(variable)]] = as_floats(value)
        return found

    def own_loss(self, outputs: list[Array], losses: Sequence[Loss | None]) -> float | None:
        values, loss = outputs[0], losses[0]
        # Keras takes the weights of turned outputs along another axis.
        if self._loss is None or loss is None or self._is_turned or outputs[1:]:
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

    def _inputs(self, task: Task) -> Any:
        """As the model takes them."""
        found, ends = {}, ends_of(self._model, "input")
        for (path, end), array in zip(ends.items(), task.inputs.values(), strict=True):
            x = array.reshape(shape_like(end, array))
            found[path] = self._tensor(
                np.moveaxis(x, -1, 1) if takes_channels_first(self._model) else x
            )
        return mapped(structure_of(self._model, "input"), lambda path, _: found[path])

    def _pass(self, weights: list[Array], task: Task) -> Results:
        def forward(values: list[Any]) -> tuple[list[Any], list[Any]]:
            others = [variable.value for variable in self._model.non_trainable_variables]
            x = self._inputs(task)
            outputs, state = self._model.stateless_call(values, others, x, training=task.training)
            ops = self._keras.ops
            flat = [ops.cast(y, "float32") for y in self._keras.tree.flatten(outputs)]
            return [ops.moveaxis(y, 1, -1) if self._is_turned else y for y in flat], state

        values = list(map(self._tensor, weights))
        return BY_BACKEND[self._keras.backend.backend()](forward, values, task.slope)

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

    def _pass(self, weights: list[Array], task: Task) -> Results:
        def forward(_: list[Any]) -> tuple[list[Any], list[Any]]:
            outputs = self._model(self._inputs(task), training=task.training)
            return sys.modules["tensorflow"].nest.flatten(outputs), []

        before, variables = self._model.get_weights(), self._model.trainable_variables
        try:
            for variable, array in zip(variables, weights, strict=True):
                variable.assign(array)
            return with_tensorflow(forward, variables, task.slope)
        finally:
            self._model.set_weights(before)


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

    @functools.wraps(call)
    def listed(*operands: Any, **keywords: Any) -> Any:
        output = call(*operands, **keywords)
        _, first = next(leaves(output))
        found.layers.append(LayerOutput.of(path, layer, bool(layer.weights), as_floats(first)))
        return output

    return listed
