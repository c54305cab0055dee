"""The generators of random numbers that a data set draws from."""

import contextlib
import gc
import hashlib
import itertools
import random
import sys
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

ITEMS_SEEN = 64  # of a long list, which holds samples rather than transforms
PLAIN = (int, float, str, bytes, type(None), np.ndarray, np.generic, ModuleType, CodeType)


class Chance:
    def __init__(self, generators: Iterable[Any]) -> None:
        self._generators = list(generators)

    @classmethod
    def of(cls, *owners: object, apart_from: Iterable[object] = ()) -> "Chance":
        """Those of Python, NumPy and PyTorch, and then those that these objects hold."""
        common = common_generators()
        return cls([*common, *generators_in(owners, [*common, *apart_from])])

    def seed(self, *path: object) -> None:
        """Each gets numbers of its own, which follow from these alone."""
        digest = hashlib.blake2b(repr(path).encode(), digest_size=8).digest()
        number = int.from_bytes(digest, "little")
        for generator in self._generators:
            number = (number * 6364136223846793005 + 1) % 2**64
            if isinstance(generator, random.Random | np.random.RandomState):
                generator.seed(number >> 32)
            elif isinstance(generator, np.random.BitGenerator):
                generator.state = type(generator)(number).state
            else:
                generator.manual_seed(number >> 32)

    def states(self) -> list[Any]:
        return [state_of(generator) for generator in self._generators]

    def restore(self, states: list[Any]) -> None:
        """They may have been through JSON. None leaves a generator as it is."""
        for generator, state in zip(self._generators, states, strict=False):
            if state is not None:
                set_state(generator, state)

    def kinds(self) -> list[str]:
        return [type(generator).__name__ for generator in self._generators]

    @contextlib.contextmanager
    def kept(self) -> Iterator[None]:
        """Whatever is drawn meanwhile is drawn again afterwards."""
        states = self.states()
        try:
            yield
        finally:
            self.restore(states)


class Strand:
    """Draws that go on from some states, whatever else is drawn between them."""

    def __init__(self, chance: Chance, states: list[Any]) -> None:
        self._chance = chance
        self.states = states

    @contextlib.contextmanager
    def drawing(self) -> Iterator[None]:
        with self._chance.kept():
            self._chance.restore(self.states)
            yield
            self.states = self._chance.states()


def common_generators() -> list[Any]:
    functions: list[Any] = [random.random, np.random.rand]
    torch = sys.modules.get("torch")
    return [f.__self__ for f in functions] + ([torch.default_generator] if torch else [])


def state_of(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    if isinstance(generator, np.random.BitGenerator):
        return generator.state
    return generator.get_state().numpy()


def set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, random.Random):
        version, numbers, gauss = state
        generator.setstate((version, tuple(numbers), gauss))
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(state)
    elif isinstance(generator, np.random.BitGenerator):
        generator.state = state
    else:
        generator.set_state(sys.modules["torch"].from_numpy(np.array(state, np.uint8)))


def generators_in(owners: Iterable[object], known: Iterable[object]) -> Iterator[Any]:
    """In an order that is the same in every process."""
    kinds: tuple[type, ...] = (random.Random, np.random.RandomState, np.random.BitGenerator)
    if torch := sys.modules.get("torch"):
        kinds += (torch.Generator,)
    seen = {id(each): each for each in known}
    waiting = list(owners)
    while waiting:
        each = waiting.pop()
        kind = type(each)
        if issubclass(kind, PLAIN) or id(each) in seen or issubclass(kind, random.SystemRandom):
            continue
        seen[id(each)] = each
        if issubclass(kind, kinds):
            yield each
        else:
            waiting.extend(held_by(each, kinds))


def held_by(owner: Any, kinds: tuple[type, ...]) -> Iterable[Any]:
    """The user's own code is followed to the globals that it names, and a library's is not."""
    kind = type(owner)
    if kind in (list, tuple):
        return itertools.islice(owner, ITEMS_SEEN)
    if kind is dict:
        return itertools.islice(owner.values(), 4 * ITEMS_SEEN)
    if issubclass(kind, np.random.Generator):
        return [owner.bit_generator]
    if issubclass(kind, type):
        members = [(base, member) for base in owner.__mro__ for member in vars(base).values()]
        return [m for base, m in members if issubclass(type(m), kinds) or is_users(base.__module__)]
    if kind is FunctionType:
        own = [owner.__closure__, owner.__defaults__]
        return own + globals_of(owner) if is_users(owner.__module__) else own
    return gc.get_referents(owner)


def globals_of(function: FunctionType) -> list[Any]:
    names = names_in(function.__code__)
    found = [function.__globals__.get(name) for name in names]
    modules = [each for each in found if type(each) is ModuleType and is_users(each.__name__)]
    return found + [vars(module).get(name) for module in modules for name in names]


def names_in(code: CodeType) -> list[str]:
    inner = (names_in(part) for part in code.co_consts if isinstance(part, CodeType))
    return [*code.co_names, *itertools.chain(*inner)]


def is_users(module: object) -> bool:
    package = str(module).partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    is_installed = "site-packages" in file or "dist-packages" in file or package == "covey"
    return package == "__main__" or not (is_installed or package in sys.stdlib_module_names)
