"""The model of an earlier run, which takes and gives arrays as the script's object did."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from covey.arrays import Array
from covey.batches import Batch, Field
from covey.keras.arguments import member
from covey.keras.fields import Weights
from covey.lineage import record_in
from covey.models import Model
from covey.outputs import Output, by_path, nested


class StoredModel(Model):
    """It goes by the notes that `FrameworkModel.notes` has left."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        notes = record_in(folder).get("notes", {})
        self.first_epoch = notes.get("epoch", 0)
        self.fields = [field_of(each) for each in notes.get("fields", ())] or Model.fields
        self.predictions = [Output(**with_tuples(each)) for each in notes.get("predictions", ())]

    def members(self, *given: object) -> tuple[object, ...]:
        counts = (sum(field.path[:1] == (i,) for field in self.fields) for i in range(len(given)))
        return tuple(map(member, given, (max(count, 1) for count in counts)))

    def own_outputs(self, arrays: Sequence[Array]) -> Batch:
        if not self.predictions:
            return super().own_outputs(arrays)
        return nested(by_path(self.predictions, arrays))


def field_of(note: dict[str, Any]) -> Field:
    return (Weights if "by_class" in note else Field)(**with_tuples(note))


def with_tuples(note: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in note.items()}
