"""A run that waits for its script's callbacks neither hangs nor loses its place."""

import json
import os
import signal

import numpy as np
import pytest

from harness.data import samples
from harness.processes import ranks_in, wait_for, wait_for_text
from harness.scripts import Python

SCRIPT = """
    import time
    def callback(epoch):
        print("called", epoch["epoch"], file=open("calls.txt", "a"), flush=True)
        if epoch["epoch"] == 2:
            {}
        epoch.state["count"] = epoch.state.get("count", 0) + 1
        epoch.lr = 0.1 / epoch.state["count"]
    x, y = np.load("arrays.npz").values()
    options = dict(epochs=4, batch_size=8, exact=True, stall_timeout=1, callbacks=[callback])
    print(covey.fit("mlp", x, y, out=sys.argv[1], ranks=int(sys.argv[2]), **options).fingerprint)
"""


@pytest.fixture
def python(tmp_path):
    np.savez(tmp_path / "arrays.npz", **samples(24)._asdict())
    return Python(tmp_path)


def calls_in(folder):
    return [int(line.split()[1]) for line in (folder / "calls.txt").read_text().splitlines()]


def fingerprint(python, out):
    return python(SCRIPT.format("pass"), out, "1").stdout.split()[-1]


@pytest.mark.parametrize("ranks", ["1", "2"])
def test_the_job_saves_and_ends_when_the_script_dies(python, tmp_path, ranks):
    python(SCRIPT.format("os.kill(os.getpid(), 9)"), "run", ranks, status=-signal.SIGKILL)
    wait_for(lambda: not ranks_in(tmp_path), "the ranks to end")
    assert (tmp_path / "run/checkpoints/step-6.h5").exists()
    continued = fingerprint(python, "run")
    assert calls_in(tmp_path) == [1, 2, 2, 3, 4]
    assert continued == fingerprint(python, "whole")


def test_a_slow_callback_outlasts_the_watchdog_and_a_signal_waits_for_it(python, tmp_path):
    slow = "time.sleep(2); print('slept', file=open('slept.txt', 'w'), flush=True); time.sleep(1)"
    (tmp_path / "slept.txt").touch()
    with python.start(SCRIPT.format(slow), "run", "2") as job:
        wait_for_text(tmp_path / "slept.txt", "slept")
        os.kill(job.process.pid, signal.SIGTERM)
        assert job.wait().status == 75
    fingerprint(python, "run")
    assert calls_in(tmp_path) == [1, 2, 3, 4]


def test_a_notebook_gets_a_live_bar(python):
    result = python("""
        import time, types
        shown = []
        def display(forms, raw, display_id=None):
            shown.append(forms["text/html"])
            return types.SimpleNamespace(update=display)
        shell = types.SimpleNamespace(kernel=None)
        sys.modules["IPython"] = types.SimpleNamespace(get_ipython=lambda: shell)
        sys.modules["IPython.display"] = types.SimpleNamespace(display=display)
        x, y = np.load("arrays.npz").values()
        def slowly(epoch):
            print(epoch)
            time.sleep(0.2)  # since the bar is drawn ten times a second
        covey.fit("mlp", x, y, epochs=2, batch_size=8, ranks=1, callbacks=[slowly])
        print(json.dumps(shown))
    """)
    *log, last = result.stdout.split("\n")[:-1]
    *bars, at_the_end = json.loads(last)
    assert any('<progress value="4" max="6">' in bar for bar in bars)
    assert at_the_end == ""
    assert sum(line.startswith(("epoch ", "{'epoch': ")) for line in log) == 4
    assert "\x1b" not in result.stdout
