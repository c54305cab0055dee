"""TensorFlow's variables, as the weights of a trace."""

import itertools
from typing import Any

import numpy as np
import tensorflow as tf

from covey import trace as t
from covey.keras.layers import names_of
from covey.keras.tallies import Counts, Tally
from covey.keras.tracing.calls import Call, Known, Lacking, Rule, as_value, plain, reasons_in
from covey.keras.tracing.notes import Notes, line_of


class Variables:
    """A variable's handle stands for the weight, with the value that the step began with."""

    def __init__(self, trace: t.Trace, model: Any, notes: Notes) -> None:
        self._trace, self._notes = trace, notes
        names = names_of(model)
        self._names = {id(v.value.handle): names[id(v)] for v in model.weights}
        self._trained = {names[id(v)] for v in model.trainable_weights}
        self._weights: dict[int, t.Value] = {}
        self._written: dict[bool, dict[t.Value, Known]] = {True: {}, False: {}}
        self._handles: dict[str, Any] = {}
        self._numbers = itertools.count(1)

    def captured(self, tensor: Any) -> Known:
        """Of a tensor from outside of the graph. Variables that are not the model's stay fixed."""
        if tensor.dtype != tf.resource:
            is_plain = tensor.dtype.is_numeric or tensor.dtype.is_bool
            return np.asarray(tensor) if is_plain else Lacking((f"a tensor of {tensor.dtype}",))
        if id(tensor) not in self._weights:
            if (array := value_of(tensor)) is None:
                return Lacking(("a table or another resource of TensorFlow's",))
            name = self._names.get(id(tensor)) or f"outside/{next(self._numbers)}"
            self._weights[id(tensor)] = self._trace.weight(name, array, name in self._trained)
            self._handles[name] = tensor
        return self._weights[id(tensor)]

    def rules(self) -> dict[str, Rule]:
        return {
            "ReadVariableOp": lambda call: t.retyped(self._now(call), call.kind),
            "ResourceGather": lambda call: t.take(self._now(call), call.value(1)),
            "VariableShape": plain(lambda weight: np.array(weight.shape)),
            "AssignVariableOp": lambda call: self._write(call, 0),
            "AssignAddVariableOp": lambda call: self._write(call, 1),
            "AssignSubVariableOp": lambda call: self._write(call, -1),
        }

    def keep_writes(self) -> list[str]:
        """Adds those that matter to the trace, after its outputs. Returns what it cannot add."""
        problems: list[str] = []
        matter = set(self._trace.needed())
        for weight, value in self._written[True].items():
            name = weight.settings["name"]
            if weight not in matter and name not in self._names.values():
                continue  # as the state of a metric, or a seed
            if isinstance(value, Lacking):
                problems += value.reasons
            elif name in self._trained:
                problems.append(f"the model itself writes to {name}, which is trained")
            elif weight in self._written[False]:
                problems.append(f"the model writes to {name} outside of training too")
            else:
                self._trace.write(weight, as_value(self._trace, value))
        return problems

    def tally(self, metric: Any) -> Tally | None:
        """Adds the writes to the metric's variables, if all of them could be traced."""
        weights = [self._weights.get(id(each.value.handle)) for each in metric.variables]
        written = self._written[True]
        writes = {w: written[w] for w in weights if w is not None and w in written}
        if not writes or len(writes) < len(weights) or reasons_in([*writes.values()]):
            return None
        for weight, value in writes.items():
            self._trace.write(weight, as_value(self._trace, value))
        names = (weight.settings["name"] for weight in writes)
        return Tally(metric, dict(zip(names, map(Counts, metric.variables), strict=True)))

    def reads(self, variable: Any) -> bool:
        return self._weights.get(id(variable.value.handle)) in self._trace.needed()

    def outside(self) -> dict[str, Any]:
        """Those that the trace reads, although they are not the model's."""
        others = set(self._trace.weight_names()) - set(self._names.values())
        return {name: Outside(handle) for name, handle in self._handles.items() if name in others}

    def _now(self, call: Call) -> t.Value:
        weight = call.value()
        knowns = [self._written[mode].get(weight, weight) for mode in call.by_mode]
        first, last = (as_value(self._trace, known) for known in (knowns[0], knowns[-1]))
        return t.where(self._trace.in_training(), first, last)

    def _write(self, call: Call, sign: int) -> list[t.Value]:
        """A sign of 0 replaces the value."""
        value = call.operands[1]
        if call.op in self._notes.conditional:
            value = Lacking((f"a variable is written within a cond at {line_of(call.op)}",))
        if sign and not isinstance(value, Lacking):
            value = self._now(call) + call.value(1) * sign
        for mode in call.by_mode:
            self._written[mode][call.value()] = value
        return []


class Outside:
    """A variable of which only the handle is known."""

    def __init__(self, handle: Any) -> None:
        self.handle = handle
        self.shape = self.numpy().shape

    def numpy(self) -> Any:
        return value_of(self.handle)

    def assign(self, values: Any) -> None:
        """Leaves one that is finer than float32 alone, unless it has changed."""
        if not np.array_equal(values, self.numpy()):
            dtype = tf.as_dtype(self.handle._handle_data.shape_and_type[0].dtype)
            tf.raw_ops.AssignVariableOp(resource=self.handle, value=tf.cast(values, dtype))


def value_of(handle: Any) -> Any:
    """Of a variable with numbers. None for any other resource."""
    described = getattr(getattr(handle, "_handle_data", None), "shape_and_type", ())
    if not described:
        return None
    dtype = tf.as_dtype(described[0].dtype)
    if not (dtype.is_floating or dtype.is_integer or dtype.is_bool):
        return None
    return np.asarray(tf.raw_ops.ReadVariableOp(resource=handle, dtype=dtype), np.float32)
