"""Whole scripts end where `Model.fit` does."""

import keras
import numpy as np
import pytest

import covey
from keras_stand_ins import STAND_INS

pytestmark = pytest.mark.usefixtures("script")
COMMON = {"epochs": 4, "shuffle": False}


def made(name):
    keras.utils.clear_session()
    keras.utils.set_random_seed(0)
    return STAND_INS[name]()


@pytest.fixture(scope="module")
def results_of_keras():
    return {}


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("name", STAND_INS)
def test_it_ends_with_the_weights_and_the_losses_of_keras(name, ranks, results_of_keras):
    if name not in results_of_keras:
        model, keywords = made(name)
        history = model.fit(**keywords, **COMMON, verbose=0).history
        results_of_keras[name] = model.get_weights(), history
    weights, history = results_of_keras[name]
    model, keywords = made(name)
    start = model.get_weights()
    run = covey.fit(model, **keywords, **COMMON, ranks=ranks)
    for ours, theirs in zip(model.get_weights(), weights, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-3)
    for score in {"loss", "val_loss"} & history.keys():
        np.testing.assert_allclose(run.history[score], history[score], rtol=1e-3)
    assert max(np.abs(a - b).max() for a, b in zip(start, weights, strict=True)) > 5e-3
