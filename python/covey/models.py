"""What `fit` needs to know of each kind of model."""

import abc
import hashlib
from pathlib import Path
from typing import Any

import numpy as np

from covey.check.twin import Twin
from covey.commands import Options, spelled
from covey.errors import UsageError
from covey.samples import Array, Samples, checksum_of, save_array

SPATIAL_AXES = {2: "", 3: "l", 4: "hw", 5: "dhw"}


class Model:
    """A built-in name or a file, for which arrays mean what they mean on the command line."""

    outputs = 0
    """For a sample or a pixel, where the model must keep their number. `save` finds it."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def prepare(self, samples: Samples) -> None:
        """Comes first, on every task."""

    def save(self, folder: Path, samples: Samples, options: Options, is_strict: bool) -> Options:
        """Returns the options that train it, besides the user's.

        Unless it `is_strict`, it takes what earlier releases took.
        """
        return {"model": spelled(self.model)}

    def load(self, exported: bytes) -> None:
        """Gives the user's object the trained weights: all of them, or none."""

    def outline(self) -> str:
        """What tells it from other models, whatever its weights."""
        return spelled(self.model)

    def name_classes(self, samples: Samples, folder: Path) -> None:
        """To a framework, label k is output k, whichever of the labels the samples have."""
        if self.outputs > 1 and samples.has_numbers():
            save_array(folder, "class_names", [str(k) for k in range(self.outputs)])

    def refuse_labels_from_one(self, samples: Samples, options: Options) -> None:
        """The program would take label 1 for the first output, and the model would not know."""
        if self.outputs < 2 or not samples.has_one_number_each():
            return
        ignored = np.asarray(options.get("ignore_label", ()), float)
        labels = np.setdiff1d(np.asarray(samples.y), ignored)
        if labels.size and (labels[0], labels[-1]) == (1, self.outputs):
            raise UsageError(
                f"y has the label {self.outputs}, but the model's outputs stand for 0 to "
                f"{self.outputs - 1}; subtract 1 from the labels"
            )

    def hand_over(self, samples: Samples, folder: Path) -> Options:
        """Returns the options that read these samples."""
        options = {"data": samples.save(folder), "labels": samples.labels()}
        return options if isinstance(samples.x, str) else {**options, **self.reading(samples.x)}

    def reading(self, x: Array) -> Options:
        """How these inputs are laid out and scaled."""
        return {}

    def arranged(self, predictions: Array) -> Array:
        """From the program's layout, where channels come last."""
        return predictions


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
