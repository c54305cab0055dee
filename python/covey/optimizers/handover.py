"""Takes a call's optimiser to the program as a file, and brings its state back."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from covey import safetensors
from covey.arrays import checksum_of
from covey.commands import Command, Options, spelled
from covey.errors import UsageError
from covey.launchers import on_this_machine
from covey.lineage import Lineage, settings_in
from covey.models import Model
from covey.optimizers.choice import brings_optimizer, optimizer_of
from covey.optimizers.optimizer import Advance, Member, Optimizer, State, Table
from covey.scratch import scratch_in
from covey.sources import Source

RECORD = "optimizer.safetensors"
PROGRAMS_DEFAULTS = {"epochs": 10, "batch_size": 128}


class Handover:
    """An optimiser may be where an earlier call for the same run has left it.

    It is then handed over as it was at the run's start, of which the folder keeps a record.
    """

    def __init__(self, optimizer: Optimizer, lineage: Lineage) -> None:
        self._optimizer, self._folder, self._continues = (
            optimizer,
            lineage.folder,
            lineage.continues,
        )
        self._definition = ""
        self._table: Table = {}
        self._steps = self._rows = 0  # that it has taken of this run already

    @classmethod
    def of(cls, model: Model, options: Options, lineage: Lineage) -> "Handover | None":
        began_without = bool(lineage.stored) and "optimizer-file" not in lineage.stored
        is_needed = brings_optimizer(model, options, began_without)
        return cls(optimizer_of(model), lineage) if is_needed else None

    def options(self, scratch: Path, source: Source, options: Options) -> Options:
        """Adds its own to all the others. It comes after the model's `save`."""
        optimizer, members, names = (
            self._optimizer,
            self._optimizer.members(),
            self._optimizer.names(),
        )
        self._definition = definition_of(optimizer, members)
        past = self._recall(self._mark(members))
        self._table = optimizer.table(rows_for(optimizer, source, options), past, self._rows)
        state = {
            f"{names[id(member.parameter)]}.{slot}": array
            for member in members
            for slot, array in member.state.items()
            if id(member.parameter) in names and not self._continues
        }
        path = scratch / RECORD
        safetensors.write(path, {**self._table, **state}, {"optimizer": self._definition})
        own = optimizer.options()
        if "ema" in own and options.get("ema") is not None:
            raise UsageError("the optimiser has use_ema, so leave ema= out")
        return {**own, **options, "optimizer_file": path}

    def bring_back(self) -> Advance:
        """Moves the optimiser on to where the run is."""
        with scratch_in(self._folder) as scratch:
            path = scratch / RECORD
            export = Command(on_this_machine(1), "export", self._folder)
            answer = export({"out": path, "optimizer_state": True})
            states = self._by_place(safetensors.decode(path.read_bytes()))
        steps, rows = answer["step"], answer["step" if self._optimizer.is_by_step else "epoch"]
        rates = answer["set_rates"] or self._optimizer.rates()
        advance = Advance(steps - self._steps, range(self._rows, rows), rates, states)
        self._optimizer.advance(advance)
        self._record(steps, rows)
        return advance

    def _by_place(self, arrays: State) -> dict[int, State]:
        by_name: dict[str, State] = {}
        for key, array in arrays.items():
            name, _, slot = key.rpartition(".")
            if slot != "unaveraged" and (slot != "average" or "ema" in self._optimizer.options()):
                by_name.setdefault(name, {})[slot] = array
        names = self._optimizer.names()
        named = enumerate(
            names.get(id(member.parameter), "") for member in self._optimizer.members()
        )
        return {
            i: by_name[name]
            for i, name in named
            if name in by_name and self._optimizer.is_trained(name)
        }

    def _mark(self, members: list[Member]) -> str:
        """What tells the optimiser as it is now from any other."""
        optimizer = self._optimizer
        arrays = (member.state[slot] for member in members for slot in sorted(member.state))
        return checksum_of(
            definition_of(optimizer, members), optimizer.rates(), optimizer.position(), *arrays
        )

    def _recall(self, mark: str) -> Table:
        """The rows that the run had used when it left the optimiser as it is, if it did."""
        path = self._folder / RECORD
        if not self._continues:
            path.unlink(missing_ok=True)
        if not path.exists():
            return {}
        contents = path.read_bytes()
        notes = safetensors.metadata_of(contents)
        if notes["mark"] != mark:
            return {}
        self._definition = notes["optimizer"]
        self._steps, self._rows = int(notes["steps"]), int(notes["rows"])
        return safetensors.decode(contents)

    def _record(self, steps: int, rows: int) -> None:
        notes = {"optimizer": self._definition, "steps": str(steps), "rows": str(rows)}
        notes["mark"] = self._mark(self._optimizer.members())
        begun = rows if self._optimizer.is_by_step else rows + 1
        partial = self._folder / f"{RECORD}.{os.getpid()}.partial"
        safetensors.write(
            partial, {name: table[:begun] for name, table in self._table.items()}, notes
        )
        partial.replace(self._folder / RECORD)


def definition_of(optimizer: Optimizer, members: list[Member]) -> str:
    """Members whose settings are all the same make a group."""
    names = optimizer.names()
    groups: dict[tuple[tuple[str, float], ...], list[str]] = {}
    for member in members:
        if name := names.pop(id(member.parameter), None):
            groups.setdefault(tuple(sorted(member.settings.items())), []).append(name)
    if not groups:
        raise UsageError("the optimiser has none of the model's parameters")
    return json.dumps(
        {
            "optimizer": optimizer.kind,
            "formulas": optimizer.formulas,
            "interval": "step" if optimizer.is_by_step else "epoch",
            "groups": [{**dict(key), "members": sorted(group)} for key, group in groups.items()],
            "left_out": sorted(names.values()),
            **optimizer.facts(),
        }
    )


def rows_for(optimizer: Optimizer, source: Source, options: Options) -> int:
    """At least as many as the run needs. It needs fewer if it holds samples out."""
    epochs = setting("epochs", options)
    if not optimizer.is_by_step:
        return epochs
    steps = setting("steps_per_epoch", options) or source.steps_per_epoch(
        setting("batch_size", options)
    )
    if not steps:
        raise UsageError(
            "a schedule for each step needs the number of steps; give steps_per_epoch="
        )
    return epochs * steps


def setting(name: str, options: Options) -> int:
    """A count as the program will have it. The program refuses one that is not a count."""
    config = options.get("config")
    stored: Mapping[str, str] = settings_in(Path(spelled(config))) if config else {}
    given = spelled(options.get(name) or stored.get(name) or stored.get(name.replace("_", "-")))
    return int(given) if given.isdecimal() and int(given) else PROGRAMS_DEFAULTS.get(name, 0)
