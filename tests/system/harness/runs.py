"""Reads and compares what a run leaves on disk."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from harness.launch import Result

Weights = dict[str, NDArray[Any]]


def read_weights(path: Path, group: str = "weights") -> Weights:
    names: list[str] = []
    with h5py.File(path) as file:
        file[group].visit(names.append)
        items = {name: file[group][name] for name in names}
        weights = {name: item[()] for name, item in items.items() if isinstance(item, h5py.Dataset)}
    assert weights, f"{path} has no weights"
    return weights


def read_probabilities(path: Path) -> NDArray[Any]:
    with h5py.File(path) as file:
        return np.asarray(file["probabilities"])


def relative_difference(actual: Weights, expected: Weights) -> float:
    """|actual - expected| / |expected| of the tensor where it is largest; NaN if any is."""
    assert {n: w.shape for n, w in actual.items()} == {n: w.shape for n, w in expected.items()}
    tiny = np.finfo(np.float32).tiny
    ratios = [
        np.linalg.norm(actual[name] - tensor) / max(np.linalg.norm(tensor), tiny)
        for name, tensor in expected.items()
    ]
    return float(np.max(ratios))


def assert_close(actual: Weights, expected: Weights, tolerance: float = 1e-4) -> None:
    assert actual.keys() == expected.keys()
    errors = {n: relative_difference({n: actual[n]}, {n: expected[n]}) for n in expected}
    beyond = {name: f"{error:.1e}" for name, error in errors.items() if not error <= tolerance}
    assert not beyond, f"relative differences above {tolerance}: {beyond}"


def assert_identical(actual: Weights, expected: Weights) -> None:
    assert actual.keys() == expected.keys()
    changed = [name for name in expected if actual[name].tobytes() != expected[name].tobytes()]
    assert not changed, f"{changed} differ, by up to {relative_difference(actual, expected):.1e}"


@dataclass(frozen=True)
class Run:
    """A run folder, with the result of the launch that last wrote to it."""

    path: Path
    result: Result

    @property
    def weights(self) -> Weights:
        return read_weights(self.path / "model.h5")

    @property
    def checkpoints(self) -> dict[int, Path]:
        """By step, oldest first."""
        files = (self.path / "checkpoints").glob("step-*.h5")
        return dict(sorted((int(file.stem.removeprefix("step-")), file) for file in files))

    def events(self, kind: str) -> list[dict[str, Any]]:
        lines = (self.path / "metrics.jsonl").read_text().splitlines()
        return [event for event in map(json.loads, lines) if event["event"] == kind]

    def series(self, kind: str, key: str) -> list[Any]:
        return [event[key] for event in self.events(kind)]
