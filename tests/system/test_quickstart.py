"""The job of jobs/quickstart.sh learns real images."""

import re
import subprocess

import pytest

from harness import ROOT
from harness.gpu import PLUGIN, needs_cuda_build, on_simulated_gpus
from harness.launch import BIN
from harness.runs import Run

SAMPLE = ROOT / "data" / "fashion-mnist-sample.h5"


def words_of_script(pattern):
    script = (ROOT / "jobs" / "quickstart.sh").read_text()
    return re.search(pattern, script, re.MULTILINE)[1].split()


@pytest.fixture
def recipe():
    return words_of_script(r"^recipe=\((.*)\)$")


def test_the_quick_start_reaches_87_percent(covey, recipe):
    covey("train", *recipe, data=SAMPLE, out="run", ranks=2, deadline=300)
    score = covey("eval", "run", data=SAMPLE, json=True).json
    assert score["samples"] == 1000
    assert score["accuracy"] >= 0.87


@needs_cuda_build
def test_the_quick_start_builds_the_cuda_plugin():
    targets = words_of_script(r"^scripts/build\.sh (.*)$")
    listing = [ROOT / ".env" / "bin" / "ninja", "-C", BIN.parent, "-t", "inputs", *targets]
    needed = subprocess.run(listing, capture_output=True, text=True, check=True).stdout
    assert str(PLUGIN.relative_to(BIN.parent)) in needed.splitlines()


@needs_cuda_build
def test_the_quick_starts_two_ranks_share_one_gpu(covey, recipe, tmp_path):
    # The simulation is slow, so it takes only two small steps.
    job = {"data": SAMPLE, "ranks": 2, "batch_size": 8, "log_every": 1, "stop_at_step": 2}
    on_gpu = on_simulated_gpus(tmp_path, gpus=1)("train", *recipe, out="gpu", status=75, **job)
    assert re.search(r"^device +cuda", on_gpu.stdout, re.MULTILINE), on_gpu
    on_cpu = covey("train", *recipe, out="cpu", device="cpu", status=75, **job)
    gpu, cpu = Run(tmp_path / "gpu", on_gpu), Run(tmp_path / "cpu", on_cpu)
    assert gpu.series("step", "step") == [1, 2]
    assert gpu.series("step", "loss") == pytest.approx(cpu.series("step", "loss"), rel=1e-4)
