"""The example of Keras with tf.data trains once, however the script is started."""

import re

import numpy as np
import pytest

from harness import ROOT, lacking
from harness.data import samples
from harness.scripts import Python
from harness.slurm import running_cluster, why_no_cluster


@pytest.fixture
def digits(tmp_path):
    """As Keras's mnist.npz has them, but with only three of the ten labels."""
    (x, y), (x_test, y_test) = (samples(count, count, (28, 28, 1)) for count in (256, 32))
    splits = {"x_train": x[..., 0], "y_train": y, "x_test": x_test[..., 0], "y_test": y_test}
    np.savez(tmp_path / "digits.npz", **splits)
    return "digits.npz"


@pytest.fixture(scope="module")
def cluster():
    if reason := why_no_cluster():
        lacking(f"no Slurm cluster for the tests: {reason}")
    with running_cluster() as cluster:
        yield cluster


@pytest.mark.parametrize(
    ("launcher", "scripts"), [("salloc", 1), ("srun", 3), ("srun --mpi=pmix", 3)]
)
def test_the_keras_example_trains_once_on_slurm(
    cluster, digits, covey, tmp_path, launcher, scripts
):
    python = Python(tmp_path, env=cluster.env)
    python.launcher = [*cluster.prefix, *launcher.split(), "--nodes=3"]
    result = python(ROOT / "examples/keras_mnist.py", digits, deadline=300)
    assert result.stdout.count("3 ranks on 3 nodes") == result.stdout.count("epoch 3/3  train") == 1
    (run,) = (tmp_path / "runs").iterdir()
    expected = covey("eval", run, data=digits, pixel_scale=255, json=True).json["loss"]
    losses = [float(loss) for loss in re.findall(r"test loss of ([\d.]+)", result.stdout)]
    assert losses == pytest.approx([expected] * scripts, rel=1e-4)
    assert expected < 0.5 * np.log(10)
