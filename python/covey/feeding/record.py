"""What a run folder knows of the data that a script has fed it."""

import contextlib
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from covey.arrays import Array
from covey.errors import UsageError
from covey.feeding.chance import Chance
from covey.feeding.terms import Terms
from covey.lineage import begun_runs, write_whole

Likeness = dict[str, dict[str, Any]]  # of some samples, by the names of their arrays

ROUNDING = 1e-4  # other processors may compute the transforms a little otherwise
OTHER_SCALE = 16


class Record:
    """A run's first launch writes it, and later ones go by it."""

    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self._name = f"python-{terms.purpose}-data.json"
        self._first = self._read()
        self.continues = self._first is not None
        self._facts = self._first or {"job": os.environ.get("SLURM_JOB_ID")}

    def _read(self) -> dict[str, Any] | None:
        terms = self._terms
        if terms.purpose == "use" or terms.out is None or not begun_runs(terms.out):
            return None
        try:
            facts = dict(json.loads((terms.out / self._name).read_text()))
        except (OSError, ValueError):
            return None
        is_same_job = facts.get("job") == os.environ.get("SLURM_JOB_ID", "")
        is_requeued = is_same_job and "SLURM_RESTART_COUNT" in os.environ
        return facts if is_requeued or not terms.options.get("overwrite") else None

    def first(self, name: str, value: Any) -> Any:
        """The value that this had at the first launch."""
        return self._facts.setdefault(name, value)

    def first_states(self, chance: Chance) -> list[Any]:
        is_alike = self.first("generators", chance.kinds()) == chance.kinds()
        return list(self.first("states", chance.states())) if is_alike else chance.states()

    def require_same(
        self, length: str, sample: Likeness, again: Callable[[], Likeness | None]
    ) -> None:
        """Other values tell of other data only if reading them `again` gives them again."""
        if (was := self.first("length", length)) != length:
            self._refuse(f"it had {was}, and now has {length}")
        first = self.first("sample", sample)
        if (before := forms_of(first)) != (now := forms_of(sample)):
            self._refuse(f"its samples were {before}, and are now {now}")
        if name := next((n for n in sample if has_other_scale(first[n], sample[n])), None):
            self._refuse(f"the values of {name} have another scale")
        if not (names := differing(first, sample)) or (repeated := again()) is None:
            return
        if not differing(sample, repeated):
            self._refuse(f"the first samples have other values in {names[0]}")

    def _refuse(self, change: str) -> None:
        which = "validation" if self._terms.purpose == "validation" else "training"
        raise UsageError(
            f"{self._terms.out} holds a run whose {which} data has changed: {change}. Restore it, "
            "with a seed for what the script shuffles or splits, or choose another out=, or "
            "discard the run with overwrite=True"
        )

    @contextlib.contextmanager
    def kept_in(self, folder: Path) -> Iterator[None]:
        """It is written first, since the launch may be killed, and a refusal takes that back."""
        if self.continues or self._terms.purpose == "use":
            yield
            return
        file = folder / self._name
        before = file.read_text() if file.exists() else None
        write_whole(file, json.dumps(self._facts, default=lambda array: array.tolist()))
        try:
            yield
        except UsageError:
            if before is not None:
                write_whole(file, before)
            raise
        finally:
            if not begun_runs(folder) and not any(folder.glob("fold-*")):
                file.unlink(missing_ok=True)


def likeness_of(array: Array, is_target: bool) -> dict[str, Any]:
    values = np.nan_to_num(array.reshape(-1).astype(np.float32))
    weights = np.random.RandomState(0).standard_normal(1021).astype(np.float32)
    return {
        "form": f"{array.dtype} {array.shape[1:]}",
        "is_target": is_target,
        "scale": float(np.sqrt(np.mean(np.square(values, dtype=float)))),
        "mix": float(np.sum(values * np.resize(weights, values.size), dtype=float))
        / values.size**0.5,
    }


def forms_of(sample: Likeness) -> str:
    return ", ".join(f"{name} of {facts['form']}" for name, facts in sorted(sample.items()))


def has_other_scale(one: dict[str, Any], other: dict[str, Any]) -> bool:
    least, most = sorted([one["scale"], other["scale"]])
    return not one["is_target"] and bool(0 < OTHER_SCALE * least < most)


def differing(one: Likeness, other: Likeness) -> list[str]:
    def differs(a: dict[str, Any], b: dict[str, Any]) -> bool:
        return any(abs(a[key] - b[key]) > ROUNDING * a["scale"] for key in ("scale", "mix"))

    return [name for name in one if differs(one[name], other[name])]
