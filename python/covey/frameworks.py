"""Tells which framework a model is from."""

import sys

from covey.arrays import is_path
from covey.errors import UsageError
from covey.feeding.choice import is_fed, source_of
from covey.feeding.terms import Terms
from covey.keras.model import KerasModel
from covey.models import Model
from covey.script import Script
from covey.sources import Source


def model_of(model: object, script: Script) -> Model:
    """Imports no framework: whoever has its model has imported it already."""
    if is_path(model):
        if script.brings_loss:
            raise UsageError("a loss of your own needs a PyTorch module or a Keras model")
        return Model(model, script)
    # On PyTorch's backend a Keras model is a module too, so this comes first.
    packages = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    if packages & {"keras", "tf_keras"} and hasattr(model, "save"):
        return KerasModel(model, script)
    if "torch" in packages and isinstance(model, sys.modules["torch"].nn.Module):
        from covey.pytorch.module import TorchModule

        return TorchModule(model, script)
    raise UsageError(
        "the model must be a keras.Model, a torch.nn.Module, a file or a built-in name, "
        f"not a {type(model).__name__}"
    )


def source_to_score(model: Model, validation: object, terms: Terms) -> Source | None:
    wanted = "validation must be a pair (x, y), a path, a Dataset or a loader"
    if validation is None:
        return None
    if is_fed(validation) or not isinstance(validation, tuple | list):
        if hasattr(validation, "__array__"):
            raise UsageError(wanted)
        return source_of(validation, terms=terms.for_validation())
    if len(validation) not in (2, 2 + model.takes_weights):
        raise UsageError(wanted)
    return source_of(*model.members(*validation), terms=terms.for_validation())
