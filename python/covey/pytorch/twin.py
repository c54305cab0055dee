"""Runs a PyTorch module for the check."""

import contextlib
import dataclasses
import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from covey.arrays import Array
from covey.check.twin import LayerOutput, Pass, Task, Twin
from covey.pytorch import habits
from covey.pytorch.calls import channel_axis, copy_to_train, tensors_in, undisturbed
from covey.pytorch.habits import EXTREME, Descent

UNIFORM = ("rand", "rand_like", "uniform_")
ENDINGS = ("softmax", "log_softmax", "sigmoid")
THRESHOLDS = ("floor", "lt", "le", "gt", "ge")


class Steady(TorchFunctionMode):
    """Has all that drops values at random keep them, and leaves out the call that is skipped."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.endings: Counter[str] = Counter()
        self._task = task
        self._uniform = Descent()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name.startswith("dropout"):
            return self._kept(*args, **kwargs)
        if (ending := name.rstrip("_").replace("special_expit", "sigmoid")) in ENDINGS:
            self.endings[ending] += 1
            if (ending, self.endings[ending] - 1) in self._task.skipped:
                return args[0]
        result = func(*args, **kwargs)
        is_mask = name.strip("_") in THRESHOLDS and self._uniform.includes(args)
        if is_mask or name.startswith("bernoulli"):
            self._uniform.discard(result)
            return result.fill_(1)
        if name in UNIFORM or self._uniform.feeds(name, args, kwargs):
            self._uniform.add(result)
        return result

    def _kept(self, input: Any, p: float, training: bool = True, **others: Any) -> Any:
        is_active = self._task.training and training and others.get("train", True)
        return input / (1 - p) if is_active else input


class TorchTwin(Twin):
    framework = "PyTorch"

    def __init__(self, module: Any, sample_shape: tuple[int, ...], given_type: Any) -> None:
        self._sample_shape, self._given_type = sample_shape, np.dtype(given_type)
        self._module = copy_to_train(module)
        self._modes = [part.training for part in self._module.modules()]
        self._buffers = {name: b.clone() for name, b in self._module.named_buffers()}

    def trained_weights(self) -> dict[str, Array]:
        return {name: p.detach().numpy().copy() for name, p in self._trained().items()}

    def run(self, task: Task) -> Pass:
        found = Pass()
        self._set_up(task)
        with self._listing(found, task.lists_layers), torch.set_grad_enabled(bool(task.slope)):
            outputs, found.endings = self._forward(task)
            found.outputs = [outputs.detach().float().numpy().copy()]
            if task.slope and outputs.requires_grad:
                slope = task.slope(found.outputs)[0].reshape(outputs.shape)
                outputs.backward(torch.tensor(slope, dtype=outputs.dtype))
        gradients = {name: p.grad for name, p in self._trained().items() if p.grad is not None}
        found.gradients = {name: gradient.numpy() for name, gradient in gradients.items()}
        found.state = {name: b.detach().numpy().copy() for name, b in self._module.named_buffers()}
        return found

    def habit(self, inputs: Mapping[str, Array] | None) -> str | None:
        if inputs is None:
            inputs = {"x": np.random.default_rng(0).random((2, *self._sample_shape), np.float32)}
        task = Task(inputs, {}, training=True)
        forward = itertools.chain(
            self._habits(habits.habits, task),
            self._habits(habits.habits, Task(inputs, {}, training=False)),
            self._habits_at_extremes(task),
            self._habits_with_integers(task),
        )
        if found := next(forward, None):
            return f"its forward pass {found}"
        if (suspects := self.backward_suspects(task)) and not self._is_backward_linear(task):
            return f"it bounds or shifts gradients. The likely cause is {' or '.join(suspects)}"
        return None

    def backward_suspects(self, task: Task) -> list[str]:
        self._set_up(task)
        return habits.backward_suspects(self._module, self._call_for(task))

    def _habits(self, find: Callable[..., Iterator[str]], task: Task) -> list[str]:
        """The first one, if there is any."""
        self._set_up(task)
        with torch.no_grad():
            return list(itertools.islice(find(self._module, self._call_for(task)), 1))

    def _habits_at_extremes(self, task: Task) -> Iterator[str]:
        """What the module does only to large inputs or weights, unless it rejects those."""
        self._set_up(task)
        if not habits.looks_at_values(self._module, self._call_for(task)):
            return
        weights = self.trained_weights()
        large = {name: EXTREME * array for name, array in weights.items()}
        for find, extreme in (
            (habits.branches, Task({"x": EXTREME * task.first_input}, {}, training=True)),
            (habits.writings, Task(task.inputs, large, training=True)),
        ):
            with contextlib.suppress(Exception):
                yield from self._habits(find, extreme)
        self._set_up(Task(task.inputs, weights, training=True))

    def _habits_with_integers(self, task: Task) -> Iterator[str]:
        """Covey gives the module floats, but some modules scale only integers to a range of 1."""
        if self._given_type.kind not in "iu":
            return
        integers, largest = (
            task.first_input.astype(self._given_type),
            np.iinfo(self._given_type).max,
        )
        floats = integers.astype(np.float32)
        with contextlib.suppress(Exception):  # most modules take no integers
            own, plain, scaled = (
                self.run(Task({"x": inputs}, {}, training=False)).outputs[0]
                for inputs in (integers, floats, floats / largest)
            )
            if is_close(own, scaled) and not is_close(own, plain):
                yield (
                    f"scales {self._given_type}, but not the floats that Covey gives it. "
                    f"Give x / {largest}"
                )

    def _is_backward_linear(self, task: Task) -> bool:
        """Clipping does not show on a batch whose gradients are small."""

        def gradients(factor: float) -> Array:
            def slope(outputs: list[Array]) -> list[Array]:
                return [factor * np.random.default_rng(0).standard_normal(outputs[0].shape)]

            found = self.run(dataclasses.replace(task, slope=slope)).gradients.values()
            return np.concatenate([np.empty(0), *(each.ravel() / factor for each in found)])

        return is_close(gradients(1), gradients(EXTREME))

    def _trained(self) -> dict[str, Any]:
        return {name: p for name, p in self._module.named_parameters() if p.requires_grad}

    def _set_up(self, task: Task) -> None:
        for part, mode in zip(self._module.modules(), self._modes, strict=True):
            part.training = mode
        if not task.training:
            self._module.eval()
        self._module.zero_grad()
        with torch.no_grad():
            for name, array in task.weights.items():
                self._module.get_parameter(name).copy_(torch.tensor(array))
            for name, buffer in self._buffers.items():
                self._module.get_buffer(name).copy_(buffer)

    def _call_for(self, task: Task) -> habits.Call:
        return lambda spy: self._forward(task, spy)[0]

    def _forward(self, task: Task, spy: habits.Spy | None = None) -> tuple[Any, Counter[str]]:
        inputs = (
            torch.tensor(task.first_input)
            .movedim(-1, 1)
            .reshape(-1, *self._sample_shape)
            .contiguous()
        )
        watching = spy.following(inputs) if spy else contextlib.nullcontext()
        with undisturbed(), Steady(task) as steady, watching:
            outputs = tensors_in(self._module(inputs))[0]
        axis = channel_axis(outputs.shape, inputs.shape)
        return outputs if axis is None else outputs.movedim(axis, -1), steady.endings

    @contextlib.contextmanager
    def _listing(self, found: Pass, is_wanted: bool) -> Iterator[None]:
        def noting(name: str) -> Callable[..., None]:
            def note(part: Any, _: Any, output: Any) -> None:
                if isinstance(output, torch.Tensor):
                    has_weights = any(True for _ in part.parameters())
                    values = output.detach().float().numpy()
                    found.layers.append(LayerOutput.of(name, part, has_weights, values))

            return note

        with contextlib.ExitStack() as hooks:
            for name, part in self._module.named_modules():
                if is_wanted and name and not any(True for _ in part.children()):
                    hooks.enter_context(part.register_forward_hook(noting(name)))
            yield


def is_close(one: Array, other: Array) -> bool:
    return bool(np.allclose(one, other, 1e-4, 1e-5 * np.abs(one).max(initial=0), equal_nan=True))
