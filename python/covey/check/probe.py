"""Covey's side of the check."""

from dataclasses import dataclass
from pathlib import Path

from covey import safetensors
from covey.arrays import Array
from covey.check.losses import Loss
from covey.commands import Command, Options, spelled
from covey.launchers import Launcher, on_this_machine
from covey.sources import Files, Source

# They say where to compute, or train the model otherwise than it is on purpose.
LEFT_OUT = ("exchange", "freeze", "freeze_except", "init", "best")


@dataclass(frozen=True)
class Probe:
    """Its arrays are those of src/train/probe.hpp, and have their channels last."""

    arrays: dict[str, Array]
    ending: str
    """The function that ends the model, and that Covey's outputs still lack."""
    loss: Loss
    loss_value: float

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
        loss = Loss(arrays["targets"].astype(float), **facts["definition"])
        return cls(arrays, facts["ending"], loss, facts["loss"])

    @property
    def samples(self) -> int:
        return len(self.arrays["inputs"])

    def under(self, prefix: str) -> dict[str, Array]:
        """By the names of the weights."""
        named = self.arrays.items()
        return {name.removeprefix(prefix): a for name, a in named if name.startswith(prefix)}
