"""Calls within a functional model that say `training=` themselves, as in fine-tuning."""

import functools
import sys
from collections.abc import Iterator
from typing import Any

from covey.keras.layers import is_of_keras_3

NOISY = ("Dropout", "GaussianNoise", "Random")  # parts of their classes' names


def forced_modes(model: Any) -> Iterator[str]:
    """A file's layers all follow the mode of the model."""
    for part in model._flatten_layers() if is_of_keras_3(model) else ():
        for nodes in getattr(part, "_nodes_by_depth", {}).values():
            for node in nodes:
                mode, layer = node.arguments.kwargs.get("training"), node.operation
                if mode is not None and has_modes(layer) and keeps_what_calls_say():
                    yield f"{layer.name} is called with training={mode}"


def has_modes(layer: Any) -> bool:
    """Whether it computes otherwise in training."""
    for part in layer._flatten_layers():
        kind = type(part).__name__
        if kind == "BatchNormalization" and part.trainable:
            return True
        if any(name in kind for name in NOISY) and getattr(part, "rate", None) != 0:
            return True
        if kind.endswith("Attention") and getattr(part, "dropout", None):
            return True
    return False


@functools.cache
def keeps_what_calls_say() -> bool:
    """Earlier releases of Keras 3 override it with the mode of the whole model."""
    keras, modes = sys.modules["keras"], []

    def call(_: Any, x: Any, training: bool | None = None) -> Any:
        modes.append(training)
        return x

    layer = type("Witness", (keras.layers.Layer,), {"call": call})(name="witness")
    x = keras.Input((1,), name="x")
    keras.Model(x, layer(x, training=False), name="trial")(keras.ops.ones((1, 1)), training=True)
    return not modes[-1]
