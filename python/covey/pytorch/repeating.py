"""Repeats one call of PyTorch's on the values of a trace, by its rule."""

import functools
import inspect
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import torch

from covey import trace as t
from covey.pytorch.calls import tensors_in
from covey.pytorch.graph import Call
from covey.pytorch.operators import RULES
from covey.pytorch.selections import Selection
from covey.pytorch.sizes import SYMBOLIC, Sizes, counts_in

# They say how a tensor is kept, or which kernel computes it.
IDLE = {"dtype", "layout", "device", "pin_memory", "memory_format", "out", "sparse_grad"}
IDLE |= {"cudnn_enable", "cudnn_enabled"}
EXTRAS = ("shape", "shapes", "trace", "is_evaluation", "select")


@functools.cache
def parameters_of(name: str) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(RULES[name]).parameters if name in RULES else {}


def is_known(call: Call) -> bool:
    """Whether the rule of its name suits its overload."""
    wanted = parameters_of(call.name)
    needed = {name for name, each in wanted.items() if each.default is each.empty}
    return bool(wanted) and needed <= {*call.arguments, *EXTRAS}


def read_by(call: Call) -> list[str]:
    """The arguments that its results depend on."""
    wanted = parameters_of(call.name) if is_known(call) else call.arguments
    return [name for name in call.arguments if name in wanted and name not in EXTRAS]


def operands_of(call: Call) -> list[Any]:
    return tensors_in([call.arguments[name] for name in read_by(call)])


def kind_of(tensor: Any) -> t.Kind:
    if tensor.is_complex():
        raise t.Unsupported("it computes with complex numbers")
    return (
        "bool" if tensor.dtype == torch.bool else "float" if tensor.is_floating_point() else "int"
    )


def repeated(
    call: Call, operands: Iterable[t.Value], sizes: Sizes, is_evaluation: bool = False
) -> list[t.Value]:
    """Its results. Indices that come last may be missing."""
    require_settings_are_known(call)
    values, results, wanted = iter(operands), tensors_in(call.result), parameters_of(call.name)
    given = {name: converted(call.arguments[name], values, sizes) for name in read_by(call)}
    selection = Selection.in_operands(call, given, sizes)

    def select(mask: t.Value) -> None:
        counts = [count for size in results[0].shape for count in counts_in(size)]
        known = [sizes.masks.setdefault(count, mask) for count in counts]
        if any(each is not mask for each in ([selection.mask] if selection else known)):
            raise t.Unsupported("it pairs what two masks have selected")

    extras = {"trace": sizes.trace, "is_evaluation": is_evaluation, "select": select}
    if wanted.keys() & {"shape", "shapes"}:
        extras |= {"shape": sizes.shape(results[0]), "shapes": list(map(sizes.shape, results))}
    given |= {name: extra for name, extra in extras.items() if name in wanted}
    rule = RULES[call.name]
    found = selection.apply(rule, given, call, sizes) if selection else rule(**given)
    pairs = zip([found] if isinstance(found, t.Value) else found, results, strict=False)
    return [fitted(value, result, sizes) for value, result in pairs]


def require_settings_are_known(call: Call) -> None:
    wanted = parameters_of(call.name)
    if not wanted.keys() & {"shape", "shapes"}:
        for name in sorted(call.arguments.keys() - wanted.keys() - IDLE):
            argument = call.arguments[name]
            if tensors_in(argument) or argument != call.defaults[name]:
                raise t.Unsupported(f"it is given {name}=")


def converted(argument: Any, values: Iterator[t.Value], sizes: Sizes) -> Any:
    if isinstance(argument, list | tuple):
        return [converted(part, values, sizes) for part in argument]
    if isinstance(argument, torch.Tensor):
        return next(values)
    return sizes.number(argument) if isinstance(argument, SYMBOLIC) else argument


def fitted(value: t.Value, result: Any, sizes: Sizes) -> t.Value:
    if value.shape != (shape := sizes.shape(result)):
        raise t.Unsupported(f"it gives the shape {shape}, where Covey's would be {value.shape}")
    return t.cast(value, kind_of(result))
