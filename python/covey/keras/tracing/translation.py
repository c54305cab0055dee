"""Repeats the graphs of training and of evaluation as one trace.

An operation that both have is traced once. Where its operands differ between the two, it gets
`where(in_training, one, other)`, so a branch on `training` doubles nothing that comes after it.
"""

import difflib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from covey import trace as t
from covey.keras.tracing.calls import Call, Known, Lacking, Rule, as_value, reasons_in
from covey.keras.tracing.folding import folded
from covey.keras.tracing.notes import Notes, line_of
from covey.keras.tracing.operators import RULES, operands_of
from covey.keras.tracing.variables import Variables

ByMode = dict[bool, Any]


class Translation:
    def __init__(self, trace: t.Trace, notes: Notes, variables: Variables) -> None:
        self._trace, self._notes = trace, notes
        self._known: dict[Any, Known] = {}
        self._rules = {**RULES, **variables.rules()}

    def give(self, tensor: Any, known: Known) -> None:
        self._known[tensor.ref()] = known

    def walk(self, training: Any, evaluation: Any) -> None:
        """Through two graphs, whose inputs it has been given."""
        for ops in self._aligned(training.get_operations(), evaluation.get_operations()):
            operands = [[self._known[x.ref()] for x in operands_of(op)] for op in ops.values()]
            pairs = list(zip(operands[0], operands[-1], strict=True))
            if all(can_be_joined(*pair) for pair in pairs):
                self._repeat(Call(self._trace, ops, [self._joined(*pair) for pair in pairs]))
            else:
                for (mode, op), own in zip(ops.items(), operands, strict=True):
                    self._repeat(Call(self._trace, {mode: op}, own))

    def result(self, in_training: Any, in_evaluation: Any) -> t.Value | Lacking:
        """Of a tensor in each graph."""
        both = self._known[in_training.ref()], self._known[in_evaluation.ref()]
        if reasons := reasons_in(both):
            return Lacking(reasons)
        return t.where(self._trace.in_training(), *(as_value(self._trace, x) for x in both))

    def _aligned(self, training: list[Any], evaluation: list[Any]) -> Iterator[ByMode]:
        """In an order that suits both graphs."""
        first, second = ([self._outline(op) for op in ops] for ops in (training, evaluation))
        for how, i, i_end, k, k_end in difflib.SequenceMatcher(None, first, second).get_opcodes():
            ones, others = training[i:i_end], evaluation[k:k_end]
            if how == "equal":
                yield from ({True: a, False: b} for a, b in zip(ones, others, strict=True))
            else:
                yield from [*({True: op} for op in ones), *({False: op} for op in others)]

    def _outline(self, op: Any) -> tuple[object, ...]:
        """What two operations must share to be one."""
        settings = sorted((k, v.SerializeToString()) for k, v in op.node_def.attr.items())
        tensors = [(x.dtype.name, str(x.shape)) for x in (*operands_of(op), *op.outputs)]
        return op.type, self._notes.layer_of(op), self._notes.marks.get(op), *settings, *tensors

    def _joined(self, one: Known, other: Known) -> Known:
        if is_same(one, other):
            return one
        both = (as_value(self._trace, known) for known in (one, other))
        return t.where(self._trace.in_training(), *both)

    def _repeat(self, call: Call) -> None:
        if call.op.type == "Placeholder":
            return
        layer, line = self._notes.layer_of(call.op), line_of(call.op)
        try:
            with self._trace.at(layer, line):
                results: Sequence[Known] = self._results(call)
        except t.Unsupported as error:
            place = f" in {layer}" * bool(layer) + f" at {line}" * bool(line)
            own = (f"{call.op.type}{place}: {error}",) if error.args else ()
            results = [Lacking(reasons_in([*call.operands, Lacking(own)]))] * len(call.op.outputs)
        for op in call.by_mode.values():
            for tensor, known in zip(op.outputs, results, strict=False):
                self.give(tensor, known)

    def _results(self, call: Call) -> Sequence[Known]:
        rule: Rule | None = self._notes.marks.get(call.op)
        try:
            constants = None if rule else folded(call.op, call.operands)
        except tf.errors.OpError:
            raise t.Unsupported("it fails for some sizes of the batch") from None
        if constants is not None:
            return constants
        if (rule := rule or self._rules.get(call.op.type)) is None:
            raise t.Unsupported("Covey has no such operator")
        results = rule(call)
        return [results] if isinstance(results, t.Value | np.ndarray) else results


def is_same(one: Known, other: Known) -> bool:
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray):
        return one is other or np.array_equal(one, other, equal_nan=one.dtype.kind == "f")
    return one is other


def can_be_joined(one: Known, other: Known) -> bool:
    """Whole numbers may be axes or shapes, which must stay fixed."""

    def is_data(known: Known) -> bool:
        is_floats = isinstance(known, np.ndarray) and known.dtype.kind == "f"
        return is_floats or (isinstance(known, t.Value) and known.operation != "weight")

    shapes = {getattr(known, "shape", None) for known in (one, other)}
    return is_same(one, other) or (is_data(one) and is_data(other) and len(shapes) == 1)
