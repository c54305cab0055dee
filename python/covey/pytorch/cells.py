"""Tensors as PyTorch has them: changed in place, and through their views."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from covey import trace as t


class Flaw(NamedTuple):
    """A call that Covey cannot repeat."""

    operator: str
    place: str
    reason: str
    layer: str


@dataclass(frozen=True)
class Content:
    value: t.Value
    gradient: Literal["none", "flows", "cut"] = "none"
    """It is cut where the value comes from trained weights, but PyTorch does not go back there."""
    flaws: frozenset[Flaw] = frozenset()
    """Among the calls that it comes from. With any, the value is only a placeholder."""

    @classmethod
    def made(cls, value: t.Value, sources: Sequence["Content"], has_gradient: bool) -> "Content":
        """Of a value that is computed from the sources' `operand(has_gradient)`."""
        flaws = frozenset().union(*(source.flaws for source in sources))
        kinds = {source.gradient for source in sources} if value.dtype == "float" else set()
        if has_gradient:
            return cls(value, "flows" if "flows" in kinds else "none", flaws)
        return cls(value, "cut" if kinds - {"none"} else "none", flaws)

    def operand(self, has_gradient: bool = True) -> t.Value:
        """A gradient is stopped only where its value leaves `no_grad`, so that layers fuse."""
        is_leaving = has_gradient and self.gradient == "cut"
        return t.stop_gradient(self.value) if is_leaving else self.value


class Cell:
    def __init__(self, content: Content) -> None:
        self._content = content

    def read(self) -> Content:
        return self._content

    def write(self, new: Content, has_gradient: bool) -> None:
        """A change that autograd does not see leaves the gradient its way to the old value."""
        old = self._content
        if not has_gradient and old.gradient == "flows":
            value = new.operand() + (old.value - t.stop_gradient(old.value))
            new = Content.made(value, [old, new], True)
        self._content = new

    def spoil(self, flaw: Flaw) -> None:
        self._content = dataclasses.replace(self._content, flaws=self._content.flaws | {flaw})


class View(Cell):
    """Shows a part of another cell, or the whole in another shape."""

    def __init__(
        self, content: Content, base: Cell, shown: Callable[[t.Value], t.Value], has_gradient: bool
    ) -> None:
        super().__init__(content)
        self._base, self._shown, self._has_gradient = base, shown, has_gradient
        self._seen = base.read()

    def read(self) -> Content:
        if (whole := self._base.read()) is not self._seen:
            value = self._shown(whole.operand(self._has_gradient))
            self._content, self._seen = Content.made(value, [whole], self._has_gradient), whole
        return self._content

    def write(self, new: Content, has_gradient: bool) -> None:
        whole, has_gradient = self._base.read(), has_gradient and self._has_gradient
        before = whole.operand(has_gradient)
        value = put_back(new.operand(has_gradient), self._shown(before), before)
        self._base.write(Content.made(value, [whole, new], has_gradient), has_gradient)

    def spoil(self, flaw: Flaw) -> None:
        self._base.spoil(flaw)


def put_back(new: t.Value, part: t.Value, whole: t.Value) -> t.Value:
    """The whole with another value for a part. It undoes the calls that led to that part."""
    if part is whole:
        return new
    if whole.shape == 2 * part.shape and part.ndim == 1 and part is t.diagonal(whole):
        return t.where(t.eye(whole.trace, *whole.shape), new, whole)
    source, settings = part.operands[0], part.settings
    if source is None or part.operation not in ("reshape", "rely_on", "transpose", "slice", "pad"):
        raise t.Unsupported("it writes through a kind of view that Covey cannot undo")
    if part.operation == "transpose":
        new = t.transpose(new, np.argsort(settings["order"]).tolist())
    elif part.operation == "slice":
        new = spliced(source, new, settings["axis"], settings["first"], settings["step"])
    elif part.operation == "pad":  # with which one axis is cropped
        axis, (before, _) = next(each for each in enumerate(settings["margins"]) if any(each[1]))
        new = spliced(source, new, axis, -before, 1)
    return put_back(t.reshape(new, source.shape), source, whole)


def spliced(whole: t.Value, part: t.Value, axis: int, first: t.Side, step: int) -> t.Value:
    side, count = whole.shape[axis], part.shape[axis]
    if step == 1:
        around = [(0, first), (first + count, side - first - count)]
        before, after = ([t.narrow(whole, axis, *each)] if each[1] else [] for each in around)
        return t.concat([*before, part, *after], axis)
    places = np.arange(int(side))
    places[int(first) :: step][: int(count)] = int(side) + np.arange(int(count))
    return t.take(t.concat([whole, part], axis), places, axis)
