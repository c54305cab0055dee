"""Tells whether a call trains with an optimiser's object, and with which."""

from covey.commands import Options, flags, spelled
from covey.errors import UsageError
from covey.models import Model
from covey.optimizers.optimizer import Optimizer

# Each changes one setting of the optimiser that the program finds in a .keras file.
SETTINGS = {"lr", "momentum", "nesterov", "betas", "eps", "amsgrad", "centered", "weight_decay"}
SETTINGS |= {"decay_all", "formulas", "config"}


def optimizer_of(model: Model) -> Optimizer:
    if is_keras(model):
        from covey.optimizers.keras import KerasOptimizer

        return KerasOptimizer(model)
    from covey.optimizers.pytorch import TorchOptimizer

    return TorchOptimizer(model)


def refuse_misplaced(model: Model) -> None:
    script = model.script
    if script.optimizer is None:
        if script.scheduler is not None or script.scheduler_interval is not None:
            raise UsageError("scheduler= needs a PyTorch optimiser as optimizer=; or use schedule=")
    elif is_keras(model) or not hasattr(model.model, "named_parameters"):
        raise UsageError(
            "optimizer= takes an object only with a PyTorch module; give it a name, or compile a "
            "Keras model with the object"
        )


def brings_optimizer(model: Model, options: Options, began_without: bool) -> bool:
    """`options` are all of the program's. A Keras run that `began_without` its object stays so."""
    if model.script.optimizer is not None:
        return True
    # Keras 2, which has no stateless calls, keeps its state otherwise.
    has_object = hasattr(getattr(model.model, "optimizer", None), "stateless_apply")
    if not is_keras(model) or options.get("optimizer"):
        return False
    changed = sorted(name for name in SETTINGS if flags({name: options.get(name)}))
    if spelled(options["model"]).endswith(".keras"):
        if has_object and not changed and not began_without:
            return True
        refuse_exclusions(getattr(model.model, "optimizer", None))
        return False
    for name in sorted(set(changed) - {"formulas", "config"}):
        raise UsageError(f"{name}= cannot change this model's optimiser; compile it with that")
    return has_object


def refuse_exclusions(optimizer: object) -> None:
    """They are in none of Keras's files."""
    endings = ("", "_pattern", "_names")
    if any(getattr(optimizer, f"_exclude_from_weight_decay{end}", None) for end in endings):
        raise UsageError(
            "exclude_from_weight_decay needs Keras 3, and no keyword such as lr= that changes the "
            "compiled optimiser; or give optimizer= to train without it"
        )


def is_keras(model: Model) -> bool:
    return type(model).__module__.startswith("covey.keras.")
