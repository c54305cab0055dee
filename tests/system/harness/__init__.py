"""What the system tests share: launching Covey, writing its inputs and reading its outputs."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
