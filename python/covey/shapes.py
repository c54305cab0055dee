"""Asks the program for the shape that it gives the samples."""

import re
from pathlib import Path

from covey.commands import Command, Options, spelled
from covey.errors import UsageError
from covey.launchers import on_this_machine
from covey.models import Model
from covey.sources import Source

SHAPING_OPTIONS = ("channels", "layout", "patch", "resize", "size", "spacing")
READING_OPTIONS = (
    *("accept_labels", "data", "fill", "ignore_label", "images", "label_separator", "labels"),
    *("loss", "masks", "masks_on", "pixel_scale", "splits", "threshold"),
)
UNCHANGED = '{ type = "scale", factor = 1 }'
POOLED = '{ type = "global_avg_pool" }'
NUMBER = '{ type = "dense", units = 1 }'
HEAD = '{ type = "conv", kernel = 1, filters = "outputs" }'


def sample_shape(
    source: Source,
    folder: Path,
    options: Options,
    hint: tuple[int, ...] | None,
    is_strict: bool = True,
) -> tuple[int, ...]:
    """With the channels last. The `hint` has their number, and as many axes as are expected.

    Image files of several sizes are refused if it `is_strict`, and else get the hint's.
    """
    with source.handed_over(folder / "shaped", Model.fields, "use") as data:
        return shape_of_data(folder, {**data, **options}, hint, is_strict)


def shape_of_data(
    folder: Path, options: Options, hint: tuple[int, ...] | None, is_strict: bool
) -> tuple[int, ...]:
    reading = {name: options.get(name) for name in SHAPING_OPTIONS + READING_OPTIONS}
    if hint and not any(map(reading.get, ("patch", "resize", "size"))):
        reading["resize"] = "stretch"

    def first_shape_of(*layers: str, **changes: object) -> tuple[int, ...]:
        model = folder / "model.toml"
        input_table = f"[input]\nshape = {list(hint)}\n" if hint else ""
        model.write_text(f"layers = [{', '.join(layers)}]\n{input_table}")
        summary = Command(on_this_machine(1), "summary")({"model": model, **reading, **changes})
        return tuple(summary["layers"][0]["shape"])

    try:
        shape = first_shape_of(UNCHANGED, POOLED, HEAD)
    except UsageError:  # The targets may be for each pixel.
        try:
            shape = first_shape_of(UNCHANGED, HEAD)
        except UsageError:  # Or in a size that only the real model gives, so they are left unread.
            whole = {"patch": None, "resize": reading["resize"] or (reading["patch"] and "pad")}
            *sides, channels = first_shape_of(UNCHANGED, POOLED, NUMBER, loss="own", **whole)
            patch = re.findall(r"\d+", spelled(options.get("patch")))
            shape = (*map(int, (patch * len(sides))[: len(sides)] or sides), channels)
    may_be_resized = is_strict and hint and shape[:-1] == hint[:-1]
    return shape_of_data(folder, options, None, True) if may_be_resized else shape
