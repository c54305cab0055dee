"""Passes over some batches, and the epochs that they make."""

import itertools
from collections.abc import Callable, Iterator
from typing import TypeVar

from covey.errors import UsageError

Item = TypeVar("Item")


def in_epochs(
    new_pass: Callable[[], Iterator[Item]], steps: int | None
) -> Iterator[tuple[Item, int]]:
    """Each batch for ever, with the count of epochs that are over after it.

    An epoch is one pass, or else so many `steps` of passes that follow each other. Nothing of an
    epoch is read before its first batch is asked for.
    """
    taken = 0
    for done in itertools.count():
        before, batches = taken, new_pass()
        for batch, is_last in ((batch, False) for batch in batches) if steps else marked(batches):
            taken += 1
            yield batch, taken // steps if steps else done + is_last
        if taken == before:
            raise UsageError(
                f"the data ran out after {taken} batches. A generator can be read only once, so "
                "make it endless and give steps_per_epoch=, or give an object with __iter__"
            )


def marked(items: Iterator[Item]) -> Iterator[tuple[Item, bool]]:
    """With whether each is the last."""
    held = list(itertools.islice(items, 1))
    for following in items if held else ():
        yield held.pop(), False
        held.append(following)
    yield from ((item, True) for item in held)
