"""An optimiser of torch.optim, with its scheduler."""

import inspect
import math
from typing import Any

import numpy as np
import torch

from covey.arrays import Array
from covey.errors import UsageError
from covey.models import Model
from covey.optimizers.optimizer import Advance, Member, Optimizer, State, Table
from covey.optimizers.schedules import Group, momentum_of, schedule_of

# AdamW comes first, since it is a kind of Adam.
KINDS = ("SGD", "AdamW", "Adam", "NAdam", "RMSprop", "Adagrad", "Adadelta")
SWITCHES = ("nesterov", "amsgrad", "centered", "maximize", "decoupled_weight_decay")
NUMBERS = ("eps", "weight_decay", "dampening", "lr_decay", "momentum_decay")
READ_OTHERWISE = ("lr", "momentum", "betas", "alpha", "rho", "initial_accumulator_value")
WITHOUT_EFFECT = ("foreach", "fused", "capturable", "differentiable")
# With the setting that a group must have to keep it.
OPTIONAL_STATE = {
    "max_exp_avg_sq": "amsgrad",
    "grad_avg": "centered",
    "momentum_buffer": "momentum",
}
COUNTERS = ("step", "mu_product")


class TorchOptimizer(Optimizer):
    formulas = "pytorch"

    def __init__(self, model: Model) -> None:
        script = model.script
        self._model: Any = model
        self._optimizer = script.optimizer
        self.kind = kind_of(self._optimizer)
        self._schedule = schedule_of(self._optimizer, script.scheduler, script.scheduler_interval)
        self.is_by_step = self._schedule.is_by_step

    def members(self) -> list[Member]:
        return [
            self._member(parameter, {"column": column, **settings_of(group)})
            for column, group in enumerate(self._optimizer.param_groups)
            for parameter in group["params"]
        ]

    def names(self) -> dict[int, str]:
        own = {id(parameter): name for name, parameter in self._model.model.named_parameters()}
        return dict(getattr(self._model, "names", own))

    def is_trained(self, name: str) -> bool:
        return name in getattr(self._model, "trained_names", [name])

    def rates(self) -> list[float]:
        return [float(group["lr"]) for group in self._optimizer.param_groups]

    def position(self) -> object:
        return self._schedule.position()

    def table(self, rows: int, past: Table, passed: int) -> Table:
        return self._schedule.table(rows, past, passed)

    def advance(self, advance: Advance) -> None:
        members = self.members()
        momenta = self._momenta(advance) if self.kind == "nadam" else None
        for place, arrays in advance.states.items():
            parameter, settings = members[place].parameter, members[place].settings
            state = self._optimizer.state[parameter]
            for name, array in arrays.items():
                if name not in OPTIONAL_STATE or settings.get(OPTIONAL_STATE[name]):
                    state[name] = tensor_like(parameter, array)
            if self.kind != "sgd":
                state["step"] = torch.tensor(float(settings["steps_before"] + advance.steps))
            if momenta is not None:
                state["mu_product"] = torch.tensor(mu_product(members[place], momenta))
        for group, rate in zip(self._optimizer.param_groups, advance.rates, strict=True):
            if float(group["lr"]) != rate:
                group["lr"] = rate
        self._optimizer._opt_called = True  # or its scheduler would warn of their order
        self._schedule.advance(advance.rows)

    def _member(self, parameter: Any, settings: dict[str, float]) -> Member:
        kept = self._optimizer.state.get(parameter, {})
        state: State = {
            name: tensor.detach().float().cpu().numpy()
            for name, tensor in kept.items()
            if name not in COUNTERS and tensor is not None
        }
        if self.kind == "adagrad" and not state:
            first = self._optimizer.defaults["initial_accumulator_value"]
            state["sum"] = np.full(parameter.shape, first, np.float32)
        # SGD counts no steps, but takes its first one without dampening.
        settings["steps_before"] = int(kept.get("step", "momentum_buffer" in state))
        if "mu_product" in kept:
            settings["mu_product"] = float(kept["mu_product"])
        return Member(parameter, settings, state)

    def _momenta(self, advance: Advance) -> Array:
        """For each of its steps and each group."""
        now = [momentum_of(group) for group in self._optimizer.param_groups]
        rows = self.table(len(advance.rows), {}, 0).get("momenta", ())
        if len(rows) == 0:
            return np.tile(now, (advance.steps, 1))
        return np.asarray(rows)[np.arange(advance.steps) * len(rows) // advance.steps]


def kind_of(optimizer: Any) -> str:
    """Refuses one whose steps may be others than those of its kind."""
    name = type(optimizer).__name__
    kind = next((k for k in KINDS if isinstance(optimizer, getattr(torch.optim, k))), None)
    if kind is None:
        raise UsageError(
            f"Covey lacks the optimiser {name}; it has torch.optim's {', '.join(KINDS)}"
        )
    is_patched = "step" in vars(optimizer) and not hasattr(optimizer.step, "_wrapped_by_lr_sched")
    steps = (inspect.unwrap(each.step) for each in (type(optimizer), getattr(torch.optim, kind)))
    if is_patched or len(set(steps)) > 1:
        raise UsageError(f"the step of {name} is your own code, which Covey cannot run; use {kind}")
    if optimizer._optimizer_step_pre_hooks or optimizer._optimizer_step_post_hooks:
        raise UsageError(f"{name} has hooks around its step, which Covey cannot run; remove them")
    known = {*SWITCHES, *NUMBERS, *READ_OTHERWISE, *WITHOUT_EFFECT}
    if unknown := sorted(optimizer.defaults.keys() - known):
        raise UsageError(f"Covey does not know the setting {', '.join(unknown)} of {name}")
    return kind.lower()


def settings_of(group: Group) -> dict[str, float]:
    settings = {name: float(group[name]) for name in NUMBERS if name in group}
    settings |= {name: True for name in SWITCHES if group.get(name)}
    settings["momentum"] = momentum_of(group)
    beta2 = group["betas"][1] if "betas" in group else group.get("alpha", group.get("rho"))
    return settings if beta2 is None else {**settings, "beta2": float(beta2)}


def mu_product(member: Member, momenta: Array) -> float:
    """What NAdam has after further steps with these momenta."""
    settings = member.settings
    counts = settings["steps_before"] + 1 + np.arange(len(momenta))
    shares = 1 - 0.5 * 0.96 ** (counts * settings["momentum_decay"])
    factors = momenta[:, int(settings["column"])] * shares
    return float(settings.get("mu_product", 1) * math.prod(factors.tolist()))


def tensor_like(parameter: Any, array: Array) -> Any:
    return torch.empty_like(parameter).copy_(torch.tensor(array).reshape(parameter.shape)).detach()
