"""A PyTorch module goes to the program as a trace, and its weights come back by name."""

import contextlib
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from covey import safetensors
from covey.arrays import Array
from covey.batches import Batch, Field, is_numeric, leaves, mapped, parts_of
from covey.check.generators import generators_restored
from covey.commands import Options
from covey.errors import Error, UsageError
from covey.models import FrameworkModel, Model, spatial_axes
from covey.optimizers.handover import setting
from covey.outputs import Output, by_path
from covey.pytorch.capture import Capture
from covey.pytorch.ends import field_at
from covey.pytorch.stage import Held, Stage
from covey.pytorch.twin import TorchTwin
from covey.script import Script
from covey.shapes import SHAPING_OPTIONS, sample_shape
from covey.sources import Arrays, Source
from covey.uneven import as_patches

SEEDS = 2**48  # nearly all that PyTorch draws for itself are larger


class TorchModule(FrameworkModel):
    export_ending = ".safetensors"

    def __init__(self, model: Any, script: Script) -> None:
        model = getattr(model, "_orig_mod", model)  # of torch.compile
        is_wrapped = isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel)
        super().__init__(model.module if is_wrapped else model, script)
        self._capture: Capture | None = None

    def prepare(self, source: Source) -> None:
        self._batch = batch = source.example()
        self._loaded = source.batch_size
        is_record = isinstance(source, Arrays) and isinstance(batch[0], dict) and batch[1] is None
        if is_record and self.script.step:
            self._batch = batch[0]
        if not self._has_one_plain_input():
            self._batch = as_patches(self._batch, self.patch)
        require_suitable_module(self.model)
        require_suitable_batch(self._batch, self.script)

    def save(self, folder: Path, source: Source, options: Options, is_strict: bool) -> Options:
        example = self._shaped_example(folder, source, options, is_strict) or self._example()
        size = source.batch_size or int(setting("batch_size", options))
        in_portions = options.get("accumulate") not in (None, 1)
        self._capture = self._new_capture(example, min(size, source.count() or size), in_portions)
        if not self.script.brings_loss:
            self.outputs = next(iter(self._capture.ends.predictions.values())).count
        self._capture.trace.save(folder / "model.safetensors")
        return {"model": folder / "model.safetensors"}

    @property
    def fields(self) -> Sequence[Field]:  # type: ignore[override]
        if self._has_one_plain_input():
            return Model.fields
        target = dataclasses.replace(field_at((1,), self._batch), is_target=True)
        return [*self._captured().ends.fields, *[target] * (not self.script.brings_loss)]

    @property
    def predictions(self) -> Sequence[Output]:  # type: ignore[override]
        return list(self._captured().ends.predictions.values()) if self.script.brings_loss else ()

    @property
    def names(self) -> dict[int, str]:
        """Of the parameters and buffers in the trace, by their `id`."""
        return {key: held.name for key, held in self._stage().held.items()}

    @property
    def trained_names(self) -> set[str]:
        """Of the parameters that get a gradient."""
        return self._captured().ends.trained_names

    def weights(self) -> list[Array]:
        return [p.detach().to("cpu", torch.float32).numpy() for p in self.model.parameters()]

    def seed(self) -> int | None:
        return seed if (seed := int(torch.initial_seed())) < SEEDS else None

    def twin(self, options: Options) -> TorchTwin:
        x = dict(leaves(self._batch)).get((0,)) if self._has_one_plain_input() else None
        return TorchTwin(self._captured(), np.float32 if x is None else x.dtype)

    def held(self) -> list[Held]:
        """All the tensors that a step reads."""
        return list(self._stage().held.values())

    def load(self, exported: bytes) -> None:
        own = {held.name: held for held in self.held()}
        trained = safetensors.decode(exported)
        for name, array in trained.items():
            if name not in own or array.size != own[name].original.numel():
                raise Error(f"the run's {name} of the shape {array.shape} does not fit the module")
        for name, array in trained.items():
            own[name].take(array)

    def reading(self, x: Array) -> Options:
        return {"layout": f"nc{spatial_axes(x)}", "pixel_scale": 1}

    def arranged(self, predictions: Array) -> Batch:
        if self.script.brings_loss:
            return super().arranged(predictions)
        outputs = self._capture.ends.predictions.values() if self._capture else ()
        is_turned = all(output.channels != "last" for output in outputs)
        is_map_of_values = predictions.dtype.kind == "f" and predictions.ndim > 2
        return np.moveaxis(predictions, -1, 1) if is_map_of_values and is_turned else predictions

    def own_outputs(self, arrays: Sequence[Array]) -> Batch:
        capture = self._captured()
        found = by_path(list(capture.ends.predictions.values()), arrays)
        if not self.script.brings_loss:
            return next(iter(found.values()))
        return mapped(capture.step.outputs[False], lambda _, port: found.get(port.path))

    def _has_one_plain_input(self) -> bool:
        """Such a model's data is read as on the command line."""
        return not self.script.brings_loss and not (self._batch and parts_of(self._batch[0]))

    def _example(self) -> Batch:
        """For a built-in loss, it has only the inputs, as floats."""
        if self.script.brings_loss:
            return self._batch
        return mapped((self._batch[0],), lambda _, leaf: np.asarray(leaf, np.float32))

    def _shaped_example(
        self, folder: Path, source: Source, options: Options, is_strict: bool
    ) -> Batch:
        """One that is made up, where it is the program that gives the samples their shape."""
        if not self._has_one_plain_input():
            return None
        own = self.reading_of(source)
        options = {**own, **options}
        if self._batch and all(options.get(name) == own.get(name) for name in SHAPING_OPTIONS):
            return None
        filters = next((p.shape for p in self.model.parameters() if p.ndim > 2), None)
        hint = (*filters[2:], filters[1]) if filters else None
        *sides, channels = sample_shape(source, folder, options, hint, is_strict)
        return (np.random.default_rng(0).random((2, channels, *sides), np.float32),)

    def _captured(self) -> Capture:
        """A task that has not saved the model may still need to know what its step uses."""
        if self._capture is None:
            self._capture = self._new_capture(self._example(), None, False)
        return self._capture

    def _new_capture(self, example: Batch, batch_size: int | None, in_portions: bool) -> Capture:
        with generators_restored():
            capture = Capture(self.model, self.script, example, self._loaded)
            try:
                capture.record(batch_size, in_portions)
            except UsageError as refusal:
                # A habit may say better what is wrong than the calls that it has led to.
                with contextlib.suppress(Exception):
                    if habit := TorchTwin(capture).habit(None):
                        refusal.args = (f"{refusal}\nBesides, {habit}",)
                raise
        return capture

    def _stage(self) -> Stage:
        is_known = self._capture or self.script.brings_loss
        return self._captured().stage if is_known else Stage(self.model, self.script)


def require_suitable_module(model: Any) -> None:
    if isinstance(model, torch.jit.ScriptModule):
        raise UsageError("the module is TorchScript; give the one that it was made from")
    if any(map(nn.parameter.is_lazy, model.parameters())):
        raise UsageError("the module has lazy layers; call it once on a batch before fit")
    for name, part in model.named_modules():
        is_averaging = getattr(part, "track_running_stats", False) and part.momentum is None
        if is_averaging and part.training >= model.training:
            raise UsageError(f"{name} has momentum=None, which Covey lacks; give it a number")


def require_suitable_batch(batch: Batch, script: Script) -> None:
    if batch is None and script.brings_loss:
        raise UsageError("a loss of your own needs arrays, a Dataset or a loader, not a path")
    if batch is None or script.step:
        return
    is_row = isinstance(batch, list | tuple)
    if not is_row or any(is_numeric(leaf) for _, leaf in leaves(batch[2:])):
        raise UsageError(
            "a batch must be a pair (inputs, targets). For any other, give a step(model, batch) "
            "that returns the loss, as step="
        )
    if not script.loss and any(map(parts_of, batch[1:2])):
        raise UsageError("several targets need a loss of your own, as loss= or step=")
