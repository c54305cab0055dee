"""Between red, green and blue, and hue, saturation and value, as the random colour layers need."""

from covey import trace as t
from covey.keras.tracing.calls import Rule, plain
from covey.keras.tracing.operators.pointwise import safe_divide


def to_hsv(x: t.Value) -> t.Value:
    red, green, blue = t.unstack(x, -1)
    value = t.reduce_max(x, -1)
    spread = value - t.reduce_min(x, -1)
    others = t.where(t.equal(green, value), blue - red + 2 * spread, red - green + 4 * spread)
    hue = safe_divide(t.where(t.equal(red, value), green - blue, others), 6 * spread)
    saturation = t.where(value > 0, safe_divide(spread, value), 0)
    return t.stack([t.where(hue < 0, hue + 1, hue), saturation, value], -1)


def to_rgb(x: t.Value) -> t.Value:
    hue, saturation, value = t.unstack(x, -1)
    pure = abs(6 * hue - 3) - 1, 2 - abs(6 * hue - 2), 2 - abs(6 * hue - 4)
    return t.stack([(1 + saturation * (t.clip(each, 0, 1) - 1)) * value for each in pure], -1)


RULES: dict[str, Rule] = {"HSVToRGB": plain(to_rgb), "RGBToHSV": plain(to_hsv)}
