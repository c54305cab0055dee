"""Python's and NumPy's generators of random numbers, wherever a model may keep them."""

import contextlib
import gc
import itertools
import pickle
import random
import sys
from collections.abc import Iterator
from types import FrameType

import numpy as np

from covey.feeding.chance import set_state, state_of


class Generators:
    """All that there are, with their states."""

    def __init__(self) -> None:
        bases = (random.Random, np.random.BitGenerator, np.random.RandomState)
        objects = gc.get_objects()
        kinds = {kind for kind in set(map(type, objects)) if issubclass(kind, bases)}
        found = itertools.compress(objects, map(kinds.__contains__, map(type, objects)))
        self._states = [(g, state_of(g)) for g in found if not isinstance(g, random.SystemRandom)]

    def drawn_from(self) -> str | None:
        """Whose numbers have been drawn since."""
        for generator, state in self._states:
            if pickle.dumps(state_of(generator)) != pickle.dumps(state):
                return "Python's" if isinstance(generator, random.Random) else "NumPy's"
        return None

    def restore(self) -> None:
        for generator, state in self._states:
            set_state(generator, state)


@contextlib.contextmanager
def watching_entropy() -> Iterator[list[str]]:
    """Lists the calls by which a generator that is made on the spot seeds itself."""
    calls: list[str] = []

    def note(frame: FrameType, event: str, _: object) -> None:
        name = frame.f_code.co_name
        if event == "call" and frame.f_code.co_filename == random.__file__:
            is_systems = isinstance(frame.f_locals.get("self"), random.SystemRandom)
            if is_systems or (name == "seed" and frame.f_locals.get("a") is None):
                calls.append(name)

    with contextlib.ExitStack() as stack:
        if sys.getprofile() is None:  # a profiler of the user's stays
            stack.callback(sys.setprofile, None)
            sys.setprofile(note)
        yield calls


@contextlib.contextmanager
def generators_restored() -> Iterator[None]:
    generators = Generators()
    try:
        yield
    finally:
        generators.restore()
