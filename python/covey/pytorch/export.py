"""Captures a step in one mode, through `torch.export`, with the size of the batch left open."""

import contextlib
import io
import logging
import operator
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.fx.node import map_arg
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from covey.batches import Batch, leaves, mapped
from covey.errors import UsageError
from covey.pytorch.batch_size import (
    LENGTH,
    NUMBERS,
    BatchSize,
    FixedBatchError,
    refuse_rows_of_selection,
    shadowing,
)
from covey.pytorch.calls import name_of, place, tensors_in
from covey.pytorch.graph import Call, Graph, Origin
from covey.pytorch.rehearsal import ANSWERED, Rehearsal
from covey.pytorch.sizes import counts_in
from covey.pytorch.stage import Held, Stage
from covey.pytorch.step import Port, Step, as_tensor
from covey.pytorch.substitutes import exportable


@dataclass(frozen=True)
class Plan:
    stage: Stage
    step: Step
    example: Batch
    rehearsal: Rehearsal
    training: bool
    batch_size: int | None
    """That of the run, if it is known."""


class Whole(nn.Module):
    """The step as a function of all its tensors."""

    def __init__(self, plan: Plan, batch: Batch) -> None:
        super().__init__()
        stage, training = plan.stage, plan.training
        self.paths = [path for path, leaf in leaves(batch) if torch.is_tensor(leaf)]
        self.notes = notes = Notes()

        def forward(held: list[Any], given: list[Any]) -> list[Any]:
            for leaf in given[1:]:
                torch._check(leaf.shape[0] == given[0].shape[0])
            tensors = dict(zip(stage.held, held, strict=True))
            by_path = dict(zip(self.paths, given, strict=True))
            recorder = Recorder(plan, given[0].shape[0])
            with (
                stage.borrowed(training, tensors),
                recorder.watching(),
                stage.stand_ins(tensors),
                plan.rehearsal.sides.marking(),
            ):
                results = plan.step(mapped(batch, by_path.get), training)
                assigned = stage.replaced(tensors)
            notes.keys = [*results, *assigned]
            return [*results.values(), *assigned.values()]

        self.forward = forward


class Notes:
    """The export puts a module's own attributes back as they were."""

    keys: list[Port | Held]


def exported(plan: Plan) -> Graph:
    """Python's `int` and `float` are shadowed only at need, since they also serve as types."""
    namespaces = plan.rehearsal.counting.values()
    try:
        with shadowing(namespaces, LENGTH):
            return graph_of(plan)
    except FixedBatchError:
        with contextlib.suppress(UsageError), shadowing(namespaces, NUMBERS):
            return graph_of(plan)
        raise


def graph_of(plan: Plan) -> Graph:
    batch = mapped(plan.example, lambda _, leaf: as_tensor(leaf))
    stage, whole = plan.stage, Whole(plan, batch)
    held, given = [each.stand_in for each in stage.held.values()], tensors_in(batch)
    sizes = [None] * len(held), [{0: torch.export.Dim.AUTO}] * len(given)
    try:
        with (
            quiet(),
            torch.enable_grad(),
            lists_as_looks(),
            torch.autocast("cpu", enabled=False),
        ):
            program = torch.export.export(whole, (held, given), dynamic_shapes=sizes, strict=False)
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(f"PyTorch cannot capture the step {place(error)}: {why(error)}") from error
    listed = program.graph_signature.input_specs
    own = iter([*stage.held.values(), *whole.paths])
    meanings = [program.constants[each.target] if each.target else next(own) for each in listed]
    variables = [node.meta["val"] for node in program.graph.nodes if node.op == "placeholder"]
    calls: list[Call] = []
    results = dict(zip(whole.notes.keys, walk(program.graph_module, variables, calls), strict=True))
    return Graph(
        list(zip(variables, meanings, strict=True)),
        calls,
        {key: tensor for key, tensor in results.items() if isinstance(key, Port)},
        {key: tensor for key, tensor in results.items() if isinstance(key, Held)},
    )


def walk(module: Any, inputs: list[Any], calls: list[Call]) -> Any:
    """Adds the calls of an FX graph and of the regions within, and returns its results."""
    known, given = dict[Any, Any](), iter(inputs)
    *nodes, output = module.graph.nodes
    for node in nodes:
        args, kwargs = map_arg((node.args, node.kwargs), known.__getitem__)
        known[node] = node.meta.get("val")
        origin = node.meta.get("custom", {}).get("origin", Origin())
        if node.op != "call_function":
            known[node] = next(given) if node.op == "placeholder" else getattr(module, node.target)
        elif node.target is operator.getitem:
            known[node] = args[0][args[1]]
        elif node.target is torch.ops.higher_order.wrap_with_autocast:
            known[node] = walk(args[4], args[5:], calls)
        elif not tensors_in(known[node]):  # a size, which stands for itself, or an assertion
            continue
        elif isinstance(node.target, torch._ops.OpOverload):
            calls.append(Call(node.target, args, kwargs, known[node], origin))
        else:
            raise UsageError(f"Covey cannot repeat {node.target.__name__} {origin.place}")
    return map_arg(output.args[0], known.__getitem__)


class Recorder(TorchFunctionMode):
    """Notes the origin of each call in the graph, and answers looks as the rehearsal did."""

    def __init__(self, plan: Plan, batch_size: Any) -> None:
        super().__init__()
        self._names, self._size = plan.stage.parts, BatchSize(batch_size, plan.batch_size)
        self._answers = {where: iter(seen) for where, seen in plan.rehearsal.answers.items()}
        self._graph = get_proxy_mode().tracer.graph
        self._layers = [""]
        self._has_gradient = True

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        def enter(part: Any, _: Any) -> None:
            self._layers.append(self._names.get(part, self._layers[-1]))

        def leave(*_: Any) -> None:
            self._layers.pop()

        with register_module_forward_pre_hook(enter), register_module_forward_hook(leave), self:
            yield

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = name_of(func), kwargs or {}
        for answer in self._answers.get(place(), ()) if name in ANSWERED else ():
            return answer
        if name in ("register_hook", "retain_grad"):  # whose effects the check finds
            return None
        if name == "_set_grad_enabled":  # which the export gets wrong within an autograd.Function
            with torch._C.DisableTorchFunction():
                func(*args)
            return self._follow_grad_mode()
        self._follow_grad_mode()
        equate_counts(tensors_in(args))
        if name in ("view", "reshape"):
            refuse_rows_of_selection(args[0], tree_leaves([*args[1:]]), place())
        result = exportable(func)(*args, **kwargs)
        self._mark_new_calls()
        return result

    def _follow_grad_mode(self) -> None:
        """An autograd.Function turns all gradients off for its `forward`, yet has one."""
        if torch._C._is_fwd_grad_enabled():
            self._has_gradient = torch.is_grad_enabled()

    def _mark_new_calls(self) -> None:
        origin = None
        for node in reversed(self._graph.nodes):
            if "origin" in node.meta.get("custom", ()):
                break
            has_gradient = self._has_gradient and not torch.is_inference_mode_enabled()
            origin = origin or Origin(self._layers[-1], place(), has_gradient)
            node.meta["custom"] = {"origin": origin}
        if origin:
            self._size.require_open(origin.place)


def equate_counts(tensors: list[Any]) -> None:
    """Selections that meet are taken to be equally long. Their masks are compared later."""
    if len(tensors) > 1:
        counts = [size for tensor in tensors for size in tensor.shape if counts_in(size)]
        for count in counts[1:]:
            torch._check(count == counts[0])


@contextlib.contextmanager
def lists_as_looks() -> Iterator[None]:
    """A fake tensor makes its list item by item, where no mode sees the call."""
    own = FakeTensor.tolist
    FakeTensor.tolist = torch.Tensor.tolist
    try:
        yield
    finally:
        FakeTensor.tolist = own


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """A failing export prints its graph, and advice on how to mend PyTorch."""
    level = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(), contextlib.redirect_stderr(io.StringIO()):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(level)


def why(error: Exception) -> str:
    if "DataDependent" in type(error).__name__:
        return "it needs a shape or a branch that depends on the data; use a mask or torch.where"
    if "data is not allocated" in str(error):
        return "it copies values out of tensors, as torch.tensor([a, b]) does; use torch.stack"
    if "SymInt" in str(error) or "numpy.object_" in str(error):
        return "it gives the size of the batch to code that needs a plain number, as NumPy's does"
    return str(error).strip().partition("\n")[0]
