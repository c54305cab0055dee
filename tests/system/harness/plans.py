"""Writes the plans of sweeps, and reads their results."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any


def toml_value(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml_value(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, default=str, ensure_ascii=False)


def write_plan(
    path: Path, defaults: Mapping[str, object], runs: Mapping[str, Mapping[str, object]]
) -> Path:
    """`defaults` may be a Trainer's options: those that belong to the launch are left out."""
    tables = {"defaults": {key: value for key, value in defaults.items() if key != "threads"}}
    tables |= {f"runs.{toml_value(name)}": dict(options) for name, options in runs.items()}
    lines = []
    for heading, table in tables.items():
        lines += [f"[{heading}]", *(f"{key} = {toml_value(item)}" for key, item in table.items())]
    path.write_text("\n".join(lines) + "\n")
    return path


def by_name(answer: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The runs of a sweep's JSON, each of which must be there once."""
    runs = {run["name"]: run for run in answer["runs"]}
    assert len(runs) == len(answer["runs"]), answer
    return runs
