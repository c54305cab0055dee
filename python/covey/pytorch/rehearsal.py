"""A step on real samples, which finds out what an export of it will need."""

import collections
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from covey.batches import Batch, mapped
from covey.errors import UsageError
from covey.pytorch.calls import LOOKS, callers, name_of, place, tensors_in
from covey.pytorch.stage import Stage
from covey.pytorch.step import Step, as_tensor
from covey.pytorch.substitutes import without_data
from covey.pytorch.transcript import Transcript

ANSWERED = LOOKS | {"__format__", "__repr__"}
# The program knows by itself whether these build a size in.
SHAPING = {"view", "reshape", "unflatten", "expand", "zeros", "ones", "new_zeros", "new_ones"}


class Rehearsal(TorchFunctionMode):
    def __init__(self, transcript: Transcript) -> None:
        super().__init__()
        self.transcript = transcript
        self.answers: dict[str, collections.deque[Any]] = collections.defaultdict(collections.deque)
        """What the code has seen of values, by the place. An export has no values to show."""
        self.counting: dict[int, dict[str, Any]] = {}
        """The namespaces of the code that calls `len` on tensors."""
        self.uses_sides = False
        """Whether a side of an image has become a plain number."""
        self._side = watched_integer(lambda: setattr(self, "uses_sides", True))

    @classmethod
    def of(cls, stage: Stage, step: Step, example: Batch, training: bool) -> "Rehearsal":
        batch = mapped(example, lambda _, leaf: as_tensor(leaf))
        rehearsal = cls(Transcript(stage, training, batch))
        try:
            with (
                stage.discovering(training, batch) as stand_ins,
                rehearsal,
                stand_ins,
                torch.enable_grad(),
            ):
                rehearsal.transcript.close(step(batch, training))
        except UsageError:
            raise
        except Exception as error:
            raise UsageError(failure(error, tensors_in(batch), training)) from error
        return rehearsal

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = name_of(func), kwargs or {}
        result = without_data(func)(*args, **kwargs)
        self.transcript.note(name, args, kwargs, result)
        if name in ANSWERED:
            self.answers[place()].append(result)
        if name == "__len__" and (caller := next(callers(), None)):
            self.counting[id(caller[0].f_globals)] = caller[0].f_globals
        if name not in SHAPING:
            self.uses_sides |= any(map(self._is_side, tree_leaves((args, kwargs))))
        if name in ("shape.__get__", "size", "numel") and args[0].ndim > 2:
            return self._watched(result, *args[1:], *kwargs.values())
        return result

    def _is_side(self, argument: Any) -> bool:
        if isinstance(argument, slice):
            argument = torch.Size(
                end for end in (argument.start, argument.stop) if self._is_side(end)
            )
        parts = argument if isinstance(argument, torch.Size) else [argument]
        return any(isinstance(part, self._side) for part in parts)

    def _watched(self, sides: Any, axis: int | None = None) -> Any:
        if isinstance(sides, int):
            return sides if axis in (0, 1) else self._side(sides)
        return torch.Size(self._watched(side, axis) for axis, side in enumerate(sides))


def watched_integer(notice: Callable[[], None]) -> type[int]:
    """A kind of integer that tells of all arithmetic with it."""

    def telling(method: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *operands: notice() or method(*operands)  # type: ignore[func-returns-value]

    binary = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "divmod", "rshift")
    names = [f"__{side}{name}__" for name in binary for side in ("", "r")]
    names += ["__int__", "__float__", "__neg__"]
    return type("Side", (int,), {name: telling(getattr(int, name)) for name in names})


def failure(error: Exception, tensors: list[Any], training: bool) -> str:
    shapes = " and ".join(str(tuple(tensor.shape[1:])) for tensor in tensors)
    return (
        f"the module fails{'' if training else ' in evaluation mode'} on {len(tensors[0])} samples "
        f"of the shape {shapes}, {place(error)}: {error}"
    )
