"""To a framework, label k is output k, whichever of the labels the samples have."""

from pathlib import Path

import numpy as np

from covey.arrays import save_array
from covey.batches import is_numeric, leaves
from covey.commands import Options
from covey.errors import UsageError
from covey.sources import Arrays, Source


def name_classes(outputs: int, source: Source, folder: Path) -> None:
    if outputs > 1 and is_numeric(dict(leaves(source.example())).get((1,))):
        save_array(folder, "class_names", [str(k) for k in range(outputs)])


def refuse_labels_from_one(outputs: int, source: Source, options: Options) -> None:
    """The program would take label 1 for the first output, and the model would not know."""
    if outputs < 2 or not isinstance(source, Arrays):
        return
    x, y = source.batch[:2]
    if not is_numeric(y):
        return
    is_mask = (getattr(x, "ndim", 0), y.ndim) in ((4, 3), (5, 4))
    if y.shape[1:] not in ((), (1,)) and not is_mask:
        return
    labels = np.setdiff1d(y, np.asarray(options.get("ignore_label", ()), float))
    if labels.size and (labels[0], labels[-1]) == (1, outputs):
        raise UsageError(
            f"y has the label {outputs}, but the model's outputs stand for 0 to "
            f"{outputs - 1}; subtract 1 from the labels"
        )
