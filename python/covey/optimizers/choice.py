"""Tells whether a call trains with an optimiser's object, and with which."""

from covey.commands import Options
from covey.errors import UsageError
from covey.lineage import Lineage
from covey.models import Model
from covey.optimizers.optimizer import Optimizer

# With these, the program itself takes the other settings from a Keras model's file.
OWN_SETTINGS = ("lr", "momentum", "nesterov", "betas", "eps", "weight_decay", "formulas")
OWN_SETTINGS += ("amsgrad", "centered", "decay_all", "config")  # type: ignore[assignment]


def optimizer_of(model: Model) -> Optimizer:
    """It imports the framework that the model is from."""
    if is_keras(model):
        from covey.optimizers.keras import KerasOptimizer

        return KerasOptimizer(model)
    from covey.optimizers.pytorch import TorchOptimizer

    return TorchOptimizer(model)
