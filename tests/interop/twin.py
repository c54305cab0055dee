"""Has Covey and PyTorch train the same small network, and compares all that they make of it."""

import copy
import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import h5py
import numpy as np
import onnx
import onnxruntime
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from harness.gpu import SIMULATION, on_simulated_gpus
from harness.launch import Covey
from harness.runs import Weights, assert_close, read_weights

# The last batch has two samples, so one of three ranks gets none.
SAMPLES, BATCH, EPOCHS, RATE = 10, 4, 2, 0.05


class Network(nn.Module):
    """Named layers, and a function of them and of the input."""

    def __init__(self, forward: Callable[[Any, Tensor], Tensor], **layers: nn.Module) -> None:
        super().__init__()
        self.function = forward
        for name, layer in layers.items():
            self.add_module(name, layer)

    def forward(self, x: Tensor) -> Tensor:
        return self.function(self, x)


def noise(*shape: int) -> NDArray[np.float32]:
    """A sample of this shape for each of the SAMPLES."""
    return np.random.default_rng(shape).standard_normal((SAMPLES, *shape), np.float32)


def channels_first(samples: NDArray[Any]) -> Tensor:
    return torch.from_numpy(samples).double().movedim(-1, 1)


def weights_of(network: nn.Module) -> Weights:
    return {name: w.numpy() for name, w in network.state_dict().items() if w.is_floating_point()}


def sgd(network: nn.Module) -> torch.optim.Optimizer:
    return torch.optim.SGD(network.parameters(), RATE, momentum=0.5)


@dataclass
class Twin:
    """A model file, the PyTorch module that computes the same, and a task for both."""

    model: str
    network: nn.Module  # with its layers in the order of the file
    inputs: NDArray[Any]  # channels last
    targets: NDArray[Any] = field(default_factory=lambda: np.arange(SAMPLES) % 3)
    loss: Callable[..., Tensor] = functional.cross_entropy
    options: dict[str, Any] = field(default_factory=dict)
    optimizer: Callable[[nn.Module], torch.optim.Optimizer] = sgd
    weights: NDArray[Any] | None = (
        None  # of samples or pixels, which the loss gets after the targets
    )

    def check(self, covey: Covey) -> None:
        self.check_training(covey)
        self.check_hessian(covey)
        self.check_export(covey)

    def check_training(self, covey: Covey) -> None:
        """Leaves the run of one rank in run-1."""
        self.write_files(covey)
        initial, expected = weights_of(self.network), weights_of(self.trained())
        launches = {"run-1": (covey, 1), "run-3": (covey, 3)}
        if SIMULATION.exists():
            launches["run-gpu"] = (on_simulated_gpus(covey.cwd, 1), 1)
        usual = {"epochs": EPOCHS, "batch_size": BATCH, "lr": RATE, "momentum": 0.5}
        files = {"model": "model.toml", "data": "data.h5", "init": "init.h5"}
        for out, (launch, ranks) in launches.items():
            launch("train", out=out, ranks=ranks, no_shuffle=True, **files | usual | self.options)
            actual = read_weights(covey.cwd / out / "model.h5")
            assert_close(actual, expected)
            # A small gradient can be far off and still vanish beside its weight.
            steps = [
                {"steps": np.concatenate([(w[name] - initial[name]).ravel() for name in initial])}
                for w in (actual, expected)
            ]
            assert_close(steps[0], steps[1], tolerance=1e-3)

    def check_hessian(self, covey: Covey, ranks: int = 1) -> None:
        out = f"hessian-{ranks}.h5"
        covey("hessian", "run-1", data="data.h5", full=True, batch_size=BATCH, out=out, ranks=ranks)
        with h5py.File(covey.cwd / out) as file:
            matrix = file["hessian"][()]
        network = self.loaded(covey)
        parameters = list(network.parameters())
        loss = self.loss(network(channels_first(self.inputs)), *self.given())
        gradient = flat(gradient_of(loss, parameters, create_graph=True))
        direction = torch.randn_like(gradient)
        product = flat(gradient_of(gradient @ direction, parameters))
        assert_close({"product": matrix @ direction.numpy()}, {"product": product.numpy()})

    def check_export(self, covey: Covey) -> None:
        covey("export", "run-1", out="model.onnx")
        onnx.checker.check_model(covey.cwd / "model.onnx", full_check=True)
        session = onnxruntime.InferenceSession(covey.cwd / "model.onnx")
        inputs = channels_first(self.inputs)
        batches = [part.float().contiguous().numpy() for part in inputs.split(BATCH)]
        actual = np.concatenate([session.run(None, {"input": part})[0] for part in batches])
        assert_close({"outputs": actual}, {"outputs": self.loaded(covey)(inputs).detach().numpy()})

    def write_files(self, covey: Covey) -> None:
        torch.manual_seed(0)
        for parameter in self.network.parameters():  # a mixed-up channel would hide behind ones
            nn.init.uniform_(parameter, -0.5, 0.5)
        (covey.cwd / "model.toml").write_text(self.model)
        with h5py.File(covey.cwd / "data.h5", "w") as file:
            file.update({"images": self.inputs, "labels": self.targets})
            file.update({} if self.weights is None else {"trust": self.weights})
        with h5py.File(covey.cwd / "init.h5", "w") as file:
            file.create_group("weights").update(weights_of(self.network))

    def given(self) -> list[Tensor]:
        return [torch.from_numpy(one) for one in (self.targets, self.weights) if one is not None]

    def trained(self) -> nn.Module:
        network = copy.deepcopy(self.network).double()
        optimizer = self.optimizer(network)
        inputs = channels_first(self.inputs)
        for batch in torch.arange(SAMPLES).split(BATCH) * EPOCHS:
            optimizer.zero_grad()
            self.loss(network(inputs[batch]), *(one[batch] for one in self.given())).backward()
            optimizer.step()
        return network

    def loaded(self, covey: Covey) -> nn.Module:
        """With Covey's weights, for evaluation."""
        network = copy.deepcopy(self.network).double().eval()
        weights = read_weights(covey.cwd / "run-1" / "model.h5")
        network.load_state_dict({n: torch.as_tensor(w) for n, w in weights.items()}, strict=False)
        return network


gradient_of = functools.partial(torch.autograd.grad, materialize_grads=True)


def flat(tensors: tuple[Tensor, ...]) -> Tensor:
    return torch.cat([tensor.flatten() for tensor in tensors])
