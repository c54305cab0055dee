"""Metrics that are no means, such as AUC, in training.

Their variables are weights of the trace, which each step writes to and each epoch starts anew.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from covey.arrays import Array
from covey.commands import Options
from covey.epochs.metrics import number_of


class Counts:
    """The run's copy of a variable. The metric's own also serves the validation and `evaluate`."""

    def __init__(self, variable: Any) -> None:
        self.variable, self.shape = variable, tuple(variable.shape)
        self.start = self._values = np.array(variable.numpy(), np.float32)

    def numpy(self) -> Array:
        return self._values

    def assign(self, values: Array) -> None:
        self._values = np.array(values, np.float32)


@dataclass(frozen=True)
class Tally:
    metric: Any
    counts: Mapping[str, Counts]
    """By the names of their weights."""

    def settle(self) -> float:
        """Gives the epoch's score, and starts the next."""
        for each in self.counts.values():
            each.variable.assign(each.numpy().astype(each.variable.dtype))
            each.assign(each.start)
        return number_of(self.metric.result(), self.metric.name)


def can_tally(model: Any, options: Options) -> bool:
    """The script cannot write to averaged weights, and a sum over the batch needs all of it."""
    optimizer = getattr(model.optimizer, "inner_optimizer", model.optimizer)
    is_averaged = options.get("ema") or getattr(optimizer, "use_ema", False)
    return not is_averaged and options.get("accumulate") in (None, 1)
