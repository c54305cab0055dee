"""Shows the program's bar in a notebook, which does not know a terminal's codes."""

import html
import importlib
import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any

BAR, ERASE = "\x1b[?7l", "\x1b[K"  # as src/base/log.cpp writes them
PARTS = re.compile(r"\x1b\[\?7l(?P<title>.*?) \[(?P<cells>[= ]+)\] (?P<details>[^\x1b]*)")


def is_running() -> bool:
    """Whether IPython's kernel runs the script."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def with_live_bar(log: Iterable[str]) -> Iterator[str]:
    """Passes on the other lines. The bar goes when the log ends."""
    shown = None
    try:
        for line in log:
            if found := PARTS.match(line):
                shown = show(drawn(**found.groupdict()), shown)
            elif text := line.removeprefix(ERASE).rstrip("\r"):
                yield text
    finally:
        if shown:
            show({"text/plain": "", "text/html": ""}, shown)


def drawn(title: str, cells: str, details: str) -> dict[str, str]:
    steps = re.match(r"step (\d+)/(\d+)", details)
    done, total = steps.groups() if steps else (cells.count("="), len(cells))
    bar = f'<progress value="{done}" max="{total}"></progress>'
    page = f"<code>{html.escape(title)}</code> {bar} <code>{html.escape(details)}</code>"
    return {"text/plain": f"{title}  {details}", "text/html": page}


def show(forms: dict[str, str], shown: Any) -> Any:
    if shown is None:
        return importlib.import_module("IPython.display").display(forms, raw=True, display_id=True)
    shown.update(forms, raw=True)
    return shown
