"""Covey's smaller built-in models in Keras."""

from collections.abc import Sequence

import keras
from keras import KerasTensor, layers


def conv_norm(values: KerasTensor, filters: int, kernel: int = 3, stride: int = 1) -> KerasTensor:
    values = layers.Conv2D(filters, kernel, stride, padding="same", use_bias=False)(values)
    return layers.BatchNormalization(momentum=0.9, epsilon=1e-5)(values)


def conv_norm_relu(values: KerasTensor, filters: int, stride: int = 1) -> KerasTensor:
    return layers.ReLU()(conv_norm(values, filters, stride=stride))


def residual(values: KerasTensor, filters: int) -> KerasTensor:
    stride = 1 if values.shape[-1] == filters else 2
    branch = conv_norm(conv_norm_relu(values, filters, stride), filters)
    shortcut = values if stride == 1 else conv_norm(values, filters, 1, stride)
    return layers.ReLU()(branch + shortcut)


def features(model: str, values: KerasTensor) -> KerasTensor:
    match model:
        case "mnist-cnn":
            values = layers.Flatten()(layers.Conv2D(32, 3, activation="relu")(values))
            return layers.Dense(128, activation="relu")(values)
        case "mlp":
            values = layers.Dense(500, activation="relu")(layers.Flatten()(values))
            return layers.Dense(500, activation="relu")(values)
        case "small-vgg":
            values = layers.MaxPool2D(2)(conv_norm_relu(values, 16))
            values = layers.MaxPool2D(2)(conv_norm_relu(conv_norm_relu(values, 32), 32))
            return layers.Flatten()(conv_norm_relu(values, 64))
        case "resnet20":
            values = conv_norm_relu(values, 16)
            for filters in (16, 16, 16, 32, 32, 32, 64, 64, 64):
                values = residual(values, filters)
            return layers.GlobalAveragePooling2D()(values)
        case _:
            raise ValueError(f"no Keras version of {model}")


def build(model: str, shape: Sequence[int], classes: int) -> keras.Model:
    images = keras.Input(shape)
    return keras.Model(images, layers.Dense(classes)(features(model, images)))
