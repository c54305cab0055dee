"""Exports a PyTorch module to ONNX, and has Covey and PyTorch take the same step on it."""

import copy
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from harness.launch import Covey
from harness.runs import read_probabilities

State = dict[str, Tensor]

RATE = 0.5
EXPORTERS: dict[str, dict[str, Any]] = {
    "default": {},
    "unoptimized": {"optimize": False},
    "legacy-default": {"dynamo": False},
    "legacy": {
        "dynamo": False,
        "training": torch.onnx.TrainingMode.TRAINING,
        "do_constant_folding": False,
    },
}


def export(module: nn.Module, x: Tensor, path: Path, exporter: str, **options: Any) -> Path:
    """The older exporter runs the module, and so moves the statistics of its batch norms."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        module.train(exporter == "legacy")
        torch.onnx.export(module, (x,), path, verbose=False, **EXPORTERS[exporter], **options)
    return path


def without_chance(module: nn.Module) -> nn.Module:
    """Without dropout, whose masks differ, and without the zeros and ones that hide mistakes."""
    for part in module.modules():
        for rate in ("p", "drop_prob", "drop_rate"):
            if isinstance(getattr(part, rate, None), float):
                setattr(part, rate, 0.0)
    with torch.no_grad():
        for tensor in module.state_dict().values():
            if tensor.is_floating_point() and (tensor == tensor.flatten()[0]).all():
                tensor += 0.1 * torch.rand_like(tensor)
    return module


def logits_of(module: nn.Module, x: Tensor) -> Tensor:
    output = module(x)
    logits: Tensor = output["out"] if isinstance(output, dict) else output
    return logits


@dataclass
class Lesson:
    """A module of three classes, and one batch for it."""

    covey: Covey
    module: nn.Module
    x: Tensor

    def __post_init__(self) -> None:
        with torch.no_grad():
            shape = logits_of(self.module.eval(), self.x)[:, 0].shape
        self.y = torch.arange(shape.numel()).reshape(shape) % 3
        np.savez(self.covey.cwd / "data.npz", x=self.x.numpy(), y=self.y.numpy())
        layout = "nc" + {3: "l", 4: "hw", 5: "dhw"}[self.x.ndim]
        self.data: dict[str, Any] = {"data": "data.npz", "layout": layout, "pixel_scale": 1}

    def export(self, exporter: str, **options: Any) -> Path:
        return export(self.module, self.x[:2], self.covey.cwd / "model.onnx", exporter, **options)

    def pytorchs_step(self, dtype: torch.dtype) -> State:
        module = copy.deepcopy(self.module).to(dtype).train()
        functional.cross_entropy(logits_of(module, self.x.to(dtype)), self.y).backward()
        torch.optim.SGD(module.parameters(), RATE).step()
        return dict(module.state_dict())

    def coveys_step(self, ranks: int = 1, device: str = "cpu") -> State:
        """The state of a module into which Covey's weights were loaded."""
        options: dict[str, Any] = {"lr": RATE, "epochs": 1, "ranks": ranks, "device": device}
        options |= {"deadline": 300, **self.data}
        self.covey("train", model="model.onnx", out=f"run{ranks}", overwrite=True, **options)
        self.covey("export", f"run{ranks}", out="weights.safetensors")
        module = copy.deepcopy(self.module)
        lacks, more = module.load_state_dict(
            load_file(self.covey.cwd / "weights.safetensors"), strict=False
        )
        assert not more, more
        # A tied weight is stored under one of its names.
        named = list(module.named_parameters(remove_duplicate=False))
        assert {id(p) for name, p in named if name not in lacks} == {id(p) for _, p in named}, lacks
        return dict(module.state_dict())

    def step_errors(self, *states: State) -> list[float]:
        """How far float32's step is from float64's, relative to that, and then each state's."""

        def flat(state: State) -> Tensor:
            return torch.cat(
                [t.double().flatten() for t in state.values() if t.is_floating_point()]
            )

        exact = flat(self.pytorchs_step(torch.float64))
        length = (exact - flat(self.module.state_dict())).norm()
        steps = (self.pytorchs_step(torch.float32), *states)
        return [float((flat(state) - exact).norm() / length) for state in steps]

    def prediction_error(self, model: object) -> float:
        """Of the log-probabilities of a classifier, relative to how they vary."""
        self.covey("predict", model, out="p.h5", **self.data)
        actual = torch.from_numpy(read_probabilities(self.covey.cwd / "p.h5")).double().log()
        with torch.no_grad():
            expected = copy.deepcopy(self.module).double().eval()(self.x.double()).log_softmax(1)
        return float((actual - expected).norm() / (expected - expected.mean()).norm())
