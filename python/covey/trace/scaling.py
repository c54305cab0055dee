"""Which inputs a model expects as they are stored, where Covey would divide bytes by 255."""

import numpy as np

from covey.trace.listing import is_target
from covey.trace.values import Value

FAR_SHIFT = 16
DRASTIC_FACTOR = 32


def default_scales(values: list[Value], has_roles: bool) -> dict[str, str]:
    inputs = [value for value in values if value.operation == "input" and not is_target(value)]
    unscaled = set(inputs) if has_roles else unscaled_inputs(values, inputs)
    scales = ",".join("1" if value in unscaled else "" for value in inputs)
    return {"pixel-scale": scales} if unscaled else {}


def unscaled_inputs(values: list[Value], inputs: list[Value]) -> set[Value]:
    """Those that are used as indices, or rescaled as bytes are, before they meet a weight."""
    raw = {value: value for value in inputs}
    weighted, unscaled = set[Value](), set[Value]()
    for value in values:
        for place, operand in enumerate(value.operands):
            if operand in raw and expects_stored(value, place):
                unscaled.add(raw[operand])
        if value.operation == "weight" or weighted.intersection(value.operands):
            weighted.add(value)
        elif sources := [raw[operand] for operand in value.operands if operand in raw]:
            raw[value] = sources[0]
    return unscaled


def expects_stored(reader: Value, place: int) -> bool:
    if reader.operation == "gather":
        return place == 1
    other = reader.operands[1 - place] if len(reader.operands) == 2 else None
    if other is None or other.array is None:
        return False
    sizes = np.abs(other.array.astype(float))
    is_drastic = {
        "multiply": sizes * DRASTIC_FACTOR <= 1,
        "divide": sizes >= DRASTIC_FACTOR,
        "add": sizes > FAR_SHIFT,
        "subtract": sizes > FAR_SHIFT,
    }
    return bool(np.all(is_drastic.get(reader.operation, False)))
