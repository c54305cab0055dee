"""A captured step, as a list of calls of PyTorch's operators.

Its variables are PyTorch's fake tensors, which have a shape and no values, and go by their `id`.
"""

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch._dispatch.python import enable_python_dispatcher
from torch.utils._python_dispatch import TorchDispatchMode

from covey.batches import Path
from covey.pytorch.calls import tensors_in
from covey.pytorch.stage import Held
from covey.pytorch.step import Results

DEEPEST = 6  # of decompositions within decompositions
RENAMED = {"self": "x", "input": "x", "from": "low", "to": "high"}


@dataclass(frozen=True)
class Origin:
    layer: str = ""
    place: str = ""
    has_gradient: bool = True


@dataclass(frozen=True, eq=False)
class Call:
    operator: Any
    args: Any
    kwargs: Any
    result: Any
    origin: Origin

    @cached_property
    def name(self) -> str:
        """Without what says that it works in place."""
        name = self.operator._schema.name.removeprefix("aten::")
        if name.startswith("__"):
            return str(name.strip("_").removeprefix("i" if self.written else ""))
        return str(name.removesuffix("_"))

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """All that it has, by name."""
        listed = self.operator._schema.arguments
        given = {**{a.name: arg for a, arg in zip(listed, self.args, strict=False)}, **self.kwargs}
        return {RENAMED.get(a.name, a.name): given.get(a.name, a.default_value) for a in listed}

    @cached_property
    def defaults(self) -> dict[str, Any]:
        listed = self.operator._schema.arguments
        return {RENAMED.get(a.name, a.name): a.default_value for a in listed}

    @cached_property
    def written(self) -> list[str]:
        """The arguments in which it leaves its results."""
        listed = self.operator._schema.arguments
        return [
            RENAMED.get(a.name, a.name) for a in listed if a.alias_info and a.alias_info.is_write
        ]

    @property
    def is_view(self) -> bool:
        """Whether its results share the memory of its first argument."""
        listed, results = self.operator._schema.arguments, tensors_in(self.result)
        if self.written or not listed or not listed[0].alias_info:
            return False
        return self.name == "alias" or bool(torch._C._is_alias_of(self.args[0], results[0]))


@dataclass(frozen=True)
class Graph:
    sources: list[tuple[Any, Held | Path | Any]]
    """Its first variables, each with a held tensor, the path of a batch's leaf, or a constant."""
    calls: list[Call]
    results: Results
    assigned: dict[Held, Any]
    """What it has put in the place of buffers."""


def decomposed(call: Call, is_known: Callable[[Call], bool], depth: int = 0) -> list[Call]:
    """The call itself, unless it is unknown and PyTorch can make it of known ones."""
    if is_known(call) or depth > DEEPEST or (formula := formula_of(call.operator)) is None:
        return [call]
    try:
        parts = list(parts_of(call, formula))
    except Exception:  # which PyTorch raises in many kinds, where a formula needs values
        return [call]
    calls = [each for part in parts for each in decomposed(part, is_known, depth + 1)]
    return calls if all(map(is_known, calls)) else [call]


def formula_of(operator: Any) -> Any:
    return operator.decompose if operator._can_decompose() else decomposition_table.get(operator)


def parts_of(call: Call, formula: Any) -> Iterator[Call]:
    results = tensors_in(call.result)
    with results[0].fake_mode, enable_python_dispatcher(), torch.no_grad(), Noting(call) as noting:
        own = tensors_in(formula(*call.args, **call.kwargs))
    yield from noting.calls
    for tensor, result in zip(own, results, strict=True):
        yield Call(torch.ops.aten.alias.default, (tensor,), {}, result, call.origin)


class Noting(TorchDispatchMode):
    def __init__(self, whole: Call) -> None:
        super().__init__()
        self.calls: list[Call] = []
        self._whole = whole

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if tensors_in(result):
            own = {"operator": func, "args": args, "kwargs": kwargs or {}, "result": result}
            self.calls.append(dataclasses.replace(self._whole, **own))
        return result
