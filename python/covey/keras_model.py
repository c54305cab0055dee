"""A Keras model goes to the program as a .keras file, and comes back as one."""

import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from covey.commands import Options
from covey.errors import Error, UsageError
from covey.models import Model, spatial_axes
from covey.samples import Array, Samples


class KerasModel(Model):
    export_ending = ".keras"

    def prepare(self, samples: Samples) -> None:
        """A Sequential without an Input has no weights until it meets data, as in its own fit."""
        if not self.model.built:
            if isinstance(samples.x, str):
                raise UsageError("the model is not built; give it a keras.Input as its first layer")
            self.model.build((None, *samples.x.shape[1:]))
        shape = getattr(self.model, "output_shape", None)  # a list if there are several
        self.output = shape[1:] if isinstance(shape, tuple) else ()

    def save(self, folder: Path, samples: Samples, options: Options) -> Options:
        if problem := next(unsaved_settings(self.model, options), None):
            raise UsageError(problem)
        path = folder / "model.keras"
        self.model.save(path)
        return {"model": path}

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
        types = (type(layer).__name__ for layer in self.model.layers)
        first = next((name for name in types if name not in ("InputLayer", "Rescaling")), "")
        takes_images = len(getattr(self.model, "input_shape", ())) == 4
        is_grey = x.ndim == 3 and (takes_images or first in ("Flatten", "Reshape"))
        return {"layout": "nhw" if is_grey else f"n{spatial_axes(x)}c", "pixel_scale": 1}


def unsaved_settings(model: Any, options: Options) -> Iterator[str]:
    """What changes how Keras trains, but is in none of its files, so that Covey would miss it."""
    loss, optimizer = getattr(model, "loss", None), getattr(model, "optimizer", None)
    for each in loss if isinstance(loss, list | tuple) else [loss]:
        delta = getattr(each, "_fn_kwargs", {}).get("delta", 1)
        if delta != 1 and not options.get("loss"):
            yield f"Covey's Huber loss has a delta of 1, not {delta}; give loss= to train with it"
    exclusions = ("", "_pattern", "_names")
    excludes = any(getattr(optimizer, f"_exclude_from_weight_decay{e}", None) for e in exclusions)
    if excludes and not options.get("optimizer"):
        yield "Covey lacks exclude_from_weight_decay; give optimizer= to train without it"
    for layer in model._flatten_layers():
        for role in ("kernel", "depthwise_kernel", "pointwise_kernel", "bias", "gamma", "beta"):
            if layer.trainable and not getattr(getattr(layer, role, None), "trainable", True):
                yield f"only the {role} of {layer.name} is frozen; freeze the whole layer instead"
