"""The examples of Keras with tf.data train, and only once, however the script is started."""

import re

import keras
import numpy as np
import pytest
import tensorflow as tf

from harness import ROOT
from harness.manual import script_in_readme
from harness.scripts import Python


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


def test_the_script_in_the_readme_trains(tmp_path):
    """It is seeded, since two photos to validate on may stop it before it has learnt."""
    tf.random.set_seed(0)
    script = "import keras; keras.utils.set_random_seed(0)\n" + script_in_readme("keras")
    for i, (name, least) in enumerate(5 * [("night", 0), ("day", 128)]):
        pixels = tf.cast(tf.random.uniform((40 + i, 60 - i, 3), least, least + 128), tf.uint8)
        tf.io.write_file(f"{tmp_path}/photos/{name}/{i}.png", tf.io.encode_png(pixels))
    assert "check   passed" in Python(tmp_path)(script).stdout
    model = keras.saving.load_model(tmp_path / "photos.keras")
    day, night = model(np.full((2, 128, 128, 3), [[[[192]]], [[[64]]]]))[:, 0]
    assert day > night
