"""A Keras model goes to the program as a .keras file, and comes back as one."""

import itertools
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from covey.arrays import Array
from covey.commands import Options
from covey.errors import Error, UsageError
from covey.keras.twin import (
    Keras2Twin,
    KerasTwin,
    gives_channels_first,
    name_of,
    takes_channels_first,
)
from covey.models import FrameworkModel, spatial_axes
from covey.shapes import sample_shape
from covey.sources import Files, Source

# They replace or change the loss that the model was compiled with.
LOSS_OPTIONS = {"config", "ignore_label", "label_smoothing", "loss", "loss_weights"}

WEIGHT_ROLES = ("kernel", "depthwise_kernel", "pointwise_kernel", "bias", "gamma", "beta")


class KerasModel(FrameworkModel):
    export_ending = ".keras"

    def prepare(self, source: Source) -> None:
        """A Sequential without an Input has no weights until it meets data, as in its own fit."""
        if not self.model.built:
            if isinstance(source, Files):
                raise UsageError("the model is not built; give it a keras.Input as its first layer")
            self.model.build((None, *source.example()[0].shape[1:]))

    def save(self, folder: Path, source: Source, options: Options, is_strict: bool) -> Options:
        problems = list(unsaved_settings(self.model, options))
        if is_strict:
            problems += [*own_code(self.model, options), *late_settings(self.model)]
        if problems:
            raise UsageError(problems[0])
        shape = getattr(self.model, "output_shape", None)  # a list if there are several
        self.outputs = 0
        if isinstance(shape, tuple):
            self.outputs = shape[1 if gives_channels_first(self.model) else -1] or 0
        path = folder / "model.keras"
        self.model.save(path)
        is_on_disk = is_strict and isinstance(source, Files)
        return {
            "model": path,
            "size": self.open_size(source, folder, options) if is_on_disk else None,
        }

    def open_size(self, source: Source, folder: Path, options: Options) -> tuple[int, ...] | None:
        """That of the data, if the model leaves its own open."""
        shape = getattr(self.model, "input_shape", ())[1:]
        if takes_channels_first(self.model):
            shape = shape[1:] + shape[:1]
        if None not in shape[:-1] or options.get("patch") or options.get("resize"):
            return None
        return sample_shape(source, folder, options, tuple(side or 1 for side in shape))[:-1]

    def weights(self) -> list[Array]:
        return list(self.model.get_weights())

    def seed(self) -> int | None:
        """Older releases of Keras do not keep it, but pass it on to TensorFlow."""
        utilities = sys.modules.get("keras.src.utils.rng_utils")
        eager = sys.modules.get("tensorflow.python.eager.context")
        sources = (getattr(utilities, "get_random_seed", None), getattr(eager, "global_seed", None))
        seeds = (source() for source in sources if source)
        return next((int(seed) % 2**63 for seed in seeds if seed is not None), None)

    def twin(self, options: Options) -> KerasTwin:
        is_replaced = any(options.get(name) is not None for name in LOSS_OPTIONS)
        loss = None if is_replaced else next(iter(losses_of(self.model)))
        kind = KerasTwin if hasattr(self.model, "stateless_call") else Keras2Twin
        return kind(self.model, sys.modules.get("keras"), loss)

    def load(self, exported: bytes) -> None:
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Skipping variable loading for optimizer")
            path = Path(folder) / "trained.keras"
            path.write_bytes(exported)
            before = self.model.get_weights()
            try:
                self.model.load_weights(path)
            except ValueError as error:
                self.model.set_weights(before)
                raise Error(f"the run's weights do not fit the model: {error}") from None

    def reading(self, x: Array) -> Options:
        """Three axes are series, unless the model begins by making something else of them."""
        if takes_channels_first(self.model):
            return {"layout": f"nc{spatial_axes(x)}", "pixel_scale": 1}
        types = (type(layer).__name__ for layer in self.model.layers)
        first = next((name for name in types if name not in ("InputLayer", "Rescaling")), "")
        takes_images = len(getattr(self.model, "input_shape", ())) == 4
        is_grey = x.ndim == 3 and (takes_images or first in ("Flatten", "Reshape"))
        return {"layout": "nhw" if is_grey else f"n{spatial_axes(x)}c", "pixel_scale": 1}


def losses_of(model: Any) -> list[Any]:
    """What it was compiled with, which may be None."""
    loss = getattr(model, "loss", None)
    losses = list(loss.values()) if isinstance(loss, dict) else loss
    return list(losses) if isinstance(losses, list | tuple) and losses else [loss or None]


def unsaved_settings(model: Any, options: Options) -> Iterator[str]:
    """What changes how Keras trains, but is in none of its files, so that Covey would miss it."""
    optimizer = getattr(model, "optimizer", None)
    for each in losses_of(model):
        delta = getattr(each, "_fn_kwargs", {}).get("delta", 1)
        if delta != 1 and not options.get("loss"):
            yield f"Covey's Huber loss has a delta of 1, not {delta}; give loss= to train with it"
    exclusions = ("", "_pattern", "_names")
    excludes = any(getattr(optimizer, f"_exclude_from_weight_decay{e}", None) for e in exclusions)
    if excludes and not options.get("optimizer"):
        yield "Covey lacks exclude_from_weight_decay; give optimizer= to train without it"
    for layer in model._flatten_layers():
        for role in WEIGHT_ROLES:
            if layer.trainable and not getattr(getattr(layer, role, None), "trainable", True):
                yield f"only the {role} of {layer.name} is frozen; freeze the whole layer instead"


def own_code(model: Any, options: Options) -> Iterator[str]:
    """A file has only the name of a function, so the user's `gelu` would be taken for Keras's."""
    if "train_step" in vars(model):
        yield "the model's train_step is your own code, which Covey cannot run"
    for each in losses_of(model):
        if is_users(each) and not options.get("loss"):
            yield f"the loss {name_of(each)} is your own code, which Covey cannot run; give loss="
    for layer in model._flatten_layers():
        if is_users(activation := getattr(layer, "activation", None)):
            problem = f"the activation {name_of(activation)} of {layer.name} is not Keras's own"
            yield f"{problem}, and Covey cannot run it; name one of keras.activations"


def late_settings(model: Any) -> Iterator[str]:
    """Keras trains by what a weight was built with, but saves what its layer has now."""
    layers = (layer for layer in model._flatten_layers() if layer.trainable)
    for layer, role, kind in itertools.product(layers, WEIGHT_ROLES, ("regularizer", "constraint")):
        weight = getattr(layer, role, None)
        names = [f"{stem}_{kind}" for stem in (role.removesuffix("_kernel"), "depthwise")]
        name = next((name for name in names if hasattr(layer, name)), None)
        if name and hasattr(weight, kind) and getattr(weight, kind) is not getattr(layer, name):
            yield (
                f"the {name} of {layer.name} was set after the layer was built, so Keras trains "
                "with one and saves another; give it to the layer's constructor"
            )


def is_users(given: object) -> bool:
    """Whether it is a function or an object other than the one that Keras has under its name."""
    if not callable(given):
        return False
    name, module = name_of(given), getattr(given, "__module__", None) or ""
    if module.partition(".")[0] not in ("keras", "tf_keras"):
        return True
    return module.endswith(".ops.nn") and name == "gelu"  # which is the approximate one
