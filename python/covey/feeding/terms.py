"""What a call says about the data that it feeds."""

import dataclasses
import numbers
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from covey.commands import Options, spelled
from covey.errors import UsageError
from covey.sources import Purpose

OWN_KEYWORDS = ("workers", "classes", "steps", "validation_steps")
USUAL_BATCH_SIZE = 128


@dataclass(frozen=True)
class Terms:
    purpose: Purpose = "use"
    options: Options = dataclasses.field(default_factory=dict)
    out: Path | None = None
    """The folder of the run that trains on it, if the call names one."""
    validation: object = None
    """The data that the plain loop would go through after each epoch."""

    @classmethod
    def apart_from(
        cls, keywords: Options, purpose: Purpose, out: object = None, validation: object = None
    ) -> tuple["Terms", dict[str, Any]]:
        """They, and the keywords that are left for the program."""
        terms = cls(purpose, keywords, None if out is None else Path(spelled(out)), validation)
        for name in OWN_KEYWORDS:
            terms.number(name)
        return terms, {name: value for name, value in keywords.items() if name not in OWN_KEYWORDS}

    def for_validation(self) -> "Terms":
        return dataclasses.replace(self, purpose="validation", validation=None)

    def number(self, name: str) -> int | None:
        if (value := self.options.get(name)) is None:
            return None
        if not isinstance(value, numbers.Integral) or int(value) < 1:
            raise UsageError(f"{name} must be a whole number from 1, not {value!r}")
        return int(value)

    @property
    def trains(self) -> bool:
        """Whether it is read anew for each epoch, in batches."""
        return self.purpose == "train" and not self.divides

    @property
    def divides(self) -> bool:
        """Whether some of its samples are held out."""
        return self.purpose == "train" and any(map(self.options.get, ("folds", "val_fraction")))

    @property
    def takes_any_size(self) -> bool:
        """Whether the samples may differ in size. A run that is only used knows that itself."""
        return self.purpose == "use" or any(map(self.options.get, ("patch", "size", "resize")))

    @property
    def batch_size(self) -> int:
        """For data that brings no batches."""
        return self.number("batch_size") or USUAL_BATCH_SIZE

    @property
    def name_of_steps(self) -> str:
        names = {"train": "steps_per_epoch", "validation": "validation_steps", "use": "steps"}
        return names[self.purpose]

    @property
    def steps(self) -> int | None:
        """The batches that make an epoch or a score, unless those of one pass do."""
        return self.number(self.name_of_steps)
