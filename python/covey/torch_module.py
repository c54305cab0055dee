"""A PyTorch module goes to the program as an ONNX file, and its weights come back by name."""

import copy
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from covey import safetensors
from covey.commands import Options
from covey.errors import Error, UsageError
from covey.models import Model, spatial_axes
from covey.samples import Array, Samples
from covey.shapes import sample_shape

TRACED_SAMPLES = 2  # with one, a batch norm of flat values cannot be traced
FROZEN_KEY = "covey_frozen"
TRAINED_KEY = "covey_trained"


class TorchModule(Model):
    export_ending = ".safetensors"

    def __init__(self, model: Any) -> None:
        model = getattr(model, "_orig_mod", model)  # of torch.compile
        is_wrapped = isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel)
        super().__init__(model.module if is_wrapped else model)

    def prepare(self, samples: Samples) -> None:
        if any(map(nn.parameter.is_lazy, self.model.parameters())):
            raise UsageError("the module has lazy layers; call it once on a batch before fit")
        for name, part in self.model.named_modules():
            is_averaging = getattr(part, "track_running_stats", False) and part.momentum is None
            if is_averaging and part.training >= self.model.training:
                raise UsageError(f"{name} has momentum=None, which Covey lacks; give it a number")

    def save(self, folder: Path, samples: Samples, options: Options) -> Options:
        if any(options.get(name) for name in ("standardize", "mean", "std")):
            warnings.warn("the module will expect data scaled as the run has it", stacklevel=2)
        module = copy.deepcopy(self.model).to("cpu", torch.float32)
        if not module.training:
            module.train()
        batch = torch.zeros(TRACED_SAMPLES, *self.input_shape(folder, samples, options))
        with torch.random.fork_rng(devices=[]):
            self.output, unreached = probe(module, batch)
            for name in unreached:
                module.get_parameter(name).requires_grad = False
            keep_buffers(module)
            export(module, batch, folder / "model.onnx")
        return {"model": folder / "model.onnx", "loss": self.loss_for(samples)}

    def input_shape(self, folder: Path, samples: Samples, options: Options) -> tuple[int, ...]:
        if not isinstance(samples.x, str):
            return samples.x.shape[1:]
        filters = next((p.shape for p in self.model.parameters() if p.ndim > 2), None)
        hint = (*filters[2:], filters[1]) if filters else None
        *sides, channels = sample_shape(folder, samples, options, hint)
        return (channels, *sides)

    def loss_for(self, samples: Samples) -> str | None:
        """One output cannot stand for several classes, however whole the targets are."""
        if self.output[-1] > 1 or not samples.has_numbers():
            return None
        return "bce" if np.isin(np.asarray(samples.y), (0, 1)).all() else "mse"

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
        return np.moveaxis(predictions, -1, 1) if is_map_of_values else predictions


def probe(module: Any, batch: Any) -> tuple[tuple[int, ...], list[str]]:
    """The shape of a sample's first output with the channels last, and the parameters that its
    gradient does not reach, as behind `no_grad` or `detach`."""
    module = copy.deepcopy(module)
    module.zero_grad()
    with torch.enable_grad():
        try:
            output = module(batch.clone())
            while not isinstance(output, torch.Tensor):
                output = next(iter(output.values() if isinstance(output, Mapping) else output))
            if output.requires_grad:
                output.sum().backward()
        except (RuntimeError, TypeError, ValueError) as error:
            shape = tuple(batch.shape[1:])
            problem = f"the module fails on samples of the shape {shape}: {error}"
            raise UsageError(problem) from error
    unreached = [name for name, p in module.named_parameters() if p.grad is None]
    return (*output.shape[2:], output.shape[1]) if output.ndim > 1 else (1,), unreached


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
    except RuntimeError as error:
        raise UsageError(f"PyTorch cannot write this module as ONNX: {error}") from error
    # Protobuf merges messages that follow each other, so the weights need not be read again.
    note = onnx.ModelProto()
    trained = (name for name, p in module.named_parameters() if p.requires_grad)
    names = {FROZEN_KEY: "\n".join(frozen_names(module)), TRAINED_KEY: "\n".join(trained)}
    onnx.helper.set_model_props(note, names)
    with path.open("ab") as file:
        file.write(note.SerializeToString())
