"""Writes the graphs of a step's two modes as one trace."""

import contextlib
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from covey import trace as t
from covey.pytorch.calls import tensors_in
from covey.pytorch.cells import Cell, Content, Flaw, View
from covey.pytorch.graph import Call, Graph, decomposed
from covey.pytorch.joining import pairs_of
from covey.pytorch.repeating import is_known, kind_of, operands_of, repeated
from covey.pytorch.sizes import Sizes, counts_in
from covey.pytorch.stage import Held
from covey.pytorch.step import Port

Enter = Callable[[Any, Any], t.Value]
"""Gives the value for one of a graph's sources, and its meaning."""


class Mode:
    """One of the graphs, with what its variables hold so far."""

    def __init__(self, graph: Graph, trace: t.Trace, enter: Enter) -> None:
        calls = [part for call in graph.calls for part in decomposed(call, is_known)]
        self.graph = dataclasses.replace(graph, calls=calls)
        self.sizes = Sizes(trace)
        self._cells: dict[int, Cell] = {}
        self._meanings = {id(tensor): meaning for tensor, meaning in graph.sources}
        self._enter = enter

    def cell(self, tensor: Any) -> Cell:
        if id(tensor) not in self._cells:
            meaning = self._meanings[id(tensor)]
            is_trained = isinstance(meaning, Held) and meaning.is_trained
            value = self._enter(tensor, meaning)
            self._cells[id(tensor)] = Cell(Content(value, "flows" if is_trained else "none"))
        return self._cells[id(tensor)]

    def results(self) -> dict[Port, Content]:
        return {port: self.cell(tensor).read() for port, tensor in self.graph.results.items()}

    def state(self) -> dict[Held, Content]:
        """As the step leaves it."""
        own = {held: tensor for tensor, held in self.graph.sources if isinstance(held, Held)}
        last = own | self.graph.assigned
        return {held: self.cell(tensor).read() for held, tensor in last.items() if held.is_state}

    def store(self, call: Call, contents: Sequence[Content]) -> None:
        targets = tensors_in([call.arguments[name] for name in call.written])
        for i, (result, content) in enumerate(zip(tensors_in(call.result), contents, strict=True)):
            if targets:
                cell = self._overwritten(self.cell(targets[i]), content, call)
            elif call.is_view and not content.flaws:
                cell = self._view(call, i, content)
            else:
                cell = Cell(content)
            self._cells[id(result)] = cell

    def _overwritten(self, cell: Cell, content: Content, call: Call) -> Cell:
        try:
            cell.write(content, call.origin.has_gradient)
        except t.Unsupported as reason:
            cell.spoil(flaw_of(call, reason))
        return cell

    def _view(self, call: Call, index: int, content: Content) -> View:
        def shown(whole: t.Value) -> t.Value:
            return repeated(call, [whole], self.sizes)[index]

        return View(content, self.cell(call.args[0]), shown, has_gradient(call))


def translate(training: Mode, evaluation: Mode) -> None:
    """The two may be one."""
    for pair in pairs_of(training.graph, evaluation.graph):
        making = [(m, call) for m, call in zip((training, evaluation), pair, strict=True) if call]
        mode, call = making[0]
        with mode.sizes.trace.at(call.origin.layer, call.origin.place.removeprefix("in ")):
            read = ([m.cell(tensor).read() for tensor in operands_of(own)] for m, own in making)
            operands = [joined(*each) for each in zip(*read, strict=True)]
            contents = computed(call, operands, mode.sizes, mode is not training)
            if len(making) == 2:
                share_masks(*making)
            for each, own in making:
                each.store(own, contents)


def joined(first: Content, second: Content | None = None) -> Content:
    """The first in training, and the second in evaluation."""
    if second is None or second.value is first.value:
        return first
    if first.value.shape != second.value.shape:  # as placeholders may have it
        return Content.made(first.value, [first, second], True)
    value = t.where(first.value.trace.in_training(), first.operand(), second.operand())
    return Content.made(value, [first, second], True)


def computed(
    call: Call, operands: list[Content], sizes: Sizes, is_evaluation: bool
) -> list[Content]:
    """A call that is refused gives placeholders, so that the later ones are heard too."""
    results, values, flaws = tensors_in(call.result), [], set()
    try:
        if not is_known(call):
            raise t.Unsupported("Covey lacks it")
        if all(map(is_usable, operands, operands_of(call), [sizes] * len(operands))):
            given = [operand.operand(has_gradient(call)) for operand in operands]
            values = repeated(call, given, sizes, is_evaluation)
    except t.Unsupported as reason:
        flaws = {flaw_of(call, reason)}
    contents = [Content.made(value, operands, has_gradient(call)) for value in values]
    flaws = {flaw_of(call, "its indices are used")} if values else flaws
    for result in results[len(values) :]:
        lacking = Content(placeholder(result, sizes), flaws=frozenset(flaws))
        contents.append(Content.made(lacking.value, [lacking, *operands], has_gradient(call)))
    return contents


def is_usable(operand: Content, tensor: Any, sizes: Sizes) -> bool:
    """A placeholder is, if it has the right shape."""
    if not operand.flaws:
        return True
    has_count = any(map(counts_in, tensor.shape))
    return not has_count and len(operand.value.shape) == tensor.ndim and not tensor.is_complex()


def placeholder(tensor: Any, sizes: Sizes) -> t.Value:
    with contextlib.suppress(t.Unsupported):
        return t.cast(t.full(sizes.trace, sizes.shape(tensor), 0), kind_of(tensor))
    return sizes.trace.value(0)


def share_masks(first: tuple[Mode, Call], second: tuple[Mode, Call]) -> None:
    """Each graph has its own symbols for the counts of a selection."""
    shapes = (tensors_in(call.result)[0].shape for _, call in (first, second))
    for one, other in zip(*shapes, strict=True):
        for own, others in zip(counts_in(one), counts_in(other), strict=False):
            if own in first[0].sizes.masks:
                second[0].sizes.masks[others] = first[0].sizes.masks[own]


def has_gradient(call: Call) -> bool:
    return call.origin.has_gradient and call.name != "detach"


def flaw_of(call: Call, reason: object) -> Flaw:
    return Flaw(call.name, call.origin.place, str(reason), call.origin.layer)
