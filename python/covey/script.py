"""The objects that a script gives `fit` besides its model and its data."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from covey.commands import Options
from covey.errors import UsageError


@dataclass(frozen=True)
class Script:
    loss: Callable[..., Any] | None = None
    step: Callable[..., Any] | None = None
    optimizer: Any = None
    scheduler: Any = None
    scheduler_interval: str | None = None
    metrics: Mapping[str, Any] | None = None
    callbacks: Sequence[Any] | None = None

    def __post_init__(self) -> None:
        if self.loss is not None and self.step is not None:
            raise UsageError("step= returns the loss itself, so leave loss= out")

    @classmethod
    def apart_from(cls, keywords: Options) -> tuple["Script", Options]:
        """It, and the keywords that are left for the program, such as the name of a loss."""

        def is_object(name: str, value: object) -> bool:
            if name == "loss":
                return callable(value)
            if name == "optimizer":
                return not isinstance(value, str)
            return name in {member.name for member in dataclasses.fields(cls)}

        objects: dict[str, Any] = {n: v for n, v in keywords.items() if is_object(n, v)}
        return cls(**objects), {n: v for n, v in keywords.items() if n not in objects}

    @property
    def brings_loss(self) -> bool:
        return self.loss is not None or self.step is not None
