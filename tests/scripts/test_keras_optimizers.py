"""The optimiser that a model was compiled with, against Keras's own fit."""

import keras
import numpy as np
import pytest
from keras import layers, optimizers

import covey

pytestmark = pytest.mark.usefixtures("script")

X = np.random.default_rng(0).normal(size=(22, 6, 5, 2)).astype("float32")
Y = np.arange(len(X)) % 3
BATCHES = {"batch_size": 8, "shuffle": False}


def own_loss(targets, outputs):
    """It has the model traced."""
    return keras.losses.sparse_categorical_crossentropy(targets, outputs)


def compiled(make, loss="sparse_categorical_crossentropy"):
    keras.utils.set_random_seed(1)
    body = [
        layers.Conv2D(4, 3, use_bias=False, name="conv"),
        layers.BatchNormalization(name="norm"),
    ]
    head = [
        layers.Activation("tanh", name="tanh"),
        layers.Flatten(name="flat"),
        layers.Dense(3, "softmax", name="head"),
    ]
    model = keras.Sequential([keras.Input(X.shape[1:], name="x"), *body, *head], name="net")
    model.compile(make(), loss)
    return model


def their_fit(model, epochs):
    model.fit(X, Y, epochs=epochs, verbose=0, **BATCHES)
    return model


def our_fit(model, epochs, ranks=1, **options):
    covey.fit(model, X, Y, epochs=epochs, ranks=ranks, threads=1, check=False, **BATCHES, **options)
    return model


def assert_same(ours, theirs):
    lists = ([*model.weights, *model.optimizer.variables] for model in (ours, theirs))
    for one, other in zip(*lists, strict=True):
        np.testing.assert_allclose(one.numpy(), other.numpy(), 1e-3, 2e-6, err_msg=one.path)


def sparing_adamw():
    rate = optimizers.schedules.CosineDecay(0.001, 8, warmup_target=0.02, warmup_steps=4)
    optimizer = optimizers.AdamW(rate, weight_decay=1, amsgrad=True, beta_2=0.5, clipvalue=0.1)
    optimizer.exclude_from_weight_decay(var_names=["gamma"])
    return optimizer


OPTIMIZERS = {
    "sgd": lambda: optimizers.SGD(
        0.05, 0.8, True, use_ema=True, ema_momentum=0.7, ema_overwrite_frequency=4
    ),
    "adamw": sparing_adamw,
    "nadam": lambda: optimizers.Nadam(0.01, global_clipnorm=0.5, use_ema=True, ema_momentum=0.6),
    "rmsprop": lambda: optimizers.RMSprop(
        centered=True, momentum=0.5, weight_decay=2, clipnorm=0.2
    ),
    "adagrad": lambda: optimizers.Adagrad(0.05, initial_accumulator_value=0.02, epsilon=0.01),
    "adadelta": lambda: optimizers.Adadelta(1.0, epsilon=1e-5),
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_two_fits_end_where_those_of_keras_do(name):
    ours = our_fit(our_fit(compiled(OPTIMIZERS[name]), 1), 2, ranks=3)
    assert_same(ours, their_fit(their_fit(compiled(OPTIMIZERS[name]), 1), 2))


def test_the_same_model_and_the_script_started_again_continue_the_run():
    our_fit(our_fit(compiled(sparing_adamw, own_loss), 1, out="run"), 2, out="run")
    ours = our_fit(compiled(sparing_adamw, own_loss), 3, out="run")
    assert_same(their_fit(ours, 1), their_fit(compiled(sparing_adamw), 4))


def test_a_scale_of_the_loss_changes_nothing():
    ours = our_fit(compiled(lambda: optimizers.LossScaleOptimizer(optimizers.Adam())), 2)
    ours.optimizer = ours.optimizer.inner_optimizer
    assert_same(ours, their_fit(compiled(optimizers.Adam), 2))


@pytest.mark.parametrize(
    ("kind", "is_traced"),
    [(optimizers.Nadam, False), (optimizers.Adagrad, False), (optimizers.Adadelta, True)],
)
def test_a_keyword_changes_one_setting(kind, is_traced):
    loss = own_loss if is_traced else "sparse_categorical_crossentropy"
    ours = our_fit(compiled(lambda: kind(0.5, use_ema=True, ema_momentum=0.7), loss), 2, lr=0.02)
    theirs = their_fit(compiled(lambda: kind(0.02, use_ema=True, ema_momentum=0.7)), 2)
    for one, other in zip(ours.get_weights(), theirs.get_weights(), strict=True):
        np.testing.assert_allclose(one, other, 1e-3, 2e-6)


def test_what_covey_would_not_follow_is_refused():
    class Own(optimizers.Adam):
        def update_step(self, gradient, variable, learning_rate):
            super().update_step(gradient, variable, learning_rate)

    for make, options, cause in [
        (optimizers.Lion, {}, "lacks the optimiser Lion"),
        (Own, {}, "update_step of Own"),
        (lambda: optimizers.SGD(gradient_accumulation_steps=2), {}, "accumulate=2"),
        (sparing_adamw, {"lr": 0.1}, "exclude_from_weight_decay"),
    ]:
        with pytest.raises(covey.UsageError, match=cause):
            our_fit(compiled(make), 1, **options)
