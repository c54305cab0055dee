"""Trains a Keras model, a PyTorch module or a model in a file on all the ranks that there are.

    run = covey.fit(model, x, y, epochs=3, batch_size=192, out="runs/a")
    run.history, run.evaluate(x_test, y_test), run.predict(x_test)

The `covey` program does the work. This package hands it the model and the arrays, and starts it.
"""

from covey.errors import Error, Stopped, UsageError
from covey.run import Run
from covey.training import crossval, fit

__all__ = ["Error", "Run", "Stopped", "UsageError", "crossval", "fit"]
