"""Follows a page of the manual as a reader would."""

import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness import ROOT
from harness.launch import BIN, Job, Result
from harness.scripts import CHECKOUTS_PACKAGE

BLOCK = re.compile(r"(<!-- not run.*?-->\n)?^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def script_of(page: str) -> str:
    """Its blocks of shell and of Python, in their order."""
    blocks = BLOCK.findall((ROOT / "docs" / page).read_text())
    return "".join(
        code if language == "sh" else f"python - <<'PYTHON'\n{code}PYTHON\n"
        for excuse, language, code in blocks
        if not excuse
    )


def script_in_readme(framework: str) -> str:
    blocks = BLOCK.findall((ROOT / "README.md").read_text())
    (script,) = (code for _, _, code in blocks if code.startswith(f"import covey, {framework}\n"))
    return str(script)


def follow(page: str, folder: Path, env: Mapping[str, str], prefix: Sequence[str] = ()) -> Result:
    """In a folder that looks like the checkout. Every command must succeed."""
    for name in ("data", "examples", "jobs", "scripts"):
        (folder / name).symlink_to(ROOT / name)
    path = f"{BIN}:{Path(sys.executable).parent}:{env['PATH']}"
    command = [*prefix, "bash", "-euxc", script_of(page)]
    with Job(command, folder, {**env, **CHECKOUTS_PACKAGE, "PATH": path}) as job:
        result = job.wait(300)
    assert result.status == 0, result
    return result
