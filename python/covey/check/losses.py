"""The losses that `loss=` names, in float64, for the outputs that a framework has computed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from covey.arrays import Array

DICE_SMOOTHING = 1e-5


def log_softmax(z: Array) -> Array:
    return np.asarray(z - np.logaddexp.reduce(z, axis=-1, keepdims=True))


def log_sigmoid(z: Array) -> Array:
    return np.asarray(-np.logaddexp(0, -z))


def ended(z: Array, ending: str) -> Array:
    """What a model's last function makes of logits."""
    if ending == "none":
        return z
    logs = log_sigmoid(z) if ending == "sigmoid" else log_softmax(z)
    return logs if ending == "log_softmax" else np.exp(logs)


@dataclass(frozen=True)
class Loss:
    targets: Array
    """One for each output, with the channels last, and NaN where it is ignored."""
    name: str
    has_sigmoids: bool
    smoothing: float
    class_weights: Sequence[float]
    weighs_samples: bool
    factor: float

    def __call__(self, outputs: Array) -> tuple[float, Array]:
        """Its value and its gradient."""
        z = outputs.astype(float)
        parts = [self._dice(z)] if "dice" in self.name else []
        if self.name != "dice":
            terms, slopes, weights = self._terms(z)
            share = self._counts / ((weights * self._counts).sum() or 1)
            parts.append(
                ((terms * share * self.sample_weights).sum(), slopes * share * self.sample_weights)
            )
        value, gradient = (self.factor * sum(each) for each in zip(*parts, strict=True))
        return float(value), np.asarray(gradient)

    @property
    def sample_weights(self) -> Array:
        """Keras's way with class weights: that of the likeliest target multiplies a whole term."""
        t = self._known
        if not self.weighs_samples or not self.class_weights:
            return np.ones_like(t[..., :1])
        classes = t.argmax(-1, keepdims=True) if t.shape[-1] > 1 else (t > 0.5).astype(int)
        return np.asarray(np.array(self.class_weights)[classes])

    @property
    def _counts(self) -> Array:
        return np.asarray(~np.isnan(self.targets))

    @property
    def _known(self) -> Array:
        return np.nan_to_num(self.targets)

    def _terms(self, z: Array) -> tuple[Array, Array, Array | float]:
        """For each output: its term, the gradient of all terms, and its part of their divisor."""
        t, error = self._known, z - self._known
        if self.name == "mse":
            return error**2, 2 * error, 1
        if self.name == "l1":
            return np.abs(error), np.sign(error), 1
        if self.name == "huber":
            slope = np.clip(error, -1, 1)
            return slope * (error - slope / 2), slope, 1
        has_weights = self.class_weights and not self.weighs_samples
        weights = np.array(self.class_weights if has_weights else [1.0] * (1 + self.has_sigmoids))
        if self.has_sigmoids:
            smoothed = self.smoothing / 2 + (1 - self.smoothing) * t
            of_no, of_yes = weights.reshape(2, -1)
            no, yes = of_no * (1 - smoothed), of_yes * smoothed
            slopes = no * ended(z, "sigmoid") - yes * ended(-z, "sigmoid")
            return -no * log_sigmoid(-z) - yes * log_sigmoid(z), slopes, 1
        wanted = weights * (self.smoothing / t.shape[-1] + (1 - self.smoothing) * t)
        slopes = ended(z, "softmax") * wanted.sum(-1, keepdims=True) - wanted
        return -wanted * log_softmax(z), slopes, weights * t

    def _dice(self, z: Array) -> tuple[float, Array]:
        """The mean over the samples and the channels."""
        pixels, t = tuple(range(1, z.ndim - 1)), self._known
        p = ended(z, "sigmoid" if self.has_sigmoids else "softmax") * self._counts
        total = (p + t).sum(pixels, keepdims=True) + DICE_SMOOTHING
        overlap = (2 * (p * t).sum(pixels, keepdims=True) + DICE_SMOOTHING) / total
        by_p = (overlap - 2 * t) / total / overlap.size
        inner = p * by_p if self.has_sigmoids else (p * by_p).sum(-1, keepdims=True)
        return 1 - overlap.mean(), p * (by_p - inner)
