"""A module and its optimiser between epochs."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from covey.arrays import Array, as_array, checksum_of
from covey.check.twin import Task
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
        module, found = self.model.model, floats_of(self.model.script.loss, "the loss")
        for name, part in module.named_modules():
            found |= floats_of(part, name or "the model")
        for name, parameter in module.named_parameters():
            found[f"requires_grad of {name}"] = parameter.requires_grad
        for held in self.model.held():
            if not held.is_weight:
                found[held.name] = checksum_of(held.values().numpy())
        for key in self._groups()[0].keys() - {"lr", "params"} if self._groups() else ():
            found[f"{key} of the optimiser"] = str([group.get(key) for group in self._groups()])
        if self._is_repeatable:
            found["what the model or the loss computes"] = self._results()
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

    @functools.cached_property
    def _is_repeatable(self) -> bool:
        return self._results() == self._results()

    def _results(self) -> str:
        """Of the step on its example, with the weights that the call began with."""
        found = self.model.twin({}).run(Task({}, {}, training=True))
        return checksum_of(found.loss, *found.outputs)

    def _groups(self) -> list[dict[str, Any]]:
        return list(getattr(self.model.script.optimizer, "param_groups", ()))

    def _tensors(self) -> dict[str, Any]:
        return {held.name: held.original.detach() for held in self.model.held() if held.is_weight}
