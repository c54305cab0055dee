"""Matrix products."""

import math

from covey.trace.chance import dropout
from covey.trace.parts import tril
from covey.trace.pointwise import where
from covey.trace.reductions import softmax
from covey.trace.sides import Side, broadcast_shapes
from covey.trace.values import Value, widest
from covey.trace.views import full, swap_axes


def matmul(x: Value, y: Value) -> Value:
    front = broadcast_shapes(x.shape[:-2], y.shape[:-2])
    shape = (*front, *x.shape[-2:-1], *y.shape[1:][-1:])
    return x.trace.call("matmul", [x, y], shape, widest(x, y))


def linear(x: Value, weight: Value, bias: Value | None = None) -> Value:
    """The weight is (outputs, inputs)."""
    return x.trace.call("linear", [x, weight, bias], (*x.shape[:-1], weight.shape[0]), "float")


def einsum(equation: str, *operands: Value) -> Value:
    """More than two operands are taken from left to right."""
    terms, result = spelled_out(equation, [operand.ndim for operand in operands])
    x, letters = operands[0], terms[0]
    for i in range(1, len(operands) - 1):
        later = result + "".join(terms[i + 1 :])
        kept = "".join(c for c in dict.fromkeys(letters + terms[i]) if c in later)
        x, letters = contracted([x, operands[i]], [letters, terms[i]], kept), kept
    return contracted([x, *operands[1:][-1:]], [letters, *terms[1:][-1:]], result)


def spelled_out(equation: str, ranks: list[int]) -> tuple[list[str], str]:
    """The letters of the operands and of the result, with unused ones for an ellipsis."""
    given, arrow, result = equation.replace(" ", "").partition("->")
    spare = "".join(c for c in "ABCDEFGHIJKLMNOPQRSTUVWXYZ" if c not in equation)
    terms = given.split(",")
    counts = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks, strict=True)]
    if not arrow:
        result = "..." + "".join(sorted(c for c in given if c.isalpha() and given.count(c) == 1))
    terms = [t.replace("...", spare[:count][::-1]) for t, count in zip(terms, counts, strict=True)]
    return terms, result.replace("...", spare[: max(counts)][::-1])


def contracted(operands: list[Value], terms: list[str], result: str) -> Value:
    sides: dict[str, Side] = {}
    for operand, term in zip(operands, terms, strict=True):
        for letter, side in zip(term, operand.shape, strict=True):
            sides[letter] = sides.get(letter, 1) if side == 1 else side
    shape, equation = tuple(sides[c] for c in result), f"{','.join(terms)}->{result}"
    return operands[0].trace.call("einsum", operands, shape, widest(*operands), equation=equation)


def attention(
    query: Value,
    key: Value,
    value: Value,
    mask: Value | None = None,
    rate: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
) -> Value:
    """PyTorch's `scaled_dot_product_attention`. A mask of truths says what may be attended to,
    and another is added."""
    factor = 1 / math.sqrt(int(query.shape[-1])) if scale is None else scale
    scores = matmul(query * factor, swap_axes(key, -1, -2))
    if is_causal:
        mask = tril(full(query.trace, scores.shape[-2:], True))
    if mask is not None:
        scores = where(mask, scores, -math.inf) if mask.dtype == "bool" else scores + mask
    return matmul(dropout(softmax(scores), rate), value)
