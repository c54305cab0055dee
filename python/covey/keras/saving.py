"""A model of Keras's own layers goes to the program as a .keras file."""

import contextlib
import json
import sys
import warnings
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from covey.arrays import Array
from covey.batches import Field, leaves
from covey.commands import Command, Options
from covey.errors import UsageError
from covey.keras.fields import WEIGHTS, X, Y, in_order
from covey.keras.layers import names_of, output_names, takes_channels_first
from covey.launchers import on_this_machine
from covey.models import spatial_axes
from covey.shapes import sample_shape
from covey.sources import Source


def importers_objection(file: Path) -> str | None:
    """To the file's layers or losses. Its optimiser is handed over apart from it."""
    try:
        Command(on_this_machine(1), "summary")({"model": file, "optimizer": "sgd", "lr": 1})
    except UsageError as error:
        return str(error).replace(f"{file}:", "Covey").replace(str(file), "the model")
    return None


def original_of(model: Any, traced: Collection[str]) -> str:
    """What src/formats/keras/original.hpp keeps, for an export as .keras. Empty if the model has
    no configuration."""
    keras, names = sys.modules["keras"], names_of(model)
    others = [
        {"name": names[id(v)], "dims": list(v.shape), "values": v.numpy().ravel().tolist()}
        for v in model.weights
        if names[id(v)] not in traced
    ]
    with warnings.catch_warnings(), contextlib.suppress(NotImplementedError, TypeError, ValueError):
        warnings.simplefilter("ignore")
        config = keras.saving.serialize_keras_object(model)
        whole = {"keras_version": keras.__version__, "model": config, "variables": others}
        return json.dumps(whole, allow_nan=False)
    return ""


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
    inputs, outputs = (sorted_leaves(getattr(model, end, None)) for end in ("input", "output"))
    names = output_names(model, list(outputs))
    if fields[0].channels:
        keys = [p[-1] if p and isinstance(p[-1], str) else x.name for p, x in inputs.items()]
        options |= {"images": in_order(fields, X, keys), "labels": in_order(fields, Y, names)}
    weights = [field.name for field in fields if field.path[0] == WEIGHTS]
    if weights:
        options["sample_weights"] = in_order(fields, WEIGHTS, names) if weights[1:] else weights
    return options


def sorted_leaves(structure: Any) -> dict[Any, Any]:
    """In Keras's order."""
    return dict(sorted(leaves(structure), key=lambda leaf: leaf[0]))
