"""Keeps the size of the batch open in an export, and refuses code that needs to know it."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import torch

from covey.errors import UsageError
from covey.pytorch.sizes import SYMBOLIC, counts_in


class FixedBatchError(UsageError):
    """The graph would be right only for some sizes."""


def open_kind(kind: type, convert: Any) -> type:
    """Stands for `int`, `float` or `range`, in `isinstance` too."""

    class Open(type):
        def __call__(cls, *args: Any) -> Any:
            is_open = any(isinstance(argument, SYMBOLIC) for argument in args)
            return (convert if is_open else kind)(*args)

        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, kind)

    return Open(kind.__name__, (), {})


# For Python's own, which would make a plain number of the size.
LENGTH = {"len": lambda x: x.shape[0] if torch.is_tensor(x) else len(x)}
NUMBERS = LENGTH | {
    "int": open_kind(int, torch.sym_int),
    "float": open_kind(float, torch.sym_float),
    "range": open_kind(range, lambda *ends: torch.arange(*ends)),
}


@contextlib.contextmanager
def shadowing(namespaces: Iterable[dict[str, Any]], builtins: Mapping[str, Any]) -> Iterator[None]:
    free = [(each, name) for each in namespaces for name in builtins if name not in each]
    for namespace, name in free:
        namespace[name] = builtins[name]
    try:
        yield
    finally:
        for namespace, name in free:
            del namespace[name]


class BatchSize:
    """The symbol of an export, which notes as guards what it has taken from its few samples."""

    def __init__(self, symbol: Any, in_training: int | None) -> None:
        self._node, self._in_training = symbol.node, in_training
        self._symbol, self._guards = symbol.node.expr, symbol.node.shape_env.guards
        self._seen = len(self._guards)

    def require_open(self, place: str) -> None:
        if self._node.expr.is_number:
            raise FixedBatchError(
                f"the size of the batch becomes a fixed number, {place} or just before, as in a "
                "loop over the samples or in NumPy. Covey needs code that takes any size: work on "
                "whole tensors, and take the size by len(x) or x.shape[0]"
            )
        new, self._seen = self._guards[self._seen :], len(self._guards)
        if (self._in_training or 0) > 1 and any(self._fails(guard.expr) for guard in new):
            raise FixedBatchError(
                f"the code takes another way for {self._in_training} samples than for 2, {place} "
                "or just before. Covey needs one for any size of the batch, so leave out the "
                "branch or the bound on that size"
            )

    def _fails(self, condition: Any) -> bool:
        is_of_batch = condition.free_symbols == {self._symbol}
        return is_of_batch and not condition.subs({self._symbol: self._in_training})


def refuse_rows_of_selection(tensor: Any, shape: list[Any], place: str) -> None:
    """Those of `x[~eye].view(n, -1)` have n - 1 places."""
    if tensor.ndim != 1 or not counts_in(tensor.shape[0]) or len(shape) < 2:
        return
    rows = shape[0]
    if rows > 1 if isinstance(rows, int) else not counts_in(rows):
        raise UsageError(
            f"what a mask has selected is cut into rows, {place}, whose length Covey cannot know. "
            "Keep the whole tensor, and make the other places count for nothing: by "
            "masked_fill(~mask, -math.inf) before a softmax, or by * mask before a sum"
        )
