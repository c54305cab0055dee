"""A Keras model, which goes to the program as a .keras file or as a trace."""

import importlib
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from covey import safetensors
from covey.arrays import Array, checksum_of
from covey.batches import Batch, Field, leaves, mapped
from covey.commands import Options
from covey.errors import Error, UsageError
from covey.history import Event, History, logs_of
from covey.keras import obstacles, saving
from covey.keras.arguments import Arguments, member
from covey.keras.fields import WEIGHTS, data_fields, leaves_of, weight_fields, without_classes
from covey.keras.layers import count_of, gives_channels_first, is_sequential, names_of
from covey.keras.scores import Scores, has_only_accuracy, has_own_metric
from covey.keras.twin import Keras2Twin, KerasTwin
from covey.models import FrameworkModel, Model
from covey.script import Script
from covey.sources import Arrays, Files, Purpose, Source

if TYPE_CHECKING:
    from covey.keras.tracing.model_trace import ModelTrace

# They replace or change the loss that the model was compiled with.
LOSS_OPTIONS = {"config", "ignore_label", "label_smoothing", "loss", "loss_weights"}
# They count on one of Covey's tasks.
TASK_OPTIONS = {*LOSS_OPTIONS, "augment", "class_weights", "patch", "resize", "size", "layout"}
NEEDS_TENSORFLOW = (
    "Covey can trace such a model only with Keras 3 on TensorFlow: set KERAS_BACKEND=tensorflow"
)


class KerasModel(FrameworkModel):
    export_ending = ".safetensors"
    takes_weights = True

    def __init__(self, model: Any, script: Script | None = None) -> None:
        super().__init__(model, script)
        if self.script.brings_loss:
            raise UsageError("a Keras model trains with the loss that it was compiled with")
        self.arguments = Arguments()
        self._earlier: Mapping[str, Any] | None = None
        self._example: Batch = None
        self._scored: Batch = None
        self._reports_as_keras = False
        self._traced: ModelTrace | None = None

    def take(self, arguments: Arguments, earlier: Mapping[str, Any] | None) -> None:
        """`earlier` has the notes of the run that the call continues, if it does."""
        self.arguments, self._earlier = arguments, earlier
        self.first_epoch = arguments.initial_epoch if earlier is None else earlier.get("epoch", 0)

    def members(self, *given: object) -> tuple[object, ...]:
        inputs, outputs = (count_of(self.model, ends) for ends in ("inputs", "outputs"))
        return tuple(map(member, given, (inputs, outputs, outputs)))

    def meet(self, source: Source, validation: Source | None) -> None:
        """The data of the call."""
        self._example = source.example()
        self._scored = validation.example() if validation else None
        self._scores = Scores(self.model, self._example)
        is_plain = [path for path, _ in leaves(self._example)] in ([(0,), (1,)], [])
        self._reports_as_keras = (
            hasattr(self.model, "stateless_call")
            and self._example is not None
            and (
                not (is_plain and isinstance(source, Arrays))
                or bool(self.script.callbacks)
                or self.arguments.are_given()
                or has_own_metric(self.model)
            )
        )

    def prepare(self, source: Source) -> None:
        """A model without an Input has no weights until it meets data, as in its own fit."""
        if self.model.built:
            return
        if isinstance(source, Files):
            raise UsageError("the model is not built; give it a keras.Input as its first layer")
        x = self._example[0] if isinstance(self._example, tuple | list) else self._example
        if is_sequential(self.model):
            self.model.build((None, *x.shape[1:]))
        else:
            self.model(mapped(x, lambda _, array: array[:1]))

    def save(self, folder: Path, source: Source, options: Options, is_strict: bool) -> Options:
        if is_strict and (problem := next(obstacles.to_training(self.model), None)):
            raise UsageError(problem)
        weights = weight_fields(self._example, self._scored, self.arguments.class_weight)
        file = folder / "model.keras"
        obstacle = self._obstacle_to(file, options, is_strict)
        if obstacle or self._prefers_a_trace(options, weights):
            self._refuse_unless_traceable(obstacle, options)
            self.fields = [*data_fields(self.model, self._example), *weights]
            return self._save_trace(folder / "model.safetensors")
        shape = getattr(self.model, "output_shape", None)  # a list if there are several
        if isinstance(shape, tuple):
            self.outputs = shape[1 if gives_channels_first(self.model) else -1] or 0
        is_nested = any(path[1:] for path, _ in leaves(self._example) if path[0] != WEIGHTS)
        self.fields = [
            *(data_fields(self.model, self._example) if is_nested else Model.fields),
            *weights,
        ]
        is_on_disk = is_strict and isinstance(source, Files)
        return {
            "model": file,
            "size": saving.open_size(self.model, source, folder, options) if is_on_disk else None,
            "pixel_scale": 1 if is_nested else None,
            **(saving.array_options(self.model, self.fields) if is_nested or weights else {}),
        }

    def fields_for(self, purpose: Purpose) -> Sequence[Field]:
        return self.fields if purpose == "train" else without_classes(self.fields)

    def notes(self) -> dict[str, Any]:
        notes = {"epoch": self.first_epoch, "traced": self._traced is not None}
        return {name: note for name, note in notes.items() if note}

    def weights(self) -> list[Array]:
        return list(self.model.get_weights())

    def outline(self) -> str:
        return checksum_of(super().outline(), self.arguments.class_weight)

    def seed(self) -> int | None:
        """Older releases of Keras do not keep it, but pass it on to TensorFlow."""
        utilities = sys.modules.get("keras.src.utils.rng_utils")
        eager = sys.modules.get("tensorflow.python.eager.context")
        sources = (getattr(utilities, "get_random_seed", None), getattr(eager, "global_seed", None))
        seeds = (source() for source in sources if source)
        return next((int(seed) % 2**63 for seed in seeds if seed is not None), None)

    def twin(self, options: Options) -> KerasTwin:
        if self._traced:
            from covey.keras.tracing.twin import TracedTwin

            return TracedTwin(self.model, self._traced)
        is_replaced = any(options.get(name) is not None for name in LOSS_OPTIONS)
        loss = None if is_replaced else next(iter(obstacles.losses_of(self.model)))
        kind = KerasTwin if hasattr(self.model, "stateless_call") else Keras2Twin
        return kind(self.model, sys.modules.get("keras"), loss)

    def load(self, exported: bytes) -> None:
        names = names_of(self.model)
        variables = {names[id(variable)]: variable for variable in self.model.weights}
        arrays = safetensors.decode(exported)
        arrays = {name: array for name, array in arrays.items() if not name.startswith("outside/")}
        for name, array in arrays.items():
            if name not in variables or tuple(variables[name].shape) != array.shape:
                raise Error(f"the run's weights do not fit the model: it has no such {name}")
        for name, array in arrays.items():
            variables[name].assign(array.astype(np.asarray(variables[name].numpy()).dtype))

    def reading(self, x: Array) -> Options:
        return {"layout": saving.layout_of(self.model, x), "pixel_scale": 1}

    def own_outputs(self, arrays: Sequence[Array]) -> Batch:
        """The program's raw predictions, as the model returns them."""
        if self._traced:
            return self._traced.own_outputs(arrays)
        ends = saving.sorted_leaves(
            self.model.output if self.model.outputs[1:] else self.model.outputs[0]
        )
        is_turned = gives_channels_first(self.model)
        found = {}
        for (path, end), array in zip(ends.items(), arrays, strict=True):
            array = np.moveaxis(array, -1, 1) if is_turned else array
            is_alike = array.ndim == len(end.shape)
            found[path] = (
                array if is_alike else array.reshape(len(array), *(s or -1 for s in end.shape[1:]))
            )
        return found[()] if () in found else mapped(self.model.output, lambda path, _: found[path])

    @property
    def untraced_metrics(self) -> dict[str, Any]:
        """The compiled ones that the script is to compute from the validation's predictions."""
        if not self._traced and (not self._reports_as_keras or has_only_accuracy(self.model)):
            return {}
        traced = self._traced.metrics if self._traced else ()
        return self._scores.for_the_script(traced, bool(leaves_of(self._scored, WEIGHTS)))

    def logs(self, event: Event) -> dict[str, float]:
        has_parts = any(name.startswith("train__") for name in event)
        if not has_parts and not (self._reports_as_keras and self.model.compiled):
            return logs_of(event)
        return self._scores.logs(event, self.script.metrics or ())

    def note_history(self, history: History) -> None:
        if hasattr(self.model, "stateless_call"):
            callback = importlib.import_module("keras").callbacks.History()
            callback.set_model(self.model)
            callback.history = dict(history.items())
            callback.epoch = [self.first_epoch + event["epoch"] - 1 for event in history]
            self.model.history = callback

    def _obstacle_to(self, file: Path, options: Options, is_strict: bool) -> str | None:
        """Writes the file, unless it is plain without it that it will not do."""
        problems = list(obstacles.unsaved_settings(self.model, options))
        if is_strict:
            problems += [
                *obstacles.own_code(self.model, options),
                *obstacles.late_settings(self.model),
            ]
        if problems:
            return problems[0]
        self.model.save(file)
        is_replaced = any(options.get(name) is not None for name in LOSS_OPTIONS)
        return saving.importers_objection(file) if is_strict and not is_replaced else None

    def _prefers_a_trace(self, options: Options, weights: Sequence[Field]) -> bool:
        """Where Covey's own losses and scores would not be the numbers that Keras reports."""
        if self._earlier is not None:
            return bool(self._earlier.get("traced"))
        if not self._reports_as_keras or not obstacles.can_trace(self.model):
            return False
        has_several = any(path[1:] for path, _ in leaves(self._example))
        has_penalties = any(variable.regularizer for variable in self.model.trainable_weights)
        differs = has_several or weights or has_penalties or not has_only_accuracy(self.model)
        return bool(differs) and self.model.compiled and not TASK_OPTIONS & options.keys()

    def _refuse_unless_traceable(self, obstacle: str | None, options: Options) -> None:
        why = f"{obstacle}. " if obstacle else ""
        if not obstacles.can_trace(self.model):
            raise UsageError(why + NEEDS_TENSORFLOW)
        if self._example is None:
            raise UsageError(f"{why}To trace it, Covey needs arrays or batches rather than a path")
        if options.get("loss") or not self.model.compiled:
            raise UsageError(f"{why}To trace it, Covey needs its loss: give that to compile")
        if problem := next(obstacles.to_a_trace(self.model), None):
            raise UsageError(problem)

    def _save_trace(self, file: Path) -> Options:
        from covey.keras.tracing.model_trace import ModelTrace

        self._traced = ModelTrace(self.model, self.fields, self._example)
        trace = self._traced.trace
        trace.original = saving.original_of(self.model, trace.weight_names())
        trace.save(file)
        return {"model": file, "pixel_scale": 1, "formulas": "keras"}
