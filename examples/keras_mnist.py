"""The usual first example of multi-worker Keras, without a cluster description or a strategy.

    python examples/keras_mnist.py [DATA.npz]        on a workstation, or once in a Slurm job
    srun python examples/keras_mnist.py [DATA.npz]   or on every task of one

Without a file like Keras's mnist.npz, it downloads that.
"""

import sys

import keras
import numpy as np
import tensorflow as tf

import covey

if len(sys.argv) > 1:
    arrays = np.load(sys.argv[1])
    x, y, x_test, y_test = (arrays[name] for name in ("x_train", "y_train", "x_test", "y_test"))
else:
    (x, y), (x_test, y_test) = keras.datasets.mnist.load_data()
x, x_test = x / np.float32(255), x_test / np.float32(255)
dataset = tf.data.Dataset.from_tensor_slices((x, y)).shuffle(60000).repeat().batch(192)

model = keras.Sequential(
    [
        keras.Input((28, 28)),
        keras.layers.Reshape((28, 28, 1)),
        keras.layers.Conv2D(32, 3, activation="relu"),
        keras.layers.Flatten(),
        keras.layers.Dense(128, activation="relu"),
        keras.layers.Dense(10),
    ]
)
model.compile(
    loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    optimizer=keras.optimizers.SGD(learning_rate=0.001),
    metrics=["accuracy"],
)

covey.fit(model, dataset, epochs=3, steps_per_epoch=70)  # was model.fit(dataset, ...)

loss, accuracy = model.evaluate(x_test, y_test, verbose=0)
print(f"Keras finds a test loss of {loss:.6f} and an accuracy of {accuracy:.2%}")
