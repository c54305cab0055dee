"""The scores of a run's epochs."""

from collections.abc import Callable, ItemsView, Iterable, KeysView, ValuesView
from typing import Any

Event = dict[str, Any]


def logs_of(event: Event) -> dict[str, float]:
    """An epoch's scores as Keras names them: `loss`, `val_loss` and so on."""
    scores = (name for name in event if name.startswith(("train_", "val_")))
    return {name.removeprefix("train_"): event[name] for name in scores if name != "val_samples"}


class History(list[Event]):
    """A list of the epochs' events. The name of a score gives its values, as in Keras."""

    def __init__(
        self, events: Iterable[Event] = (), logs: Callable[[Event], dict[str, float]] = logs_of
    ) -> None:
        super().__init__(events)
        self._columns: dict[str, list[float]] = {}
        for event in self:
            for name, value in logs(event).items():
                self._columns.setdefault(name, []).append(value)

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if values := self.get(key):
            return values
        raise KeyError(f"the run has no {key}, but {', '.join(self._columns)}")

    def __contains__(self, key: object) -> bool:
        return key in self._columns if isinstance(key, str) else super().__contains__(key)

    def get(self, name: str, default: Any = None) -> Any:
        return self._columns.get(name) or [each[name] for each in self if name in each] or default

    def keys(self) -> KeysView[str]:
        return self._columns.keys()

    def values(self) -> ValuesView[list[float]]:
        return self._columns.values()

    def items(self) -> ItemsView[str, list[float]]:
        return self._columns.items()
