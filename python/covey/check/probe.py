"""Covey's side of the check."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from covey import safetensors
from covey.arrays import Array
from covey.check.losses import Loss
from covey.commands import Command, Options, spelled
from covey.launchers import Launcher, on_this_machine
from covey.sources import Files, Source

# They say where to compute, or train the model otherwise than it is on purpose.
LEFT_OUT = ("exchange", "freeze", "freeze_except", "init", "best", "sample_weights")


@dataclass(frozen=True)
class Output:
    """One of the model's own: no loss, and no metric."""

    place: int
    name: str
    ending: str
    """The function that ends it, and that Covey's values still lack."""
    loss: Loss | None
    """If a built-in one is taken of it."""


@dataclass(frozen=True)
class Probe:
    """Its arrays and facts are those of src/train/probe.hpp, and have their channels last."""

    arrays: dict[str, Array]
    facts: dict[str, Any]

    @classmethod
    def take(cls, source: Source, options: Options, launcher: Launcher, scratch: Path) -> "Probe":
        """Data on disk may need all the ranks to read it."""
        file = scratch / "probe.safetensors"
        own = {name: value for name, value in options.items() if name not in LEFT_OUT}
        own |= {"arrays": file, "device": "cpu", "precision": "fp32"}
        if own.get("folds"):
            own["out"] = Path(spelled(own["out"]), f"fold-{own.setdefault('fold', 1)}")
        where = launcher if isinstance(source, Files) else on_this_machine(1)
        facts = Command(where, "probe")(own)
        arrays = safetensors.decode(file.read_bytes())
        file.unlink()
        return cls(arrays, facts)

    @property
    def inputs(self) -> dict[str, Array]:
        """And then the targets of a traced loss."""
        names = self.facts["inputs"] + self.facts["targets"]
        return {name: self.arrays[f"inputs/{name}"] for name in names}

    @property
    def samples(self) -> int:
        return len(self.arrays["training/0"])

    @property
    def is_traced(self) -> bool:
        return bool(self._places("loss"))

    @property
    def outputs(self) -> list[Output]:
        return [self._output(place) for place in self._places("none", "prediction")]

    def values(self, mode: str) -> list[Array]:
        return [self.arrays[f"{mode}/{place}"] for place in self._places("none", "prediction")]

    def loss(self, mode: str) -> float:
        """That of training comes from a real step."""
        if mode == "training":
            return float(np.array(self.facts["loss"], float))
        return sum(self._mean(mode, place) for place in self._places("loss"))

    def metrics(self, mode: str) -> dict[str, float]:
        outputs = self.facts["outputs"]
        return {outputs[place]["name"]: self._mean(mode, place) for place in self._places("metric")}

    def under(self, prefix: str) -> dict[str, Array]:
        """By the names of the weights."""
        named = self.arrays.items()
        return {name.removeprefix(prefix): a for name, a in named if name.startswith(prefix)}

    def _places(self, *roles: str) -> list[int]:
        return [i for i, output in enumerate(self.facts["outputs"]) if output["role"] in roles]

    def _mean(self, mode: str, place: int) -> float:
        return float(self.arrays[f"{mode}/{place}"].mean(dtype=float))

    def _output(self, place: int) -> Output:
        facts, targets = self.facts["outputs"][place], self.arrays.get(f"targets/{place}")
        loss = None if targets is None else Loss(targets.astype(float), **facts["definition"])
        return Output(place, facts["name"], facts["ending"], loss)
