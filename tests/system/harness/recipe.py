"""The training job that tests start from, changing only the options that they are about."""

from pathlib import Path
from typing import Any

from harness import ROOT
from harness.launch import Covey, Job
from harness.runs import Run

MODELS = ROOT / "tests" / "fixtures" / "models"


class Trainer:
    """20 steps in 4 epochs that use every source of randomness and keep optimiser state."""

    def __init__(self, covey: Covey, data: Path) -> None:
        self.covey = covey
        self.options: dict[str, Any] = {
            "model": MODELS / "smooth.toml",
            "data": data,
            "epochs": 4,
            "batch_size": 8,
            "lr": 0.02,
            "momentum": 0.9,
            "schedule": "cosine",
            "augment": "flip,crop,erase",
            "seed": 5,
            "threads": 1,
            "log_every": 1,
        }

    def __call__(self, out: str = "run", **changes: Any) -> Run:
        """Takes what `Covey` takes; None drops an option. The same `out` again continues."""
        result = self.covey("train", out=out, **(self.options | changes))
        return Run(self.covey.cwd / out, result)

    def start(self, out: str = "run", **changes: Any) -> Job:
        """The same job, left running."""
        return self.covey.start("train", out=out, **(self.options | changes))
