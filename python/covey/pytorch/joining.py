"""Pairs the calls of training mode with those of evaluation mode.

A pair becomes one call, on operands that choose by the mode where they differ. That is right for
any pairs that keep their order, and the more pairs there are, the less is computed twice.
"""

import difflib
import functools
import re
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from covey.pytorch.graph import Call, Graph
from covey.pytorch.stage import Held

# What sets a dropout or a norm by the mode. Covey's layers know the mode themselves.
SWITCHES = ("train", "training", "use_input_stats", "momentum", "dropout_p")

Pair = tuple[Call | None, Call | None]


def pairs_of(training: Graph, evaluation: Graph) -> Iterator[Pair]:
    if evaluation is training:
        yield from ((call, None) for call in training.calls)
        return
    outlines = (outlines_of(training, True), outlines_of(evaluation, False))
    matcher = difflib.SequenceMatcher(None, *outlines, autojunk=False)
    for kind, start, end, other_start, other_end in matcher.get_opcodes():
        ones, others = training.calls[start:end], evaluation.calls[other_start:other_end]
        if kind == "equal":
            yield from zip(ones, others, strict=True)
        else:
            yield from ((call, None) for call in ones)
            yield from ((None, call) for call in others)


def outlines_of(graph: Graph, training: bool) -> list[object]:
    """Of its calls: what a pair must have in common."""
    names = {id(tensor): held.name for tensor, held in graph.sources if isinstance(held, Held)}

    def outline_of(call: Call) -> object:
        arguments = call.arguments
        settings = [outline(arguments[n], names) for n in arguments if n not in SWITCHES]
        is_unswitched = not training and ignores_its_statistics(call)
        return call.operator, call.origin.layer, *settings, is_unswitched

    return [outline_of(call) for call in graph.calls]


def outline(argument: Any, names: Mapping[int, str]) -> object:
    if isinstance(argument, list | tuple):
        return tuple(outline(part, names) for part in argument)
    if isinstance(argument, torch.Tensor):
        return names.get(id(argument)) or (outline(argument.shape, names), argument.dtype)
    if isinstance(argument, torch.SymInt | torch.SymFloat):
        return form_of(argument.node.expr)
    return repr(argument)


@functools.lru_cache
def form_of(expression: Any) -> str:
    """Each export numbers its symbols anew."""
    return re.sub(r"\b([a-z]+)\d+", r"\1", str(expression))


def ignores_its_statistics(call: Call) -> bool:
    """As a norm in training mode does."""
    arguments = call.arguments
    is_training = arguments.get("training") or arguments.get("use_input_stats")
    return bool(is_training) and arguments.get("running_mean") is not None
