"""The scores of a run's epochs."""

import json
from collections.abc import Callable, ItemsView, Iterable, KeysView, Mapping, ValuesView
from pathlib import Path
from typing import Any

from covey.lineage import write_whole

Event = dict[str, Any]
ADDED = "callbacks.json"  # by epoch, what Keras's callbacks have added to its logs


def logs_of(event: Event) -> dict[str, float]:
    """An epoch's scores as Keras names them: `loss`, `val_loss` and so on."""
    return {
        name.removeprefix("train_"): value
        for name, value in event.items()
        if name.startswith(("train_", "val_")) and name != "val_samples" and value is not None
    }


def added_in(folder: Path) -> dict[str, dict[str, float]]:
    file = folder / ADDED
    return dict(json.loads(file.read_text())) if file.exists() else {}


def note_added(folder: Path, epoch: int, logs: Mapping[str, float]) -> None:
    """What an earlier attempt has left of this epoch and of later ones is dropped."""
    before = added_in(folder)
    added = {key: each for key, each in before.items() if int(key) < epoch}
    if logs:
        added[str(epoch)] = dict(logs)
    if added != before:
        write_whole(folder / ADDED, json.dumps(added))


def history_in(folder: Path, logs: Callable[[Event], dict[str, float]]) -> "History":
    events = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
    added = added_in(folder)
    return History(
        (event for event in events if event["event"] == "epoch"),
        lambda event: {**logs(event), **added.get(str(event["epoch"]), {})},
    )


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
