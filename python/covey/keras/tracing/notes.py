"""What TensorFlow's graphs do not tell of their operations."""

import os
import sys
import sysconfig
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from covey.keras.tracing.calls import Rule

PACKAGES = ("covey", "keras", "optree", "tensorflow", "tree")
LIBRARIES = (
    *(
        f"{folder}{os.sep}"
        for name in PACKAGES
        for folder in getattr(sys.modules.get(name), "__path__", ())
    ),
    str(Path(sysconfig.get_path("stdlib"), "contextlib.py")),
    "<",
)


class Notes:
    def __init__(self) -> None:
        self.marks: dict[Any, Rule] = {}
        """The operations that stand for a whole layer or function, with their rules."""
        self.settings: dict[Any, Any] = {}
        """Of a mark, which may differ between training and evaluation."""
        self.conditional: set[Any] = set()
        """The operations in a branch of a `cond`, which is computed whether or not it is taken."""
        self._layers: dict[Any, str] = {}

    def mark(self, rule: Rule, result: Any, *operands: Any, setting: object = None) -> Any:
        """Returns the result, which the rule will make of the operands. They follow the result."""
        marked = tf.identity_n([result, *map(keras.ops.convert_to_tensor, operands)])[0]
        self.marks[marked.op], self.settings[marked.op] = rule, setting
        return marked

    def name(self, graph: Any, since: int, layer: str) -> None:
        """The operations after that version of the graph, unless a sublayer has named them."""
        for op in graph.get_operations()[since:]:
            self._layers.setdefault(op, layer)

    def layer_of(self, op: Any) -> str:
        return self._layers.get(op, "")


def line_of(op: Any) -> str:
    """Of the user's code that made it, if any did."""
    for frame in reversed(op.traceback):
        if frame.filename.startswith(str(Path(__file__).parent)) and frame.name == "step":
            break
        if not frame.filename.startswith(LIBRARIES):
            return f"{Path(frame.filename).name}:{frame.lineno}"
    return ""
