"""Trains one Keras model with Covey, and an equal one with its own `fit`."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np

import covey

SAMPLES = 22  # which batches of 8 do not divide


def noise(*shape: int, seed: int = 0) -> Any:
    return np.random.default_rng(seed).standard_normal((SAMPLES, *shape), np.float32)


def labels(classes: int = 3) -> Any:
    return np.arange(SAMPLES) * 7 // 2 % classes


def made(make: Callable[[], Any]) -> Any:
    keras.utils.clear_session()
    keras.utils.set_random_seed(0)
    return make()


def fitted_alike(
    make: Callable[[], Any], *data: Any, own: dict[str, Any] | None = None, **keywords: Any
) -> tuple[Any, covey.Run]:
    """Asserts that the weights and all that Keras reports agree. `own` is for Covey alone."""
    keywords = {"epochs": 2, "batch_size": 8, "shuffle": False, **keywords}
    theirs = made(make)
    theirs.run_eagerly = True  # which is quicker for so few steps
    wanted = theirs.fit(*data, **keywords, verbose=0)
    ours = made(make)
    run = covey.fit(ours, data[0], (*data, None)[1], **{"ranks": 1, **keywords, **(own or {})})
    for variable, other in zip(ours.weights, theirs.weights, strict=True):
        np.testing.assert_allclose(variable, other, rtol=0, atol=2e-5, err_msg=variable.path)
    assert run.history.keys() == wanted.history.keys()
    for name, values in wanted.history.items():
        np.testing.assert_allclose(run.history[name], values, rtol=1e-4, atol=1e-6, err_msg=name)
    assert run.epoch == ours.history.epoch == wanted.epoch
    return ours, run
