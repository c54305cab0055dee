"""A Keras model, which goes to the program as a .keras file or as a trace."""

import importlib
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from covey import safetensors
from covey.arrays import Array, checksum_of
from covey.batches import Batch, Field, mapped
from covey.commands import Answer, Options
from covey.errors import Error, UsageError
from covey.history import Event, History, logs_of
from covey.keras import obstacles, saving
from covey.keras.arguments import Arguments, member
from covey.keras.fields import WEIGHTS, X, Y, data_fields, leaves_of, weight_fields, without_classes
from covey.keras.layers import count_of, is_of_keras_3, is_sequential, names_of
from covey.keras.modes import forced_modes
from covey.keras.scores import Scores, counts_as_covey, has_only_accuracy, has_own_metric
from covey.keras.tallies import Tally, can_tally
from covey.keras.twin import Keras2Twin, KerasTwin
from covey.models import FrameworkModel, Model
from covey.optimizers.keras import keywords_for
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
    folder: Path
    """That of the run. `save` finds it."""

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
        is_plain = isinstance(source, Arrays) and len(source.batch) == 2 and not self._has_several()
        asks_more = (
            self.script.callbacks or self.arguments.are_given() or has_own_metric(self.model)
        )
        if is_of_keras_3(self.model) and self._example is not None:
            self._reports_as_keras = bool(asks_more) or not is_plain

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
        self.folder = folder.parent
        weights = weight_fields(self._example, self._scored, self.arguments.class_weight)
        file = folder / "model.keras"
        obstacle = self._obstacle_to(file, options, is_strict)
        is_traced = obstacle is not None or self._prefers_a_trace(options, weights)
        if is_traced:
            self._refuse_unless_traceable(obstacle, options)
        has_own_fields = is_traced or self._has_several()
        fields = data_fields(self.model, self._example) if has_own_fields else Model.fields
        self.fields = [*fields, *weights]
        if is_traced:
            saved = self._save_trace(folder / "model.safetensors", file, options)
            return {**saved, **keywords_for(self.model, options)}
        self.outputs = saving.output_size(self.model)
        is_on_disk = is_strict and isinstance(source, Files)
        size = saving.open_size(self.model, source, folder, options) if is_on_disk else None
        return {"model": file, "size": size, **saving.array_options(self.model, self.fields)}

    def fields_for(self, purpose: Purpose) -> Sequence[Field]:
        return self.fields if purpose == "train" else without_classes(self.fields)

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
        losses = None if replaces_loss(options) else obstacles.losses_of(self.model)
        kind = KerasTwin if is_of_keras_3(self.model) else Keras2Twin
        return kind(self.model, sys.modules.get("keras"), losses)

    def variables(self) -> dict[str, Any]:
        """By the program's names, with those outside of the model that its trace reads."""
        names = names_of(self.model)
        own = {names[id(variable)]: variable for variable in self.model.weights}
        counts = {name: each for t in self.tallies.values() for name, each in t.counts.items()}
        return {**own, **self._traced.outside, **counts} if self._traced else own

    def load(self, exported: bytes) -> None:
        variables = self.variables()
        arrays = safetensors.decode(exported)
        arrays = {n: arrays[n] for n in arrays if n in variables or not n.startswith("outside/")}
        for name, array in arrays.items():
            if name not in variables or tuple(variables[name].shape) != array.shape:
                raise Error(f"the run's weights do not fit the model: it has no such {name}")
        for name, array in arrays.items():
            variables[name].assign(array.astype(np.asarray(variables[name].numpy()).dtype))

    def reading(self, x: Array) -> Options:
        return {"layout": saving.layout_of(self.model, x), "pixel_scale": 1}

    def own_outputs(self, arrays: Sequence[Array]) -> Batch:
        traced = self._traced
        return traced.own_outputs(arrays) if traced else saving.own_outputs(self.model, arrays)

    @property
    def tallies(self) -> Mapping[str, Tally]:
        return self._traced.tallies if self._traced else {}

    def completed(self, answer: Answer) -> Answer:
        return self._scores.completed(answer) if self._traced else answer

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
        if not self._traced and not counts_as_covey(self.model):
            event = {name: value for name, value in event.items() if name != "train_accuracy"}
        return self._scores.logs(event, self.script.metrics or ())

    def note_history(self, history: History) -> None:
        if is_of_keras_3(self.model):
            callback = importlib.import_module("keras").callbacks.History()
            callback.set_model(self.model)
            callback.history = dict(history.items())
            callback.epoch = [self.first_epoch + event["epoch"] - 1 for event in history]
            self.model.history = callback

    def _has_several(self) -> bool:
        """Whether x or y is a list or a dictionary."""
        return any(path[1:] for member in (X, Y) for path in leaves_of(self._example, member))

    def _obstacle_to(self, file: Path, options: Options, is_strict: bool) -> str | None:
        """Writes the file, unless it is plain without it that it will not do."""
        problems = list(obstacles.unsaved_settings(self.model, options))
        if is_strict:
            problems += [
                *obstacles.own_code(self.model, options),
                *obstacles.late_settings(self.model),
                *forced_modes(self.model),
                *([] if options.get("loss") else obstacles.mistaken_logits(self.model)),
            ]
        if problems:
            return problems[0]
        saving.save(self.model, file)
        return (
            saving.importers_objection(file) if is_strict and not replaces_loss(options) else None
        )

    def _prefers_a_trace(self, options: Options, weights: Sequence[Field]) -> bool:
        """Where Covey's own losses and scores would not be the numbers that Keras reports."""
        if self._earlier is not None:
            return bool(self._earlier.get("predictions"))
        if not self._reports_as_keras or not obstacles.can_trace(self.model):
            return False
        has_penalties = any(variable.regularizer for variable in self.model.trainable_weights)
        differs = (
            self._has_several() or weights or has_penalties or not has_only_accuracy(self.model)
        )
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

    def _save_trace(self, file: Path, original: Path, options: Options) -> Options:
        from covey.keras.tracing.model_trace import ModelTrace

        tallies = can_tally(self.model, options)
        self._traced = ModelTrace(self.model, self.fields, self._example, tallies)
        trace, self.predictions = self._traced.trace, self._traced.predictions
        trace.original = saving.original_of(self.model, original, trace.weight_names())
        trace.save(file)
        return {"model": file, "pixel_scale": 1, "formulas": "keras"}


def replaces_loss(options: Options) -> bool:
    return any(options.get(name) is not None for name in LOSS_OPTIONS)
