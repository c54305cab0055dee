"""Runs the user's own modules on stand-ins for their tensors, and leaves no trace in them.

Copies of the modules would not do, since a loss may reach the model by ways of its own: through
its closure, a hook, or an attribute that `forward` has set.
"""

import collections
import contextlib
import sys
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import nn
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map
from torch.utils.weak import WeakIdKeyDictionary

from covey.arrays import Array
from covey.pytorch.calls import name_of, tensors_in
from covey.pytorch.substitutes import DRAWS
from covey.script import Script

DEEPEST = 4  # of the containers in a module's attributes that are put back as they were
LARGEST_CONSTANT = 4096
CONVERSIONS = ("half", "bfloat16", "double")


@dataclass(eq=False)
class Held:
    """A tensor that outlives a step."""

    name: str
    original: Any
    is_trained: bool
    is_registered: bool
    """As a parameter or a buffer."""
    is_statistic: bool = False
    """Of a norm."""
    is_state: bool = False
    """Whether a step writes to it, though it is not trained."""

    @property
    def is_weight(self) -> bool:
        """Or else it is built into the graph. A single number is one, for callbacks to set."""
        tensor = self.original
        is_open = tensor.is_floating_point() and not 1 < tensor.numel() <= LARGEST_CONSTANT
        is_parameter = self.is_trained or isinstance(tensor, nn.Parameter)
        return is_parameter or is_open or self.is_state or self.is_statistic

    def values(self) -> Any:
        """The original's, on the CPU and in float32."""
        with torch._C.DisableTorchFunction():
            plain = self.original.detach().as_subclass(torch.Tensor)
            return plain.to("cpu", torch.float32 if plain.is_floating_point() else plain.dtype)

    @cached_property
    def stand_in(self) -> Any:
        """A copy of those values, with the original's hooks."""
        with torch._C.DisableTorchFunction(), torch.inference_mode(False):
            if not self.is_trained:
                return self.values().clone()
            copy = nn.Parameter(self.values().clone())
            for hook in (self.original._backward_hooks or {}).values():
                copy.register_hook(hook)
            for hook in (self.original._post_accumulate_grad_hooks or {}).values():
                copy.register_post_accumulate_grad_hook(hook)
        return copy

    def reset(self) -> None:
        self.stand_in.data.copy_(self.values())

    def take(self, array: Array) -> None:
        """Gives the original a run's values, unless no step would change it."""
        if self.is_trained or self.is_state or not isinstance(self.original, nn.Parameter):
            values = torch.tensor(array).reshape(self.original.shape)
            if self.is_trained or (self.is_registered and not values.equal(self.values().float())):
                self.original.detach().copy_(values)


class Stage:
    """Knows the model, and the other modules and tensors that its step has been seen to use."""

    def __init__(self, model: Any, script: Script) -> None:
        """Without an optimiser, the parameters of the model and of the loss are trained."""
        self.model = model
        self.held: dict[int, Held] = {}
        """By the `id` of the original."""
        self.parts: dict[Any, str] = {}
        """All modules, with their names."""
        self._places: list[tuple[dict[str, Any], str, Held]] = []
        self._counts: collections.Counter[str] = collections.Counter()
        roots = [model, script.loss] if isinstance(script.loss, nn.Module) else [model]
        own = [{"params": root.parameters()} for root in roots]
        groups = getattr(script.optimizer, "param_groups", own)
        self._optimized = {id(p) for group in groups for p in group["params"]}
        for root in roots:
            self._adopt(root, "" if root is model else self._new_name("loss"))

    def trained(self) -> dict[str, Any]:
        return {held.name: held.stand_in for held in self.held.values() if held.is_trained}

    def state(self) -> list[Held]:
        return [held for held in self.held.values() if held.is_state]

    @contextlib.contextmanager
    def borrowed(self, training: bool, tensors: Mapping[int, Any] | None = None) -> Iterator[None]:
        """The modules have the stand-ins, or else these tensors for them, and the model its mode.

        The script's random numbers stay as they are, and its compiler stays out.
        """
        with restored(self.parts), torch.random.fork_rng(devices=[]), uncompiled():
            for holder, key, held in self._places:
                holder[key] = held.stand_in if tensors is None else tensors[id(held.original)]
            for part in self.parts:
                if isinstance(part, nn.DataParallel):
                    part.device_ids = []
            set_mode(self.model, training)
            yield

    def stand_ins(self, tensors: Mapping[int, Any] | None = None) -> "StandIns":
        """For the tensors that code reaches by other ways than through a module."""
        lent = tensors or self._all_stand_ins()
        return StandIns(lambda tensor: lent.get(id(tensor), tensor))

    def replaced(self, tensors: Mapping[int, Any] | None = None) -> dict[Held, Any]:
        """What the modules have been assigned in the place of what they were lent."""
        tensors = tensors or self._all_stand_ins()
        found = ((held, holder.get(key)) for holder, key, held in self._places)
        return {h: t for h, t in found if t is not None and t is not tensors[id(h.original)]}

    def restore_state(self) -> None:
        """While it is borrowed."""
        for holder, key, held in self._places:
            if held.is_state:
                holder[key] = held.stand_in
        for held in self.state():
            held.reset()

    @contextlib.contextmanager
    def discovering(self, training: bool, given: Any) -> Iterator["StandIns"]:
        """Borrows what is known, and whatever else the code within uses besides `given` tensors."""
        passing = WeakIdKeyDictionary()
        passing.update((t, True) for t in tensors_in([given, self._all_stand_ins()]))

        def meet_tensor(tensor: Any) -> Any:
            if tensor in passing or (tensor.grad_fn is not None and tensor.is_cpu):
                return tensor
            passing[stand_in := self._hold(tensor).stand_in] = True
            return stand_in

        def meet_module(module: Any, _: Any) -> None:
            if module not in self.parts:
                known = len(self._places)
                stack.enter_context(restored(set(module.modules()) - self.parts.keys()))
                self._adopt(module, self._new_name("module"), passing)
                for holder, key, held in self._places[known:]:
                    holder[key] = meet_tensor(held.original)

        with contextlib.ExitStack() as stack:
            stack.enter_context(self.borrowed(training))
            stack.enter_context(register_module_forward_pre_hook(meet_module))
            yield StandIns(meet_tensor, lambda made: passing.update((t, True) for t in made))
            if training:
                self._note_state()
        for held in self.held.values():
            if held.is_state or held.stand_in._version:
                del held.stand_in

    def _all_stand_ins(self) -> dict[int, Any]:
        return {key: held.stand_in for key, held in self.held.items()}

    def _note_state(self) -> None:
        replaced = self.replaced()
        for held in self.held.values():
            if held.is_registered and not held.is_trained:
                is_written = held in replaced or held.stand_in._version > 0
                held.is_state |= is_written or not held.stand_in.equal(held.values())

    def _hold(self, tensor: Any, name: str = "") -> Held:
        if id(tensor) not in self.held:
            is_optimized = id(tensor) in self._optimized
            self.held[id(tensor)] = Held(
                name or self._new_name("parameter" if is_optimized else "tensor"),
                tensor,
                is_trained=is_optimized and tensor.requires_grad,
                is_registered=is_optimized or bool(name),
            )
        return self.held[id(tensor)]

    def _adopt(self, root: Any, prefix: str, passing: Container[Any] = ()) -> None:
        for path, part in root.named_modules(prefix=prefix):
            if part in self.parts:
                continue
            self.parts[part] = path
            is_norm = getattr(part, "track_running_stats", False)
            for holder in (part._parameters, part._buffers):
                for key, tensor in holder.items():
                    if tensor is not None and tensor not in passing:
                        held = self._hold(tensor, f"{path}.{key}".lstrip("."))
                        held.is_statistic = is_norm and key.startswith("running_")
                        self._places.append((holder, key, held))

    def _new_name(self, kind: str) -> str:
        """Such as loss, module and module2, where the model has no part of that name."""
        self._counts[kind] += 1
        name = kind + str(self._counts[kind]) * (self._counts[kind] > 1)
        return self._new_name(kind) if hasattr(self.model, name) else name


class StandIns(TorchFunctionMode):
    """Has all calls work on stand-ins, on the CPU and in float32."""

    def __init__(
        self, stand_in: Callable[[Any], Any], note: Callable[[list[Any]], None] | None = None
    ) -> None:
        super().__init__()
        self._stand_in, self._note = stand_in, note

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, func = name_of(func), DRAWS.get(func, func)
        args, kwargs = tree_map(self._plain, (args, kwargs or {}))
        if name in ("cuda", "pin_memory"):
            return args[0]
        if name == "to":
            args = ["cpu" if type(argument) in (str, int) else argument for argument in args]
        if kwargs.get("device") is not None:
            kwargs["device"] = "cpu"
        with torch._C._DisableAutocast():
            result = args[0].float() if name in CONVERSIONS else func(*args, **kwargs)
        if self._note:
            self._note(tensors_in(result))
        return result

    def _plain(self, argument: Any) -> Any:
        if isinstance(argument, torch.Tensor):
            return self._stand_in(argument)
        if isinstance(argument, torch.dtype) and argument.is_floating_point:
            return torch.float32
        is_elsewhere = isinstance(argument, torch.device) and argument.type != "meta"
        return torch.device("cpu") if is_elsewhere else argument


@contextlib.contextmanager
def restored(modules: Iterable[Any]) -> Iterator[None]:
    """Their attributes, and what the containers among those hold."""
    copies = [(each, each.copy()) for module in modules for each in containers_in(vars(module))]
    try:
        yield
    finally:
        for container, copy in reversed(copies):
            container.clear()
            (container.update if isinstance(container, dict | set) else container.extend)(copy)


def set_mode(model: Any, training: bool) -> None:
    """Parts that rest while the model as a whole does not are left so."""
    resting = [part for part in model.modules() if model.training and not part.training]
    model.train(training)
    for part in resting:
        part.training = False


def containers_in(value: Any, depth: int = 0) -> Iterator[Any]:
    if isinstance(value, dict | list | set | collections.deque) and depth <= DEEPEST:
        yield value
        for member in value.values() if isinstance(value, dict) else value:
            yield from containers_in(member, depth + 1)


def uncompiled() -> contextlib.AbstractContextManager[Any]:
    """Whoever has compiled a module has imported the compiler."""
    may_compile = "torch._dynamo" in sys.modules and not torch.compiler.is_compiling()
    return torch.compiler.set_stance("force_eager") if may_compile else contextlib.nullcontext()
