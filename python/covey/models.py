"""What `fit` needs to know of each kind of model."""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from covey.commands import Options, spelled
from covey.errors import UsageError
from covey.samples import Array, Samples, is_path, save_array

SPATIAL_AXES = {2: "", 3: "l", 4: "hw", 5: "dhw"}


class Model:
    """A built-in name or a file, for which arrays mean what they mean on the command line."""

    export_ending: str | None = None
    """Of the file that `load` takes."""
    output: tuple[int, ...] = ()
    """The shape of a sample's output with the channels last, where the model must keep it."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def prepare(self, samples: Samples) -> None:
        """Comes first, on every task."""

    def save(self, folder: Path, samples: Samples, options: Options) -> Options:
        """Returns the options that train it, besides the user's."""
        return {"model": spelled(self.model)}

    def load(self, exported: bytes) -> None:
        """Gives the user's object the trained weights: all of them, or none."""

    def name_classes(self, samples: Samples, folder: Path) -> None:
        """To a framework, label k is output k, even if the samples lack some of the labels."""
        if not self.output or not samples.has_numbers():
            return
        outputs, targets = self.output[-1], np.asarray(samples.y).shape[1:]
        if len(self.output) == 1 and targets not in ((), (1,), (outputs,)):
            raise UsageError(f"the model has {outputs} outputs, but y has rows of {targets}")
        if outputs > 1:
            save_array(folder, "class_names", [str(k) for k in range(outputs)])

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


def spatial_axes(x: Array) -> str:
    if x.ndim not in SPATIAL_AXES:
        raise UsageError(f"x has the shape {x.shape}, but samples need 2 to 5 axes")
    return SPATIAL_AXES[x.ndim]


def model_of(model: object) -> Model:
    """Imports no framework: whoever has its model has imported it already."""
    if is_path(model):
        return Model(model)
    # On PyTorch's backend a Keras model is a module too, so this comes first.
    packages = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    if packages & {"keras", "tf_keras"} and hasattr(model, "save"):
        from covey.keras_model import KerasModel

        return KerasModel(model)
    if "torch" in packages and isinstance(model, sys.modules["torch"].nn.Module):
        from covey.torch_module import TorchModule

        return TorchModule(model)
    raise UsageError(
        "the model must be a keras.Model, a torch.nn.Module, a file or a built-in name, "
        f"not a {type(model).__name__}"
    )
