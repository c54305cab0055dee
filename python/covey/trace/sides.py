"""The sides of shapes, in which the size of the batch is left open."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from covey.errors import UsageError


class Unsupported(UsageError):
    """An operation that Covey cannot repeat. The reason begins with "it"."""


@dataclass(frozen=True)
class Batched:
    """A side that follows the batch: `factor * batch ** power`.

    Arithmetic that leaves this form is refused. As a mere number, use `trace.value(side)`.
    """

    factor: int = 1
    power: int = 1

    def __mul__(self, other: Side) -> Side:
        if not isinstance(other, Side):
            return NotImplemented
        factor, power = terms(other)
        return monomial(self.factor * factor, self.power + power)

    def __floordiv__(self, other: Side) -> Side:
        if not isinstance(other, Side):
            return NotImplemented
        factor, power = terms(other)
        if self.factor % factor or power > self.power:
            raise Unsupported("it divides the batch into parts")
        return monomial(self.factor // factor, self.power - power)

    def __add__(self, other: Side) -> Side:
        if not isinstance(other, Side):
            return NotImplemented
        factor, power = terms(other)
        if factor and power != self.power:
            raise Unsupported("it makes a side that is no multiple of the batch")
        return monomial(self.factor + factor, self.power)

    def __neg__(self) -> Batched:
        return Batched(-self.factor, self.power)

    def __sub__(self, other: Side) -> Side:
        return self + -other

    def __rsub__(self, other: Side) -> Side:
        return -self + other

    def __index__(self) -> int:
        raise Unsupported("it needs a fixed side where the batch is")

    def __repr__(self) -> str:
        return " * ".join([str(self.factor)] * (self.factor != 1) + ["batch"] * self.power)

    __rmul__ = __mul__
    __radd__ = __add__


Side = int | Batched
Shape = tuple[Side, ...]
Axes = int | Iterable[int] | None
"""One, several, or all. They may count from the end."""
BATCH = Batched()


def terms(side: Side) -> tuple[int, int]:
    return (side.factor, side.power) if isinstance(side, Batched) else (side, 0)


def monomial(factor: int, power: int) -> Side:
    return Batched(factor, power) if factor and power else factor


def size_of(sides: Iterable[Side]) -> Side:
    size: Side = 1
    for side in sides:
        size = size * side
    return size


def divided(size: Side, by: Side) -> Side:
    return size // by if isinstance(size, Batched) else size // int(by)


def broadcast_shapes(*shapes: Sequence[Side]) -> Shape:
    rank = max(map(len, shapes))
    columns = zip(*((*[1] * (rank - len(shape)), *shape) for shape in shapes), strict=True)
    choices = [set(column) - {1} or {1} for column in columns]
    if any(len(sides) > 1 for sides in choices):
        raise Unsupported(f"its shapes {' and '.join(map(str, shapes))} do not go together")
    return tuple(sides.pop() for sides in choices)


def axes_within(axes: Axes, rank: int) -> list[int]:
    """Ascending. A single number takes the axes 0 and -1, and has none."""
    if axes is None or rank == 0:
        return list(range(rank))
    return sorted({axis % rank for axis in ([axes] if isinstance(axes, int) else axes)})


def replaced(shape: Sequence[Side], axis: int, *sides: Side) -> Shape:
    """With these sides in the place of one axis."""
    axis %= len(shape)
    return (*shape[:axis], *sides, *shape[axis + 1 :])
