"""A PyTorch module goes to the program as an ONNX file, and its weights come back by name."""

import copy
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from covey import safetensors
from covey.arrays import Array
from covey.check.generators import generators_restored
from covey.commands import Options
from covey.errors import Error, UsageError
from covey.models import FrameworkModel, spatial_axes
from covey.pytorch.calls import channel_axis, copy_to_train, tensors_in, undisturbed
from covey.pytorch.twin import TorchTwin
from covey.script import Script
from covey.shapes import SHAPING_OPTIONS, sample_shape
from covey.sources import Files, Source

TRACED_SAMPLES = 2  # with one, a batch norm of flat values cannot be traced
FROZEN_KEY = "covey_frozen"
TRAINED_KEY = "covey_trained"
CHANNELS_KEY = "covey_channels"
FIRST_OUTPUT_KEY = "covey_first_output"
SEEDS = 2**48  # nearly all that PyTorch draws for itself are larger


class TorchModule(FrameworkModel):
    export_ending = ".safetensors"
    input: tuple[int, ...] = ()
    """The shape of the samples that it was traced with."""
    given_type: Any = np.float32
    """Of the values in `x`."""
    axis: int | None = 1
    """Of the channels in a batch of its outputs, if they have any."""

    def __init__(self, model: Any, script: Script) -> None:
        model = getattr(model, "_orig_mod", model)  # of torch.compile
        is_wrapped = isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel)
        super().__init__(model.module if is_wrapped else model, script)

    def prepare(self, source: Source) -> None:
        if isinstance(self.model, torch.jit.ScriptModule):
            raise UsageError("the module is TorchScript; give the one that it was made from")
        if any(map(nn.parameter.is_lazy, self.model.parameters())):
            raise UsageError("the module has lazy layers; call it once on a batch before fit")
        for name, part in self.model.named_modules():
            if computes_weight(part):
                raise UsageError(
                    f"{name or 'the module'} computes its weight from others, which Covey cannot "
                    "train; take its weight norm, spectral norm or pruning off with torch.nn.utils"
                )
            is_averaging = getattr(part, "track_running_stats", False) and part.momentum is None
            if is_averaging and part.training >= self.model.training:
                raise UsageError(f"{name} has momentum=None, which Covey lacks; give it a number")

    def save(self, folder: Path, source: Source, options: Options, is_strict: bool) -> Options:
        self.input = self.input_shape(folder, source, options, is_strict)
        self.given_type = np.float32 if isinstance(source, Files) else source.example()[0].dtype
        batch = torch.zeros(TRACED_SAMPLES, *self.input, dtype=torch.float32)
        with undisturbed(), generators_restored():
            module = copy_to_train(self.model)
            shape, unreached = try_out(copy_to_train(self.model), batch)
            for name in unreached:
                module.get_parameter(name).requires_grad = False
            keep_buffers(module)
            export(module, batch, folder / "model.onnx")
        self.axis = channel_axis(shape, batch.shape)
        self.outputs = 1 if self.axis is None else shape[self.axis]
        return {"model": folder / "model.onnx"}

    def input_shape(
        self, folder: Path, source: Source, options: Options, is_strict: bool
    ) -> tuple[int, ...]:
        own = self.reading_of(source)
        options = {**own, **options}
        is_as_given = all(options.get(name) == own.get(name) for name in SHAPING_OPTIONS)
        if is_as_given and not isinstance(source, Files):
            return tuple(source.example()[0].shape[1:])
        filters = next((p.shape for p in self.model.parameters() if p.ndim > 2), None)
        hint = (*filters[2:], filters[1]) if filters else None
        *sides, channels = sample_shape(source, folder, options, hint, is_strict)
        return (channels, *sides)

    def weights(self) -> list[Array]:
        return [p.detach().to("cpu", torch.float32).numpy() for p in self.model.parameters()]

    def seed(self) -> int | None:
        return seed if (seed := int(torch.initial_seed())) < SEEDS else None

    def twin(self, options: Options) -> TorchTwin:
        return TorchTwin(self.model, self.input, self.given_type)

    def load(self, exported: bytes) -> None:
        own = self.model.state_dict()
        trained = safetensors.decode(exported)
        for name, array in trained.items():
            if name not in own or array.shape != own[name].shape:
                raise Error(f"the run's {name} of the shape {array.shape} does not fit the module")
        # What was frozen stays as it is, even where that is finer than float32.
        names = trained.keys() - set(frozen_names(self.model))
        self.model.load_state_dict({n: torch.tensor(trained[n]) for n in names}, strict=False)

    def reading(self, x: Array) -> Options:
        return {"layout": f"nc{spatial_axes(x)}", "pixel_scale": 1}

    def arranged(self, predictions: Array) -> Array:
        is_map_of_values = predictions.dtype.kind == "f" and predictions.ndim > 2
        return np.moveaxis(predictions, -1, self.axis or 1) if is_map_of_values else predictions


def computes_weight(part: Any) -> bool:
    """PyTorch does that in a hook, or in a module of its own."""
    helpers = [part, *part._forward_pre_hooks.values()]
    kinds = {kind.__name__.lstrip("_") for helper in helpers for kind in type(helper).__mro__}
    return bool(kinds & {"WeightNorm", "SpectralNorm", "BasePruningMethod"})


def try_out(module: Any, batch: Any) -> tuple[tuple[int, ...], list[str]]:
    """The shape of its first output, and the parameters that no output's gradient reaches,
    as behind `no_grad` or `detach`."""
    module.zero_grad()
    with torch.enable_grad():
        try:
            outputs = tensors_in(module(batch.clone()))
            shape = tuple(outputs[0].shape)
            if total := [output.sum() for output in outputs if output.requires_grad]:
                torch.autograd.backward(total)
        except Exception as error:
            problem = f"the module fails on samples of the shape {tuple(batch.shape[1:])}: {error}"
            raise UsageError(problem) from error
    return shape, [name for name, p in module.named_parameters() if p.grad is None]


def keep_buffers(module: Any) -> None:
    """The exporter runs the module once, and would write the statistics as that has left them."""
    buffers = [buffer.detach().numpy() for buffer in module.buffers()]  # which it does not trace
    originals = copy.deepcopy(buffers)

    def restore(*_: object) -> None:
        for buffer, original in zip(buffers, originals, strict=True):
            buffer[...] = original

    module.register_forward_hook(restore)


def frozen_names(module: Any) -> Iterator[str]:
    """Buffers follow the data only in a norm, and not in one that alone is in eval mode."""
    yield from (name for name, p in module.named_parameters() if not p.requires_grad)
    for prefix, part in module.named_modules():
        if not getattr(part, "track_running_stats", False) or part.training < module.training:
            yield from (name for name, _ in part.named_buffers(prefix, recurse=False))


def export(module: Any, batch: Any, path: Path) -> None:
    try:
        import onnx
    except ImportError:
        raise UsageError("PyTorch needs the package onnx to hand a module over") from None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            # The newer exporter loses dropout, or fails in training mode.
            mode = torch.onnx.TrainingMode.PRESERVE
            settings = {"dynamo": False, "training": mode, "do_constant_folding": False}
            torch.onnx.export(module, (batch,), str(path), **settings)
    except Exception as error:
        reason = re.split(r"Please feel free|\[Caused by", str(error))[0].strip()
        raise UsageError(f"PyTorch cannot write this module as ONNX: {reason}") from error
    # Protobuf merges messages that follow each other, so the weights need not be read again.
    note = onnx.ModelProto()
    trained = (name for name, p in module.named_parameters() if p.requires_grad)
    names = {FROZEN_KEY: "\n".join(frozen_names(module)), TRAINED_KEY: "\n".join(trained)}
    onnx.helper.set_model_props(note, {**names, CHANNELS_KEY: "first", FIRST_OUTPUT_KEY: "1"})
    with path.open("ab") as file:
        file.write(note.SerializeToString())
