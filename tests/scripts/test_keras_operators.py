"""What Keras's layers, losses and operations become in TensorFlow is traced rightly.

The check before step 1 compares each output, and the gradient of each weight, with TensorFlow's. So
each function here has a weight and an output of its own.
"""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers, ops

import covey
from keras_twins import noise

pytestmark = pytest.mark.usefixtures("script")


def pointwise():
    names = "celu elu gelu hard_silu leaky_relu log_sigmoid mish relu6 selu silu softsign"
    yield from map(keras.activations.get, names.split())
    yield from (ops.arctan, ops.arcsinh, ops.cosh, ops.erf, ops.expm1, ops.sign, ops.sinh)
    yield lambda x: ops.arctanh(ops.tanh(x / 3)) + ops.arcsin(ops.sin(x) / 2)
    yield lambda x: ops.round(x * 2) + ops.ceil(x) * x + ops.cast(ops.cast(x * 2, "int32"), x.dtype)
    yield lambda x: x // 0.7 + tf.math.floormod(x + 9, 2.0)
    yield lambda x: tf.math.lgamma(x * x * 3 + 0.1)
    yield (
        lambda x: tf.math.xlogy(ops.relu(x), ops.abs(x + 1)) + ops.divide_no_nan(x, ops.relu(x + 1))
    )
    yield lambda x: ops.where(
        (x > 0) & ~(x >= 1) | (x < -1), ops.abs(x) ** 1.5, ops.clip(x, -1, 0.5)
    )
    yield lambda x: ops.cond(ops.mean(x) > 9, lambda: x, lambda: x * x)
    yield tf.function(lambda x: tf.add_n([x, tf.stop_gradient(x) * x]))


def shapes():
    yield lambda x: x[:, 1:-1, ::-2, None, 2] * x[:, -1:, 0, ...][..., None, :1]
    yield lambda x: tf.slice(x, [0, 1, 2, 0], [-1, 3, -1, 2])
    yield lambda x: ops.stack(ops.unstack(x, axis=-1)[::-1], axis=1)
    yield lambda x: ops.concatenate(tf.split(x, [1, -1], 2)[::-1] + tf.split(x, 2, 2), 2)
    yield lambda x: tf.pad(x, [[0, 0], [1, 2], [2, 0], [0, 0]], "SYMMETRIC")
    yield lambda x: tf.pad(x, [[0, 0], [1, 2], [2, 0], [0, 1]], constant_values=3)
    yield lambda x: ops.roll(ops.repeat(ops.tile(x, (1, 1, 2, 1)), 2, 1), 3, 1)
    yield lambda x: tf.nn.depth_to_space(x, 2)
    yield lambda x: tf.nn.space_to_depth(x, 2)
    yield lambda x: ops.take(x, [3, 0, 0], 2)
    yield lambda x: ops.take_along_axis(x, ops.argmin(x, -1)[..., None], -1)
    yield lambda x: ops.one_hot(ops.argmax(x, 2), 8) * x[..., :1, :][:, :, 0, :, None]
    yield lambda x: ops.top_k(x, 2)[0] + ops.cumsum(x, 1)[..., :2]
    yield lambda x: tf.cumsum(x, 2, exclusive=True, reverse=True)
    yield lambda x: tf.linalg.band_part(x, 1, 0)
    yield lambda x: ops.std(x, (1, 3)) + ops.prod(x[:, 0], -1) + ops.logsumexp(x, (1, 3))
    yield lambda x: ops.einsum("bhwc,bhwd->bcd", x, x) @ ops.transpose(x[:, 0], (0, 2, 1))
    yield lambda x: x / ops.cast(ops.shape(x)[0] - 1, x.dtype) - ops.mean(x, 0)


def images():
    yield layers.Dense(3)
    yield layers.Conv2D(3, (3, 2), (2, 1), "same")
    yield layers.Conv2D(4, 3, padding="same", dilation_rate=(2, 3), groups=2)
    yield layers.DepthwiseConv2D(2, dilation_rate=2, depth_multiplier=2)
    yield layers.SeparableConv2D(3, 3, 2)
    yield layers.Conv2DTranspose(3, (3, 2), (2, 3), "same")
    yield layers.Conv2DTranspose(3, (3, 2), (2, 3))
    yield keras.Sequential([layers.Reshape((12, 16)), layers.Conv1D(2, 3, 1, "causal", None, 2)])
    yield keras.Sequential([layers.Reshape((12, 16)), layers.Conv1DTranspose(2, 3, 2)])
    yield keras.Sequential([layers.Reshape((6, 4, 4, 2)), layers.Conv3DTranspose(2, 2, 2)])
    yield layers.AveragePooling2D((3, 2), 2, "same")
    yield layers.MaxPooling2D((3, 2), 2, "same")
    yield layers.UpSampling2D((2, 3))
    yield from (layers.Resizing(9, 5, mode) for mode in ("nearest", "bilinear", "bicubic"))
    yield lambda x: tf.image.extract_patches(x, [1, 3, 2, 1], [1, 2, 1, 1], [1] * 4, "SAME")
    yield lambda x: tf.image.ssim(x, ops.tanh(x), 2.0, filter_size=3)
    yield lambda x: ops.stop_gradient(tf.image.rgb_to_hsv(x[..., :3])) * x[..., 1:]
    yield lambda x: ops.stop_gradient(tf.image.hsv_to_rgb(ops.sigmoid(x[..., :3]))) * x[..., 1:]
    yield lambda x: tf.image.sobel_edges(x)[..., 0]
    yield from (layers.LayerNormalization(center=False), layers.LayerNormalization((1, 2)))
    yield from (layers.GroupNormalization(2), layers.BatchNormalization(2, scale=False))
    yield from (layers.PReLU(), layers.UnitNormalization(), layers.CenterCrop(3, 5))
    yield keras.Sequential([layers.Reshape((2, 96)), layers.Bidirectional(layers.LSTM(2))])
    attention = layers.MultiHeadAttention(2, 3, dropout=0.3)
    yield lambda x: attention(x[:, 0], x[:, 1], use_causal_mask=True)


def chance():
    yield from (layers.Dropout(0.4), layers.SpatialDropout2D(0.4), layers.GaussianNoise(0.3))
    yield from (layers.RandomFlip(), layers.RandomContrast(0.3, value_range=(-9, 9)))
    yield lambda x: x * tf.random.uniform([], 1, 2) + tf.random.normal(tf.shape(x), 1, 2)
    yield lambda x: tf.nn.dropout(x, 0.2)


def losses():
    kinds = "CategoricalFocalCrossentropy CategoricalHinge CosineSimilarity Dice Hinge KLDivergence"
    others = "BinaryFocalCrossentropy LogCosh MeanAbsolutePercentageError Poisson Tversky"
    functions = [getattr(keras.losses, name)() for name in f"{kinds} {others}".split()]
    functions += [keras.losses.Huber(0.1, "sum"), keras.losses.CategoricalCrossentropy(False, 0.1)]
    for loss in functions:
        yield (
            lambda x, loss=loss: (
                x * loss(ops.sigmoid(ops.stop_gradient(x[:, 0])), ops.softmax(x[:, 1]))
            )
        )
    sparse = keras.losses.SparseCategoricalCrossentropy(True, ignore_class=2)
    yield lambda x: x * sparse(ops.argmax(x[:, 0], -1), x[:, 1])


class Each(keras.Model):
    def __init__(self, functions):
        super().__init__()
        self.functions = functions
        self.scales = [self.add_weight((4,), "ones", name=f"of_{i}") for i in range(len(functions))]

    def call(self, x):
        outputs = [f(x * scale) for f, scale in zip(self.functions, self.scales, strict=True)]
        self.add_loss(sum(ops.mean(ops.sin(y + 1)) for y in outputs))
        return outputs


@pytest.mark.parametrize("functions", [pointwise, shapes, images, chance, losses])
def test_outputs_and_gradients_are_tensorflows(functions, capsys):
    model = Each(list(functions()))
    model.compile("sgd")
    covey.fit(model, noise(6, 8, 4), epochs=1, ranks=1)
    assert "check   passed" in capsys.readouterr().out
    assert all(np.isfinite(weights).all() for weights in model.get_weights())


def test_random_distortions_move_pixels_as_in_keras(capsys):
    moves = [layers.RandomRotation(0.2), layers.RandomZoom(0.3, 0.1, "constant", fill_value=2)]
    moves += [layers.RandomTranslation(0.2, 0.3, "nearest"), layers.Lambda(ops.tanh)]
    moves += [layers.RandomCrop(4, 5), layers.Resizing(6, 9)]
    model = keras.Sequential([keras.Input((6, 9, 2)), *moves, layers.Conv2D(1, 1)])
    model.compile("sgd", "mse")
    covey.fit(model, noise(6, 9, 2), noise(6, 9, 1), epochs=1, ranks=1)
    assert "check   passed" in capsys.readouterr().out
