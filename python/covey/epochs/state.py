"""What callbacks remember, in a form that a checkpoint can keep. Reading it runs no code."""

import collections
import copy
import json
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from covey.arrays import Array, checksum_of

SEQUENCES: dict[str, Any] = {"list": list, "tuple": tuple, "set": set}


class NotPlain(TypeError):
    """A value is something else than numbers, texts, arrays, tensors and their containers."""


def packed(value: Any, arrays: list[Array]) -> Any:
    """As JSON, which refers to the `arrays` that are added for it."""
    if isinstance(value, np.ndarray | np.generic) or hasattr(value, "numpy"):
        is_torch = type(value).__module__.startswith("torch")
        arrays.append(array_of(value.detach().cpu() if is_torch else value))
        return ["tensor" if is_torch else "array", len(arrays) - 1]
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, dict):
        return ["dict", [packed(item, arrays) for item in value.items()]]
    if isinstance(value, collections.deque):
        return ["deque", packed((list(value), value.maxlen), arrays)]
    if type(value) in SEQUENCES.values():
        return [type(value).__name__, [packed(item, arrays) for item in value]]
    raise NotPlain(f"a checkpoint cannot keep a {type(value).__name__}")


def array_of(value: Any) -> Array:
    array = np.asarray(value.float() if "torch.bfloat" in str(value.dtype) else value)
    if array.dtype.kind not in "biufcSU":
        raise NotPlain(f"a checkpoint cannot keep an array of {array.dtype}")
    return array


def unpacked(value: Any, arrays: Any) -> Any:
    if not isinstance(value, list):
        return value
    kind, contents = value
    if kind in ("array", "tensor"):
        array = arrays[f"arr_{contents}"]
        return array[()] if kind == "array" else sys.modules["torch"].from_numpy(array)
    if kind == "deque":
        return collections.deque(*unpacked(contents, arrays))
    return SEQUENCES.get(kind, dict)(unpacked(item, arrays) for item in contents)


def save_state(path: Path, state: object) -> None:
    arrays: list[Array] = []
    outline = json.dumps(packed(state, arrays))
    with path.open("wb") as file:
        np.savez(file, *arrays, outline=np.frombuffer(outline.encode(), np.uint8))


def load_state(path: Path) -> Any:
    with np.load(path, allow_pickle=False) as arrays:
        return unpacked(json.loads(arrays["outline"].tobytes()), arrays)


class Attributes:
    """The plain ones of an object that change in training. The rest are its settings."""

    def __init__(self, owner: object, settings: Collection[str] = ()) -> None:
        self._all = getattr(owner, "__dict__", {})
        self._settings = settings
        self._first = self._checksums()
        self._changed: set[str] = set()

    def state_dict(self) -> dict[str, Any]:
        now = self._checksums()
        self._changed |= {name for name in now if now[name] != self._first.get(name)}
        return {name: self._all[name] for name in now if name in self._changed}

    def copy(self) -> dict[str, Any]:
        """Of the state, which later changes leave alone."""
        return copy.deepcopy(self.state_dict())

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Fills containers and variables in place, since the script may hold them too."""
        self._changed |= state.keys()
        for name, value in state.items():
            own = self._all.get(name)
            if isinstance(own, list) and isinstance(value, list):
                own[:] = value
            elif isinstance(own, dict) and isinstance(value, dict):
                own.clear()
                own.update(value)
            elif own is not None and hasattr(own, "assign"):
                own.assign(value)
            else:
                self._all[name] = value

    def _checksums(self) -> dict[str, str]:
        checksums = {}
        for name in self._all.keys() - self._settings:
            arrays: list[Array] = []
            try:
                checksums[name] = checksum_of(packed(self._all[name], arrays), *arrays)
            except (NotPlain, RecursionError):
                continue
        return checksums
