"""Tells whether a step does the same in both modes, which spares an export."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch.utils.weak import WeakIdKeyDictionary

from covey.pytorch.calls import tensors_in
from covey.pytorch.stage import Stage

# Covey's layers for these know the mode themselves.
SWITCHED = ("batch_norm", "dropout", "multi_head_attention_forward")
SWITCHES = ("training", "momentum")


class Transcript:
    """The calls of a pass that give or change tensors, with where their operands came from."""

    def __init__(self, stage: Stage, training: bool, batch: Any) -> None:
        self.entries: list[object] = []
        self._stage, self._training = stage, training
        self._names = WeakIdKeyDictionary()
        self._names.update((leaf, f"leaf {i}") for i, leaf in enumerate(tensors_in(batch)))

    def note(self, name: str, args: Any, kwargs: Mapping[str, Any], result: Any) -> None:
        results, operands = tensors_in(result), self._outline(args)
        is_count = name == "add_" and str(operands[0]).endswith("num_batches_tracked")
        if is_count or not (results or "set" in name):
            return
        if name.startswith(SWITCHED) and (self._training or not kwargs.get("training")):
            kwargs = {key: value for key, value in kwargs.items() if key not in SWITCHES}
        self.entries.append((name, operands, self._outline(kwargs), torch.is_grad_enabled()))
        self._names.update((tensor, (len(self.entries), i)) for i, tensor in enumerate(results))

    def close(self, results: Mapping[Any, Any]) -> None:
        self.entries.append(self._outline(results))

    def _outline(self, argument: Any) -> Any:
        if isinstance(argument, Mapping):
            return {key: self._outline(value) for key, value in argument.items()}
        if isinstance(argument, list | tuple):
            return [self._outline(part) for part in argument]
        if not isinstance(argument, torch.Tensor):
            return object() if isinstance(argument, np.ndarray) else repr(argument)
        if argument not in self._names:  # the stage may have met more
            self._names.update((held.stand_in, held.name) for held in self._stage.held.values())
        return self._names.get(argument, object())
