"""Asks the program for the shape of samples that lie on disk."""

from pathlib import Path

from covey.commands import Command, Options
from covey.errors import UsageError
from covey.launchers import on_this_machine
from covey.samples import Samples

READING_OPTIONS = ("images", "labels", "layout", "loss", "patch", "pixel_scale", "size")
UNCHANGED = '{ type = "scale", factor = 1 }'
POOLED = '{ type = "global_avg_pool" }'
HEAD = '{ type = "conv", kernel = 1, filters = "outputs" }'


def sample_shape(
    folder: Path, samples: Samples, options: Options, hint: tuple[int, ...] | None
) -> list[int]:
    """With the channels last. The `hint` has their number, and as many axes as are expected."""
    given = {name: options[name] for name in READING_OPTIONS if name in options}
    reading = {"data": samples.x, "labels": samples.labels(), **given}

    def first_shape_of(*layers: str) -> list[int]:
        model = folder / "probe.toml"
        input_table = f"[input]\nshape = {list(hint)}\n" if hint else ""
        model.write_text(f"layers = [{', '.join(layers)}]\n{input_table}")
        summary = Command(on_this_machine(1), "summary")({"model": model, **reading})
        return list(summary["layers"][0]["shape"])

    try:
        return first_shape_of(UNCHANGED, POOLED, HEAD)
    except UsageError:  # The targets may be for each pixel.
        return first_shape_of(UNCHANGED, HEAD)
