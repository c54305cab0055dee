"""A model's inputs, weights and outputs, and the file that hands it to the program."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from covey import safetensors
from covey.arrays import Array
from covey.trace.listing import Listing, is_target
from covey.trace.scaling import default_scales
from covey.trace.sides import BATCH, Unsupported
from covey.trace.values import Kind, Recording, Value
from covey.trace.views import move_axis, reshape

Channels = Literal["first", "last", "none"]
METADATA_KEY = "covey_trace"


class Trace(Recording):
    """The model refuses inputs of other sizes than these, unless `any_size` vouches that the
    traced code has turned no side into a plain number. Covey then refuses them only where its own
    layers have a size built in."""

    def __init__(self, any_size: bool = False) -> None:
        super().__init__()
        self.any_size = any_size
        self.arrays: dict[str, Array] = {}
        self.inputs: list[Value] = []
        self.outputs: list[tuple[Value, dict[str, Any]]] = []
        self.writes: dict[Value, Value] = {}
        self.needs: dict[str, str] = {}
        """Options that training must be given, such as "accept-untrained", each with a reason that
        goes on from the model's name."""
        self.original = ""
        """What an export into the framework's own format needs."""

    def input(
        self,
        name: str,
        sample_dims: Sequence[int],
        channels: Channels,
        role: Literal["input", "target"] = "input",
        dtype: Kind = "float",
    ) -> Value:
        """Of the shape (BATCH, *sample_dims). The program gets it with the channels last."""
        sides = [int(side) for side in sample_dims]
        if channels == "first":
            sides = sides[1:] + sides[:1]
        if not sides or (channels == "none" and len(sides) > 1):
            sides.append(1)
        settings = {"name": name, "role": role if role == "target" else "none"}
        given = self.call("input", [], (BATCH, *sides), dtype, **settings)
        if given not in self.inputs:
            self.inputs.append(given)
        turned = move_axis(given, -1, 1) if channels == "first" else given
        return reshape(turned, (BATCH, *map(int, sample_dims)))

    def weight(self, name: str, array: Array, trained: bool = True) -> Value:
        """It keeps this name and shape in the run and its exports. One name is one weight.
        The statistics of a batch norm follow the data, whatever `trained` says."""
        self.arrays[name] = np.asarray(array)
        return self.call("weight", [], np.shape(array), "float", name=name, trained=bool(trained))

    def write(self, state: Value, value: Value) -> None:
        """Each training step leaves `value` in a weight that is not trained, such as a vector of a
        spectral norm. Within the step, `state` keeps the value that it began with."""
        if state.operation != "weight" or state.settings["trained"]:
            raise Unsupported("it writes to a trained weight, or to a part of a buffer")
        self.writes[state] = reshape(value, state.shape)

    def output(
        self,
        name: str,
        value: Value,
        role: Literal["prediction", "loss", "metric"] | None = None,
        channels: Channels = "last",
    ) -> None:
        """`channels` says where a map has them. Without a role, Covey chooses a task for the
        output, whose loss takes a last softmax or sigmoid over."""
        if value.ndim > 2 and channels == "first":
            value = move_axis(value, 1, -1)
        if value.ndim == 1 or (value.ndim > 2 and channels == "none"):
            value = reshape(value, (*value.shape, 1))
        self.outputs.append((value, {"name": name, "role": role or "none"}))

    def needed(self) -> list[Value]:
        """The inputs, and then the values that lead to an output or a write, in their order."""
        found = {value for value, _ in self.outputs} | {*self.writes, *self.writes.values()}
        for value in reversed(self.values.values()):
            if value in found:
                found.update(operand for operand in value.operands if operand)
        found -= set(self.inputs)
        inputs = sorted(self.inputs, key=is_target)
        return inputs + [value for value in self.values.values() if value in found]

    def weight_names(self) -> list[str]:
        """Of those that are needed."""
        return [value.settings["name"] for value in self.needed() if value.operation == "weight"]

    def json(self) -> str:
        """What src/tracing/replay.hpp reads. It names the weights, but does not hold them."""
        listing = Listing(self.needed(), self.writes)
        has_roles = any(port["role"] != "none" for _, port in self.outputs)
        whole = {
            "batch": listing.batch,
            "any_size": self.any_size,
            "needs": self.needs,
            "defaults": default_scales(listing.values, has_roles),
            "calls": [listing.call(value) for value in listing.values],
            "outputs": [{**port, "value": listing.places[value]} for value, port in self.outputs],
            "writes": [
                {"state": listing.places[state], "value": listing.places[value]}
                for state, value in self.writes.items()
            ],
        }
        return json.dumps(whole, default=listing.plain, separators=(",", ":"))

    def save(self, path: Path) -> None:
        """As a safetensors file, which `--model` takes."""
        arrays = {name: self.arrays[name] for name in self.weight_names()}
        safetensors.write(path, arrays, {METADATA_KEY: self.json(), "original": self.original})
