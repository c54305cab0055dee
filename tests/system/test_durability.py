"""Whatever befalls a job or its disk, the run folder stays sound."""

import contextlib
import fcntl
import os
import random
import signal
import sys
import time

from harness.launch import BIN, Launched
from harness.processes import ENDLESS, last_step, ranks_in, wait_for, wait_for_step
from harness.recipe import Trainer
from harness.runs import assert_identical

KILLS = int(os.environ.get("COVEY_KILLS", "12"))
STOPPED = 75
# Asks the kernel for a SIGKILL at the first event of a kind in a folder, and becomes the rest of
# the command. The signal comes within the call that causes the event, however fast the machine is.
KILLED_BY_EVENT = """import fcntl, os, signal, sys
folder, event, *command = sys.argv[1:]
os.makedirs(folder, exist_ok=True)
watch = os.open(folder, os.O_RDONLY)
os.set_inheritable(watch, True)
fcntl.fcntl(watch, fcntl.F_SETSIG, signal.SIGKILL)
fcntl.fcntl(watch, fcntl.F_NOTIFY, int(event))
os.execv(command[0], command)"""


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_found_no_damage(output):
    assert "covey: error" not in output
    assert "trying the checkpoint before" not in output


def kill_inside_a_save(data, folder, *, written, **options):
    """Launches ranks that die once a checkpoint's file is created, or once it is written."""
    checkpoints, event = folder / "checkpoints", fcntl.DN_MODIFY if written else fcntl.DN_CREATE
    mpirun = [str(BIN / "mpirun"), "-n", str(options["ranks"])]
    doomed = [*mpirun, sys.executable, "-I", "-c", KILLED_BY_EVENT, str(checkpoints), str(event)]
    earlier = set(checkpoints.glob("*.partial"))
    result = Trainer(Launched(folder.parent, doomed), data)(
        folder.name, status=None, **options
    ).result
    assert_found_no_damage(result.output)
    wait_for(lambda: not ranks_in(folder.parent), "the ranks to end")
    torn = set(checkpoints.glob("*.partial")) - earlier
    assert [file.stat().st_size > 0 for file in torn] == [written], result


def test_kills_at_random_moments_and_inside_saves_lose_nothing(train, data, tmp_path):
    # Each launch may take only its part of the run, so that none can finish it early.
    options = {"ranks": 2, "epochs": KILLS + 1, "steps_per_epoch": 40, "checkpoint_every": 1}
    folder, moments = tmp_path / "run", random.Random(0)
    for kill in range(KILLS):
        part = options | {"stop_at_step": 40 * (kill + 1)}
        if kill % 2 == 0:
            kill_inside_a_save(data, folder, written=kill % 4 == 2, **part)
        with train.start(**part) as job:
            if kill % 4:
                wait_for_step(folder, min(last_step(folder) + 1, 40 * kill + 1))
            time.sleep(moments.uniform(0, 0.02 if kill % 4 else 0.2))
            wait_for(lambda: len(ranks_in(tmp_path)) == 2 or job.process.poll(), "both ranks")
            for rank in ranks_in(tmp_path).values():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(rank, signal.SIGKILL)
            assert_found_no_damage(job.wait().output)
        wait_for(lambda: not ranks_in(tmp_path), "the ranks to end")

    run, whole = (train(out, **options | {"checkpoint_every": None}) for out in ("run", "whole"))
    assert_identical(run.weights, whole.weights)
    assert run.events("step") == whole.events("step")
    assert run.series("epoch", "val_loss") == whole.series("epoch", "val_loss")
    assert not list(folder.rglob("*.partial"))


def test_a_full_disk_is_named_and_keeps_the_last_checkpoint(
    train, baseline, data, tmp_path, private_mounts
):
    size = 4 * baseline.checkpoints[20].stat().st_size
    script = """mkdir disk && mount -t tmpfs -o size="$0" none disk && "$@"
        status=$?; cp -r disk/run .; exit $status"""
    on_small_disk = Trainer(
        Launched(tmp_path, [*private_mounts, "sh", "-c", script, str(size)]), data
    )
    message = on_small_disk("disk/run", checkpoint_every=1, keep=100, status=1).result.error
    assert "disk/run/" in message
    assert "No space left on device" in message

    continued = train()
    assert "continuing" in continued.result.stdout
    assert "trying the checkpoint before" not in continued.result.stderr
    assert_identical(continued.weights, baseline.weights)


def test_nothing_needs_a_file_lock(covey, train, baseline, data):
    stopped = train(stop_at_step=7, status=STOPPED)
    with contextlib.ExitStack() as stack:
        for path in (data, stopped.path, *stopped.path.rglob("*")):
            descriptor = os.open(path, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        assert_identical(train(ranks=1).weights, baseline.weights)


def test_a_second_job_is_refused_even_with_overwrite(train, tmp_path):
    with train.start(**ENDLESS) as first:
        wait_for_step(tmp_path / "run")
        second = train(overwrite=True, ranks=2, status=2)
        assert f"in use by process {first.process.pid}" in second.result.error
        wait_for_step(second.path, last_step(second.path) + 10)


def test_a_dead_owner_on_this_host_is_not_waited_for(train, tmp_path):
    with train.start(**ENDLESS) as first:
        wait_for_step(tmp_path / "run")
        first.process.kill()
        first.wait()
    assert "waiting" not in train(overwrite=True).result.output


def test_an_owner_that_lost_the_folder_writes_nothing(train, baseline, tmp_path):
    with train.start(checkpoint_every=1, **ENDLESS) as first:
        wait_for_step(tmp_path / "run")
        first.process.send_signal(signal.SIGSTOP)
        second = train(overwrite=True)
        assert "waiting" in second.result.stderr
        before = contents(second.path)
        first.process.send_signal(signal.SIGCONT)
        result = first.wait()
    assert result.status == 1
    assert "no longer holds" in result.error
    assert contents(second.path) == before
    assert_identical(second.weights, baseline.weights)
