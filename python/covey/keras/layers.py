"""The parts of a Keras model, and the names that Covey has for them."""

import contextlib
import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from covey.arrays import Array
from covey.batches import Path, leaves

LITERAL = ("Dense", "Permute", "Reshape")  # they go by the axes as they are
ANY_FORMAT = ("RandomBrightness", "RandomContrast")  # their files do not keep it


def name_of(given: object) -> str:
    return given if isinstance(given, str) else getattr(given, "__name__", type(given).__name__)


def layers_of(model: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for layer in model.layers:
        if hasattr(layer, "layers"):
            yield from layers_of(layer, f"{prefix}{layer.name}/")
        else:
            yield prefix + layer.name, layer


def is_of_keras_3(model: Any) -> bool:
    return hasattr(model, "stateless_call")


def is_sequential(model: Any) -> bool:
    return any(kind.__name__ == "Sequential" for kind in type(model).__mro__)


def count_of(model: Any, ends: str) -> int | None:
    """Of its "inputs" or "outputs". A subclassed model does not know."""
    return len(getattr(model, ends, None) or ()) or (1 if is_sequential(model) else None)


def structure_of(model: Any, end: str) -> Any:
    """The symbolic "input" or "output" of a Sequential or functional model."""
    return getattr(model, f"{end}s")[0] if is_sequential(model) else getattr(model, end)


def ends_of(model: Any, end: str) -> dict[Path, Any]:
    """Its leaves by their paths, in Keras's order."""
    return dict(sorted(leaves(structure_of(model, end)), key=lambda leaf: leaf[0]))


def endings_of(model: Any) -> Iterator[str]:
    """For each output, the name of its last function, such as "softmax"."""
    for output in getattr(model, "outputs", None) or ():
        last = output._keras_history[0]
        if hasattr(last, "layers"):
            yield from endings_of(last)
        else:
            yield name_of(getattr(last, "activation", last)).lower()


def shape_like(declared: Any, array: Array) -> tuple[int, ...]:
    """Covey's samples may have more axes than the model's, or fewer."""
    sides = [side or -1 for side in declared.shape[1:]]
    return array.shape if array.ndim == len(declared.shape) else (len(array), *sides)


def names_of(model: Any) -> dict[int, str]:
    """By the `id` of each weight, as in "base/conv2d/kernel". A shared one has its first name."""
    wishes: dict[int, str] = {}
    for path, layer in layers_of(model):
        for variable in layer.weights:
            wishes.setdefault(id(variable), f"{path}/{role_of(variable, layer)}")
    for variable in model.weights:
        wishes.setdefault(id(variable), variable.name)
    return dict(zip(wishes, numbered(wishes.values()), strict=True))


def role_of(variable: Any, layer: Any) -> str:
    """By the name that Keras 3 has for it."""
    role: str = variable.name.rpartition("/")[2].partition(":")[0]
    for part in layer._flatten_layers(include_self=False):
        if any(variable is each for each in part.weights):
            return f"{part.name.removeprefix('attention_')}/{role}"
    return role.removeprefix("depthwise_") if "Depthwise" in type(layer).__name__ else role


def output_names(model: Any, paths: Collection[Path]) -> list[str]:
    """For the leaves of what the model returns: their keys, or else the names of their layers."""
    if len(paths) == 1:
        return ["output"]
    own = getattr(model, "output_names", None) or ()
    if len(own) == len(paths) and all(isinstance(key, int) for path in paths for key in path):
        return numbered(own, taken=["loss"])
    keys = ["_".join(map(str, path)) for path in paths]
    return numbered([re.sub(r"\W", "_", re.sub(r"^(?=\d)", "output_", k)) for k in keys], ["loss"])


def numbered(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """From the second of a name on."""
    found, seen = [], set(taken)
    for name in names:
        choices = itertools.chain([name], (f"{name}_{n}" for n in itertools.count(2)))
        found.append(next(choice for choice in choices if choice not in seen))
        seen.add(found[-1])
    return found


def metrics_of(model: Any) -> dict[str, Any]:
    """By their names in Keras's logs. Each says its place, so that Keras itself names them."""
    metrics = [part for metric in model.metrics for part in getattr(metric, "metrics", [metric])]
    with contextlib.ExitStack() as stack:
        for place, metric in enumerate(metrics):
            stack.enter_context(replaced(metric, "result", lambda place=place: place))
        places = model.get_metrics_result()
    return {name: metrics[int(place)] for name, place in places.items() if name != "loss"}


def has_channels_first(layers: list[Any], ends: list[Any]) -> bool:
    """As the first of the layers says that cares about the order of the axes."""
    for layer in layers:
        if hasattr(layer, "data_format") and type(layer).__name__ not in ANY_FORMAT:
            return bool(layer.data_format == "channels_first" and ends and len(ends[0].shape) > 2)
        if type(layer).__name__ in LITERAL:
            break
    return False


def takes_channels_first(model: Any) -> bool:
    return has_channels_first(
        [layer for _, layer in layers_of(model)], getattr(model, "inputs", [])
    )


def gives_channels_first(model: Any) -> bool:
    layers = [layer for _, layer in layers_of(model)]
    return has_channels_first(layers[::-1], getattr(model, "outputs", []))


@contextlib.contextmanager
def replaced(holder: Any, name: str, value: object) -> Iterator[None]:
    """An attribute of a module, a class or an object, past the tracking that Keras does."""
    base: Any = type if isinstance(holder, type) else object
    before = {name: vars(holder)[name]} if name in vars(holder) else {}
    base.__setattr__(holder, name, value)
    try:
        yield
    finally:
        if before:
            base.__setattr__(holder, name, before[name])
        else:
            base.__delattr__(holder, name)
