"""Launches Covey on the simulated GPUs of tests/unit/simulated_gpu."""

from pathlib import Path

import pytest

from harness.launch import BIN, Covey

PLUGIN = BIN.parent / "lib" / "covey" / "libcovey-cuda.so"
SIMULATION = BIN.parent / "lib" / "libcovey-simulated-gpu.so"

needs_cuda_build = pytest.mark.skipif(not SIMULATION.exists(), reason="built without CUDA")


def on_simulated_gpus(cwd: Path, gpus: int) -> Covey:
    """A launcher for which `--device auto` comes to CUDA."""
    covey = Covey(cwd)
    covey.env["COVEY_CUDA_PLUGIN"] = str(SIMULATION)
    covey.env["CUDA_VISIBLE_DEVICES"] = ",".join(map(str, range(gpus)))
    return covey
