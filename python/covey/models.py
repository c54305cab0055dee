"""What `fit` needs to know of each kind of model."""

import abc
import dataclasses
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from covey.arrays import Array, checksum_of
from covey.batches import Batch, Field, leaves
from covey.check.twin import Twin
from covey.commands import Answer, Options, spelled
from covey.errors import UsageError
from covey.history import Event, History, logs_of
from covey.outputs import Output
from covey.script import Script
from covey.sources import Purpose, Source

SPATIAL_AXES = {2: "", 3: "l", 4: "hw", 5: "dhw"}


class Model:
    """A built-in name or a file, for which arrays mean what they mean on the command line."""

    outputs = 0
    """For a sample or a pixel, where the model must keep their number. `save` finds it."""

    fields: Sequence[Field] = (Field.at((0,)), Field.at((1,), is_target=True))
    """What it reads of a batch. `save` may find others."""

    predictions: Sequence[Output] = ()
    """What it returns, if it brings its own loss. `save` finds them."""

    takes_weights = False
    """Whether the third member of a batch has weights for its samples."""

    first_epoch = 0
    """The script's number for the first epoch of the run."""

    patch: object = None
    """The call's `patch=`."""

    def __init__(self, model: Any, script: Script | None = None) -> None:
        self.model = model
        self.script = script or Script()

    def prepare(self, source: Source) -> None:
        """Comes first, on every task."""

    def save(self, folder: Path, source: Source, options: Options, is_strict: bool) -> Options:
        """Returns the options that train it, besides the user's.

        Unless it `is_strict`, it takes what earlier releases took.
        """
        return {"model": spelled(self.model)}

    def load(self, exported: bytes) -> None:
        """Gives the user's object the trained weights: all of them, or none."""

    def outline(self) -> str:
        """What tells it from other models, whatever its weights."""
        return spelled(self.model)

    def members(self, *given: object) -> tuple[object, ...]:
        """A call's x and y, with several arrays in a tuple or a dictionary rather than a list."""
        return given

    def fields_for(self, purpose: Purpose) -> Sequence[Field]:
        return self.fields

    def notes(self) -> dict[str, Any]:
        """What later calls on the run must know of this one. It comes after `save`."""
        return {}

    def logs(self, event: Event) -> dict[str, float]:
        """An epoch's scores, under the names that the script has for them."""
        return logs_of(event)

    def completed(self, answer: Answer) -> Answer:
        """That of `eval`, with the scores that the script makes of others."""
        return answer

    def note_history(self, history: History) -> None:
        """Comes last, on every task."""

    def reading_of(self, source: Source) -> Options:
        """How the program is to read the source's inputs, if they are arrays."""
        found = dict(leaves(source.example()))
        if found and self.fields[0].channels:
            return {"layout": "n...c"}
        return self.reading(found[0,]) if (0,) in found else {}

    def reading(self, x: Array) -> Options:
        """How these inputs are laid out and scaled."""
        return {}

    def arranged(self, predictions: Array) -> Batch:
        """From the program's array, which has a named member for each of several outputs."""
        named = {name: predictions[name] for name in predictions.dtype.names or ()}
        if self.predictions:
            return self.own_outputs(list(named.values()) or [predictions])
        return named or predictions

    def own_outputs(self, arrays: Sequence[Array]) -> Batch:
        """The program's raw predictions, as the model returns them."""
        return arrays[0] if len(arrays) == 1 else tuple(arrays)


class FrameworkModel(Model, abc.ABC):
    """An object with weights of its own, which gets the trained ones back."""

    export_ending: str
    """Of the file that `load` takes."""

    @abc.abstractmethod
    def weights(self) -> list[Array]: ...

    @abc.abstractmethod
    def seed(self) -> int | None:
        """The one that the script has given its framework, if it has."""

    @abc.abstractmethod
    def twin(self, options: Options) -> Twin:
        """For the check. It comes after `save`."""

    def notes(self) -> dict[str, Any]:
        fields = list(self.fields_for("use"))
        notes = {
            "epoch": self.first_epoch,
            "fields": [] if fields == list(Model.fields) else list(map(dataclasses.asdict, fields)),
            "predictions": list(map(dataclasses.asdict, self.predictions)),
        }
        return {name: note for name, note in notes.items() if note}

    def outline(self) -> str:
        return checksum_of(type(self.model).__name__, *(array.shape for array in self.weights()))

    def digest(self) -> str:
        total = hashlib.sha256()
        for array in self.weights():
            total.update(np.ascontiguousarray(array, np.float32).data)
        return total.hexdigest()[:32]


def spatial_axes(x: Array) -> str:
    if x.ndim not in SPATIAL_AXES:
        raise UsageError(f"x has the shape {x.shape}, but samples need 2 to 5 axes")
    return SPATIAL_AXES[x.ndim]
