"""Calls on what a mask has selected, as in `x[mask].mean()`.

The selection keeps its full length. That is right for calls that treat its places apart, and for
the sums, extremes and losses that are told here which places count.
"""

import math
from dataclasses import dataclass
from typing import Any

from covey import trace as t
from covey.pytorch.calls import tensors_in
from covey.pytorch.graph import Call
from covey.pytorch.operators.losses import MEAN, NONE
from covey.pytorch.operators.table import Rule
from covey.pytorch.operators.views import RESHAPING
from covey.pytorch.sizes import Sizes, counts_in
from covey.trace.sides import divided

NEUTRAL = {
    **dict.fromkeys(("sum", "mean", "any", "norm", "linalg_vector_norm"), 0),
    **dict.fromkeys(("max", "amax", "logsumexp"), -math.inf),
    **dict.fromkeys(("min", "amin"), math.inf),
    "all": 1,
}
MIXING = ("batch_norm", "index", "masked_select", "repeat", "flip", "roll", "pad", "cdist")
UNKNOWN = "it works across what a mask has selected, where Covey takes sums, means and extremes"


@dataclass(frozen=True)
class Selection:
    axis: int
    mask: t.Value
    """A vector, for the places along that axis."""

    @classmethod
    def of(cls, tensor: Any, sizes: Sizes) -> "Selection | None":
        found = [(axis, size) for axis, size in enumerate(tensor.shape) if counts_in(size)]
        if not found:
            return None
        (axis, size), counts = found[0], counts_in(found[0][1])
        if len(found) > 1 or len(counts) > 1 or counts[0] not in sizes.masks:
            raise t.Unsupported(UNKNOWN)
        mask = sizes.masks[counts[0]]
        copies = int(divided(sizes.side(size), mask.size))
        return cls(axis, mask if copies == 1 else t.repeat(mask, copies, 0))

    @classmethod
    def in_operands(cls, call: Call, names: Any, sizes: Sizes) -> "Selection | None":
        tensors = tensors_in([call.arguments.get(name) for name in names])
        found = [each for tensor in tensors if (each := cls.of(tensor, sizes))]
        if any(each.mask is not found[0].mask for each in found):
            raise t.Unsupported("it pairs what two masks have selected")
        return found[0] if found else None

    def apply(self, rule: Rule, given: dict[str, Any], call: Call, sizes: Sizes) -> Any:
        after = Selection.of(tensors_in(call.result)[0], sizes)
        if call.name == "index_put" or (after and self._is_kept_apart(call, after)):
            return rule(**given)
        if not after and "reduction" in given:
            return self._loss(rule, given)
        has_order = given.get("ord", given.get("p")) or 0
        if after or call.name not in NEUTRAL or has_order < 0:
            raise t.Unsupported(UNKNOWN)
        whole = rule(**{**given, "x": self._filled(given["x"], NEUTRAL[call.name])})
        if isinstance(whole, tuple):  # whose indices count the places that were not selected too
            return whole[:1]
        return whole / self._share() if call.name == "mean" else whole

    def _is_kept_apart(self, call: Call, after: "Selection") -> bool:
        if call.name in RESHAPING.split():
            is_regrouped = after.mask is not self.mask
            return self.axis == after.axis == 0 or (not is_regrouped and "squeeze" in call.name)
        rank = tensors_in(call.result)[0].ndim
        is_along = call.arguments.get("dim") in (after.axis, after.axis - rank)
        acts_along = is_along and rank == tensors_in(call.args)[0].ndim
        return after.mask is self.mask and not acts_along and call.name not in MIXING

    def _loss(self, rule: Rule, given: dict[str, Any]) -> Any:
        if "ignore_index" in given:
            return rule(**{**given, "target": self._filled(given["target"], given["ignore_index"])})
        losses = self._filled(rule(**{**given, "reduction": NONE}), 0)
        is_mean = given["reduction"] == MEAN
        return t.reduce_mean(losses) / self._share() if is_mean else t.reduce_sum(losses)

    def _filled(self, x: t.Value, filling: float) -> t.Value:
        return t.retyped(t.where(t.along(self.mask, self.axis, x.ndim), x, filling), x.dtype)

    def _share(self) -> t.Value:
        return t.reduce_mean(self.mask)
