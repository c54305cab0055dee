"""`covey.fit` leaves in a model what its own framework's training would."""

import re

import numpy as np
import pytest

from harness import ROOT, lacking
from harness.data import samples
from harness.scripts import Python
from harness.slurm import running_cluster, why_no_cluster


@pytest.fixture
def python(tmp_path):
    python = Python(tmp_path)
    python.env["KERAS_BACKEND"] = "torch"
    return python


@pytest.fixture
def digits(tmp_path):
    """As Keras's mnist.npz has them, but with only three of the ten labels."""
    (x, y), (x_test, y_test) = (samples(count, count, (28, 28, 1)) for count in (256, 32))
    splits = {"x_train": x[..., 0], "y_train": y, "x_test": x_test[..., 0], "y_test": y_test}
    np.savez(tmp_path / "digits.npz", **splits)
    return "digits.npz"


def test_a_keras_model_trains_continues_and_survives_a_failure(python):
    python(f"""
        sys.path.append({str(ROOT / "tests/interop")!r})
        from keras_models import built, keras, regularized

        def compiled():
            model = built(lambda: regularized(5))
            model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy")
            return model

        def flat(model):
            return np.concatenate([weights.ravel() for weights in model.get_weights()])

        x = np.random.default_rng(0).integers(4, size=(12, 8, 6, 2), dtype=np.uint8)
        y = np.array([1, 2, 4] * 4)
        ours, theirs = compiled(), compiled()
        batches = dict(batch_size=5, shuffle=False)
        for epochs in (1, 3):
            run = covey.fit(ours, x, y, epochs=epochs, out="run", ranks=2, **batches)
        theirs.fit(x, y, epochs=3, **batches)
        np.testing.assert_allclose(flat(ours), flat(theirs), atol=2e-5)
        np.testing.assert_allclose(run.predict(x), theirs.predict(x), atol=2e-5)

        before = flat(theirs)
        with np.testing.assert_raises_regex(covey.Error, "NaN"):
            covey.fit(theirs, x, y, optimizer="sgd", lr=1e30)
        assert np.array_equal(flat(theirs), before)
        covey.fit(theirs, x, y, epochs=1)
        assert not np.array_equal(flat(theirs), before)
    """)


def test_the_keras_example_trains_once_under_srun(python, digits, covey, tmp_path):
    if reason := why_no_cluster():
        lacking(f"no Slurm cluster for the tests: {reason}")
    with running_cluster() as cluster:
        python.launcher = [*cluster.prefix, "srun", "--nodes=3"]
        python.env = Python(tmp_path, env=cluster.env | {"KERAS_BACKEND": "torch"}).env
        result = python(ROOT / "examples/keras_mnist.py", digits, deadline=300)
    assert result.stdout.count("3 ranks on 3 nodes") == result.stdout.count("epoch 3/3  train") == 1
    (run,) = (tmp_path / "runs").iterdir()
    expected = covey("eval", run, data=digits, pixel_scale=255, json=True).json["loss"]
    losses = [float(loss) for loss in re.findall(r"test loss of ([\d.]+)", result.stdout)]
    assert losses == pytest.approx([expected] * 3, rel=1e-4)
    assert expected < 0.5 * np.log(10)
