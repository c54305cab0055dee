"""The inputs and outputs of a step's trace, and where they lie in the script's batches."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import numpy as np

from covey import trace as t
from covey.batches import Batch, Field, Path, is_numeric, leaves
from covey.errors import UsageError
from covey.outputs import Output
from covey.pytorch.cells import Content
from covey.pytorch.step import LOSS, Port
from covey.pytorch.translation import joined

Contents = dict[Port, Content]


class Ends:
    def __init__(self, trace: t.Trace, example: Batch, sole_name: str = "") -> None:
        """`sole_name` is for the only input of a model that gets a built-in loss."""
        self._trace, self._sole_name = trace, sole_name
        self._shapes = {path: leaf.shape for path, leaf in leaves(example) if is_numeric(leaf)}
        self._example = example
        self.fields: list[Field] = []
        """What the trace reads of a batch, under the names of its inputs."""
        self.predictions: dict[Port, Output] = {}
        self.predicts_in_training = True
        """Whether the predictions are the model's outputs in training mode too."""
        self.trained_names: set[str] = set()

    def input(self, path: Path, kind: t.Kind) -> t.Value:
        field = self._field(path)
        return self._trace.input(field.name, self._shapes[path][1:], field.channels, dtype=kind)

    def end_in_loss(self, training: Contents, evaluation: Contents) -> list[Content]:
        """Returns what the outputs hold."""
        scores = {p: joined(c, evaluation.get(p)) for p, c in training.items() if not p.predicts}
        own = {p: c for p, c in evaluation.items() if p.predicts and has_samples(c.value)}
        for port, content in own.items():
            self._predict(port, content.value, "prediction")
            self.predicts_in_training &= port in training and training[port].value is content.value
        for port, content in scores.items():
            self._trace.output(port.name, content.operand(), port.role)
        self.trained_names = trained_behind([training[LOSS].operand()])
        if not self.trained_names and not training[LOSS].flaws:
            raise UsageError("the loss has no gradient for any of the optimiser's parameters")
        return [*own.values(), *scores.values()]

    def end_plainly(self, training: Contents, evaluation: Contents) -> list[Content]:
        """The program gives the first output a loss."""
        if not training or not evaluation:
            raise UsageError("the module returns no tensor")
        (own, *others), evaluated = training.values(), next(iter(evaluation.values()))
        require_same_meaning(own.value, evaluated.value)
        first = joined(own, evaluated)
        self._predict(Port("prediction"), first.operand(), None)
        self.trained_names = trained_behind([own.operand()])
        if idle := trained_behind(other.operand() for other in others) - self.trained_names:
            self._trace.needs["accept-untrained"] = (
                "has several outputs, and a built-in loss trains only the first, which leaves out "
                f'"{min(idle)}"' + f" and {len(idle) - 1} more" * (len(idle) > 1)
            )
        return [first]

    def settle_inputs(self) -> None:
        """Those that nothing reads are dropped, and those that no prediction needs are targets."""
        trace = self._trace
        read = behind([*(value for value, _ in trace.outputs), *trace.writes.values()])
        inputs = {value.settings["name"]: value for value in trace.inputs if value in read}
        used = {f: inputs[f.name] for f in map(self._field, self._shapes) if f.name in inputs}
        if not used:
            raise UsageError("the step does not depend on its batch")
        trace.inputs = list(used.values())
        predicted = (
            value for value, port in trace.outputs if port["role"] in ("prediction", "none")
        )
        given = behind(predicted).intersection(trace.inputs) or trace.inputs[:1]
        for field, value in used.items():
            value.settings["role"] = "none" if value in given else "target"
            self.fields.append(dataclasses.replace(field, is_target=value not in given))

    def _field(self, path: Path) -> Any:
        field = field_at(path, self._example)
        return dataclasses.replace(field, name=self._sole_name or field.name)

    def _predict(self, port: Port, value: t.Value, role: Any) -> None:
        output = output_at(port.path, value.shape, next(iter(self._shapes.values()))[2:])
        self._trace.output(port.name, value, role, output.channels)
        self.predictions[port] = output


def field_at(path: Path, batch: Batch) -> Field:
    """A leaf has its channels first, unless it has just the pixels of another, as a mask does."""
    shapes = {path: np.shape(leaf) for path, leaf in leaves(batch) if is_numeric(leaf)}
    shape = shapes.get(path, ())
    is_plain = len(shape) < 3 or shape[1:] in [each[2:] for each in shapes.values()]
    return Field.at(path, "none" if is_plain else "first")


def output_at(path: Path, shape: t.Shape, pixels: tuple[int, ...]) -> Output:
    """A map has its channels first, unless only the other end leaves the input's pixels."""
    if not all(isinstance(side, int) for side in shape[1:]):
        raise UsageError(f"the module's output has the shape {shape}, and no row for each sample")
    sides = tuple(map(int, shape[1:]))
    if sides in ((), pixels):
        return Output(path, sides, "none")
    return Output(path, sides, "last" if sides[:-1] == pixels != sides[1:] else "first")


def has_samples(value: t.Value) -> bool:
    return value.shape[:1] == (t.BATCH,) and all(isinstance(s, int) for s in value.shape[1:])


def behind(values: Iterable[t.Value], by_gradient: bool = False) -> set[t.Value]:
    """These and all that they come from, or all that their gradient reaches."""
    found, waiting = set(), list(values)
    while waiting:
        value = waiting.pop()
        is_barrier = value.operation == "stop_gradient" or value.dtype != "float"
        if value not in found and not (by_gradient and is_barrier):
            found.add(value)
            is_measuring = by_gradient and value.operation == "resize"  # its second operand
            waiting += filter(None, value.operands[:1] if is_measuring else value.operands)
    return found


def trained_behind(values: Iterable[t.Value]) -> set[str]:
    return {v.settings["name"] for v in behind(values, True) if v.settings.get("trained")}


def require_same_meaning(training: t.Value, evaluation: t.Value) -> None:
    """A built-in loss takes one kind of output."""
    ending = evaluation.settings.get("function", evaluation.operation)
    is_ended = ending in ("softmax", "log_softmax", "sigmoid") and training in evaluation.operands
    if is_ended or training.shape != evaluation.shape:
        raise UsageError(
            f"the module's first output has {'a ' + ending if is_ended else 'another shape'} in "
            "eval() alone, so Covey cannot choose one loss for both modes. Give yours as loss="
        )
