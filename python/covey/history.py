"""The scores of a run's epochs."""

from collections.abc import Callable, ItemsView, Iterable, KeysView, ValuesView
from typing import Any

Event = dict[str, Any]


def logs_of(event: Event) -> dict[str, float]:
    """An epoch's scores as Keras names them: `loss`, `val_loss` and so on."""
    return {
        name.removeprefix("train_"): value
        for name, value in event.items()
        if name.startswith(("train_", "val_")) and name != "val_samples" and value is not None
    }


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
        """It also has the keys of the events, such as Covey's own scores."""
        recorded = [event[name] for event in self if event.get(name) is not None]
        return self._columns.get(name) or recorded or default

    def keys(self) -> KeysView[str]:
        return self._columns.keys()

    def values(self) -> ValuesView[list[float]]:
        return self._columns.values()

    def items(self) -> ItemsView[str, list[float]]:
        return self._columns.items()
