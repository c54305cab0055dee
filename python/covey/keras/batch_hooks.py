"""What a Keras callback does between batches, when the script does not run."""

import dis
from collections.abc import Iterator
from types import CodeType
from typing import Any

from covey.epochs.callbacks import is_a
from covey.errors import UsageError

HOOKS = ("on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end")
# What code that changes training assigns to, and what it calls.
ASSIGNED = ("stop_training", "learning_rate", "lr", "momentum", "beta_1", "trainable")
CALLED = ("assign", "set_value", "set_weights", "load_weights")


def is_default(hook: Any) -> bool:
    return bool(getattr(hook, "_is_default", False))


def watches_batches(callback: Any) -> bool:
    """Refuses a callback that evidently does more than watch them."""
    if is_a(callback, "ModelCheckpoint") and callback.save_freq != "epoch":
        raise UsageError(f'{type(callback).__name__} can save only with save_freq="epoch"')
    hooks = [hook for name in HOOKS if not is_default(hook := getattr(callback, name))]
    if is_a(callback, "ModelCheckpoint") or getattr(callback, "update_freq", None) == "epoch":
        hooks = [hook for hook in hooks if not hook.__module__.startswith("keras.")]
    if any(map(changes_training, instructions_in(hooks, callback))):
        raise refusal(callback)
    return bool(hooks)


def changes_training(instruction: dis.Instruction) -> bool:
    if instruction.opname == "STORE_ATTR":
        return instruction.argval in ASSIGNED
    return instruction.opname in ("LOAD_ATTR", "LOAD_METHOD") and instruction.argval in CALLED


def instructions_in(hooks: list[Any], callback: Any) -> Iterator[dis.Instruction]:
    """Those of the hooks, and of the callback's methods that they name."""
    codes = [hook.__code__ for hook in hooks if hasattr(hook, "__code__")]
    for code in codes:
        yield from dis.get_instructions(code)
        methods = (getattr(type(callback), name, None) for name in code.co_names)
        more = [getattr(method, "__code__", None) for method in methods] + list(code.co_consts)
        codes += [each for each in more if isinstance(each, CodeType) and each not in codes]


def refusal(callback: Any) -> UsageError:
    return UsageError(
        f"{type(callback).__name__} changes training between batches, but callbacks run only "
        "between epochs. Move that to on_epoch_end, or give the optimiser a schedule for its rate"
    )
