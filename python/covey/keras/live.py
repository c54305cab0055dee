"""A Keras model and its optimiser between epochs."""

import contextlib
import importlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from covey.arrays import Array
from covey.epochs.live import LiveModel, floats_of
from covey.keras.callbacks import adapted
from covey.keras.model import KerasModel


class LiveKerasModel(LiveModel):
    model: KerasModel

    def rates(self) -> list[float]:
        return [float(self._optimizer.learning_rate)] if self._has_rate() else super().rates()

    def set_rates(self, rates: Sequence[float]) -> None:
        super().set_rates(rates)
        if rates and self._has_rate():
            self._optimizer.learning_rate = rates[0]

    def weights(self) -> dict[str, Array]:
        return {name: np.array(each.numpy()) for name, each in self.model.variables().items()}

    def set_weights(self, weights: dict[str, Array]) -> None:
        for name, variable in self.model.variables().items():
            variable.assign(weights[name])

    def settings(self) -> dict[str, object]:
        model = self.model.model
        found = floats_of(self._optimizer, "the optimiser")
        found |= floats_of(getattr(model, "loss", None), "the loss")
        for layer in model._flatten_layers():
            found |= {**floats_of(layer, layer.name), f"trainable of {layer.name}": layer.trainable}
        return found

    def adapted(self, callbacks: list[Any], fold: str) -> list[Any]:
        return adapted(callbacks, self.model, fold)

    def tensor(self, array: Array) -> Any:
        keras = importlib.import_module("keras")
        library = keras.ops if hasattr(keras, "ops") else importlib.import_module("tensorflow")
        return library.convert_to_tensor(array)

    def own_metrics(self) -> Mapping[str, Any]:
        return self.model.untraced_metrics

    @contextlib.contextmanager
    def at(self, step: int) -> Iterator[None]:
        """The optimiser's count of steps decides the rate of its schedule."""
        with contextlib.ExitStack() as stack:
            if (count := getattr(self._optimizer, "iterations", None)) is not None:
                stack.callback(count.assign, int(count))
                count.assign(step)
            yield

    @property
    def _optimizer(self) -> Any:
        return getattr(self.model.model, "optimizer", None)

    def _has_rate(self) -> bool:
        """Whether the optimiser has one that can be set, rather than a schedule."""
        return hasattr(getattr(self._optimizer, "_learning_rate", None), "assign")
