"""Tells which framework a model is from."""

import sys

from covey.errors import UsageError
from covey.models import Model
from covey.samples import is_path


def model_of(model: object) -> Model:
    """Imports no framework: whoever has its model has imported it already."""
    if is_path(model):
        return Model(model)
    # On PyTorch's backend a Keras model is a module too, so this comes first.
    packages = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    if packages & {"keras", "tf_keras"} and hasattr(model, "save"):
        from covey.keras.model import KerasModel

        return KerasModel(model)
    if "torch" in packages and isinstance(model, sys.modules["torch"].nn.Module):
        from covey.torch_module import TorchModule

        return TorchModule(model)
    raise UsageError(
        "the model must be a keras.Model, a torch.nn.Module, a file or a built-in name, "
        f"not a {type(model).__name__}"
    )
