"""Finds what a module's forward pass does that no single batch shows, by watching its calls.

Covey gets the graph of one pass. That is wrong if the next pass would compute another function.
Merely looking at values is harmless, as in an assertion or a log, so each look is given other
answers, and counts only if the outputs then change.
"""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map
from torch.utils.weak import WeakIdKeyDictionary

from covey.check.generators import Generators, watching_entropy
from covey.pytorch.calls import LOOKS, place, tensors_in
from covey.pytorch.memory import Counter, counters_of
from covey.pytorch.stage import Stage

# Those that take only the type or the shape of their later operands, or of all.
SHAPED_BY_OTHERS = {"to", "type_as", "view_as", "expand_as", "reshape_as"}
SHAPED_BY_ALL = {"zeros_like", "ones_like", "full_like", "new_zeros", "new_ones", "new_tensor"}
DRAWS = ("rand", "bernoulli", "uniform", "normal", "multinomial")
ASSIGNMENTS = {"__setitem__", "__iadd__", "__isub__", "__imul__", "__itruediv__"}
OTHER_ANSWERS = (0, 2**30, -(2**30), *(4**k for k in range(9)))
EXTREME = 2.0**14  # a factor that wakes a bound which the batch and the first weights stay within
LONGEST_PERIOD = 16  # of a module that does something else in every n-th call

Call = Callable[["Spy | None"], Any]
"""Runs the step under the spy, and returns all its results as one vector."""


class Descent:
    """Some tensors, and those that are computed from them."""

    def __init__(self) -> None:
        self._members = WeakIdKeyDictionary()

    def add(self, tensors: Any) -> None:
        self._members.update((tensor, True) for tensor in tensors_in(tensors))

    def discard(self, tensor: Any) -> None:
        self._members.pop(tensor, None)

    def includes(self, values: Any) -> bool:
        return any(tensor in self._members for tensor in tensors_in(values))

    def feeds(self, call: str, args: Any, kwargs: Any) -> bool:
        operands = args[:1] if call in SHAPED_BY_OTHERS else (args, kwargs)
        return call not in SHAPED_BY_ALL and self.includes(operands)


class Spy(TorchFunctionMode):
    """Notes the places where a pass looks at values that vary, writes to weights, or sets hooks.

    At the place `deceived`, a look gets `answer` for every number, and the opposite of a truth.
    """

    def __init__(self, stage: Stage, deceived: str = "", answer: int = 0) -> None:
        super().__init__()
        self.looks: dict[str, None] = {}
        self.writes: list[str] = []
        self.hooks: dict[str, None] = {}
        self._deceived, self._answer = deceived, answer
        statistics = {held.name: held.stand_in for held in stage.state() if held.is_statistic}
        owned = statistics | weights_of(stage)
        self._owners = {storage_of(t): name for name, t in owned.items() if t.numel()}
        self._varying = Descent()
        self._varying.add([stage.trained(), [held.stand_in for held in stage.state()]])

    def following(self, inputs: Any) -> "Spy":
        self._varying.add(inputs)
        return self

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        result = func(*args, **kwargs)
        varies = name.startswith(DRAWS) or self._varying.feeds(name, args, kwargs)
        if varies and name in LOOKS:
            return self._look(result)
        if name == "register_hook":
            self.hooks[place()] = None
        is_in_place = name in ASSIGNMENTS or re.fullmatch(r"[a-z].*(?<!grad)_", name)
        written = tensors_in([args[:1] if is_in_place else (), kwargs.get("out")])
        owners = (self._owners.get(storage_of(tensor)) for tensor in written)
        self.writes += [f"{owner}, {place()}" for owner in owners if owner]
        if varies:
            self._varying.add([result, written])
        return result

    def _look(self, result: Any) -> Any:
        def other(value: Any) -> Any:
            if isinstance(value, np.ndarray):
                return ~value if value.dtype == bool else np.full_like(value, self._answer)
            return not value if isinstance(value, bool) else type(value)(self._answer)

        self.looks[here := place()] = None
        return tree_map(other, result) if here == self._deceived else result


def habits(stage: Stage, call: Call) -> Iterator[str]:
    """Each goes on from "its forward pass"."""
    yield from writings(stage, call)
    outputs = call(first := Spy(stage))
    generators, counters = Generators(), counters_of(stage.parts)
    with watching_entropy() as seedings:
        again = call(Spy(stage))
    if whose := generators.drawn_from() or (seedings and "a new generator's"):
        yield f"draws {whose} random numbers, of which Covey would keep one draw for all steps"
    yield from countings(stage, call, outputs, counters)
    if first.looks:
        yield from branches(stage, call)
    if not is_same(again, outputs):
        yield "gives other outputs for the same inputs, so it has a state or random numbers"


def writings(stage: Stage, call: Call) -> Iterator[str]:
    before = {name: (t, storage_of(t), t.clone()) for name, t in weights_of(stage).items()}
    call(spy := Spy(stage))
    replaced = [held.name for held in stage.replaced() if not held.is_state]
    replaced += [name for name, (t, *earlier) in before.items() if differs(t, *earlier)]
    for name in spy.writes + replaced:
        yield f"changes its own weights, {name}, which Covey would not do"


def branches(stage: Stage, call: Call) -> Iterator[str]:
    outputs = call(spy := Spy(stage))
    for look, answer in itertools.product(spy.looks, OTHER_ANSWERS):
        with contextlib.suppress(Exception):  # an assertion, as of the inputs' range
            if not is_same(call(Spy(stage, look, answer)), outputs):
                yield (
                    f"branches on the values of a tensor, or computes with them in Python, {look}. "
                    "Covey would keep one outcome for all steps, so use torch.where or clamp"
                )


def countings(stage: Stage, call: Call, outputs: Any, before: dict[Any, Counter]) -> Iterator[str]:
    for key, counter in counters_of(stage.parts).items():
        has_moved = key in before and counter.move_far_ahead(before[key])
        later = (call(Spy(stage)) for _ in range(LONGEST_PERIOD))
        if has_moved and not all(is_same(each, outputs) for each in later):
            yield f"depends on {counter.attribute}, which changes with each call"


def backward_suspects(stage: Stage, call: Call) -> list[str]:
    spy = Spy(stage)
    with torch.enable_grad():
        nodes = [call(spy).grad_fn]
    seen = set(nodes)
    while nodes:
        earlier = {node for node, _ in getattr(nodes.pop(), "next_functions", ())} - seen
        seen |= earlier
        nodes += earlier
    own = {kind.__name__ for node in seen if (kind := getattr(node, "_forward_cls", None))}
    parameters = stage.trained().items()
    hooked = [name for name, p in parameters if p._backward_hooks or p._post_accumulate_grad_hooks]
    return [
        *(f"the backward of the autograd.Function {name}" for name in sorted(own)),
        *(f"the hook on {name}" for name in hooked[:1]),
        *(f"the hook {where}" for where in list(spy.hooks)[:1]),
    ]


def weights_of(stage: Stage) -> dict[str, Any]:
    """The parameters and buffers, but for the state that Covey's step moves too."""
    fixed = (held for held in stage.held.values() if held.is_registered and not held.is_state)
    return {held.name: held.stand_in for held in fixed}


def differs(tensor: Any, storage: int, values: Any) -> bool:
    return storage_of(tensor) != storage or not is_same(tensor, values)


def is_same(one: Any, other: Any) -> bool:
    if one.shape != other.shape:
        return False
    return bool(one.equal(other) or torch.allclose(one, other, 1e-6, 0, equal_nan=True))


def storage_of(tensor: Any) -> int:
    return int(tensor.untyped_storage().data_ptr())
