"""Kills the ranks, the workers and the script of a run on a Dataset with random transforms.

It must end with the bits that undisturbed runs have on 1, 2 and 3 ranks.
"""

import argparse
import random
import tempfile
from pathlib import Path

from harness.feeding import NOISY, kill_once, outcome
from harness.scripts import Python


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    draw, script = random.Random(arguments.seed), NOISY.format(epochs=10 * arguments.kills)
    with tempfile.TemporaryDirectory() as folder:
        python = Python(Path(folder))
        outcomes = {outcome(python, script, f"on-{ranks}", ranks) for ranks in (1, 2, 3)}
        for kill in range(arguments.kills):
            victim, ranks = ("rank", "worker", "script")[kill % 3], draw.randint(1, 3)
            kill_once(python, script, victim, ranks, draw)
            print(f"kill {kill + 1}: a {victim}, on {ranks} ranks", flush=True)
        outcomes.add(outcome(python, script, "killed", 2))
    assert len(outcomes) == 1, outcomes
    print("all runs have the fingerprint and the validation loss", *outcomes, end="")


if __name__ == "__main__":
    main()
