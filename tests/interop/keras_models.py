"""Small Keras models that between them have every layer that Covey takes."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

os.environ.setdefault("KERAS_BACKEND", "torch")

import keras
from keras import layers, ops, regularizers

__all__ = ["MODELS", "built", "keras", "layers", "regularized", "two_heads"]


def in_dimensions(axes: int) -> Any:
    """Convolves, pools and resamples series, images or volumes."""

    def layer(name: str, *arguments: Any, **keywords: Any) -> Any:
        return getattr(layers, name.format(f"{axes}D"))(*arguments, **keywords)

    inputs = keras.Input((*(9, 8, 7)[:axes], 4))
    x = layer("ZeroPadding{}", (1, 2) if axes == 1 else ((1, 2),) * axes)(inputs)
    x = layer("Conv{}", 6, 4, strides=2, padding="same", groups=2, activation="elu")(x)
    x = layers.BatchNormalization(scale=False, momentum=0.7)(x)
    x = layer("Conv{}Transpose", 4, 3, strides=2, padding="same", activation="tanh")(x)
    x = layer("Conv{}", 4, 2, dilation_rate=2, padding="causal" if axes == 1 else "same")(x)
    # On PyTorch, Keras pads an average unevenly in its own way. tests/fixtures/keras has that case.
    x = layer("AveragePooling{}", 3, strides=1, padding="same")(layers.GroupNormalization(2)(x))
    x = layer("AveragePooling{}", 2)(x)
    if axes < 3:
        x = layer("DepthwiseConv{}", 3, depth_multiplier=2, padding="same", activation="gelu")(x)
        x = layer("SeparableConv{}", 4, 2, depth_multiplier=3, activation="swish")(x)
    x = layer("Conv{}Transpose", 3, 2, strides=3, use_bias=False)(layer("SpatialDropout{}", 0)(x))
    x = layer("MaxPooling{}", 3, strides=2, padding="same")(x)
    x = layer("Cropping{}", (2, 1) if axes == 1 else ((2, 1),) * axes)(layer("UpSampling{}", 2)(x))
    pooled = [layer("GlobalAveragePooling{}")(x), layer("GlobalMaxPooling{}")(x)]
    x = layers.Concatenate()([*pooled, layers.Flatten()(layer("MaxPooling{}", 4)(x))])
    return keras.Model(inputs, layers.Dense(3, activation="softmax")(x))


def merging() -> Any:
    inputs = keras.Input((6, 5, 3))
    scaled = layers.Normalization(mean=[1, 0, 2], variance=[4, 1, 9])(inputs)
    a, b, c = (layers.Dense(4, activation=name)(scaled) for name in ("selu", "mish", "softplus"))
    gate = layers.Dense(4, activation="sigmoid")(layers.GlobalAveragePooling2D(keepdims=True)(a))
    shared = layers.ReLU(2.0)
    merged = [
        layers.Multiply()([layers.Average()([a, b, c]), gate]),
        layers.Subtract()([layers.Maximum()([a, b, c]), layers.Minimum()([a, b])]),
        shared(layers.Add()([shared(a), layers.LayerNormalization(center=False)(b)])),
        (2.0 - layers.Softmax()(c) / 4) * layers.Activation("hard_swish")(a + 0.5),
    ]
    x = layers.PReLU(shared_axes=(1, 2))(layers.Concatenate(axis=1)(merged))
    x = layers.UpSampling2D((1, 2), interpolation="bilinear")(layers.Permute((3, 1, 2))(x))
    x = layers.PReLU()(layers.Reshape((-1, 8))(layers.Resizing(3, 8)(x)))
    x = layers.Dense(5, activation=layers.LeakyReLU(0.1))(layers.Flatten()(x))
    return keras.Model(inputs, layers.Dense(3)(layers.Flatten()(layers.RepeatVector(2)(x))))


def nested() -> Any:
    """An encoder with two outputs and a frozen part, in a network that gives masks."""
    images = keras.Input((None, None, 2))
    stem = keras.Sequential([layers.Conv2D(4, 3, padding="same"), layers.BatchNormalization()])
    near = stem(images)
    stem.trainable = False
    far = layers.BatchNormalization()(layers.Conv2D(4, 3, strides=2, padding="same")(near))
    encoder = keras.Model(images, [near, far])

    inputs = keras.Input((8, 6, 2))
    adapted = layers.Normalization()
    adapted.adapt(np.random.default_rng(0).normal(1, 2, (4, 8, 6, 2)))
    near, far = encoder(adapted(layers.Rescaling(0.5, -1)(inputs)), training=False)
    x = layers.Concatenate()([near, layers.Conv2DTranspose(2, 3, strides=2, padding="same")(far)])
    return keras.Model(inputs, layers.Conv2D(3, 1, activation="softmax")(x))


def flat() -> Any:
    dense = layers.Dense(5, activation="leaky_relu")
    return keras.Sequential(
        [keras.Input((7,)), dense, layers.BatchNormalization(), layers.Dense(3)]
    )


def shared() -> Any:
    conv = layers.Conv2D(2, 3, padding="same", use_bias=False, kernel_regularizer="l2")
    tower = keras.Sequential([conv, layers.BatchNormalization(momentum=0.6), layers.PReLU()])
    inputs, other = keras.Input((6, 5, 2)), layers.Conv2D(2, 1, activation="tanh")
    x = layers.Subtract()([tower(inputs), tower(other(other(inputs)))])
    return keras.Model(inputs, layers.Dense(3, "softmax")(layers.Flatten()(x)))


def channels_first() -> Any:
    first = {"data_format": "channels_first"}
    inputs = keras.Input((2, 8, 6))
    x = layers.Normalization(axis=1, mean=[1, 0], variance=[4, 2])(inputs)
    x = layers.Conv2D(4, (3, 2), use_bias=False, **first)(layers.ZeroPadding2D((1, 2), **first)(x))
    x = layers.PReLU(shared_axes=(3,))(layers.BatchNormalization(axis=1)(x))
    gate = layers.Dense(4, "sigmoid")(layers.GlobalAveragePooling2D(**first)(x))
    x = layers.Multiply()([x, layers.Reshape((4, 1, 1))(gate)])
    x = layers.GroupNormalization(2, axis=1)(layers.MaxPooling2D(2, **first)(x))
    across = layers.Conv2DTranspose(3, 1, activation="softmax", use_bias=True, **first)(x)
    x = layers.Concatenate(axis=1)([layers.LayerNormalization(axis=(1, 3))(x), across])
    x = layers.Concatenate(axis=2)([x, layers.Softmax(axis=(1, 2))(x), layers.Dense(4)(x)])
    x = layers.Concatenate()([layers.Flatten(**first)(x), layers.Flatten()(across)])
    return keras.Model(inputs, layers.Dense(3, "softmax")(x))


def attention() -> Any:
    inputs = keras.Input((3, 2, 4))
    tokens = layers.EinsumDense("nhwc,hwtd->ntd", (5, 4), "tanh", bias_axes="t")(
        layers.Dense(4)(inputs)
    )
    plain = {"use_bias": False}  # that of the keys has no gradient but rounding
    x = layers.MultiHeadAttention(2, 3, **plain)(inputs, inputs)
    x = layers.Reshape((6, 4))(x)
    cross = layers.MultiHeadAttention(3, 2, 5, output_shape=(4,), **plain)
    x, shares = cross(x, key=tokens * 2, value=tokens, return_attention_scores=True)
    x = x + layers.MultiHeadAttention(2, 2, **plain)(x, x, use_causal_mask=True)
    parts = [
        layers.Attention(use_scale=True)([x, tokens]),
        layers.Attention(use_scale=True, score_mode="concat")([x, tokens, -tokens]),
        layers.AdditiveAttention()([x, x], use_causal_mask=True),
        layers.Dot(2, normalize=True)([x, tokens]),
        layers.Dot((2, 1))([ops.max(shares, 3), x]),
    ]
    x = layers.Concatenate()([layers.Flatten()(part) for part in parts])
    return keras.Model(inputs, layers.Dense(3, "softmax")(x))


def operations() -> Any:
    inputs = keras.Input((6, 5, 2))
    x = layers.Conv2D(6, 2)(inputs)
    a, b, c = ops.split(x, 3, axis=-1)
    centred = (a - ops.mean(a, (1, 2), keepdims=True)) / ops.std(b, 1, keepdims=True)
    parts = [
        centred * np.array([0.5, -2], "f"),
        ops.where(a > b, ops.exp(-ops.square(c)), 0.3) + ops.cast(b <= c, "float32"),
        ops.gelu(ops.stop_gradient(a) * b) + ops.clip(c, -0.2, 0.4) + ops.log(2 + ops.sin(a)),
        ops.transpose(ops.softmax(a, axis=1), (0, 2, 3, 1))[:, ::2, None, ..., 1:-1],
        ops.squeeze(ops.max(ops.stack([a, b], axis=2), 3, keepdims=True), 3)[:, -1],
        ops.matmul(ops.swapaxes(a, 2, 3), ops.flip(b, 2)),
        ops.einsum("nhwc,nhvd->ndwv", a, c[:, :, 1:]),
        ops.pad(a, ((0, 0), (1, 2), (0, 1), (1, 0)), constant_values=0.5),
        ops.take(
            ops.tile(ops.pad(b, ((0, 0), (2, 1), (1, 0), (0, 0)), "reflect"), (2, 3)), [5, 0, 2], 3
        ),
        layers.ELU(0.5)(layers.Add()([a, ops.sum(ops.abs(b) ** 1.5, (1, 2)) / 9 - 1])),
    ]
    x = ops.concatenate([ops.reshape(p, (-1, int(np.prod(p.shape[1:])))) for p in parts], axis=1)
    return keras.Model(inputs, ops.softmax(layers.Dense(3)(x * 0.2)))


def warps() -> Any:
    """Ranges of no width leave nothing to chance."""
    inputs = keras.Input((7, 5, 2))
    x = layers.Conv2D(3, 1)(inputs)
    parts = [
        layers.RandomRotation((0.1, 0.1))(x),
        layers.RandomRotation((-0.3, -0.3), fill_mode="wrap", interpolation="nearest")(x),
        layers.RandomTranslation((0.2, 0.2), (-0.45, -0.45), "constant", fill_value=0.5)(x),
        layers.RandomZoom((0.9, 0.9), (-0.2, -0.2), "nearest")(x),
        layers.RandomBrightness((0.1, 0.1), (-1, 1))(x),
    ]
    return keras.Model(inputs, layers.Dense(3, "softmax")(layers.Flatten()(ops.stack(parts, 1))))


def two_heads() -> Any:
    image, table = keras.Input((6, 5, 2), name="image"), keras.Input((4,), name="table")
    words = keras.Input((3,), dtype="int32", name="words")
    x = layers.Reshape((12, 4))(layers.Conv2D(4, 3, activation="tanh")(image))
    x = layers.MultiHeadAttention(2, 3)(layers.Embedding(7, 4)(words), x)
    x = layers.Concatenate()([layers.Flatten()(x), table])
    heads = [layers.Dense(3, "softmax", name="kind")(x), layers.Dense(2, name="age")(x)]
    return keras.Model([image, table, words], heads)


def regularized(outputs: int = 3, activation: str | None = "softmax") -> Any:
    return keras.Sequential(
        [
            keras.Input((8, 6, 2)),
            layers.Conv2D(4, 3, use_bias=False, kernel_regularizer=regularizers.L2(0.05)),
            layers.BatchNormalization(momentum=0.8, gamma_regularizer=regularizers.L1(0.02)),
            layers.Activation("tanh"),
            layers.Flatten(),
            layers.Dense(5, "tanh", bias_regularizer=regularizers.L1L2(0.01, 0.1)),
            layers.Dense(outputs, activation),
        ]
    )


MODELS: dict[str, Callable[[], Any]] = {
    "series": lambda: in_dimensions(1),
    "images": lambda: in_dimensions(2),
    "volumes": lambda: in_dimensions(3),
    "merging": merging,
    "nested": nested,
    "flat": flat,
    "shared": shared,
    "channels_first": channels_first,
    "attention": attention,
    "operations": operations,
    "warps": warps,
}


def built(make: Callable[[], Any]) -> Any:
    """Seeded, and with no weight left at 0 or 1, where a mix-up would not show."""
    keras.utils.set_random_seed(0)
    model, random = make(), np.random.default_rng(0)
    for variable in model.weights:
        if "kernel" not in variable.name and variable.dtype == "float32":
            variable.assign(variable.numpy() + random.uniform(0.05, 0.3, variable.shape))
    return model
