"""What keeps a model from going to the program as a .keras file, or as a trace."""

import itertools
import sys
from collections.abc import Iterator
from typing import Any

from covey.commands import Options
from covey.keras.layers import endings_of, is_of_keras_3, name_of

WEIGHT_ROLES = ("kernel", "depthwise_kernel", "pointwise_kernel", "bias", "gamma", "beta")
OWN_STEPS = ("train_step", "test_step", "make_train_function")


def can_trace(model: Any) -> bool:
    return is_of_keras_3(model) and sys.modules["keras"].backend.backend() == "tensorflow"


def losses_of(model: Any) -> list[Any]:
    """What it was compiled with, which may be None."""
    loss = getattr(model, "loss", None)
    losses = list(loss.values()) if isinstance(loss, dict) else loss
    return list(losses) if isinstance(losses, list | tuple) and losses else [loss or None]


def to_training(model: Any) -> Iterator[str]:
    """Either way."""
    for step in OWN_STEPS:
        if is_users(getattr(model, step, None)):
            yield (
                f"the model's {step} is your own code, which Covey cannot run. Give its loss to "
                "compile, to add_loss within call, or in a compute_loss, and leave the steps to fit"
            )


def to_a_trace(model: Any) -> Iterator[str]:
    for variable in model.trainable_weights:
        if variable.constraint is not None:
            yield f"{variable.path} has a constraint, which Covey lacks; apply it within call"


def unsaved_settings(model: Any, options: Options) -> Iterator[str]:
    """What changes how Keras trains, but is in none of its files, so that Covey would miss it."""
    for each in losses_of(model):
        delta = settings_of(each).get("delta", 1)
        if delta != 1 and not options.get("loss"):
            yield f"Covey's Huber loss has a delta of 1, not {delta}"
    for layer in model._flatten_layers():
        for role in WEIGHT_ROLES:
            if layer.trainable and not getattr(getattr(layer, role, None), "trainable", True):
                yield f"only the {role} of {layer.name} is frozen, and not the whole layer"


def own_code(model: Any, options: Options) -> Iterator[str]:
    """A file has only the name of a function, so the user's `gelu` would be taken for Keras's."""
    for each in losses_of(model):
        if is_users(each) and not options.get("loss"):
            yield f"the loss {name_of(each)} is your own code"
    yield from own_layers(model)


def own_layers(model: Any) -> Iterator[str]:
    for layer in model._flatten_layers():
        if is_users(layer) or name_of(layer) == "Lambda":
            yield f"{layer.name} ({name_of(layer)}) is your own code"
        if is_users(activation := getattr(layer, "activation", None)):
            yield f"the activation {name_of(activation)} of {layer.name} is not Keras's own"
    for variable in model.trainable_weights:
        if is_users(getattr(variable, "regularizer", None)):
            yield f"the regularizer of {variable.name} is your own code"


def late_settings(model: Any) -> Iterator[str]:
    """Keras trains by what a weight was built with, but saves what its layer has now."""
    layers = (layer for layer in model._flatten_layers() if layer.trainable)
    for layer, role, kind in itertools.product(layers, WEIGHT_ROLES, ("regularizer", "constraint")):
        weight = getattr(layer, role, None)
        names = [f"{stem}_{kind}" for stem in (role.removesuffix("_kernel"), "depthwise")]
        name = next((name for name in names if hasattr(layer, name)), None)
        if name and hasattr(weight, kind) and getattr(weight, kind) is not getattr(layer, name):
            yield (
                f"the {name} of {layer.name} was set after the layer was built, so Keras trains "
                "with one and saves another; give it to the layer's constructor"
            )


def mistaken_logits(model: Any) -> Iterator[str]:
    """What Keras then computes depends on its backend."""
    losses = losses_of(model)
    if len(losses) == 1 and settings_of(losses[0]).get("from_logits"):
        for ending in {"softmax", "sigmoid"} & set(endings_of(model)):
            yield f"the loss has from_logits=True, but the model ends in a {ending}"


def settings_of(loss: Any) -> dict[str, Any]:
    return dict(getattr(loss, "_fn_kwargs", {}))


def is_users(given: object) -> bool:
    """Whether it is a function or an object other than the one that Keras has under its name."""
    if not callable(given):
        return False
    name, module = name_of(given), getattr(given, "__module__", None) or ""
    if module.partition(".")[0] not in ("keras", "tf_keras"):
        return True
    return module.endswith(".ops.nn") and name == "gelu"  # which is the approximate one
