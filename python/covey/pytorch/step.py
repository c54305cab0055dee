"""What the plain loop computes from one batch."""

import contextlib
import inspect
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from covey.batches import Batch, Path, leaves, mapped
from covey.errors import UsageError
from covey.pytorch.calls import tensors_in
from covey.pytorch.numerals import Numerals
from covey.script import Script

ON_LABELS = (nn.CrossEntropyLoss, nn.NLLLoss, functional.cross_entropy, functional.nll_loss)
NO_LABEL = -100  # which they ignore by default


class Port(NamedTuple):
    """One of a step's results."""

    role: Literal["prediction", "loss", "metric"]
    path: Path = ()
    """Into the model's outputs, or a metric's name."""

    @property
    def predicts(self) -> bool:
        return self.role == "prediction"

    @property
    def name(self) -> str:
        if self.predicts:
            return "_".join(["output", *map(str, self.path)])
        return str(self.path[0]) if self.path else self.role


LOSS = Port("loss")
Results = dict[Port, Any]


class Step:
    def __init__(self, model: Any, script: Script, numerals: Numerals) -> None:
        self._model, self._script, self._numerals = model, script, numerals
        self.outputs: dict[bool, Any] = {}
        """What the model returns in training and in evaluation, with a port for each tensor."""
        self.forms: dict[bool, object] = {}
        """Those outputs' paths, with the number of their axes."""
        self.scores_evaluation = True
        """Whether the loss takes what the model returns in evaluation."""
        self._is_call_plain: bool | None = None

    def __call__(self, batch: Batch, training: bool) -> Results:
        with self._numerals.following(tensors_in(batch)[0].shape[0]):
            return self._results(batch, training)

    def _results(self, batch: Batch, training: bool) -> Results:
        script, has_loss = self._script, training or self.scores_evaluation
        results: Results = {}
        if script.step:
            loss, outputs = self._own_step(script.step, batch, training)
            results = {LOSS: single(loss)} if has_loss else {}
        else:
            outputs = self._noted(called(self._model, batch[0]), training)
        if script.loss and has_loss:
            targets = batch[1] if len(batch) > 1 else None
            results = {LOSS: single(script.loss(outputs, targets))}
            results |= accuracy_of(script.loss, outputs, targets)
        found = {Port("prediction", path): t for path, t in leaves(outputs) if torch.is_tensor(t)}
        return found | results

    def _noted(self, outputs: Any, training: bool) -> Any:
        self.outputs[training] = mapped(outputs, lambda path, _: Port("prediction", path))
        self.forms[training] = [(path, getattr(t, "ndim", None)) for path, t in leaves(outputs)]
        return outputs

    def _own_step(self, step: Any, batch: Batch, training: bool) -> tuple[Any, Any]:
        """The loss, and the outputs of the model's first call.

        If that call has got noise, or several batches, the model is shown the samples themselves.
        """
        loss, calls, given = None, [], tensors_in(batch)
        chance = torch.get_rng_state() if self._is_call_plain is None else None

        def before(_: Any, args: Any) -> None:
            if self._is_call_plain is None:
                counts = {tensor.shape[:1] for tensor in tensors_in(args)[:1] + given[:1]}
                self._is_call_plain = len(counts) == 1 and torch.get_rng_state().equal(chance)

        def after(_: Any, args: Any, outputs: Any) -> None:
            calls.append((args, self._noted(outputs, training)))
            if not (training or self.scores_evaluation):
                raise EnoughError

        with (
            contextlib.suppress(EnoughError),
            self._model.register_forward_pre_hook(before),
            self._model.register_forward_hook(after),
        ):
            loss = step(self._model, batch)
        if calls and self._is_call_plain:
            return loss, self._noted(calls[0][1], training)
        samples = like(calls[0][0], given) if calls and not training else None
        return loss, self._model(*samples) if samples else None


class EnoughError(Exception):
    """Ends a step that is wanted only for the model's outputs."""


def called(model: Any, inputs: Any) -> Any:
    """A dictionary gives keywords, if those are the model's."""
    if isinstance(inputs, Mapping):
        parameters = inspect.signature(model.forward).parameters
        takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        return model(**inputs) if takes_any or inputs.keys() <= parameters.keys() else model(inputs)
    return model(*inputs) if isinstance(inputs, list | tuple) else model(inputs)


def like(arguments: Any, given: list[Any]) -> list[Any] | None:
    """The arguments, with each tensor replaced by the next given one whose samples are alike."""
    found = []
    for argument in arguments:
        if torch.is_tensor(argument):
            fitting = (i for i, t in enumerate(given) if t.shape[1:] == argument.shape[1:])
            if (first := next(fitting, None)) is None:
                return None
            argument = given.pop(first).to(argument.dtype)
        found.append(argument)
    return found


def single(loss: Any) -> Any:
    if not torch.is_tensor(loss):
        raise UsageError(f"the loss must be one tensor, not a {type(loss).__name__}")
    if loss.numel() != 1:
        raise UsageError(f"the loss has the shape {tuple(loss.shape)}; return its mean or its sum")
    return loss.reshape(())


def accuracy_of(loss: Any, outputs: Any, labels: Any) -> Results:
    """Where the loss says that the outputs are scores of classes."""
    if not (loss in ON_LABELS or type(loss) in ON_LABELS) or labels.is_floating_point():
        return {}
    classes = torch.arange(outputs.shape[1]).view(-1, *[1] * (outputs.ndim - 2))
    hits = (outputs.argmax(1, keepdim=True) == classes).float()
    ignored = getattr(loss, "ignore_index", NO_LABEL)
    # As a loss, so that it is the mean over the same labels.
    return {
        Port("metric", ("accuracy",)): functional.nll_loss(
            -hits, labels.long(), ignore_index=ignored
        )
    }


def as_tensor(leaf: Any) -> Any:
    """Of a leaf of a batch, if it holds numbers. Fractions are in float32."""
    if not isinstance(leaf, np.ndarray) or leaf.dtype.kind not in "biuf":
        return leaf
    is_foreign = leaf.dtype.kind == "u" and leaf.dtype.itemsize > 1
    kind = np.float32 if leaf.dtype.kind == "f" else np.int64 if is_foreign else leaf.dtype.type
    return torch.from_numpy(np.array(leaf, kind, order="C"))
