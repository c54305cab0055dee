"""A module and its optimiser between epochs."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from covey.arrays import Array, as_array
from covey.epochs.live import LiveModel, floats_of
from covey.pytorch.module import TorchModule


class LiveModule(LiveModel):
    model: TorchModule

    def rates(self) -> list[float]:
        return [float(group["lr"]) for group in self._groups()] or super().rates()

    def set_rates(self, rates: Sequence[float]) -> None:
        super().set_rates(rates)
        for group, rate in zip(self._groups(), rates, strict=False):
            group["lr"] = float(rate)

    def weights(self) -> dict[str, Array]:
        tensors = self._tensors().items()
        return {name: as_array(each[None], name)[0, ...].copy() for name, each in tensors}

    def set_weights(self, weights: dict[str, Array]) -> None:
        now = self.weights()
        for name, tensor in self._tensors().items():
            if not np.array_equal(now[name], weights[name]):
                tensor.copy_(torch.from_numpy(weights[name]))

    def settings(self) -> dict[str, object]:
        module, script = self.model.model, self.model.script
        found = floats_of(script.loss, "the loss") | floats_of(script.step, "step")
        for name, part in module.named_modules():
            found |= floats_of(part, name or "the model")
        for name, parameter in module.named_parameters():
            found[f"requires_grad of {name}"] = parameter.requires_grad
        for key in self._groups()[0].keys() - {"lr", "params"} if self._groups() else ():
            found[f"{key} of the optimiser"] = str([group.get(key) for group in self._groups()])
        return found

    def tensor(self, array: Array) -> Any:
        return torch.from_numpy(np.array(array, order="C"))

    @contextlib.contextmanager
    def at(self, step: int) -> Iterator[None]:
        """In evaluation mode, as after a loop's validation, so a look changes no statistics."""
        modes = {part: part.training for part in self.model.model.modules()}
        try:
            for part in modes:
                part.training = False
            yield
        finally:
            for part, mode in modes.items():
                part.training = mode

    def _groups(self) -> list[dict[str, Any]]:
        return list(getattr(self.model.script.optimizer, "param_groups", ()))

    def _tensors(self) -> dict[str, Any]:
        return {name: tensor.detach() for name, tensor in self.model.tensors().items()}
