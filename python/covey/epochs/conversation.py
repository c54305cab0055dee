"""The script's end of src/run/conversation.hpp, which may be on another node.

The program names a folder with a question, and waits until an answer is in it.
"""

import contextlib
import json
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from covey.commands import Answer, Listener
from covey.errors import Error, Stopped


class Question(dict[str, Any]):
    """What the program says. Its files are in `folder`, where those of the answer go too."""

    def __init__(self, folder: Path) -> None:
        super().__init__(json.loads((folder / "question.json").read_text()))
        self.folder = folder


@contextlib.contextmanager
def conversation(
    scratch: Path, wishes: set[str], reply: Callable[[Question], Answer]
) -> Iterator[Listener]:
    """If `reply` raises, the program is left to save and stop, and the exception follows then."""
    (scratch / "wishes.json").write_text(json.dumps(sorted(wishes)))
    failures: list[BaseException] = []
    last_folders: dict[int | None, Path] = {}

    def listen(name: str) -> None:
        folder, answer = scratch / name, ""  # which asks the program to stop
        try:
            question = Question(folder)
            if earlier := last_folders.get(question.get("fold")):
                shutil.rmtree(earlier, ignore_errors=True)
            last_folders[question.get("fold")] = folder
            if not failures:
                answer = json.dumps(reply(question))
        except BaseException as error:
            failures.append(error)
        (folder / "answer.partial").write_text(answer)
        (folder / "answer.partial").rename(folder / "answer.json")

    try:
        yield Listener(scratch, listen)
    except (Error, Stopped):
        if not failures:
            raise
    if failures:
        raise failures[0]
