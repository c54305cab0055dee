"""Resizing images of (batch, channels, sides...)."""

import math
from collections.abc import Sequence

import numpy as np

from covey.arrays import Array
from covey.trace.products import linear
from covey.trace.values import Value
from covey.trace.views import move_axis, relying_on


def resize(
    x: Value,
    sides: Sequence[int] | None = None,
    scales: Sequence[float] | None = None,
    like: Value | None = None,
    mode: str = "nearest",
    coordinates: str = "asymmetric",
    rounding: str = "floor",
    antialias: bool = False,
    fineness: int = 0,
) -> Value:
    """To spatial `sides`, by `scales`, or to the sides of the image `like`, whatever they are.

    The modes are "nearest", "linear", PyTorch's "cubic", and "keys", which is the cubic of
    TensorFlow and of antialiasing. `coordinates` and `rounding` are in the words of ONNX's Resize:
    "half_pixel", "align_corners" or "asymmetric", and "floor", "round_prefer_ceil" and so on.
    A cubic's places are rounded to a pixel over `fineness`, if that is given.
    """
    own = [int(side) for side in x.shape[2:]]
    if scales is not None:
        sides = [math.floor(side * scale) for side, scale in zip(own, scales, strict=True)]
    wanted = [int(side) for side in (like.shape[2:] if like else sides or own)]
    if mode == "nearest" or (mode == "linear" and not antialias):
        settings = {"mode": mode, "coordinates": coordinates, "rounding": rounding}
        factors = [1.0, 1.0, *map(float, scales)] if scales else None
        shape = (*x.shape[:2], *wanted)
        return x.trace.call("resize", [x, like], shape, x.dtype, scales=factors, **settings)
    for i, (side, count) in enumerate(zip(own, wanted, strict=True)):
        centres, step = centres_of(side, count, scales[i] if scales else count / side, coordinates)
        centres = np.rint(centres * fineness) / fineness if fineness else centres
        width = max(step, 1) if antialias else 1
        kind = "keys" if antialias and mode == "cubic" else mode
        x = blended(x, 2 + i, shares_of(side, centres, kind, width))
    return x


def centres_of(side: int, count: int, scale: float, coordinates: str) -> tuple[Array, float]:
    """Where the new pixels lie among the old, and how far apart."""
    step = (side - 1) / max(count - 1, 1) if coordinates == "align_corners" else 1 / scale
    shift = 0.5 * step - 0.5 if coordinates.endswith("half_pixel") else 0
    return np.arange(count) * step + shift, step


def shares_of(side: int, centres: Array, mode: str, width: float) -> Array:
    """Each old pixel's share in each new one. Only "cubic" repeats the edges."""
    places = np.arange(-2, side + 2) if mode == "cubic" else np.arange(side)
    d = np.abs(places - centres[:, None]) / width
    a = -0.75 if mode == "cubic" else -0.5
    cubic = np.where(d < 1, ((a + 2) * d - a - 3) * d**2 + 1, a * (d - 1) * (d - 2) ** 2 * (d < 2))
    weights = np.maximum(1 - d, 0) if mode == "linear" else cubic
    shares = weights @ np.eye(side)[places.clip(0, side - 1)]
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def blended(x: Value, axis: int, shares: Array) -> Value:
    """With a row of shares for each new place along the axis."""
    rows = move_axis(relying_on(x, axis), axis, -1)
    return move_axis(linear(rows, x.trace.constant(shares)), -1, axis)


def warp(x: Value, coefficients: Value, mode: str = "linear", fill: str = "constant") -> Value:
    """The layer `warp` of docs/models.md, with coefficients of (batch, 6)."""
    return x.trace.call("warp", [x, coefficients], x.shape, "float", mode=mode, fill=fill)
