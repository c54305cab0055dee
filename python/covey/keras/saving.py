"""A model of Keras's own layers goes to the program as a .keras file."""

import json
import sys
import warnings
import zipfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from covey.arrays import Array
from covey.batches import Batch, Field, mapped
from covey.commands import Command, Options
from covey.errors import UsageError
from covey.keras.fields import WEIGHTS, X, Y, in_order
from covey.keras.layers import (
    ends_of,
    gives_channels_first,
    names_of,
    output_names,
    shape_like,
    structure_of,
    takes_channels_first,
)
from covey.keras.obstacles import own_layers
from covey.launchers import on_this_machine
from covey.models import spatial_axes
from covey.shapes import sample_shape
from covey.sources import Source


def importers_objection(file: Path, loss: str | None = None) -> str | None:
    """To the file's layers, or to its losses unless another is given. Never to its optimiser."""
    options = {"model": file, "loss": loss, "optimizer": "sgd", "lr": 1}
    try:
        Command(on_this_machine(1), "summary")(options)
    except UsageError as error:
        return str(error).replace(f"{file}:", "Covey").replace(str(file), "the model")
    return None


def original_of(model: Any, file: Path, traced: Collection[str]) -> str:
    """What src/formats/keras/original.hpp keeps for an export, if the importer knows the layers."""
    if any(own_layers(model)):
        return ""
    try:
        save(model, file)
    except Exception:  # of any kind, where Keras cannot serialise a loss or a metric
        return ""
    if importers_objection(file, "mse"):
        return ""
    with zipfile.ZipFile(file) as archive:
        config = json.loads(archive.read("config.json"))
    names = names_of(model)
    others = [
        {"name": names[id(v)], "dims": list(v.shape), "values": v.numpy().ravel().tolist()}
        for v in model.weights
        if names[id(v)] not in traced
    ]
    version = sys.modules["keras"].__version__
    return json.dumps({"keras_version": version, "model": config, "variables": others})


def save(model: Any, file: Path) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The object being serialized includes a `lambda`")
        model.save(file)


def open_size(model: Any, source: Source, folder: Path, options: Options) -> tuple[int, ...] | None:
    """That of the data, if the model leaves its own open."""
    shape = getattr(model, "input_shape", ())[1:]
    if takes_channels_first(model):
        shape = shape[1:] + shape[:1]
    if None not in shape[:-1] or options.get("patch") or options.get("resize"):
        return None
    return sample_shape(source, folder, options, tuple(side or 1 for side in shape))[:-1]


def layout_of(model: Any, x: Array) -> str:
    """Three axes are series, unless the model begins by making something else of them."""
    if takes_channels_first(model):
        return f"nc{spatial_axes(x)}"
    types = (type(layer).__name__ for layer in model.layers)
    first = next((name for name in types if name not in ("InputLayer", "Rescaling")), "")
    takes_images = len(getattr(model, "input_shape", ())) == 4
    is_grey = x.ndim == 3 and (takes_images or first in ("Flatten", "Reshape"))
    return "nhw" if is_grey else f"n{spatial_axes(x)}c"


def array_options(model: Any, fields: Sequence[Field]) -> Options:
    """They name the arrays of several inputs and outputs, and of weights."""
    options: dict[str, object] = {}
    outputs = output_names(model, ends_of(model, "output").keys())
    if fields[0].channels:
        inputs = ends_of(model, "input").items()
        keys = [path[-1] if path and isinstance(path[-1], str) else x.name for path, x in inputs]
        options["images"], options["labels"] = (
            in_order(fields, X, keys),
            in_order(fields, Y, outputs),
        )
        options["pixel_scale"] = 1
    if weights := [field.name for field in fields if field.path[0] == WEIGHTS]:
        options["sample_weights"] = in_order(fields, WEIGHTS, outputs) if weights[1:] else weights
    return options


def output_size(model: Any) -> int:
    """For a sample or a pixel. It is 0 if there are several outputs."""
    shape = getattr(model, "output_shape", None)
    return shape[1 if gives_channels_first(model) else -1] or 0 if isinstance(shape, tuple) else 0


def own_outputs(model: Any, arrays: Sequence[Array]) -> Batch:
    """The program's, as the model returns them."""
    found = {}
    for (path, end), array in zip(ends_of(model, "output").items(), arrays, strict=True):
        turned = np.moveaxis(array, -1, 1) if gives_channels_first(model) else array
        found[path] = turned.reshape(shape_like(end, turned))
    return mapped(structure_of(model, "output"), lambda path, _: found[path])
