"""Keras models with code of the user's own train as in Keras."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers, ops

import covey
from covey.commands import Command
from covey.launchers import on_this_machine
from keras_twins import fitted_alike, labels, made, noise

pytestmark = pytest.mark.usefixtures("script")


class Block(layers.Layer):
    """It has a weight, sublayers, a branch on the mode, a state and a loss."""

    def build(self, shape):
        self.conv = layers.Conv2D(shape[-1], 3, padding="same", activation=lambda x: x * tf.tanh(x))
        self.norm = layers.BatchNormalization(momentum=0.8)
        self.gain = self.add_weight((shape[-1],), "ones", regularizer=lambda w: ops.sum(w**4) / 9)
        self.level = self.add_weight((), "zeros", trainable=False)

    def call(self, x, training=False):
        y = self.norm(self.conv(x), training=training) * self.gain
        if training:
            self.level.assign(0.5 * self.level + 0.5 * ops.mean(ops.abs(y)))
            self.add_loss(0.1 * ops.mean(ops.square(y - x)))
            return x + y
        return x + y * self.level


class Network(keras.Model):
    def __init__(self):
        super().__init__()
        self.blocks = [Block(), Block()]
        self.frozen = layers.BatchNormalization(trainable=False)
        self.head = layers.Dense(3, activity_regularizer=keras.regularizers.L1(0.01))

    def call(self, x):
        for block in self.blocks:
            x = block(x)
        return self.head(tf.reduce_mean(self.frozen(x), (1, 2)))


class Focal(keras.losses.Loss):
    def call(self, truth, logits):
        chance = tf.gather(tf.nn.softmax(logits), tf.cast(truth, tf.int32), batch_dims=1)
        return -((1 - chance) ** 2) * tf.math.log(chance)


def test_a_subclassed_model_with_all_kinds_of_code_on_three_ranks():
    def network():
        model = Network()
        model(noise(6, 5, 2))
        model.compile(keras.optimizers.SGD(0.1, 0.9), Focal(), metrics=["accuracy"])
        return model

    x, y = noise(6, 5, 2), labels()
    model, run = fitted_alike(network, x, y, validation_split=0.3, own={"ranks": 3})
    np.testing.assert_allclose(run.predict(x), model.predict(x, verbose=0), atol=1e-5)
    wanted = model.evaluate(x, y, batch_size=8, verbose=0)[0]
    assert run.evaluate(x, y, batch_size=8)["loss"] == pytest.approx(wanted, rel=1e-5)
    export = Command(on_this_machine(1), "export", run)
    export({"out": "model.onnx"})
    with pytest.raises(covey.UsageError, match=r"\.onnx"):
        export({"out": "model.keras"})


def overlap(truth, guess):
    truth = tf.cast(truth, guess.dtype)
    return 2 * tf.reduce_sum(truth * guess) / tf.reduce_sum(truth + guess)


def segmenter():
    steps = [layers.Normalization(), layers.Conv2D(1, 3, padding="same", activation="sigmoid")]
    model = keras.Sequential([keras.Input((None, None, 2)), *steps])
    steps[0].adapt(noise(6, 5, 2, seed=3) + 1)
    metrics = [overlap, keras.metrics.RootMeanSquaredError(), "mae"]
    metrics += [keras.metrics.BinaryIoU(), keras.metrics.Recall()]
    model.compile(
        "adam", lambda *both: 1 - overlap(*both), metrics=metrics, weighted_metrics=["mae"]
    )
    return model


def test_a_loss_and_metrics_of_the_whole_batch_and_the_export():
    x, y = noise(6, 5, 2), (noise(6, 5, 1) > 0).astype(np.uint8)
    weighted = x[:13], y[:13]
    model, run = fitted_alike(segmenter, x, y, validation_data=weighted, validation_batch_size=5)
    scores, name = run.evaluate(*weighted), "root_mean_squared_error"
    assert scores[name] == pytest.approx(run.history[f"val_{name}"][-1])
    Command(on_this_machine(1), "export", run)({"out": "model.keras"})
    loaded = keras.saving.load_model("model.keras", compile=False)
    np.testing.assert_array_equal(loaded(x), model(x))


def test_a_base_that_is_called_out_of_training_and_a_softmax_that_is_taken_for_logits():
    def tuned(mode=False, from_logits=False):
        base = keras.Sequential([keras.Input((4,)), layers.BatchNormalization()])
        x = keras.Input((4,))
        model = keras.Model(x, layers.Dense(3, "softmax")(base(x, training=mode)))
        model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits))
        return model

    fitted_alike(tuned, noise(4), labels(), epochs=1)
    fitted_alike(lambda: tuned(None, True), noise(4), labels(), epochs=1)


def test_what_would_stand_still_in_a_trace_is_refused():
    model = keras.Sequential([keras.Input((2,)), layers.Dense(2)])
    model.compile("sgd", lambda y, z: (y - z) * ops.cast(model.optimizer.iterations, "float32"))
    with pytest.raises(covey.UsageError, match="reads the optimiser's iterations"):
        covey.fit(model, noise(2), noise(2))
    random = np.random.default_rng(0)
    model.compile("sgd", lambda y, z: (y - z) * random.random(), run_eagerly=True)
    with pytest.raises(covey.UsageError, match="draws NumPy's random numbers"):
        covey.fit(model, noise(2), noise(2))


class Sampler(layers.Layer):
    def __init__(self):
        super().__init__()
        self.seeds, self.drop = keras.random.SeedGenerator(1), layers.Dropout(0.5)
        self.squares = [keras.metrics.Mean(name) for name in ("dropped", "drawn")]

    def call(self, x):
        self.squares[0].update_state(self.drop(ops.ones_like(x)) ** 2)
        drawn = keras.random.normal(ops.shape(x), 0, 3, seed=self.seeds)
        self.squares[1].update_state(drawn**2)
        return x + drawn


def test_dropout_within_a_layer_acts_only_in_training_and_draws_in_both():
    model = keras.Sequential([keras.Input((500,)), Sampler(), layers.Dense(1)])
    model.compile(keras.optimizers.SGD(1e-5), "mse")
    x, y = noise(500), noise()
    history = covey.fit(model, x, y, validation_data=(x, y), epochs=2, ranks=1).history
    assert history["dropped"] == pytest.approx([2, 2], rel=0.05)
    assert history["val_dropped"] == [1, 1]
    assert history["drawn"] + history["val_drawn"] == pytest.approx([9] * 4, rel=0.05)
    assert history["drawn"][0] != history["drawn"][1]


def test_all_that_cannot_be_traced_is_named_with_its_line():
    @tf.custom_gradient
    def reverse(x):
        return x, lambda slope: -slope

    def loss(truth, guess):
        picked = tf.boolean_mask(truth, truth > 0)
        return tf.reduce_mean(picked) * tf.math.digamma(guess)

    def layer(x):
        return tf.math.bessel_i0e(reverse(x) + keras.random.normal((2,), seed=1))

    model = keras.Sequential([keras.Input((2,)), layers.Dense(2), layers.Lambda(layer, name="own")])
    model.compile("sgd", loss)
    with pytest.raises(covey.UsageError) as refusal:
        covey.fit(model, noise(2), noise(2))
    places = {"Where": (loss, 1), "Digamma": (loss, 2), "IdentityN in own": (layer, 1)}
    places["BesselI0e in own"] = layer, 1
    for operator, (function, down) in {**places, "NormalV2 in own": (layer, 1)}.items():
        line = function.__code__.co_firstlineno + down
        assert f"{operator} at test_keras_code.py:{line}: " in str(refusal.value)


def test_a_step_of_ones_own_and_a_constraint_are_refused():
    class Stepping(Network):
        def train_step(self, data):
            return {}

    model = Stepping()
    model.compile("sgd", "mse")
    with pytest.raises(covey.UsageError, match=r"train_step is your own code.*add_loss"):
        covey.fit(model, noise(6, 5, 2), noise(3))
    model = keras.Sequential([keras.Input((2,)), layers.Dense(2, kernel_constraint="max_norm")])
    model.compile("sgd", "mse")
    with pytest.raises(covey.UsageError, match="kernel has a constraint"):
        covey.fit(model, noise(2), noise(2))


def test_the_check_finds_what_the_trace_has_lost():
    class Twofold(layers.Layer):
        def call(self, x):
            return x * (1.01 if tf.executing_eagerly() else 1)

    def compiled(*more, loss="mse"):
        model = keras.Sequential([keras.Input((2,)), layers.Dense(3), *more, layers.Dense(2)])
        model.compile("sgd", loss)
        return model

    with pytest.raises(covey.UsageError, match="first at the layer twofold"):
        covey.fit(made(lambda: compiled(Twofold())), noise(2), noise(2))
    with pytest.raises(covey.UsageError, match="the loss differs"):
        covey.fit(compiled(loss=lambda y, z: Twofold()((y - z) ** 2)), noise(2), noise(2))


def test_a_file_keeps_a_call_in_inference_mode_as_its_keras_does():
    def fine_tuned():
        x = keras.Input((4,))
        base = keras.Sequential([layers.BatchNormalization(), layers.Dropout(0.5)])
        features = base(layers.BatchNormalization()(x), training=False)
        model = keras.Model(x, layers.Dense(1)(features))
        model.compile(keras.optimizers.SGD(0.1), "mse")
        return model

    (model := made(fine_tuned)).save("model.keras")
    x, y, call = noise(4) + 1, noise(1, seed=1), {"epochs": 2, "batch_size": 11, "shuffle": False}
    run = covey.fit("model.keras", x, y, ranks=1, **call)
    model.fit(x, y, verbose=0, **call)
    np.testing.assert_allclose(run.predict(x), model(x), atol=1e-5)
