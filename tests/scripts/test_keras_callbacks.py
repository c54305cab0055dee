"""Keras's callbacks, against its own fit."""

import csv
from pathlib import Path

import keras
import numpy as np
import pytest
from keras import callbacks, layers

import covey

pytestmark = pytest.mark.usefixtures("script")

RANDOM = np.random.default_rng(0)
X, X_VAL = (RANDOM.normal(size=(count, 4, 6, 2)).astype("float32") for count in (24, 10))
Y, Y_VAL = (RANDOM.integers(2, size=(count, 1)).astype("float32") for count in (24, 10))
CALL = {"validation_data": (X_VAL, Y_VAL), "batch_size": 8, "shuffle": False, "verbose": 0}


def network(metrics=("accuracy",), loss="binary_crossentropy"):
    keras.utils.clear_session()
    keras.utils.set_random_seed(0)
    body = [layers.Conv2D(4, 3, activation="tanh"), layers.Flatten(), layers.Dense(1, "sigmoid")]
    model = keras.Sequential([keras.Input((4, 6, 2)), *body])
    model.compile(keras.optimizers.SGD(0.3, momentum=0.5), loss, metrics=list(metrics))
    return model


def assert_same(model, twin):
    for ours, theirs in zip(model.get_weights(), twin.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def rows_of(file):
    rows = csv.DictReader(Path(file).read_text().splitlines())
    return [{name: float(value) for name, value in row.items()} for row in rows]


def test_the_usual_ones_do_what_they_do_in_keras_through_stops():
    def usual(name):
        Path(name).mkdir(exist_ok=True)
        return [
            callbacks.LearningRateScheduler(lambda epoch, rate: rate * 0.9),
            callbacks.ReduceLROnPlateau(factor=0.5, patience=2, min_delta=0.01),
            callbacks.EarlyStopping(patience=5, restore_best_weights=True),
            callbacks.ModelCheckpoint(name + "/{epoch}.weights.h5", "val_accuracy", 0, True, True),
            callbacks.CSVLogger(f"{name}/log.csv"),
            callbacks.TerminateOnNaN(),
        ]

    twin = network()
    theirs = twin.fit(X, Y, epochs=20, callbacks=usual("keras"), **CALL)
    assert 5 < len(theirs.epoch) < 20
    for stop in (4, 12, None):
        model, call = network(), {"out": "run", "stop_at_step": stop, "check": False, **CALL}
        run = covey.fit(model, X, Y, epochs=20, callbacks=usual("covey"), **call)

    assert run.epoch == theirs.epoch
    assert run.history["learning_rate"] == pytest.approx(theirs.history["learning_rate"])
    assert_same(model, twin)
    assert rows_of("covey/log.csv") == [
        pytest.approx(row, 1e-4) for row in rows_of("keras/log.csv")
    ]
    assert {f.name for f in Path("covey").iterdir()} == {f.name for f in Path("keras").iterdir()}
    assert float(model.optimizer.learning_rate) == float(twin.optimizer.learning_rate)
    assert run.evaluate(X_VAL, Y_VAL)["loss"] == pytest.approx(
        min(theirs.history["val_loss"]), 1e-4
    )


def test_ones_own_callback_with_a_stateful_metric_and_a_variable_in_the_loss():
    class Warming(callbacks.Callback):
        def __init__(self):
            super().__init__()
            self.calls, self.losses = [], []

        def on_train_begin(self, logs=None):
            self.calls.append("train")

        def on_epoch_begin(self, epoch, logs=None):
            self.model.loss.weight.assign_add(0.5)
            self.calls.append(epoch)

        def on_train_batch_end(self, batch, logs=None):
            self.losses.append(logs["loss"])

        def on_test_batch_end(self, batch, logs=None):
            self.scored = float(logs["loss"])

        def on_epoch_end(self, epoch, logs=None):
            logs["scored"] = self.scored
            self.model.stop_training = epoch == 2

        def on_train_end(self, logs=None):
            self.calls.append("end")

    def warming_network():
        def loss(targets, outputs):
            return loss.weight * keras.ops.square(targets - outputs)

        loss.weight = keras.Variable(0.0, trainable=False)
        return network([keras.metrics.AUC(name="area")], loss)

    twin, its_callback = warming_network(), Warming()
    theirs = twin.fit(X, Y, epochs=5, callbacks=[its_callback], **CALL)
    for stop in (4, None):
        model, callback, call = warming_network(), Warming(), {"stop_at_step": stop, **CALL}
        covey.fit(model, X, Y, epochs=5, callbacks=[callback], out="run", check=False, **call)

    assert_same(model, twin)
    assert callback.calls == its_callback.calls
    assert callback.losses[-5:] == pytest.approx(its_callback.losses[-5:], 1e-4)
    for name in ("area", "val_area", "scored"):
        assert covey.Run("run").history[name] == pytest.approx(theirs.history[name], 1e-4)


def test_each_fold_has_its_own_copies_and_files():
    model, stopper = network(), callbacks.EarlyStopping(patience=1, min_delta=9)
    given = [stopper, callbacks.CSVLogger("log.csv")]
    covey.crossval(model, X, Y, folds=2, epochs=9, callbacks=given, ranks=2, check=False)
    assert [len(rows_of(f"fold-{fold}/log.csv")) for fold in (1, 2)] == [2, 2]
    assert stopper.wait == 0
    assert_same(model, network())


class Cyclic(callbacks.Callback):
    def on_train_batch_begin(self, batch, logs=None):
        self.turn(batch)

    def turn(self, batch):
        self.model.optimizer.learning_rate = 0.1 * batch


class Indirect(callbacks.Callback):
    def on_batch_end(self, batch, logs=None):
        vars(self.model).update(stop_training=True)


@pytest.mark.parametrize("kind", [Cyclic, Indirect])
def test_one_that_changes_training_between_batches_is_refused(kind):
    with pytest.raises(covey.UsageError, match=f"{kind.__name__} changes training between batches"):
        covey.fit(network(), X, Y, callbacks=[kind()], check=False, **CALL)
