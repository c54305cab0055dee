"""What the system tests share: launching Covey, writing its inputs and reading its outputs."""

import os
from pathlib import Path
from typing import NoReturn

import pytest

ROOT = Path(__file__).resolve().parents[3]


def lacking(reason: str) -> NoReturn:
    """Skips a test that this machine is not set up for, but in CI fails it."""
    required = os.environ.get("COVEY_REQUIRE_SLURM")
    raise (pytest.fail if required else pytest.skip).Exception(reason)
