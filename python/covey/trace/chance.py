"""Random numbers, which depend on the seed, the call and the sample's position in the stream."""

from collections.abc import Sequence

from covey.trace.indexing import ranks_of
from covey.trace.pointwise import equal, where
from covey.trace.reductions import reduce_sum
from covey.trace.sides import BATCH, Axes, Batched, Side, axes_within, divided
from covey.trace.values import Recording, Value
from covey.trace.views import along, arange, move_axis, reshape


def random(trace: Recording, shape: Sequence[Side], distribution: str = "uniform") -> Value:
    """From 0 to 1, or "normal". It is drawn in evaluation too."""
    axis = next((a for a, side in enumerate(shape) if isinstance(side, Batched)), None)
    if axis is None:  # the first sample draws for all
        each = random(trace, (BATCH, *shape), distribution)
        return reduce_sum(where(along(equal(arange(trace, BATCH), 0), 0, each.ndim), each, 0), 0)
    sides = list(shape)
    batches = int(divided(sides[axis], BATCH))
    sides[axis : axis + 1] = [batches] * (batches > 1)
    drawn = trace.call("random", [], (BATCH, *map(int, sides)), "float", distribution=distribution)
    return reshape(move_axis(drawn, 0, axis + (batches > 1)), shape)


def random_like(x: Value, distribution: str = "uniform") -> Value:
    return random(x.trace, x.shape, distribution)


def bernoulli(chance: Value) -> Value:
    """Of truths."""
    return random_like(chance) < chance


def permutation(trace: Recording, count: Side) -> Value:
    """Of the numbers below `count`, which may be the batch."""
    return ranks_of(random(trace, [count]), 0)


def dropout(x: Value, rate: float, shared: Axes = ()) -> Value:
    """Only in training. One draw holds along the `shared` axes: the spatial ones for
    `Dropout2d`, and all but the batch for a drop-path."""
    named = axes_within(shared, x.ndim)
    mask = [1 if axis in named else side for axis, side in enumerate(x.shape)]
    if rate < 1 and any(isinstance(side, Batched) for side in mask):
        return x.trace.call("dropout", [x], x.shape, "float", rate=float(rate), shared=named)
    kept = where(random(x.trace, mask) < rate, 0, 1 / (1 - rate) if rate < 1 else 0)
    return x * where(x.trace.in_training(), kept, 1)
