"""The optimiser that a Keras 3 model was compiled with."""

import importlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from covey.arrays import Array
from covey.commands import Options, flags
from covey.errors import UsageError
from covey.keras.layers import names_of
from covey.optimizers.optimizer import Advance, Member, Optimizer, State, Table
from covey.optimizers.schedules import continued

ADAMS = {"exp_avg": "_momentums", "exp_avg_sq": "_velocities", "max_exp_avg_sq": "_velocity_hats"}
# For each kind, the attributes that hold its state.
SLOTS = {
    "SGD": {"momentum_buffer": "momentums"},
    "Adam": ADAMS,
    "AdamW": ADAMS,
    "Nadam": ADAMS,
    "RMSprop": {
        "square_avg": "_velocities",
        "momentum_buffer": "_momentums",
        "grad_avg": "_average_gradients",
    },
    "Adagrad": {"sum": "_accumulators"},
    "Adadelta": {"square_avg": "_accumulated_grads", "acc_delta": "_accumulated_delta_vars"},
}
SETTINGS = {
    "momentum": "momentum",
    "beta_1": "momentum",
    "beta_2": "beta2",
    "rho": "beta2",
    "epsilon": "eps",
    "weight_decay": "weight_decay",
}
SWITCHES = ("nesterov", "amsgrad", "centered")
CLIPPING = {"clipnorm": "tensor", "global_clipnorm": "all", "clipvalue": "value"}
STEPPING = {"update_step", "apply", "apply_gradients", "stateless_apply", "_backend_update_step"}
STEPPING |= {"_backend_apply_gradients", "_apply_weight_decay", "_clip_gradients"}
# Each of these keywords replaces one setting of the compiled optimiser.
OVERRIDES = {"lr", "momentum", "nesterov", "betas", "eps", "amsgrad", "centered", "weight_decay"}
OVERRIDES |= {"decay_all", "formulas"}
WAY_ON = "compile the model with another, or give optimizer= a name"


class KerasOptimizer(Optimizer):
    formulas = "keras"

    def __init__(self, model: Any) -> None:
        self._keras = importlib.import_module("keras")
        self._model = model
        self._outer = self._model.optimizer
        # A scale of the loss only guards float16, in which Covey does not compute.
        self._optimizer = getattr(self._outer, "inner_optimizer", self._outer)
        name = kind_of(self._optimizer)
        self.kind = name.lower()
        self._slots = {**SLOTS[name], "average": "_model_variables_moving_average"}
        self._sign = -1 if name == "SGD" else 1  # its momentum points downhill
        self._rate = self._optimizer._learning_rate
        self.is_by_step = isinstance(
            self._rate, self._keras.optimizers.schedules.LearningRateSchedule
        )
        if callable(self._rate) and not self.is_by_step:
            raise UsageError("the learning_rate is a function; make it a LearningRateSchedule")
        if steps := self._optimizer.gradient_accumulation_steps:
            raise UsageError(
                f"Covey lacks gradient_accumulation_steps; compile without it, and give {steps} "
                f"times the batch_size with accumulate={steps}"
            )

    def options(self) -> Options:
        options: dict[str, object] = {}
        for name, scope in CLIPPING.items():
            if most := getattr(self._optimizer, name):
                options = {"clip_norm": most, "clip_scope": scope}
        if self._optimizer.use_ema:
            options |= {"ema": self._optimizer.ema_momentum, "ema_scope": "final"}
        return options

    def as_keywords(self, given: Options) -> Options:
        """Its settings without its state, for the `given` keywords to replace some."""
        refuse_exclusions(self._optimizer)
        if self.is_by_step and given.get("lr") is None:
            raise UsageError("the compiled optimiser has a schedule, so change it in compile")
        if (
            getattr(self._optimizer, "initial_accumulator_value", 0.1) != 0.1
            or self.facts()["overwrite_every"]
        ):
            raise UsageError(
                "keywords cannot say all that the optimiser has, so change it in compile"
            )
        own = self._settings()
        has_two = hasattr(self._optimizer, "beta_1")
        return {
            **self.options(),
            **{name: own.get(name) for name in (*SWITCHES, "eps", "weight_decay")},
            "optimizer": self.kind,
            "lr": None if self.is_by_step else str(self._rate.numpy()),
            "momentum": None if has_two else own.get("momentum"),
            "betas": (own["momentum"], own["beta2"]) if has_two else own.get("beta2"),
        }

    def facts(self) -> dict[str, object]:
        averages = self._optimizer.use_ema
        every = self._optimizer.ema_overwrite_frequency if averages else None
        return {"has_average": averages and self._count() > 0, "overwrite_every": every or 0}

    def members(self) -> list[Member]:
        return [self._member(variable) for variable in self._model.trainable_variables]

    def names(self) -> dict[int, str]:
        return names_of(self._model)

    def rates(self) -> list[float]:
        return [] if self.is_by_step else [float(self._rate.numpy())]

    def position(self) -> object:
        return self._count()

    def table(self, rows: int, past: Table, passed: int) -> Table:
        if self.is_by_step:
            return {"rates": self._scheduled(self._count() - passed + np.arange(rows))[:, None]}
        return continued(past, passed, {"rates": np.tile(self.rates(), (max(rows - passed, 0), 1))})

    def advance(self, advance: Advance) -> None:
        variables, count = self._model.trainable_variables, self._count()
        if not self._outer.built:
            self._outer.build(variables)
        for place, arrays in advance.states.items():
            for name, slot, sign in self._slots_of(variables[place]):
                if name in arrays:
                    slot.assign(sign * arrays[name].reshape(slot.shape))
        if (product := getattr(self._optimizer, "_u_product", None)) is not None:
            shares = 1 - 0.5 * 0.96 ** (count + 1 + np.arange(advance.steps))
            product.assign(float(product.numpy()) * math.prod(self._optimizer.beta_1 * shares))
        self._optimizer.iterations.assign(count + advance.steps)
        for rate in advance.rates:
            self._rate.assign(rate)

    def _count(self) -> int:
        return int(self._optimizer.iterations.numpy())

    def _knows(self, variable: Any) -> bool:
        """It does not know one that was frozen when it was built, which then starts afresh."""
        optimizer = self._optimizer
        known = optimizer._trainable_variables_indices
        return bool(optimizer.built and optimizer._var_key(variable) in known)

    def _slots_of(self, variable: Any) -> Iterator[tuple[str, Any, int]]:
        for name, attribute in self._slots.items() if self._knows(variable) else ():
            if slots := getattr(self._optimizer, attribute, None):
                sign = 1 if name == "average" else self._sign
                yield name, slots[self._optimizer._get_variable_index(variable)], sign

    def _settings(self) -> dict[str, float]:
        optimizer = self._optimizer
        numbers = {
            ours: float(getattr(optimizer, theirs) or 0)
            for theirs, ours in SETTINGS.items()
            if hasattr(optimizer, theirs)
        }
        return numbers | {name: True for name in SWITCHES if getattr(optimizer, name, False)}

    def _member(self, variable: Any) -> Member:
        optimizer, settings = self._optimizer, {**self._settings(), "momentum_decay": 1}
        if not self._decays(variable):
            settings["weight_decay"] = 0
        is_new = optimizer.built and not self._knows(variable)
        settings["steps_before"] = 0 if is_new else self._count()
        if hasattr(optimizer, "_u_product") and not is_new:
            settings["mu_product"] = float(optimizer._u_product.numpy())
        state: State = {
            name: sign * np.asarray(slot.numpy()) for name, slot, sign in self._slots_of(variable)
        }
        if self.kind == "adagrad" and "sum" not in state:
            state["sum"] = np.full(variable.shape, optimizer.initial_accumulator_value, np.float32)
        return Member(variable, settings, state)

    def _decays(self, variable: Any) -> bool:
        is_excluded = getattr(self._optimizer, "_is_excluded_from_weight_decay", None)
        if is_excluded is None or self._knows(variable):
            return bool(self._optimizer._use_weight_decay(variable))
        return not is_excluded(variable)

    def _scheduled(self, counts: Array) -> Array:
        """TensorFlow would take minutes over a long run, were it asked for one rate at a time."""
        ops, dtype = self._keras.ops, self._optimizer.iterations.dtype

        def rate(count: Any) -> Any:
            return ops.cast(self._rate(count), "float32")

        if self._keras.backend.backend() != "tensorflow" or self._model.run_eagerly:
            return np.array([float(rate(ops.convert_to_tensor(n, dtype))) for n in counts.tolist()])
        tf = importlib.import_module("tensorflow")
        at_once = tf.function(lambda every: tf.map_fn(rate, every, fn_output_signature="float32"))
        return np.asarray(at_once(tf.constant(counts, dtype)))


def kind_of(optimizer: Any) -> str:
    """Refuses one whose steps may be others than those of its kind."""
    name, kinds = type(optimizer).__name__, type(optimizer).__mro__
    own = [kind for kind in kinds if kind.__module__.partition(".")[0] == "keras"]
    if not own or own[0].__name__ not in SLOTS:
        raise UsageError(f"Covey lacks the optimiser {name}, and has {', '.join(SLOTS)}; {WAY_ON}")
    for holder in (optimizer, *(kind for kind in kinds if kind not in own)):
        for method in sorted(STEPPING & vars(holder).keys()):
            raise UsageError(
                f"the {method} of {name} is your own code, which Covey cannot run; {WAY_ON}"
            )
    return str(own[0].__name__)


def is_overridden(options: Options) -> bool:
    return bool(flags({name: options.get(name) for name in OVERRIDES}))


def keywords_for(model: Any, given: Options) -> Options:
    """What a .keras file would say of the optimiser, if the `given` keywords change it."""
    compiled = getattr(model.optimizer, "inner_optimizer", model.optimizer)
    name, own = str(given.get("optimizer") or "").lower(), type(compiled).__name__.lower()
    is_changed = compiled is not None and (name == own if name else is_overridden(given))
    return KerasOptimizer(model).as_keywords(given) if is_changed else {}


def refuse_exclusions(optimizer: Any) -> None:
    """No keyword and none of Keras's files can say them."""
    endings = ("", "_pattern", "_names")
    if any(getattr(optimizer, f"_exclude_from_weight_decay{end}", None) for end in endings):
        raise UsageError(
            "exclude_from_weight_decay needs Keras 3, and no keyword such as lr= that changes the "
            "compiled optimiser; or give optimizer= to train without it"
        )
