"""A script whose Dataset has random transforms, and the processes that it comes to."""

import contextlib
import os
import random
import signal
from pathlib import Path

from harness.processes import last_step, ranks_in, wait_for
from harness.scripts import Python

# It takes the run's folder and the number of ranks.
# Its batches give each of three ranks a part, since a worker with nothing to do is not missed.
NOISY = """
    import random

    class Jitter:
        def __init__(self):
            self.random = np.random.default_rng()

        def __call__(self, x):
            return x + self.random.normal(0, 0.1, x.shape)

    legacy = np.random.RandomState()

    class Noisy:
        x = np.random.default_rng(0).normal(size=(45, 8, 10, 1))
        jitter = Jitter()

        def __len__(self):
            return len(self.x)

        def __getitem__(self, i):
            x = self.x[i, :, :: random.choice([1, -1])] * np.random.uniform(0.8, 1.2)
            return np.float32(self.jitter(x) + legacy.rand()), i % 3

    run = covey.fit(
        "mnist-cnn", Noisy(), validation=Noisy(), epochs={epochs}, batch_size=12, exact=4,
        momentum=0.9, checkpoint_every=3, log_every=1, stall_timeout=5,
        out=sys.argv[1], ranks=int(sys.argv[2]), workers=4 - int(sys.argv[2]),
    )
    print("=", run.fingerprint, run.history[-1]["val_loss"])
"""


def workers_in(cwd: Path) -> list[int]:
    """The process ids of those that a job in a test's own folder has, and of their parents."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            words = (process / "cmdline").read_text().split("\0")[1:2]
            if words and words[0].startswith(f"{cwd}/") and words[0].endswith("/workers.py"):
                found.append(int(process.name))
    return sorted(found)


def outcome(python: Python, script: str, out: str, ranks: int) -> str:
    return python(script, out, str(ranks)).stdout.rpartition("= ")[2]


def kill_once(python: Python, script: str, victim: str, ranks: int, draw: random.Random) -> None:
    """Launches the run in `killed`, and kills the script, a rank or a worker some steps later."""
    run = python.cwd / "killed"
    goal = last_step(run) + draw.randint(2, 6)
    with python.start(script, "killed", str(ranks)) as job:
        wait_for(lambda: last_step(run) >= goal or job.process.poll() is not None, f"step {goal}")
        among = {"script": [job.process.pid], "worker": workers_in(python.cwd)}
        among["rank"] = list(ranks_in(python.cwd).values())
        assert among[victim], job.output()
        os.kill(draw.choice(among[victim]), signal.SIGKILL)
        assert job.wait().status != 0
    wait_for(lambda: not ranks_in(python.cwd) and not workers_in(python.cwd), "all to end")
