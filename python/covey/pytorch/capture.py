"""From a script's objects to the trace of its step."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from covey import trace as t
from covey.batches import Batch, mapped
from covey.errors import UsageError
from covey.pytorch.cells import Content
from covey.pytorch.ends import Ends
from covey.pytorch.export import Plan, exported
from covey.pytorch.graph import Graph
from covey.pytorch.numerals import Numerals
from covey.pytorch.rehearsal import Rehearsal
from covey.pytorch.repeating import kind_of
from covey.pytorch.stage import Held, Stage
from covey.pytorch.step import NO_LABEL, Step
from covey.pytorch.translation import Mode, translate
from covey.script import Script

SAMPLES = 2  # with one, a batch norm of flat values fails

Result = TypeVar("Result")


class Capture:
    """It rehearses the step as it is made, and `record` fills its trace."""

    def __init__(self, model: Any, script: Script, example: Batch, loaded: int | None) -> None:
        """`loaded` is the batch size of the script's loader."""
        numerals = Numerals(loaded)
        self.stage, self.step = Stage(model, script), Step(model, script, numerals)
        self.example = mapped(example, lambda _, leaf: samples_of(leaf, SAMPLES))
        self.brings_loss = script.brings_loss
        try:
            self._rehearsals = self._rehearse_both()
        except UsageError:
            if not numerals.choose(self._rehearse_both):
                raise
            self._rehearsals = self._rehearse_both()
        self.looks_at_values = any(each.answers for each in self._rehearsals.values())
        self.trace = t.Trace(not any(each.sides.are_used for each in self._rehearsals.values()))
        is_plain = not self.brings_loss and isinstance(example[0], np.ndarray)
        self.ends = Ends(self.trace, self.example, "input" if is_plain else "")

    def record(self, batch_size: int | None, in_portions: bool) -> None:
        """A batch that is taken `in_portions` cannot count the labels that are ignored."""

        def mode(training: bool) -> Mode:
            rehearsal = self._rehearsals[training]
            plan = Plan(self.stage, self.step, self.example, rehearsal, training, batch_size)
            graph = exported(plan)
            return Mode(ignoring_none(graph) if in_portions else graph, self.trace, self._enter)

        training = mode(True)
        is_same = (
            self._rehearsals[True].transcript.entries == self._rehearsals[False].transcript.entries
        )
        evaluation = training if is_same else self._evaluating(mode)
        translate(training, evaluation)
        end = self.ends.end_in_loss if self.brings_loss else self.ends.end_plainly
        state = training.state()
        refuse_flaws([*end(training.results(), evaluation.results()), *state.values()])
        for held, content in state.items():
            if content.value is not (before := value_of(held, self.trace)):
                self.trace.write(before, content.value)
        self.ends.settle_inputs()

    def _rehearse_both(self) -> dict[bool, Rehearsal]:
        return {True: self._rehearse(True), False: self._evaluating(self._rehearse)}

    def _rehearse(self, training: bool) -> Rehearsal:
        return Rehearsal.of(self.stage, self.step, self.example, training)

    def _evaluating(self, run: Callable[[bool], Result]) -> Result:
        """Without the loss, if that needs outputs which only training gives."""
        try:
            return run(False)
        except UsageError:
            forms = self.step.forms
            if not self.brings_loss or forms.get(False, forms.get(True)) == forms.get(True):
                raise
        self.step.scores_evaluation = False
        return run(False)

    def _enter(self, tensor: Any, meaning: Any) -> t.Value:
        if isinstance(meaning, Held):
            return t.retyped(value_of(meaning, self.trace), kind_of(tensor))
        if isinstance(meaning, tuple):
            return self.ends.input(meaning, kind_of(tensor))
        return self.trace.constant(meaning.detach().numpy())


def samples_of(leaf: Any, count: int) -> Any:
    """Its first ones, over and over."""
    if isinstance(leaf, np.ndarray) and leaf.ndim:
        return leaf[np.arange(count) % len(leaf)]
    return (leaf * count)[:count] if isinstance(leaf, list | tuple) else leaf


def value_of(held: Held, trace: t.Trace) -> t.Value:
    values = held.values().numpy()
    if held.is_weight:
        return trace.weight(held.name, values, held.is_trained)
    return trace.constant(values)


def ignoring_none(graph: Graph) -> Graph:
    """Its losses take no label for ignored, unless they name one."""
    for call in graph.calls:
        if call.arguments.get("ignore_index") == NO_LABEL:
            call.arguments["ignore_index"] = None
    return graph


def refuse_flaws(contents: Iterable[Content]) -> None:
    """A line of code is named once, with the first of the layers that run it."""
    lines: dict[tuple[str, ...], str] = {}
    for operator, place, reason, layer in sorted({f for each in contents for f in each.flaws}):
        within = f" (in {layer})" if layer else ""
        lines.setdefault((operator, place, reason), f"\n  {operator} {place}{within}: {reason}")
    if lines:
        raise UsageError(f"the model: Covey cannot repeat these calls:{''.join(lines.values())}")
