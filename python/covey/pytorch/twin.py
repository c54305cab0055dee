"""Runs a PyTorch module, with its loss if that is traced, for the check."""

import contextlib
import dataclasses
import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch

from covey.arrays import Array
from covey.batches import mapped
from covey.check.twin import LayerOutput, Pass, Task, Twin
from covey.pytorch import habits
from covey.pytorch.capture import SAMPLES, Capture, samples_of
from covey.pytorch.habits import EXTREME
from covey.pytorch.steady import Steady
from covey.pytorch.step import LOSS, Results, as_tensor


class TorchTwin(Twin):
    framework = "PyTorch"

    def __init__(self, capture: Capture, given_type: Any = np.float32) -> None:
        """`given_type` is that of the script's inputs, where the module has got floats for them."""
        self._capture, self._stage, self._given_type = capture, capture.stage, np.dtype(given_type)

    def trained_weights(self) -> dict[str, Array]:
        return {name: p.detach().numpy().copy() for name, p in self._stage.trained().items()}

    def run(self, task: Task) -> Pass:
        return self._run(task, self._batch(task.inputs))

    def habit(self, inputs: Mapping[str, Array] | None) -> str | None:
        few = {name: array[:SAMPLES] for name, array in (inputs or {}).items()}
        task = Task(few, {}, training=True)
        forward = itertools.chain(
            self._habits(habits.habits, task),
            self._habits(habits.habits, dataclasses.replace(task, training=False)),
            self._habits_at_extremes(task),
            self._habits_with_integers(task),
        )
        if found := next(forward, None):
            return f"its forward pass {found}"
        if (suspects := self.backward_suspects(task)) and not self._is_backward_linear(task):
            return f"it bounds or shifts gradients. The likely cause is {' or '.join(suspects)}"
        return None

    def backward_suspects(self, task: Task) -> list[str]:
        with self._set_up(task):
            return habits.backward_suspects(self._stage, self._call_for(task))

    def _run(self, task: Task, batch: Any) -> Pass:
        found, goes_back = Pass(), bool(task.slope) or task.lowers_loss
        with self._set_up(task), torch.set_grad_enabled(goes_back):
            with self._listing(found, task.lists_layers):
                results, found.endings = self._forward(task, batch)
            outputs = self._outputs(results, task.training)
            found.outputs = [output.detach().float().numpy().copy() for output in outputs]
            if task.lowers_loss:
                results[LOSS].backward()
            elif task.slope and outputs[0].requires_grad:
                slope = task.slope(found.outputs)[0].reshape(outputs[0].shape)
                outputs[0].backward(torch.tensor(slope, dtype=outputs[0].dtype))
            state = {held: held.stand_in for held in self._stage.state()} | self._stage.replaced()
            found.state = {held.name: t.detach().numpy().copy() for held, t in state.items()}
        found.loss = results[LOSS].item() if LOSS in results else None
        found.gradients = self._gradients()
        return found

    def _outputs(self, results: Results, training: bool) -> list[Any]:
        """With their channels last. In training there are none, unless all are evaluation's."""
        ends = self._capture.ends
        if training and not ends.predicts_in_training:
            return []
        tensors = (
            map(results.get, ends.predictions) if self._capture.brings_loss else results.values()
        )
        pairs: Any = zip(tensors, ends.predictions.values(), strict=False)
        return [y.movedim(1, -1) if output.channels == "first" else y for y, output in pairs]

    def _gradients(self) -> dict[str, Array]:
        trained = self._stage.trained().items()
        return {name: p.grad.numpy() for name, p in trained if p.grad is not None}

    def _habits(self, find: Callable[..., Iterator[str]], task: Task) -> list[str]:
        """The first one, if there is any."""
        with self._set_up(task), torch.no_grad():
            return list(itertools.islice(find(self._stage, self._call_for(task)), 1))

    def _habits_at_extremes(self, task: Task) -> Iterator[str]:
        """What the module does only to large inputs or weights, unless it rejects those."""
        if not self._capture.looks_at_values or not task.inputs:
            return
        weights, first = self.trained_weights(), next(iter(task.inputs))
        large = {name: EXTREME * array for name, array in weights.items()}
        for find, extreme in (
            (habits.branches, Task({**task.inputs, first: EXTREME * task.first_input}, {}, True)),
            (habits.writings, Task(task.inputs, large, training=True)),
        ):
            with contextlib.suppress(Exception):
                yield from self._habits(find, extreme)
        self._give(weights)

    def _habits_with_integers(self, task: Task) -> Iterator[str]:
        """Covey gives the module floats, but some modules scale only integers to a range of 1."""
        if self._given_type.kind not in "iu":
            return
        task, largest = dataclasses.replace(task, training=False), np.iinfo(self._given_type).max
        integers = self._batch(task.inputs)[0].astype(self._given_type)
        with contextlib.suppress(Exception):  # most modules take no integers
            own, plain, scaled = (
                self._run(task, (inputs,)).outputs[0]
                for inputs in (integers, integers / 1, integers / largest)
            )
            if is_close(own, scaled) and not is_close(own, plain):
                yield (
                    f"scales {self._given_type}, but not the floats that Covey gives it. "
                    f"Give x / {largest}"
                )

    def _is_backward_linear(self, task: Task) -> bool:
        """Clipping does not show on a batch whose gradients are small."""

        def gradients(factor: float) -> Array:
            with self._set_up(task):
                results = self._call_for(task)(None)
                slope = np.random.default_rng(0).standard_normal(results.shape, np.float32)
                results.backward(factor * torch.tensor(slope))
            found = (each.ravel() / factor for each in self._gradients().values())
            return np.concatenate([np.empty(0), *found])

        return is_close(gradients(1), gradients(EXTREME))

    @contextlib.contextmanager
    def _set_up(self, task: Task) -> Iterator[None]:
        self._give(task.weights)
        with self._stage.borrowed(task.training), torch.enable_grad():
            yield

    def _give(self, weights: Mapping[str, Array]) -> None:
        for name, parameter in self._stage.trained().items():
            parameter.grad = None
            if name in weights:
                parameter.detach().copy_(torch.tensor(weights[name]))

    def _call_for(self, task: Task) -> habits.Call:
        def call(spy: habits.Spy | None) -> Any:
            results = list(self._forward(task, self._batch(task.inputs), spy)[0].values())
            counting = results if self._capture.brings_loss else results[:1]
            return torch.cat([tensor.flatten().float() for tensor in counting])

        return call

    def _batch(self, inputs: Mapping[str, Array]) -> Any:
        """What the trace does not read is filled up from the example."""
        if not inputs:
            return self._capture.example
        fields = {field.path: field for field in self._capture.ends.fields}
        count = len(next(iter(inputs.values())))

        def leaf(path: Any, example: Any) -> Any:
            if path not in fields:
                return samples_of(example, count)
            array = inputs[fields[path].name]
            array = array if example.dtype.kind == "f" else np.rint(array)
            if fields[path].channels == "first":  # whose sides the program may have changed
                return np.moveaxis(array, -1, 1).astype(example.dtype)
            return array.reshape(count, *example.shape[1:]).astype(example.dtype)

        return mapped(self._capture.example, leaf)

    def _forward(
        self, task: Task, batch: Any, spy: habits.Spy | None = None
    ) -> tuple[Results, Counter[str]]:
        batch = mapped(batch, lambda _, leaf: as_tensor(leaf))
        self._stage.restore_state()
        watching = spy.following(batch) if spy else contextlib.nullcontext()
        with Steady(task) as steady, watching, self._stage.stand_ins():
            return self._capture.step(batch, task.training), steady.endings

    @contextlib.contextmanager
    def _listing(self, found: Pass, is_wanted: bool) -> Iterator[None]:
        def note(part: Any, _: Any, output: Any) -> None:
            if isinstance(output, torch.Tensor):
                has_weights = any(True for _ in part.parameters())
                values = output.detach().float().numpy()
                found.layers.append(LayerOutput.of(names[part], part, has_weights, values))

        names = self._stage.parts
        with contextlib.ExitStack() as hooks:
            for part, name in names.items():
                if is_wanted and name and not any(True for _ in part.children()):
                    hooks.enter_context(part.register_forward_hook(note))
            yield


def is_close(one: Array, other: Array) -> bool:
    return bool(np.allclose(one, other, 1e-4, 1e-5 * np.abs(one).max(initial=0), equal_nan=True))
