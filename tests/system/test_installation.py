"""The archive works wherever it is unpacked, with the checkout gone."""

import os
import subprocess

from harness import ROOT
from harness.launch import BIN, LOOPBACK, Job, flags
from harness.runs import assert_close, read_weights

# Mounts an empty folder over each argument before "--", then runs the rest.
HIDE = 'while [ "$1" != -- ]; do mount -t tmpfs none "$1" || exit; shift; done; shift; exec "$@"'


def test_the_archive_trains_on_two_ranks_without_the_checkout(
    train, baseline, tmp_path, private_mounts
):
    archive, home = tmp_path / "covey.tar.xz", tmp_path / "some where"
    # The fastest compression gives a larger archive than the default does.
    env = os.environ | {"XZ_OPT": "-T0 -1", "COVEY_BUILD": str(BIN.parent)}
    subprocess.run([ROOT / "scripts" / "archive.sh", archive], env=env, check=True, timeout=300)
    assert archive.stat().st_size < 50e6
    home.mkdir()
    subprocess.run(["tar", "-xf", archive, "-C", home], check=True)

    model = tmp_path / "model.toml"
    model.write_text(train.options["model"].read_text())
    hidden = ["sh", "-c", HIDE, "sh", str((ROOT / ".env").resolve()), str(ROOT), "--"]
    programs = [str(home / "covey/bin/mpirun"), "-n", "2", str(home / "covey/bin/covey")]
    arguments = ["train", *flags(train.options | {"model": model, "out": "run"})]
    bare = {"PATH": "/usr/bin:/bin"} | LOOPBACK
    with Job([*private_mounts, *hidden, *programs, *arguments], tmp_path, bare) as job:
        result = job.wait()
    assert result.status == 0, result
    assert "2 ranks" in result.stdout
    assert_close(read_weights(tmp_path / "run" / "model.h5"), baseline.weights)
