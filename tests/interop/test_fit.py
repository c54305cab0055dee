"""`covey.fit` leaves in a model what its own framework's training would."""

import re

import pytest

from harness import ROOT
from harness.scripts import Python


@pytest.fixture
def python(tmp_path):
    python = Python(tmp_path)
    python.env["KERAS_BACKEND"] = "torch"
    return python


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


def test_keras_arguments_need_no_tensorflow_but_own_code_does(python):
    python("""
        import keras
        from keras import layers

        def compiled(last=layers.Identity):
            keras.utils.clear_session()
            keras.utils.set_random_seed(0)
            scan, row = keras.Input((6, 5, 2), name="scan"), keras.Input((4,), name="record")
            both = layers.concatenate([layers.Flatten()(layers.Conv2D(2, 3)(scan)), last()(row)])
            kind, age = layers.Dense(3, "softmax", name="kind"), layers.Dense(1, name="age")
            model = keras.Model([scan, row], [kind(both), age(both)])
            losses = ["sparse_categorical_crossentropy", "mae"]
            model.compile("sgd", losses, loss_weights=[1, 0.3], metrics={"age": ["mse"]})
            return model

        draw = np.random.default_rng(0).standard_normal
        x = {"record": draw((50, 4)), "scan": draw((50, 6, 5, 2))}
        y = [np.arange(50) % 3, draw((50, 1))]
        keywords = dict(epochs=2, shuffle=False, validation_split=0.2, sample_weight=draw(50) ** 2)
        ours, theirs = compiled(), compiled()
        history = covey.fit(ours, x, y, **keywords).history
        wanted = theirs.fit(x, y, **keywords).history
        for weights, others in zip(ours.get_weights(), theirs.get_weights()):
            np.testing.assert_allclose(weights, others, atol=2e-5)
        for name in ("loss", "val_loss", "val_kind_loss", "val_age_mse"):
            np.testing.assert_allclose(history[name], wanted[name], rtol=1e-4)

        for last in (lambda: layers.Lambda(keras.ops.tanh), layers.UnitNormalization):
            with np.testing.assert_raises_regex(covey.UsageError, "KERAS_BACKEND=tensorflow"):
                covey.fit(compiled(last), x, y)
    """)


def test_what_keras_files_leave_out_is_refused(python):
    python("""
        import keras

        def model(loss="mse", optimizer="sgd"):
            layers = [keras.layers.Conv2D(2, 3), keras.layers.Flatten(), keras.layers.Dense(1)]
            model = keras.Sequential([keras.Input((5, 4, 1)), *layers])
            model.compile(optimizer, loss)
            return model

        x, y = np.random.default_rng(0).random((8, 5, 4)), np.linspace(0.1, 0.9, 8)
        half_frozen = model()
        half_frozen.layers[0].kernel.trainable = False
        refused = {
            "delta": model(keras.losses.Huber(0.3)),
            "only the kernel": half_frozen,
        }
        for cause, each in refused.items():
            with np.testing.assert_raises_regex(covey.UsageError, cause):
                covey.fit(each, x, y, epochs=1)

        usual = model(keras.losses.Huber(), "adamw")
        run = covey.fit(usual, x, y, epochs=1)
        np.testing.assert_allclose(run.predict(x), usual.predict(x[..., None]), atol=1e-5)
    """)


MODULE = """
        import copy, torch
        from torch import nn

        def assert_same_state(ours, theirs, **tolerances):
            states = [module.state_dict() for module in (ours, theirs)]
            states = [{n: t for n, t in s.items() if "num_batches" not in n} for s in states]
            torch.testing.assert_close(*states, **tolerances)

        torch.manual_seed(0)
"""


def test_a_module_trains_as_in_pytorch_with_what_is_frozen(python):
    python(
        MODULE
        + """
        class Network(nn.Sequential):
            def forward(self, x):
                return super().forward(x * self.gains) * self.temperatures + self.offsets.detach()

        ours = Network(
            nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.Tanh(), nn.Conv2d(4, 4, 1, bias=False),
            nn.BatchNorm2d(4), nn.Tanh(), nn.Flatten(), nn.Linear(96, 5),
        )
        ours.register_buffer("temperatures", torch.rand(5) + 0.5)
        ours.gains = nn.Parameter(torch.rand(2, 1, 1) + 0.5)
        ours.offsets = nn.Parameter(torch.rand(5))
        ours[0].bias.requires_grad = False
        ours[1].eval()
        ours[4].requires_grad_(False)
        theirs = copy.deepcopy(ours)
        x, y = torch.randint(4, (12, 2, 8, 6), dtype=torch.uint8), torch.tensor([1, 2, 4] * 4)

        with np.testing.assert_raises_regex(covey.Error, "NaN"):
            covey.fit(ours, x, y, weight_decay=1e30)
        with np.testing.assert_raises_regex(covey.UsageError, "5 outputs"):
            covey.fit(ours, x, torch.rand(12, 3))
        with np.testing.assert_raises_regex(covey.UsageError, "momentum=None"):
            covey.fit(nn.Sequential(nn.BatchNorm2d(2, momentum=None)), x, y)
        assert_same_state(ours, theirs, rtol=0, atol=0)

        for epochs in (1, 3):
            run = covey.fit(ours, x, y, epochs=epochs, lr=0.1, momentum=0.9, out="run", ranks=2)
        optimizer = torch.optim.SGD(theirs.parameters(), lr=0.1, momentum=0.9)
        for _ in range(3):
            optimizer.zero_grad()
            nn.functional.cross_entropy(theirs(x.float()), y).backward()
            optimizer.step()
        assert_same_state(ours, theirs)
        assert [part.training for part in ours] == [part.training for part in theirs]
        expected = theirs.eval()(x.float()).softmax(dim=1)
        torch.testing.assert_close(torch.from_numpy(run.predict(x)), expected)

        # Dropout stays, even in a module left in eval mode. Maps have their channels first.
        maps = nn.Sequential(nn.Conv1d(2, 3, 3, padding=1), nn.Dropout(0.5)).eval()
        x = torch.randn(16, 2, 20)
        y = maps(x).detach()
        run = covey.fit(maps, x, y, epochs=1, lr=0)
        assert run.history[0]["train_loss"] > 0.5 * y.square().mean()
        torch.testing.assert_close(torch.from_numpy(run.predict(x)), y)
        np.savez("series.npz", x=x, y=y)
        covey.fit(maps, "series.npz", epochs=1)
        assert not torch.equal(maps(x), y)
        """
    )


def test_the_pytorch_example_learns(python, digits):
    result = python(ROOT / "examples/pytorch_mnist.py", digits)
    assert float(re.findall(r"test accuracy of ([\d.]+)", result.stdout)[0]) > 90
