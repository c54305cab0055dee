"""Small scripts with the kinds of network, loss, optimiser, schedule and data of well-known ones.

Each gives a compiled model, and the keywords of its `fit`.
"""

from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import callbacks, layers, ops, optimizers

SAMPLES, BATCH = 44, 8
Script = tuple[Any, dict[str, Any]]
STAND_INS: dict[str, Callable[[], Script]] = {}


def stand_in(script: Callable[[], Script]) -> None:
    STAND_INS[script.__name__] = script


def noise(*shape: int) -> Any:
    return np.random.standard_normal((SAMPLES, *shape)).astype(np.float32)


def labelled(*shape: int, classes: int = 2) -> tuple[Any, Any]:
    y = np.arange(SAMPLES) % classes
    return noise(*shape) + y.reshape(-1, *[1] * len(shape)).astype(np.float32) / 2, y


def batches(*arrays: Any) -> Any:
    return tf.data.Dataset.from_tensor_slices(arrays).batch(BATCH)


def chain(x: Any, *steps: Any) -> Any:
    for step in steps:
        x = step(x)
    return x


def plateau() -> Any:
    return callbacks.ReduceLROnPlateau(factor=0.5, patience=1, min_delta=0.5, min_lr=2e-3)


class Pairs(keras.utils.PyDataset):
    """Its order changes after each epoch."""

    def __init__(self, x: Any, y: Any) -> None:
        super().__init__()
        self.x, self.y, self.order = x, y, np.arange(SAMPLES)

    def __len__(self) -> int:
        return SAMPLES // BATCH

    def __getitem__(self, i: int) -> Any:
        rows = self.order[i * BATCH : (i + 1) * BATCH]
        return keras.tree.map_structure(lambda array: array[rows], (self.x, self.y))

    def on_epoch_end(self) -> None:
        self.order = np.roll(self.order, 5)


@stand_in
def autoencoder() -> Script:
    model = keras.Sequential(
        [
            keras.Input((12, 8, 1)),
            layers.Conv2D(4, 3, activation="relu", padding="same"),
            layers.MaxPooling2D(2, padding="same"),
            layers.Conv2DTranspose(4, 3, strides=2, activation="relu", padding="same"),
            layers.Conv2D(1, 3, activation="sigmoid", padding="same"),
        ]
    )
    model.compile("adam", "binary_crossentropy")
    x = np.clip(noise(12, 8, 1) / 3 + 0.5, 0, 1)
    return model, {"x": x, "y": x, "batch_size": BATCH, "validation_data": (x, x)}


@stand_in
def classification_from_scratch() -> Script:
    image = keras.Input((12, 10, 3))
    stem = layers.Conv2D(4, 3, strides=2, padding="same", use_bias=False)
    x = chain(image, layers.Rescaling(1 / 255), stem, layers.BatchNormalization(), layers.ReLU())
    x = layers.add([layers.SeparableConv2D(6, 3, padding="same")(x), layers.Conv2D(6, 1)(x)])
    model = keras.Model(image, chain(x, layers.GlobalAveragePooling2D(), layers.Dense(1)))
    loss = keras.losses.BinaryCrossentropy(from_logits=True)
    model.compile(optimizers.Adam(3e-3), loss, metrics=[keras.metrics.BinaryAccuracy(name="acc")])
    x, y = labelled(12, 10, 3)
    data = batches(x * 40 + 128, y)
    mirrored = data.map(lambda x, y: (tf.image.flip_left_right(x), y)).prefetch(2)
    saving = [callbacks.ModelCheckpoint("at_{epoch}.keras")]
    return model, {"x": mirrored, "validation_data": data, "callbacks": saving}


@stand_in
def classification_of_volumes() -> Script:
    model = keras.Sequential(
        [
            keras.Input((8, 6, 10, 1)),
            layers.Conv3D(4, 3, activation="relu"),
            layers.MaxPool3D(2),
            layers.BatchNormalization(),
            layers.GlobalAveragePooling3D(),
            layers.Dense(1, activation="sigmoid"),
        ]
    )
    rate = optimizers.schedules.ExponentialDecay(5e-3, 7, 0.5, staircase=True)
    model.compile(optimizers.Adam(rate), "binary_crossentropy", metrics=["acc"])
    data = batches(*labelled(8, 6, 10)).map(
        lambda x, y: (tf.ensure_shape(tf.numpy_function(np.tanh, [x], x.dtype), x.shape), y)
    )
    data = data.map(lambda x, y: (x[..., None], y))
    stopping = callbacks.EarlyStopping("val_acc", min_delta=2, patience=2, mode="max")
    return model, {"x": data, "validation_data": data, "callbacks": [stopping]}


@stand_in
def sub_pixel() -> Script:
    class DepthToSpace(layers.Layer):
        def call(self, x: Any) -> Any:
            batch, height, width, depth = ops.shape(x)
            x = ops.reshape(x, [batch, height, width, 3, 3, depth // 9])
            x = ops.transpose(x, [0, 1, 3, 2, 4, 5])
            return ops.reshape(x, [batch, height * 3, width * 3, depth // 9])

    image = keras.Input((None, None, 1))
    convolutions = (layers.Conv2D(n, 3, activation="tanh", padding="same") for n in (6, 9))
    model = keras.Model(image, chain(image, *convolutions, DepthToSpace()))
    model.compile(optimizers.Adam(5e-3), keras.losses.MeanSquaredError())
    data = batches(noise(15, 12, 1)).map(lambda x: (tf.image.resize(x, (5, 4), "area"), x))
    stopping = callbacks.EarlyStopping("loss", patience=10)
    return model, {"x": data, "validation_data": data, "callbacks": [stopping]}


@stand_in
def eeg() -> Script:
    model = keras.Sequential(
        [
            keras.Input((20, 1)),
            layers.Conv1D(4, 3, strides=2, activation="relu", padding="same"),
            layers.BatchNormalization(),
            layers.Flatten(),
            layers.Dense(8, activation="relu", kernel_regularizer=keras.regularizers.L2()),
            layers.Dense(4, activation="softmax"),
        ]
    )
    metrics = [keras.metrics.TopKCategoricalAccuracy(2), keras.metrics.AUC()]
    optimizer = optimizers.Adam(5e-3, amsgrad=True)
    model.compile(optimizer, keras.losses.CategoricalCrossentropy(), metrics=metrics)
    x, y = labelled(20, 1, classes=4)
    data = batches(x, keras.utils.to_categorical(y))
    monitor = "val_top_k_categorical_accuracy"
    cutting = callbacks.ReduceLROnPlateau(monitor, 0.2, patience=1, min_delta=2, mode="max")
    weights = {0: 0.5, 1: 2.0, 2: 1.0, 3: 0.8}
    return model, {
        "x": data,
        "validation_data": data,
        "callbacks": [cutting],
        "class_weight": weights,
    }


@stand_in
def weather() -> Script:
    class PeriodicConv2D(layers.Layer):
        def __init__(self, filters: int, **more: Any) -> None:
            super().__init__()
            self.conv = layers.Conv2D(filters, 3, **more)

        def call(self, x: Any) -> Any:
            x = tf.concat([x[:, :, -1:, :], x, x[:, :, :1, :]], axis=2)
            return self.conv(tf.pad(x, [[0, 0], [1, 1], [0, 0], [0, 0]]))

    state = keras.Input((6, 12, 2))
    model = keras.Model(state, chain(state, PeriodicConv2D(4, activation="elu"), PeriodicConv2D(2)))
    model.compile(optimizers.Adam(5e-3), "mse")
    x = noise(6, 12, 2)
    y = np.roll(x, 1, axis=2)
    stopping = callbacks.EarlyStopping(patience=2, min_delta=5, restore_best_weights=True)
    return model, {"x": Pairs(x, y), "validation_data": (x, y), "callbacks": [stopping]}


def small_unet(outputs: int, channels: int = 1) -> tuple[Any, Any]:
    image = keras.Input((None, None, channels))
    top = layers.Conv2D(4, 3, activation="relu", padding="same")(image)
    middle = layers.Conv2D(4, 3, activation="relu", padding="same")
    low = chain(top, layers.MaxPooling2D(), middle, layers.UpSampling2D())
    return image, layers.Conv2D(outputs, 1)(layers.Concatenate()([low, top]))


@stand_in
def restoration() -> Script:
    def laplace(truth: Any, guess: Any) -> Any:
        mean, scale = guess[..., :1], guess[..., 1:]
        return ops.mean(ops.abs((mean - truth) / scale) + ops.log(scale) + np.log(2.0), axis=-1)

    def mse(truth: Any, guess: Any) -> Any:
        return ops.mean(ops.square(guess[..., :1] - truth), axis=-1)

    image, features = small_unet(1)
    scale = chain(
        features, layers.Conv2D(1, 1, activation="softplus"), layers.Lambda(lambda x: x + 1e-3)
    )
    model = keras.Model(image, layers.Concatenate()([layers.Add()([features, image]), scale]))
    model.compile(optimizers.Adam(5e-3), laplace, metrics=[mse])
    y = noise(12, 8, 1)
    x = y + noise(12, 8, 1) / 2
    more = {"validation_split": 0.25, "batch_size": BATCH}
    return model, {"x": x, "y": y, "callbacks": [callbacks.TerminateOnNaN(), plateau()], **more}


@stand_in
def blind_spots() -> Script:
    def masked_mse(truth: Any, guess: Any) -> Any:
        target, mask = tf.split(truth, 2, axis=len(truth.shape) - 1)
        return tf.reduce_sum(tf.square(target - guess * mask)) / tf.reduce_sum(mask)

    model = keras.Model(*small_unet(1))
    model.compile(optimizers.Adam(5e-3), masked_mse)
    x, mask = noise(12, 8, 1), (noise(12, 8, 1) > 1).astype(np.float32)
    x, y = x * (1 - mask), np.concatenate([x * mask, mask], axis=-1)
    return model, {"x": Pairs(x, y), "validation_data": (x[:32], y[:32]), "callbacks": [plateau()]}


@stand_in
def star_convex_shapes() -> Script:
    def distance_loss(truth: Any, guess: Any) -> Any:
        distances, mask = truth[..., :4], truth[..., 4:]
        inside = ops.mean(mask * ops.abs(distances - guess), -1) / (ops.mean(mask) + 1e-7)
        return inside + 1e-2 * ops.mean((1 - mask) * ops.abs(guess), -1)

    image, features = small_unet(6)
    chances = layers.Conv2D(1, 1, activation="sigmoid", name="prob")(features)
    model = keras.Model(image, [chances, layers.Conv2D(4, 1, name="dist")(features)])
    losses = ["binary_crossentropy", distance_loss]
    model.compile(optimizers.Adam(5e-3), losses, loss_weights=[1, 0.2])
    x = noise(12, 8, 1)
    mask = np.clip(x, 0, 1)
    y = (mask, np.concatenate([np.abs(noise(12, 8, 4)), mask], axis=-1))
    return model, {"x": Pairs(x, y), "validation_data": (x, y), "callbacks": [plateau()]}


@stand_in
def profiles_and_counts() -> Script:
    def multinomial(counts: Any, logits: Any) -> Any:
        ways = tf.math.lgamma(tf.reduce_sum(counts, -1) + 1)
        ways -= tf.reduce_sum(tf.math.lgamma(counts + 1), -1)
        chances = ways + tf.reduce_sum(counts * tf.nn.log_softmax(logits), -1)
        return -tf.reduce_sum(chances) / tf.cast(tf.shape(counts)[0], tf.float32)

    bases = keras.Input((30, 4))
    x = layers.Conv1D(6, 5, activation="relu")(bases)
    x = layers.add(
        [layers.Conv1D(6, 3, dilation_rate=2, activation="relu")(x), layers.Cropping1D(2)(x)]
    )
    profile = chain(
        x, layers.Conv1D(1, 3, use_bias=False), layers.Cropping1D(2), layers.Flatten(name="profile")
    )
    total = chain(x, layers.GlobalAvgPool1D(), layers.Dense(1, name="total"))
    model = keras.Model(bases, [profile, total])
    model.compile(optimizers.Adam(3e-3), [multinomial, "mse"], loss_weights=[1, 5])
    x = np.eye(4, dtype=np.float32)[np.random.randint(4, size=(SAMPLES, 30))]
    counts = np.random.poisson(2, (SAMPLES, 16)).astype(np.float32)
    return model, {"x": Pairs(x, (counts, np.log1p(counts.sum(1, keepdims=True))))}


@stand_in
def phase_picking() -> Script:
    trace = keras.Input((32, 1, 3))
    decay = {"padding": "same", "kernel_regularizer": keras.regularizers.L2(1e-3)}
    top = layers.Conv2D(4, (7, 1), activation="relu", **decay)(trace)
    down = layers.Conv2D(6, (7, 1), (4, 1), use_bias=False, **decay)
    up = layers.Conv2DTranspose(4, (7, 1), (4, 1), **decay)
    low = chain(top, down, layers.BatchNormalization(), layers.ReLU(), up)
    model = keras.Model(
        trace, layers.Conv2D(3, 1, activation="softmax")(ops.concatenate([top, low], -1))
    )
    rate = optimizers.schedules.ExponentialDecay(0.01, 5, 0.9, staircase=True)
    model.compile(optimizers.Adam(rate), "categorical_crossentropy")
    x = noise(32, 1, 3)
    y = np.exp(x) / np.exp(x).sum(-1, keepdims=True)

    def endlessly() -> Iterator[Any]:
        while True:
            yield from ((x[i : i + BATCH], y[i : i + BATCH]) for i in range(0, 40, BATCH))

    return model, {"x": endlessly(), "steps_per_epoch": 5}


@stand_in
def cosmology() -> Script:
    model = keras.Sequential(
        [
            keras.Input((8, 6, 4, 2)),
            layers.Conv3D(4, 3, padding="same"),
            layers.LeakyReLU(),
            layers.MaxPool3D(2),
            layers.Flatten(),
            layers.Dense(4, activation="tanh"),
            layers.Lambda(lambda x: x * 1.2),
        ]
    )
    model.compile(optimizers.SGD(0.01, momentum=0.9), "mse", metrics=["mae"])
    with tf.io.TFRecordWriter("universes.tfrecord") as file:
        for row in np.abs(noise(8 * 6 * 4 * 2 + 4)):
            file.write(row.tobytes())

    def parsed(record: Any) -> Any:
        row = tf.io.decode_raw(record, tf.float32)
        return tf.math.log(tf.reshape(row[4:], (8, 6, 4, 2)) + 1), tf.reshape(tf.tanh(row[:4]), [4])

    data = tf.data.TFRecordDataset("universes.tfrecord").map(parsed)
    data = data.shuffle(16, seed=1).repeat().batch(BATCH, drop_remainder=True)
    rate = callbacks.LearningRateScheduler(
        lambda epoch: 0.01 * min((epoch + 1) / 2, 2 / (epoch + 1))
    )
    return model, {
        "x": data,
        "steps_per_epoch": 7,
        "callbacks": [rate, callbacks.CSVLogger("log.csv")],
    }
