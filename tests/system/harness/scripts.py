"""Runs Python scripts that use the package, as a user would, always with a deadline."""

import os
import sys
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness import ROOT
from harness.launch import BIN, LOOPBACK, NO_MEMORY_HOOKS, Job, Result

CHECKOUTS_PACKAGE = {"PYTHONPATH": str(ROOT / "python"), "COVEY": str(BIN / "covey")}


class Python:
    """Starts scripts in one working directory, with `launcher` before the interpreter."""

    def __init__(
        self, cwd: Path, launcher: Sequence[str] = (), env: Mapping[str, str] | None = None
    ) -> None:
        self.cwd = cwd
        self.launcher = launcher
        self.env = {**(env or os.environ | LOOPBACK | NO_MEMORY_HOOKS), **CHECKOUTS_PACKAGE}

    def start(self, script: str | Path, *arguments: str) -> Job:
        """Takes a file, or the text of one."""
        if isinstance(script, str):
            text, script = textwrap.dedent(script), self.cwd / "script.py"
            script.write_text("import json, os, sys, covey, numpy as np\n" + text)
        return Job([*self.launcher, sys.executable, str(script), *arguments], self.cwd, self.env)

    def __call__(
        self, script: str | Path, *arguments: str, status: int = 0, deadline: float = 120
    ) -> Result:
        with self.start(script, *arguments) as job:
            result = job.wait(deadline)
        assert result.status == status, result
        return result
