"""Code that has the loader's batch size as a plain number, as in `x.view(BATCH, -1)`.

Where such a number shapes a tensor, the size of the batch at hand takes its place. That changes
nothing for a full batch, whichever numbers are chosen, so trial may find those that need it.
"""

import contextlib
from collections.abc import Callable
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.overrides import TorchFunctionMode

from covey.errors import UsageError
from covey.pytorch.calls import name_of, place

VIEWS = {"view", "reshape"}
SHAPING = VIEWS | {"expand", "repeat", "new_zeros", "new_ones", "new_full", "new_empty"}
SHAPING |= {"zeros", "ones", "full", "empty", "rand", "randn", "arange", "randperm", "eye"}
MOST_TRIALS = 24

Numeral = tuple[str, str, int]
"""The place and the name of a call, and the number."""
Choice = Callable[[Numeral], bool]


class Numerals:
    def __init__(self, batch_size: int | None) -> None:
        self._batch_size = batch_size
        self._choice: Choice | None = None

    def following(self, size: Any) -> contextlib.AbstractContextManager[Any]:
        """For a pass on a batch of this size."""
        if not self._batch_size:
            return contextlib.nullcontext()
        return Rewriting(self._batch_size, size, self._choice)

    def choose(self, rehearse: Callable[[], object]) -> bool:
        """As few as let a pass succeed that fails without. It says whether any do."""
        chosen = self._sufficient(rehearse) if self._batch_size else []
        for numeral in list(chosen):
            fewer = [other for other in chosen if other != numeral]
            chosen = fewer if self._succeeds(rehearse, fewer.__contains__) else chosen
        self._choice = chosen.__contains__
        return bool(chosen)

    def _sufficient(self, rehearse: Callable[[], object]) -> list[Numeral]:
        """It begins with all, and first leaves out the last before a failure."""
        waiting: list[set[Numeral]] = [set()]
        met: dict[Numeral, bool] = {}

        def choice(numeral: Numeral) -> bool:
            return met.setdefault(numeral, numeral not in left_out)

        for _ in range(MOST_TRIALS):
            left_out = waiting.pop(0)
            met.clear()
            has_succeeded = self._succeeds(rehearse, choice)
            taken = [numeral for numeral in met if met[numeral]]
            if has_succeeded:
                return taken
            waiting += [left_out | {numeral} for numeral in reversed(taken)]
            if not waiting:
                break
        return []

    def _succeeds(self, rehearse: Callable[[], object], choice: Choice) -> bool:
        self._choice = choice
        try:
            rehearse()
        except UsageError:
            return False
        return True


class Rewriting(TorchFunctionMode):
    """Of the first number above 1 in a shape. A view that keeps the samples needs no choice."""

    def __init__(self, full: int, size: Any, choice: Choice | None) -> None:
        super().__init__()
        self._full, self._size, self._choice = full, size, choice

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if (name := name_of(func)) in SHAPING:
            args = self._rewritten(name, args, args[0].shape[:1] if name in VIEWS else ())
        return func(*args, **(kwargs or {}))

    def _rewritten(self, name: str, args: Any, rows: Any) -> list[Any]:
        for i, argument in enumerate(args):
            before, after = args[:i], args[i + 1 :]
            if isinstance(argument, list | tuple):
                return [*before, self._rewritten(name, argument, rows), *after]
            if isinstance(argument, torch.SymInt):
                break
            if isinstance(argument, int) and argument > 1:
                after = self._rewritten(name, after, rows) if name == "eye" else after
                return [*before, self._side(name, argument, rows), *after]
            rows = rows if torch.is_tensor(argument) else ()
        return list(args)

    def _side(self, name: str, number: int, rows: Any) -> Any:
        if type(number) is not int or number % self._full:  # as a watched side of an image
            return number
        side = number // self._full * self._size
        if any(statically_known_true(count == side) for count in rows):
            return side
        return side if self._choice and self._choice((place(), name, number)) else number
