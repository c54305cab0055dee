#!/usr/bin/env python3
"""Writes docs/options.md from the help of build/bin/covey."""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "options.md"
HEADING = """# Options

<!-- scripts/write_options.py writes this page from the program. -->

Each option stands under the first command that has it, and `covey COMMAND --help` lists all that a
command takes. [Commands](commands.md) has the rules behind them.
"""

Row = tuple[str, str]


def rows_of(text: str) -> list[Row]:
    """An option begins its line. What it does follows two spaces on, or in the next line."""
    rows = []
    for entry in re.split(r"\n(?= {2,6}-)", "\n" + text)[1:]:
        flag, meaning = re.split(r"\s{2,}", entry.strip(), maxsplit=1)
        rows.append((re.sub(r" \[(=.*)\(=.*\)\]", r"[\1]", flag), " ".join(meaning.split())))
    return rows


def table(rows: list[Row]) -> str:
    def flag(text: str) -> str:
        return " or ".join(f"`{choice}`" for choice in text.split("|"))

    lines = [f"| {flag(option)} | {meaning} |" for option, meaning in rows]
    return "\n".join(["| Option | Meaning |", "|---|---|", *lines])


def section(command: str, help_text: str, first_with: dict[Row, str]) -> list[str]:
    """An option that an earlier command has is left out."""
    purpose, usage, *groups, _example = help_text.strip().split("\n\n")
    synopsis = usage.split("\n")[1].strip()
    parts = [f"## covey {command}", purpose, f"```text\n{synopsis}\n```"]
    for group in groups:
        heading, _, text = group.partition("\n")
        rows = rows_of(text)
        if own := [row for row in rows if first_with.setdefault(row, command) == command]:
            parts += [heading.strip(), table(own)]
    return parts


def page(covey: Path) -> str:
    def ask(*words: str) -> str:
        return subprocess.check_output([covey, *words, "--help"], text=True)

    first_with: dict[Row, str] = {}
    parts = [HEADING.rstrip()]
    for command in re.findall(r"^  ([a-z]+)  ", ask(), re.MULTILINE):
        parts += section(command, ask(command), first_with)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(ROOT / "build" / "bin" / "covey"))
