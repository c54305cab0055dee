"""Follows the sides of images through a step's code, to which they are plain numbers."""

import contextlib
import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from covey.pytorch.calls import MEASURES, name_of

# The program knows by itself whether these build a size in.
SHAPING = {"view", "reshape", "unflatten", "expand", "zeros", "ones", "new_zeros", "new_ones"}
MODES = ("nearest", "linear", "bilinear", "trilinear")

LIBRARY = torch.library.Library("covey", "FRAGMENT")
LIBRARY.define("resize_like(Tensor x, Tensor like, str mode, bool align_corners) -> Tensor")
LIBRARY.impl("resize_like", lambda x, like, *_: x.new_empty(x.shape[:2] + like.shape[2:]), "Meta")


class Sides(TorchFunctionMode):
    """When it `marks`, a resizing to the sides of another image becomes a call that has both."""

    def __init__(self, marks: bool = False) -> None:
        super().__init__()
        self.are_used = False
        """Whether a side has gone into anything else than such a resizing."""
        self._marks, self._resizes_like = marks, False
        self._side: Any = watched_integer(lambda: setattr(self, "are_used", True))

    def marking(self) -> contextlib.AbstractContextManager[Any]:
        """For an export of the pass that this one has followed."""
        return Sides(True) if self._resizes_like and not self.are_used else contextlib.nullcontext()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = name_of(func), kwargs or {}
        if func is functional.interpolate and (given := self._resizing_like(args, kwargs)):
            self._resizes_like = True
            return torch.ops.covey.resize_like(*given) if self._marks else func(*args, **kwargs)
        result = func(*args, **kwargs)
        if name not in SHAPING:
            self.are_used |= any(map(self._is_side, tree_leaves((args, kwargs))))
        if name in MEASURES and args[0].ndim > 2:
            return self._watched(result, args[0], *args[1:], *kwargs.values())
        return result

    def _resizing_like(self, args: Any, kwargs: Any) -> tuple[Any, Any, str, bool] | None:
        given = inspect.signature(functional.interpolate).bind(*args, **kwargs).arguments
        x, size, mode = given["input"], given.get("size"), given.get("mode", "nearest")
        if not isinstance(size, list | tuple) or mode not in MODES or given.get("antialias"):
            return None
        if not all(isinstance(side, self._side) and side.image is size[0].image for side in size):
            return None
        like = size[0].image
        is_alike = like.ndim == x.ndim and [side.axis for side in size] == [*range(2, x.ndim)]
        return (x, like, mode, bool(given.get("align_corners"))) if is_alike else None

    def _is_side(self, argument: Any) -> bool:
        if isinstance(argument, slice):
            return self._is_side(argument.start) or self._is_side(argument.stop)
        parts = argument if isinstance(argument, torch.Size) else [argument]
        return any(isinstance(part, self._side) for part in parts)

    def _watched(self, sides: Any, image: Any, axis: int | None = None) -> Any:
        if isinstance(sides, torch.Size):
            return torch.Size(self._watched(side, image, a) for a, side in enumerate(sides))
        if axis in (0, 1) or not isinstance(sides, int):
            return sides
        side = self._side(sides)
        side.image, side.axis = image, axis and axis % image.ndim
        return side


def watched_integer(notice: Callable[[], None]) -> type[int]:
    """A kind of integer that tells of all arithmetic with it."""

    def telling(method: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *operands: notice() or method(*operands)  # type: ignore[func-returns-value]

    binary = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "divmod", "rshift")
    names = [f"__{side}{name}__" for name in binary for side in ("", "r")]
    names += ["__int__", "__float__", "__neg__"]
    return type("Side", (int,), {name: telling(getattr(int, name)) for name in names})
