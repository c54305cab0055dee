"""What `Model.fit` computes for a batch."""

from collections.abc import Sequence
from typing import Any

from covey.batches import Batch, Field, mapped
from covey.keras.fields import WEIGHTS


def filled(example: Batch, fields: Sequence[Field], values: Sequence[Any]) -> tuple[Any, Any, Any]:
    """x, y and the weights, in the structure of the example, with a value for each field."""
    given = {field.path: value for field, value in zip(fields, values, strict=True)}
    batch = mapped(example, lambda path, _: given.get(path))
    x, y, weights = (
        (*batch, None, None)[:3] if isinstance(batch, tuple | list) else (batch, None, None)
    )
    others = {path[1:]: value for path, value in given.items() if path[:1] == (WEIGHTS,)}
    if weights is None and others:
        weights = others[()] if () in others else mapped(y, lambda path, _: others.get(path))
    return x, y, weights


def compiled_step(model: Any, x: Any, y: Any, weights: Any, training: bool) -> tuple[Any, Any]:
    """The predictions, and the loss with all its penalties."""
    predictions = model(x, training=training) if model._call_has_training_arg else model(x)
    return predictions, model._compute_loss(x, y, predictions, weights, training)
