"""Keras's models predict and train as they do in Keras, and load back into it."""

import numpy as np
import onnxruntime
import pytest

from harness import ROOT
from harness.runs import assert_close, read_weights
from harness.scripts import Python
from keras_models import MODELS, built, keras, layers, regularized, two_heads

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")
optimizers, losses = keras.optimizers, keras.losses
OF_KERAS_2 = ROOT / "tests" / "fixtures" / "keras"
LAYOUTS = {2: "nc", 3: "nlc", 4: "nhwc", 5: "ndhwc"}


def data_for(model, folder, count=12):
    random = np.random.default_rng(1)
    x = random.normal(size=(count, *model.input_shape[1:])).astype(np.float32)
    shape = (count, *model.output_shape[1:-1])
    y = random.permutation(np.prod(shape)).reshape(shape) % 3
    np.savez(folder / "data.npz", x=x, y=y)
    return x, y


def weights_of(model):
    return {f"{i} {variable.name}": variable.numpy() for i, variable in enumerate(model.weights)}


def assert_moved_alike(actual, expected, start):
    """Compares the changes, which are far smaller than the weights."""
    moved = [name for name in start if not np.array_equal(start[name], expected[name])]
    assert_close(*({n: end[n] - start[n] for n in moved} for end in (actual, expected)), 2e-3)
    assert all(np.array_equal(actual[name], start[name]) for name in start.keys() - moved)


def train_in_both(covey, model, x, y, file="model.keras", epochs=1, **options):
    start = weights_of(model)
    model.save(covey.cwd / file)
    options |= {"epochs": epochs, "batch_size": 5, "no_shuffle": True}
    if not isinstance(x, list):
        options.setdefault("layout", LAYOUTS[x.ndim])
    covey("train", model=file, data="data.npz", out="run", **options)
    (covey.cwd / file).unlink()
    covey("export", "run", out="trained.keras")
    weights = options.get("class_weights")
    weights = weights and dict(enumerate(map(float, weights.split(","))))
    model.fit(x, y, epochs=epochs, batch_size=5, shuffle=False, verbose=0, class_weight=weights)
    loaded = keras.saving.load_model(covey.cwd / "trained.keras")
    assert_moved_alike(weights_of(loaded), weights_of(model), start)


@pytest.mark.parametrize(
    ("name", "ending"),
    [(name, "keras") for name in MODELS]
    + [(name, "h5") for name in MODELS if name not in ("channels_first", "operations", "warps")],
)
def test_every_layer_predicts_and_trains_as_in_keras(covey, tmp_path, name, ending):
    model = built(MODELS[name])
    gives_logits = name in ("merging", "flat")
    model.compile(optimizers.SGD(0.05), losses.CategoricalCrossentropy(gives_logits))
    x, y = data_for(model, tmp_path)
    model.save(tmp_path / f"model.{ending}")
    layout = "nchw" if name == "channels_first" else LAYOUTS[x.ndim]
    covey("predict", f"model.{ending}", data="data.npz", out="p.npy", layout=layout)
    expected = model.predict(x, verbose=0)
    if gives_logits:
        expected = np.exp(expected) / np.exp(expected).sum(axis=1, keepdims=True)
    expected = expected.argmax(axis=-1) if name == "nested" else expected
    np.testing.assert_allclose(np.load(tmp_path / "p.npy"), expected, atol=1e-5)
    train_in_both(covey, model, x, np.eye(3)[y], f"model.{ending}", layout=layout)


def test_each_output_has_its_compiled_loss_and_weight(covey, tmp_path):
    model, random = built(two_heads), np.random.default_rng(1)
    losses = {"age": "mae", "kind": "sparse_categorical_crossentropy"}
    model.compile(optimizers.SGD(0.05), losses, loss_weights={"age": 0.3, "kind": 2})
    x = [random.normal(size=(12, *shape)).astype("f") for shape in ((6, 5, 2), (4,))]
    x.append(random.integers(7, size=(12, 3)))
    y = [np.arange(12) % 3, random.normal(size=(12, 2)).astype("f")]
    np.savez(tmp_path / "data.npz", image=x[0], table=x[1], words=x[2], kind=y[0], age=y[1])
    train_in_both(covey, model, x, y, ranks=2)


def test_random_layers_have_the_distributions_of_keras(covey, tmp_path):
    """A batch norm without momentum keeps each value's mean and variance over the one batch."""
    count, image = 2000, np.random.default_rng(0).uniform(0, 1, (5, 4, 2)).astype("f")
    random = [
        layers.GaussianNoise(0.3),
        layers.GaussianDropout(0.3),
        layers.AlphaDropout(0.3),
        layers.Dropout(0.3, noise_shape=(None, 5, 1, None)),
        layers.RandomFlip("horizontal"),
        layers.RandomFlip(),
        layers.RandomRotation(0.1),
        layers.RandomTranslation(0.3, (0, 0.4)),
        layers.RandomZoom((-0.5, 0.2)),
        layers.RandomContrast((0.6, 0.9), (0, 1)),
        layers.RandomBrightness(0.4, (0, 1)),
    ]
    inputs, norm = keras.Input(image.shape), layers.BatchNormalization(momentum=0, name="norm")
    parts = [layer(inputs) for layer in random]
    parts.append(keras.ops.mean(parts[3], axis=2))  # which shows what is dropped together
    values = layers.Concatenate()([layers.Flatten()(part) for part in parts])
    keras.Model(inputs, layers.Dense(2)(norm(values))).save(tmp_path / "model.keras")
    x = np.tile(image, (count, 1, 1, 1))
    np.savez(tmp_path / "data.npz", x=x, y=np.arange(count) % 2)
    options = {"epochs": 1, "batch_size": count, "layout": "nhwc", "ranks": 2}
    covey("train", model="model.keras", data="data.npz", out="run", **options)
    found = read_weights(tmp_path / "run/model.h5", "weights/norm")

    keras.utils.set_random_seed(0)
    drawn = [np.asarray(layer(x, training=True)) for layer in random]
    drawn.append(drawn[3].mean(axis=2))
    mean, deviation = (
        np.concatenate([f(d, axis=0).ravel() for d in drawn]) for f in (np.mean, np.std)
    )
    assert np.all(abs(found["moving_mean"] - mean) <= 0.15 * deviation + 1e-4)
    np.testing.assert_allclose(np.sqrt(found["moving_variance"]), deviation, rtol=0.15, atol=2e-3)


def test_random_layers_take_any_size_and_leave_the_export(covey, tmp_path):
    random = [layers.RandomFlip(), layers.RandomRotation(0.1), layers.GaussianNoise(0.1)]
    rest = [layers.Conv2D(4, 3), layers.GlobalMaxPooling2D(), layers.Dense(3)]
    keras.Sequential([keras.Input((None, None, 2)), *random, *rest]).save(tmp_path / "model.keras")
    x, _ = data_for(regularized(), tmp_path)
    covey("train", model="model.keras", data="data.npz", out="run", epochs=1, layout="nhwc")
    for ending in ("keras", "onnx"):
        covey("export", "run", out=f"trained.{ending}")
    session = onnxruntime.InferenceSession(tmp_path / "trained.onnx")
    (logits,) = session.run(None, {session.get_inputs()[0].name: x.transpose(0, 3, 1, 2)})
    expected = keras.saving.load_model(tmp_path / "trained.keras").predict(x)
    np.testing.assert_allclose(logits, expected, atol=1e-5)


def test_tokens_and_maps_of_open_size_take_any(covey, tmp_path):
    inputs = keras.Input((None, None, 2))
    x = layers.Conv2D(4, 2)(inputs)
    x = layers.Multiply()([x, layers.Dense(4, "sigmoid")(keras.ops.mean(x, (1, 2)))])
    rows = keras.ops.max(layers.Permute((2, 1, 3))(layers.PReLU(shared_axes=(1, 2))(x)), 1)
    tokens = layers.LayerNormalization()(layers.Reshape((-1, 4))(x))
    x = layers.Attention()([layers.MultiHeadAttention(2, 3)(tokens, rows), rows])
    model = keras.Model(inputs, layers.Dense(3, "softmax")(layers.GlobalMaxPooling1D()(x)))
    model.save(tmp_path / "model.keras")
    x, _ = data_for(regularized(), tmp_path)
    covey("predict", "model.keras", data="data.npz", out="p.npy", layout="nhwc")
    np.testing.assert_allclose(np.load(tmp_path / "p.npy"), model.predict(x), atol=1e-5)


@pytest.mark.parametrize(
    "mix",
    [
        lambda x: x - keras.ops.mean(x, axis=0),
        lambda x: x + keras.ops.sum(x, axis=1),
        lambda x: keras.ops.reshape(x, (-1, 2)),
        lambda x: keras.ops.einsum("ac,bc->ab", x, x),
        lambda x: x[1:, :],
        lambda x: x[:5, :],
    ],
)
def test_operations_across_the_batch_are_refused(covey, tmp_path, mix):
    inputs = keras.Input((4,))
    keras.Model(inputs, mix(layers.Dense(4)(inputs))).save(tmp_path / "model.keras")
    assert "cannot take the layer" in covey("summary", model="model.keras", status=2).error


# A large epsilon shows where it is added.
@pytest.mark.parametrize(
    ("optimizer", "ranks"),
    [
        (lambda: optimizers.SGD(0.05, momentum=0.9, nesterov=True, global_clipnorm=0.5), 3),
        (lambda: optimizers.SGD(0.05, momentum=0.5, clipvalue=0.05, weight_decay=0.1), 1),
        (lambda: "adam", 1),
        (lambda: optimizers.AdamW(0.01, 0.2, 0.8, 0.9, epsilon=0.01, clipnorm=0.3), 2),
        (lambda: "rmsprop", 1),
        (lambda: optimizers.RMSprop(0.01, rho=0.8, momentum=0.7, epsilon=0.01), 2),
    ],
)
def test_it_ends_where_fit_ends(covey, tmp_path, optimizer, ranks):
    model = built(regularized)
    model.compile(optimizer(), "sparse_categorical_crossentropy")
    train_in_both(covey, model, *data_for(model, tmp_path), epochs=3, ranks=ranks)


def test_a_momentum_keeps_the_rates_of_its_steps(covey, tmp_path):
    model = built(regularized)
    model.compile(optimizers.SGD(0.1, momentum=0.9), "sparse_categorical_crossentropy")
    start, (x, y) = weights_of(model), data_for(model, tmp_path)
    model.save(tmp_path / "model.keras")
    covey("train", model="model.keras", data="data.npz", out="run", epochs=3, warmup_steps=3)
    covey("export", "run", out="trained.keras")
    warmup = keras.callbacks.LearningRateScheduler(lambda epoch: 0.1 * (epoch + 1) / 3)
    model.fit(x, y, epochs=3, callbacks=[warmup], verbose=0)
    loaded = keras.saving.load_model(tmp_path / "trained.keras")
    assert_moved_alike(weights_of(loaded), weights_of(model), start)


@pytest.mark.parametrize(
    ("loss", "outputs", "activation", "targets"),
    [
        (lambda: losses.CategoricalCrossentropy(label_smoothing=0.2), 3, "softmax", np.eye(3)),
        (lambda: "binary_crossentropy", 1, "sigmoid", np.array([0, 1, 1])),
        (lambda: losses.mean_squared_error, 2, "sigmoid", np.arange(6).reshape(3, 2) / 7),
        (lambda: ["mae"], 1, None, np.array([[-2.5], [0.5], [3.0]])),
    ],
)
def test_the_compiled_loss_is_the_default(covey, tmp_path, loss, outputs, activation, targets):
    model = built(lambda: regularized(outputs, activation))
    model.compile(optimizers.SGD(0.05), loss())
    x, y = data_for(model, tmp_path)
    np.savez(tmp_path / "data.npz", x=x, y=targets[y])
    train_in_both(covey, model, x, targets[y])


@pytest.mark.parametrize(("weights", "file"), [([0.1], "model.keras"), (2.5, "model.h5")])
def test_the_loss_has_its_weight_and_the_regularisers_do_not(covey, tmp_path, weights, file):
    model = built(regularized)
    model.compile(optimizers.SGD(0.05), "sparse_categorical_crossentropy", loss_weights=weights)
    train_in_both(covey, model, *data_for(model, tmp_path), file)


@pytest.mark.parametrize(
    ("loss", "targets", "weights"),
    [
        (losses.CategoricalCrossentropy, np.eye(3), "0.5,9,2"),
        (losses.CategoricalCrossentropy, np.eye(3) * 0.7 + 0.1, "0.5,9,2"),
        (losses.BinaryCrossentropy, np.array([[0], [1], [1]]), "0.5,4"),
        (losses.BinaryCrossentropy, np.array([[0, 1, 1], [1, 1, 0], [0, 0, 1]]), "0.5,9,2"),
    ],
    ids=["classes", "soft", "one-output", "labels"],
)
def test_class_weights_weigh_samples_as_in_keras(covey, tmp_path, loss, targets, weights):
    ending = "sigmoid" if loss is losses.BinaryCrossentropy else "softmax"
    model = built(lambda: regularized(targets.shape[1], ending))
    model.compile(optimizers.SGD(0.05), loss(label_smoothing=0.2))
    x, y = data_for(model, tmp_path)
    np.savez(tmp_path / "data.npz", x=x, y=targets[y])
    train_in_both(covey, model, x, targets[y], class_weights=weights, ranks=2)


def test_another_head_and_size_go_back_to_keras(covey, tmp_path):
    stem = keras.Sequential([keras.Input((8, 8, 2)), layers.Conv2D(4, 3, name="conv")], name="stem")
    head = [layers.GlobalAveragePooling2D(), layers.Dense(7, "softmax")]
    keras.Sequential([keras.Input((8, 8, 2)), stem, *head]).save(tmp_path / "model.keras")
    x, _ = data_for(regularized(), tmp_path)
    options = {"freeze": "stem", "mean": 1, "layout": "nhwc"}
    result = covey("train", model="model.keras", data="data.npz", out="run", **options)
    assert "re-initialised" in result.stdout
    kernel = read_weights(tmp_path / "run/model.h5", "weights/stem/conv")["kernel"]
    assert np.array_equal(kernel, stem.get_weights()[0])
    assert "subtract [1, 1]" in covey("export", "run", out="trained.keras", status=2).error
    assert not (tmp_path / "trained.keras").exists()
    covey("export", "run", out="trained.keras", accept_unscaled=True)
    covey("predict", "run", data="data.npz", out="p.npy")
    loaded = keras.saving.load_model(tmp_path / "trained.keras")
    np.testing.assert_allclose(loaded.predict(x - 1), np.load(tmp_path / "p.npy"), atol=1e-5)


def test_a_softmax_is_not_given_the_weights_of_sigmoids(covey, tmp_path):
    regularized().save(tmp_path / "model.keras")
    x, y = data_for(regularized(), tmp_path)
    np.savez(tmp_path / "data.npz", x=x, y=1 - np.eye(3)[y])
    covey("train", model="model.keras", data="data.npz", out="run", epochs=1)
    assert "softmax" in covey("export", "run", out="trained.keras", status=2).error


def test_a_file_of_keras_2_goes_back_to_keras_3(covey, tmp_path):
    covey("export", OF_KERAS_2 / "nested.h5", out="model.keras")
    expected = np.load(OF_KERAS_2 / "expected.npz")
    predicted = keras.saving.load_model(tmp_path / "model.keras").predict(expected["x"])
    np.testing.assert_allclose(predicted, expected["nested.h5 before"], atol=1e-5)


class Conv2D(layers.Conv2D):
    """Not Keras's, though it has its name."""


def test_all_that_cannot_be_taken_is_named_at_once(covey, tmp_path):
    unfit = {
        "code": layers.Lambda(lambda x: x, name="code"),
        "own": Conv2D(2, 1, name="own"),
        "crop": layers.RandomCrop(3, 3, name="crop"),
        "shear": layers.RandomShear(name="shear"),
        "bound": layers.Dense(2, kernel_constraint="non_neg", name="bound"),
        "sign": layers.Activation("softsign", name="sign"),
        "words": layers.Embedding(5, 2, mask_zero=True, name="words"),
    }
    keras.Sequential([keras.Input((4, 4, 2)), *unfit.values()]).save(tmp_path / "model.keras")
    lines = covey("summary", model="model.keras", status=2).error.splitlines()[1:]
    assert [line.split('"')[1] for line in lines] == list(unfit)
    assert "--augment crop" in lines[2]


@pytest.mark.parametrize(
    ("optimizer", "loss", "cause", "remedy"),
    [
        ("adamax", "sparse_categorical_crossentropy", "Adamax", {"optimizer": "adam"}),
        ("sgd", "hinge", "hinge", {"loss": "cross-entropy"}),
        ("sgd", "binary_crossentropy", "no final sigmoid", {"loss": "cross-entropy"}),
    ],
)
def test_what_covey_lacks_must_be_replaced(covey, tmp_path, optimizer, loss, cause, remedy):
    model = regularized()
    model.compile(optimizer, loss)
    model.save(tmp_path / "model.keras")
    data_for(model, tmp_path)
    options = {"model": "model.keras", "data": "data.npz", "out": "run", "epochs": 1}
    message = covey("train", **options, status=2).error
    assert cause in message
    assert f"--{next(iter(remedy))}" in message
    covey("train", **options, **remedy)
    covey("eval", "model.keras", data="data.npz")


def mse(targets, outputs):
    return abs(targets - outputs)


class MeanSquaredError(losses.MeanAbsoluteError):
    pass


class Adam(optimizers.SGD):
    pass


class L2(keras.regularizers.L2):
    pass


def dense(**settings):
    return keras.Sequential([keras.Input((4,)), layers.Dense(2, name="dense", **settings)])


@pytest.mark.parametrize(
    ("optimizer", "loss", "settings", "words"),
    [
        ("sgd", mse, {}, "mse (as Python code)"),
        ("sgd", MeanSquaredError(), {}, "MeanSquaredError (as Python code)"),
        (Adam(), "mse", {}, "Adam (as Python code)"),
        ("sgd", "mse", {"kernel_regularizer": L2()}, 'custom class "L2"'),
        ("sgd", losses.CategoricalCrossentropy(True, axis=0), {}, "another axis"),
    ],
)
def test_a_name_of_keras_does_not_make_it_kerass(covey, tmp_path, optimizer, loss, settings, words):
    model = dense(**settings)
    model.compile(optimizer, loss)
    model.save(tmp_path / "model.keras")
    np.savez(tmp_path / "data.npz", x=np.eye(4), y=np.eye(4)[:, :2] / 2)
    assert words in covey("train", model="model.keras", data="data.npz", out="run", status=2).error


def test_fit_knows_the_functions_that_a_file_would_only_name(tmp_path):
    Python(tmp_path)(f"""
        sys.path.append({str(ROOT / "tests/interop")!r})
        from keras_models import keras, layers

        def gelu(x):
            return x * keras.ops.sigmoid(1.702 * x)

        def mean_squared_error(targets, outputs):
            return (targets - outputs) ** 2 / 2

        def fit(activation, loss):
            model = keras.Sequential([keras.Input((4,)), layers.Dense(1, activation)])
            model.compile("sgd", loss)
            covey.fit(model, np.eye(4, dtype="f4"), np.arange(4) / 5, epochs=1)

        for activation, loss, name in [
            (gelu, "mse", "gelu"),
            (keras.ops.gelu, "mse", "gelu"),
            ("gelu", [mean_squared_error], "mean_squared_error"),
        ]:
            with np.testing.assert_raises_regex(covey.UsageError, name):
                fit(activation, loss)
        fit(keras.activations.gelu, keras.losses.mean_squared_error)
    """)


def test_quantised_weights_are_refused(covey, tmp_path):
    dense(dtype="int8_from_float32").save(tmp_path / "model.keras")
    assert "quantised" in covey("summary", model="model.keras", status=2).error


def test_weights_alone_are_refused_with_the_remedy(covey, tmp_path):
    regularized().save_weights(tmp_path / "model.weights.h5")
    assert "model.save" in covey("summary", model="model.weights.h5", status=2).error
