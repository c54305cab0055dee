"""What a module's attributes remember from one call to the next."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

PYTORCHS_OWN = set(vars(torch.nn.Module()))
CALLS_AHEAD = 10**6
ITEMS_AHEAD = 10**4  # fewer, since the module may compute with all of a list
DEEPEST = 3
MOST_ENTRIES = 100  # a larger container is a table, not a few counters


@dataclass(frozen=True)
class Counter:
    """A number, a tensor or a list at `holder[key]`, with its value or its length."""

    attribute: str
    holder: Any
    key: Any
    count: Any

    def move_far_ahead(self, earlier: "Counter") -> bool:
        """At the pace at which it has moved since, if it has."""
        if getattr(self.count, "shape", ()) != getattr(earlier.count, "shape", ()):
            return False
        step = self.count - earlier.count
        if not torch.as_tensor(step != 0).any():
            return False
        if isinstance(value := self.holder[self.key], list):
            value += value[-1:] * ITEMS_AHEAD
        else:
            self.holder[self.key] = self.count + step * CALLS_AHEAD
        return True


def counters_of(modules: Iterable[Any]) -> dict[tuple[int, Any], Counter]:
    return {
        (id(counter.holder), counter.key): counter
        for part in modules
        for name in vars(part).keys() - PYTORCHS_OWN
        for counter in counters_at(f"{type(part).__name__}.{name}", vars(part), name)
    }


def counters_at(attribute: str, holder: Any, key: Any, depth: int = 0) -> Iterator[Counter]:
    value = holder[key]
    if type(value) in (int, float):
        yield Counter(attribute, holder, key, value)
    elif isinstance(value, torch.Tensor) and value.dtype != torch.bool:
        yield Counter(attribute, holder, key, value.clone())
    elif isinstance(value, list):
        yield Counter(attribute, holder, key, len(value))
    if isinstance(value, dict | list) and depth < DEEPEST and len(value) <= MOST_ENTRIES:
        for inner in value if isinstance(value, dict) else range(len(value)):
            yield from counters_at(attribute, value, inner, depth + 1)
