"""Tells whether a call trains with an optimiser's object, and with which."""

from covey.commands import Options, spelled
from covey.errors import UsageError
from covey.keras.model import KerasModel
from covey.models import Model
from covey.optimizers.keras import KerasOptimizer, is_overridden, refuse_exclusions
from covey.optimizers.optimizer import Optimizer


def optimizer_of(model: Model) -> Optimizer:
    if isinstance(model, KerasModel):
        return KerasOptimizer(model.model)
    from covey.optimizers.pytorch import TorchOptimizer

    return TorchOptimizer(model)


def refuse_misplaced(model: Model) -> None:
    script = model.script
    if script.optimizer is None:
        if script.scheduler is not None or script.scheduler_interval is not None:
            raise UsageError("scheduler= needs a PyTorch optimiser as optimizer=; or use schedule=")
    elif isinstance(model, KerasModel) or not hasattr(model.model, "named_parameters"):
        raise UsageError(
            "optimizer= takes an object only with a PyTorch module; give it a name, or compile a "
            "Keras model with the object"
        )


def brings_optimizer(model: Model, options: Options, began_without: bool) -> bool:
    """`options` are all of the program's. A Keras run that `began_without` its object stays so."""
    if not isinstance(model, KerasModel):
        return model.script.optimizer is not None
    compiled = getattr(model.model, "optimizer", None)
    if compiled is None or options.get("optimizer"):
        return False
    if not spelled(options["model"]).endswith(".keras"):
        return True
    # Otherwise the program finds the settings in the model's file.
    is_of_keras_3 = hasattr(compiled, "stateless_apply")
    if is_of_keras_3 and not (began_without or is_overridden(options) or options.get("config")):
        return True
    refuse_exclusions(compiled)
    return False
