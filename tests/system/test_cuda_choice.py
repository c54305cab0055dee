"""Which CUDA the set-up fetches, and which plug-in a node loads."""

import os
import shutil
import subprocess

import pytest

from harness import ROOT
from harness.gpu import needs_cuda_build
from harness.launch import BIN, Job


@pytest.mark.parametrize(
    ("driver", "variables", "fetched"),
    [
        ("550.54.15", {}, "12"),
        ("580.65.06", {}, "13"),
        ("470.57.02", {}, ""),
        (None, {}, ""),
        (None, {"COVEY_CUDA": "12"}, "12"),
        (None, {"COVEY_CUDA": "12,13"}, "13 12"),
        ("580.65.06", {"COVEY_CUDA": "OFF"}, ""),
        ("580.65.06", {"CUDAToolkit_ROOT": "/opt/cuda"}, ""),
    ],
)
def test_the_set_up_goes_by_the_driver(tmp_path, driver, variables, fetched):
    if driver:
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho {driver}; echo {driver}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
    command = [shutil.which("bash"), "-ec", 'source "$0"; cuda_to_fetch', ROOT / "scripts/cuda.sh"]
    answer = subprocess.check_output(command, env={"PATH": tmp_path} | variables, text=True)
    assert answer.strip() == fetched


@pytest.mark.parametrize(("version", "plugin"), [(12040, "cuda-12.so"), (13000, "cuda.so")])
def test_a_node_loads_the_plug_in_for_its_driver(covey, tmp_path, version, plugin):
    for folder in ("bin", "lib/covey"):
        (tmp_path / folder).mkdir(parents=True)
    shutil.copy(BIN / "covey", tmp_path / "bin")
    for name in ("libcovey-cuda.so", "libcovey-cuda-12.so"):
        (tmp_path / "lib/covey" / name).touch()  # the message will say which it tried first
    source = f"int cuDriverGetVersion(int* version) {{ *version = {version}; return 0; }}"
    compiler = [ROOT / ".env/bin/gcc", "-shared", "-xc", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(compiler, input=source, text=True, check=True)
    env = covey.env | {"LD_LIBRARY_PATH": os.fspath(tmp_path)}
    with Job([str(tmp_path / "bin/covey"), "doctor", "--json"], tmp_path, env) as job:
        assert f"libcovey-{plugin}" in job.wait().json["gpu"]


@needs_cuda_build
def test_each_plugin_finds_its_libraries():
    plugins = list((BIN.parent / "lib" / "covey").glob("libcovey-cuda*.so"))
    assert plugins
    for plugin in plugins:
        assert "not found" not in subprocess.check_output(["ldd", plugin], text=True)
