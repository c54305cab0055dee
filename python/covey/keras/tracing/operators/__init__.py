"""The rules for TensorFlow's operators, by their names."""

from typing import Any

from covey.keras.tracing.operators import (
    chance,
    colours,
    images,
    indexing,
    loops,
    pointwise,
    products,
    shapes,
)

RULES = {
    **chance.RULES,
    **colours.RULES,
    **images.RULES,
    **indexing.RULES,
    **loops.RULES,
    **pointwise.RULES,
    **products.RULES,
    **shapes.RULES,
}


def operands_of(op: Any) -> list[Any]:
    """Its inputs. Keras's argmax first looks for -0.0 by its bits, which is passed over."""
    inputs = list(op.inputs)
    if op.type in ("ArgMax", "ArgMin") and follows(inputs[0], "SelectV2", "LogicalAnd", "Less"):
        inputs[0] = inputs[0].op.inputs[2]
    return inputs


def follows(tensor: Any, kind: str = "BitwiseAnd", *earlier: str) -> bool:
    """Whether operations of these kinds lead to it from a BitwiseAnd, the last one first."""
    if tensor.op.type != kind:
        return False
    return kind == "BitwiseAnd" or any(follows(x, *earlier) for x in tensor.op.inputs)
