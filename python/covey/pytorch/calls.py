"""What both the handover of a PyTorch module and its check need in order to call it."""

import contextlib
import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from covey.errors import UsageError


def copy_to_train(module: Any) -> Any:
    """On the CPU, in float32 and in training mode, and with the hooks of its parameters."""
    # `deepcopy` refuses tensors that were computed, as weight norm and pruning keep them.
    computed = [t for t in tensors_in([vars(part) for part in module.modules()]) if t.grad_fn]
    try:
        twin = copy.deepcopy(module, {id(each): each.detach().clone() for each in computed})
    except (RuntimeError, TypeError) as error:
        raise UsageError(f"Covey works on a copy of the module, which fails: {error}") from error
    twin.to("cpu", torch.float32)
    for original, parameter in zip(module.parameters(), twin.parameters(), strict=True):
        for hook in (original._backward_hooks or {}).values():
            parameter.register_hook(hook)
        for hook in (original._post_accumulate_grad_hooks or {}).values():
            parameter.register_post_accumulate_grad_hook(hook)
    return twin if twin.training else twin.train()


@contextlib.contextmanager
def undisturbed() -> Iterator[None]:
    """Keeps the script's random numbers as they are, and its mixed precision out."""
    with torch.random.fork_rng(devices=[]), torch.autocast("cpu", enabled=False):
        yield


def tensors_in(values: Any) -> list[Any]:
    """In their order, however lists and dictionaries hold them."""
    if isinstance(values, Mapping):
        values = list(values.values())
    if isinstance(values, list | tuple):
        return [tensor for value in values for tensor in tensors_in(value)]
    return [values] if isinstance(values, torch.Tensor) else []


def channel_axis(outputs: Sequence[int], inputs: Sequence[int]) -> int | None:
    """Of a batch of outputs with this shape. Nothing if a sample or a pixel has one value."""
    sides, pixels = tuple(outputs[1:]), tuple(inputs[2:])
    if sides in ((), pixels):
        return None
    return -1 if sides[:-1] == pixels != sides[1:] else 1
