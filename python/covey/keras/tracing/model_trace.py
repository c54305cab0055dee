"""The trace of a compiled model, with its loss and its metrics."""

from collections.abc import Sequence
from typing import Any, NoReturn

import keras

from covey import trace as t
from covey.arrays import Array
from covey.batches import Batch, Field, leaves, mapped
from covey.check.generators import Generators
from covey.errors import UsageError
from covey.keras.layers import gives_channels_first, metrics_of, output_names
from covey.keras.tracing.calls import Lacking, kind_of, reasons_in
from covey.keras.tracing.capture import Step, captured
from covey.keras.tracing.notes import Notes
from covey.keras.tracing.translation import Translation
from covey.keras.tracing.variables import Variables
from covey.outputs import Output, by_path


class ModelTrace:
    def __init__(self, model: Any, fields: Sequence[Field], example: Batch, tallies: bool) -> None:
        """`tallies` says whether it is to have the metrics that are no means too."""
        self.fields, self.example, self.trace = fields, example, t.Trace()
        self.predictions: list[Output] = []
        self.metrics: list[str] = []
        """The names of those that it has."""
        notes = Notes()
        steps = [step_of(model, fields, example, notes, mode) for mode in (True, False)]
        variables = Variables(self.trace, model, notes)
        self._translation = Translation(self.trace, notes, variables)
        model.reset_metrics()
        for step in steps:
            self._give_inputs(step, fields)
            for outer, inner in step.graph.captures:
                self._translation.give(inner, variables.captured(outer))
        self._translation.walk(*(step.graph for step in steps))
        self._add_outputs(model, *steps)
        self._add_metrics(*steps)
        if problems := variables.keep_writes():
            refuse(problems)
        refuse_counted_steps(model, variables)
        self.structure = keras.tree.map_structure(lambda _: 0, steps[1].predictions)
        self.outside = variables.outside()
        found = {name: variables.tally(each) for name, each in metrics_of(model).items() if tallies}
        self.tallies = {name: tally for name, tally in found.items() if tally}

    def own_outputs(self, arrays: Sequence[Array]) -> Batch:
        found = by_path(self.predictions, arrays)
        return mapped(self.structure, lambda path, _: found.get(path))

    def _give_inputs(self, step: Step, fields: Sequence[Field]) -> None:
        for field, tensor in zip(fields, step.inputs, strict=True):
            value = self.trace.input(
                field.name,
                tensor.shape[1:],
                field.channels or "last",
                "target" if field.is_target else "input",
                kind_of(tensor.dtype),
            )
            self._translation.give(tensor, value)

    def _add_outputs(self, model: Any, training: Step, evaluation: Step) -> None:
        """Predictions that only training has are left out."""
        in_training, paths = (
            dict(leaves(training.predictions)),
            dict(leaves(evaluation.predictions)),
        )
        results = {
            path: self._translation.result(in_training.get(path, tensor), tensor)
            for path, tensor in paths.items()
        }
        loss = self._translation.result(training.loss, evaluation.loss)
        if isinstance(loss, Lacking) or reasons_in([*results.values()]):
            refuse(reasons_in([*results.values(), loss]))
        channels: t.Channels = "first" if gives_channels_first(model) else "last"
        for name, (path, value) in zip(output_names(model, paths), results.items(), strict=True):
            assert isinstance(value, t.Value)
            if value.shape[:1] == (t.BATCH,):
                self.trace.output(name, value, "prediction", channels)
                sides = tuple(map(int, value.shape[1:]))
                self.predictions.append(Output(path, sides, channels if sides[1:] else "last"))
        self.trace.output("loss", loss, "loss")

    def _add_metrics(self, training: Step, evaluation: Step) -> None:
        """One that cannot be traced is left to the script."""
        for metric in [name for name in training.metrics if name in evaluation.metrics]:
            ones, others = training.metrics[metric], evaluation.metrics[metric]
            found = {name: self._translation.result(ones[name], others[name]) for name in ones}
            values = {name: value for name, value in found.items() if isinstance(value, t.Value)}
            if len(values) == len(found):
                self.metrics.append(metric)
                for name, value in values.items():
                    self.trace.output(name, value, "metric")


def step_of(model: Any, fields: Sequence[Field], example: Batch, notes: Notes, mode: bool) -> Step:
    generators = Generators() if model.run_eagerly else None
    try:
        step = captured(model, fields, example, notes, mode)
    except Exception as error:
        raise UsageError(
            f"tf.function cannot trace the model with its loss and metrics: {error}"
        ) from error
    if generators and (whose := generators.drawn_from()):
        raise UsageError(
            f"the model draws {whose} random numbers, which Covey would draw only once, as Keras "
            "does without run_eagerly. Draw them with keras.random and a SeedGenerator"
        )
    return step


def refuse_counted_steps(model: Any, variables: Variables) -> None:
    optimizer = getattr(model.optimizer, "inner_optimizer", model.optimizer)
    if optimizer is not None and variables.reads(optimizer._iterations):
        raise UsageError(
            "the model or its loss reads the optimiser's iterations, which Covey counts elsewhere. "
            "Keep that number in a variable of your own, and set it in a callback's on_epoch_begin"
        )


def refuse(reasons: Sequence[str]) -> NoReturn:
    raise UsageError(
        "Covey cannot trace these parts of the model and its loss:\n  "
        + "\n  ".join(reasons)
        + "\nWrite them with other operators, or move them into the data's pipeline"
    )
