"""Builds the program and puts it into the wheel, for scripts/wheel.sh and for pip alike."""

import os
import platform
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# The C++ API is left out: it needs links, which a wheel cannot hold.
CARRIED = ("bin/covey", "bin/mpirun", "lib/covey", "share/covey")


class WheelHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # pip isolates this process by PYTHONPATH, which would hide its packages from conda.
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        self.stage = tempfile.TemporaryDirectory()
        script = Path(self.root, "scripts", "install.sh")
        subprocess.run([script, self.stage.name], env=environment, check=True)
        for part in CARRIED:
            build_data["force_include"][f"{self.stage.name}/{part}"] = f"covey/installation/{part}"
        # The program is built against glibc 2.28, and nothing in it depends on Python's version.
        build_data["tag"] = f"py3-none-manylinux_2_28_{platform.machine()}"
        build_data["pure_python"] = False

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.stage.cleanup()
