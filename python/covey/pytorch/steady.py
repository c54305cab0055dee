"""Takes chance out of a pass, as the program's probe does."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from covey.check.twin import NORMAL, UNIFORM, Task
from covey.pytorch.calls import name_of
from covey.pytorch.graph import Call, Origin

ENDINGS = ("softmax", "log_softmax", "sigmoid")
WITH_DROPOUT = ("scaled_dot_product_attention", "multi_head_attention_forward")
DRAWN: dict[str, Callable[..., Any]] = {
    "rand": lambda **_: UNIFORM,
    "uniform": lambda low, high, **_: low + UNIFORM * (high - low),
    "randn": lambda **_: NORMAL,
    "normal": lambda mean, std, **_: mean + NORMAL * std,
    "randint": lambda high, low=0, **_: math.floor(low + UNIFORM * (high - low)),
    "bernoulli": lambda x, p=None, **_: (x if p is None else p) > UNIFORM,
    "exponential": lambda lambd, **_: -math.log(1 - UNIFORM) / lambd,
    "randperm": lambda n, **_: torch.arange(n),
}


class Steady(TorchFunctionMode):
    """Has dropouts keep all their values, and leaves out the calls that are skipped."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.endings: Counter[str] = Counter()
        self._task = task

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = name_of(func).rstrip("_"), kwargs or {}
        if name.removeprefix("feature_").startswith("dropout"):
            return self._kept(*args, **kwargs)
        if (ending := name.replace("special_expit", "sigmoid")) in ENDINGS:
            self.endings[ending] += 1
            if (ending, self.endings[ending] - 1) in self._task.skipped:
                return args[0]
        if name not in WITH_DROPOUT and not any(draw in name for draw in (*DRAWN, "gumbel")):
            return func(*args, **kwargs)
        with FixedDraws(is_dropout=name in WITH_DROPOUT):
            return func(*args, **kwargs)

    def _kept(self, input: Any, p: float, training: bool = True, **others: Any) -> Any:
        is_active = self._task.training and training and others.get("train", True)
        return input / (1 - p) if is_active and p < 1 else input * (not is_active)


class FixedDraws(TorchDispatchMode):
    def __init__(self, is_dropout: bool) -> None:
        super().__init__()
        self._is_dropout = is_dropout

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        call = Call(func, args, kwargs or {}, None, Origin())
        if (draw := DRAWN.get(call.name.removesuffix("_like"))) is None:
            return func(*args, **call.kwargs)
        fixed = True if self._is_dropout else draw(**call.arguments)
        return func(*args, **call.kwargs).copy_(torch.as_tensor(fixed))
