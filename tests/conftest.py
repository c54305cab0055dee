import fcntl
import subprocess

import numpy as np
import pytest

from harness import lacking
from harness.data import samples, standard_splits, write_hdf5
from harness.launch import BIN, Covey
from harness.recipe import Trainer
from harness.slurm import running_cluster, why_no_cluster


def pytest_sessionstart():
    if not (BIN / "covey").exists():
        raise pytest.UsageError(f"{BIN} has no covey: run scripts/build.sh, or set COVEY_BIN")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Tests run side by side, but one that is marked `alone` has the machine to itself."""
    with (BIN / "covey").open("rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if item.get_closest_marker("alone") else fcntl.LOCK_SH)
        return (yield)


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """The standard splits in a canonical file."""
    return write_hdf5(tmp_path_factory.mktemp("data") / "bands.h5", standard_splits())


@pytest.fixture
def digits(tmp_path):
    """As Keras's mnist.npz has them, but with only three of the ten labels."""
    (x, y), (x_test, y_test) = (samples(count, count, (28, 28, 1)) for count in (256, 32))
    splits = {"x_train": x[..., 0], "y_train": y, "x_test": x_test[..., 0], "y_test": y_test}
    np.savez(tmp_path / "digits.npz", **splits)
    return "digits.npz"


@pytest.fixture
def covey(tmp_path):
    return Covey(tmp_path)


@pytest.fixture
def train(covey, data):
    return Trainer(covey, data)


@pytest.fixture(scope="session")
def baseline(tmp_path_factory, data):
    """The finished run of `train()` with nothing changed. Tests share it, so they only read it."""
    return Trainer(Covey(tmp_path_factory.mktemp("baseline")), data)()


@pytest.fixture(scope="session")
def private_mounts():
    """What goes before a command that is to mount file systems for itself alone."""
    command = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*command, "true"], capture_output=True).returncode:
        lacking("user namespaces are not allowed")
    return command


@pytest.fixture(scope="session")
def shared_cluster():
    if reason := why_no_cluster():
        lacking(f"no Slurm cluster for the tests: {reason}")
    with running_cluster() as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    """Three idle nodes, n1 to n3, with four CPUs each."""
    yield shared_cluster
    shared_cluster.clear()
