"""A step on real samples, which finds out what an export of it will need."""

import collections
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from covey.batches import Batch, mapped
from covey.errors import UsageError
from covey.pytorch.calls import LOOKS, MEASURES, callers, name_of, place, tensors_in
from covey.pytorch.sides import Sides
from covey.pytorch.stage import Stage
from covey.pytorch.step import Step, as_tensor
from covey.pytorch.substitutes import without_data
from covey.pytorch.transcript import Transcript

ANSWERED = LOOKS | {"__format__", "__repr__"}
GOING_BACK = {
    "backward": "Only return the loss, since Covey goes backward and steps the optimiser itself",
    "grad": "Covey cannot take gradients within a step, as for a penalty or an attack",
}


class Rehearsal(TorchFunctionMode):
    def __init__(self, transcript: Transcript) -> None:
        super().__init__()
        self.transcript = transcript
        self.answers: dict[str, list[Any]] = collections.defaultdict(list)
        """What the code has seen of values, by the place. An export has no values to show."""
        self.counting: dict[int, dict[str, Any]] = {}
        """The namespaces of the code that asks tensors for their sizes."""
        self.sides = Sides()

    @classmethod
    def of(cls, stage: Stage, step: Step, example: Batch, training: bool) -> "Rehearsal":
        batch = mapped(example, lambda _, leaf: as_tensor(leaf))
        rehearsal = cls(Transcript(stage, training, batch))
        try:
            with (
                stage.discovering(training, batch) as stand_ins,
                rehearsal,
                stand_ins,
                rehearsal.sides,
                torch.enable_grad(),
            ):
                rehearsal.transcript.close(step(batch, training))
        except UsageError:
            raise
        except Exception as error:
            raise UsageError(failure(error, tensors_in(batch), training)) from error
        return rehearsal

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = name_of(func), kwargs or {}
        if name in GOING_BACK:
            raise UsageError(f"the step calls {name}() {place()}. {GOING_BACK[name]}")
        result = without_data(func)(*args, **kwargs)
        self.transcript.note(name, args, kwargs, result)
        if name in ANSWERED:
            self.answers[place()].append(result)
        if name in (*MEASURES, "__len__") and (caller := next(callers(), None)):
            self.counting[id(caller[0].f_globals)] = caller[0].f_globals
        return result


def failure(error: Exception, tensors: list[Any], training: bool) -> str:
    shapes = " and ".join(str(tuple(tensor.shape[1:])) for tensor in tensors)
    return (
        f"the module fails{'' if training else ' in evaluation mode'} on {len(tensors[0])} samples "
        f"of the shape {shapes}, {place(error)}: {str(error) or repr(error)}\n"
        "If it expects a certain size of the batch, take that by len(x) or x.shape[0] instead"
    )
