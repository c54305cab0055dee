"""`covey.fit` gives the arguments of `Model.fit` their meanings."""

import json

import keras
import numpy as np
import pytest
from keras import layers

import covey
from keras_twins import SAMPLES, fitted_alike, labels, made, noise

pytestmark = pytest.mark.usefixtures("script")
X, Y = noise(6, 5, 2), labels()


def classifier(**more):
    steps = layers.Conv2D(3, 3, activation="tanh"), layers.Flatten(), layers.Dense(3, "softmax")
    model = keras.Sequential([keras.Input((6, 5, 2)), *steps])
    model.compile("sgd", "sparse_categorical_crossentropy", **{"metrics": ["acc"], **more})
    return model


def test_the_validation_is_the_tail_and_comes_as_often_as_asked(capsys):
    keywords = {"validation_split": 0.4, "validation_steps": 2, "validation_batch_size": 3}
    more = {"epochs": 6, "initial_epoch": 2, "validation_freq": 2, "own": {"verbose": 0}}
    model, run = fitted_alike(classifier, X, Y, **keywords, **more)
    assert capsys.readouterr().out == ""
    assert model.history.history == dict(run.history)
    assert [event["epoch"] for event in run.history] == [1, 2, 3, 4]
    assert run.history[-1]["val_samples"] == 6
    assert "val_acc" in run.history
    assert run.history["val_f1"] == [event["val_f1"] for event in run.history[1::2]]


def test_classes_are_weighted_only_in_training():
    fitted_alike(classifier, X, Y, class_weight={0: 3.0, 2: 0.5}, validation_data=(X, Y))


def test_a_traced_mean_may_be_accumulated():
    def network():
        return classifier(metrics=["sparse_top_k_categorical_accuracy"])

    fitted_alike(network, X, Y, validation_split=0.25, own={"accumulate": 2})


def test_samples_are_weighted_and_a_metric_of_all_of_them_is_computed_in_the_script():
    def weighted():
        return classifier(weighted_metrics=["acc"])

    weights = np.abs(noise())
    fitted_alike(weighted, X, Y, sample_weight=weights, validation_split=0.25)
    model = made(lambda: classifier(metrics=[keras.metrics.MeanIoU(3, sparse_y_pred=False)]))
    run = covey.fit(model, X, Y, validation_data=(X, Y, weights), epochs=1, ranks=1)
    loss, score = model.evaluate(X, Y, sample_weight=weights, verbose=0)
    assert run.history["val_loss"] + run.history["val_mean_io_u"] == pytest.approx([loss, score])


@pytest.mark.parametrize(("outputs", "ending"), [(3, "sigmoid"), (1, None)])
def test_the_accuracy_is_kerass_where_coveys_would_differ(outputs, ending):
    def network():
        model = keras.Sequential([keras.Input((4,)), layers.Dense(outputs, ending)])
        model.compile("sgd", keras.losses.BinaryCrossentropy(ending is None), metrics=["accuracy"])
        return model

    y = np.float32(noise(outputs, seed=1) > 0)
    fitted_alike(network, noise(4) / 2, y, validation_split=0.3, epochs=1)


def two_ends():
    image, row = keras.Input((6, 5, 2), name="scan"), keras.Input((4,), name="record")
    both = layers.concatenate([layers.Flatten()(layers.Conv2D(2, 3)(image)), row])
    outputs = [layers.Dense(3, "softmax", name="kind")(both), layers.Dense(1, name="age")(both)]
    model = keras.Model([image, row], outputs)
    losses = {"kind": "sparse_categorical_crossentropy", "age": "mae"}
    model.compile("sgd", losses, loss_weights={"kind": 1, "age": 0.3}, metrics={"kind": ["acc"]})
    return model


def test_several_inputs_and_outputs_in_lists_and_in_dictionaries():
    rows, ages = noise(4), noise(1, seed=1)
    model, run = fitted_alike(two_ends, [X, rows], [Y, ages], validation_split=0.25)
    x, y = {"record": rows, "scan": X}, [Y, ages]
    for ours, theirs in zip(run.predict([X, rows]), model([X, rows]), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
    fitted_alike(two_ends, x, y, sample_weight=np.abs(noise()), batch_size=11)


def test_a_new_run_has_batches_of_32_and_one_that_has_begun_keeps_its_own(tmp_path):
    x, y = np.tile(X, (3, 1, 1, 1)), np.tile(Y, 3)
    assert covey.fit(made(classifier), x, y, epochs=1).history[0]["step"] == -(-3 * SAMPLES // 32)

    model = made(lambda: classifier(metrics=None))
    covey.fit(model, x, y, 128, 1, out="run")
    assert "notes" not in json.loads((tmp_path / "run/python.json").read_text())
    model.compile("sgd", model.loss, metrics=[lambda _, guess: guess[:, 0]])
    run = covey.fit(model, x, y, initial_epoch=1, epochs=3, out="run")
    assert [event["step"] for event in run.history] == [1, 2, 3]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"validation_split": 0.99}, "leaves one side of 22 samples empty"),
        ({"class_weight": [1, 2, 3]}, "must be a dictionary"),
        ({"class_weight": {0: 2}, "sample_weight": noise()}, "not both"),
        ({"initial_epoch": 3, "epochs": 3}, "leaves none"),
        ({"loss": keras.losses.Hinge()}, "compiled with"),
    ],
)
def test_wrong_arguments_are_refused(keywords, message):
    with pytest.raises(covey.UsageError, match=message):
        covey.fit(classifier(), X, Y, **keywords)
