"""ONNX's operators in the forms that PyTorch does not write."""

import re
from typing import Any

SAMPLE = (4, 6, 8)
TENSORS: dict[str, Any] = {
    "w": (4, 4, 3, 2),
    "c": (4,),
    "g": (4, 1, 1),
    "map": (6, 8),
    "row": (8, 5),
    "half": 0.5,
    "one": 1.0,
    "three": 3.0,
    "six": 6.0,
    "zero": 0.0,
    "root": 2**0.5,
    "bottom": -float("inf"),
    "scales": [1.0, 1, 1.5, 2],
    "sizes": [1, 4, 5, 11],
    "pads": [0, 0, 1, -2, 0, 0, 2, 1],
    "margin": [0, 0, 0, 1, 0, 0, 1, 1],
    "places": [3, 0, 1, -2],
    "across": [0, 3, 8, 8],
}
FORMS = {
    7: [
        'y = Conv<auto_pad = "SAME_LOWER", strides = [2, 3]>(x, w, c)',
        "a = Pad<pads = [0, 0, 1, 0, 0, 0, 2, 1]>(x)  y = Conv<pads = [0, 1, 0, 0]>(a, w)",
        "y = Pad<pads = [0, 1, 1, 0, 0, 2, 0, 1], value = 0.5>(x)",
        "y = Upsample<scales = [1.0, 1.0, 2.0, 3.0]>(x)",
        "y = Slice<starts = [1, -5], ends = [3, 99], axes = [1, 3]>(x)",
        "y = Clip<min = -0.5, max = 1.0>(x)",
        "a = Softmax<axis = 2>(x)  y = Relu(a)",
        "y = AveragePool<kernel_shape = [3, 3], pads = [1, 0, 1, 2], strides = [2, 1]>(x)",
        "a = Relu(x)  y = Sum(x, a, a)",
        "y = Selu(x)",
        "a = Abs(x)  y = HardSigmoid(a)",
    ],
    10: [
        'y = Resize<mode = "linear">(x, scales)',
        "y = AveragePool<kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1>(x)",
    ],
    19: [
        'y = ConvTranspose<auto_pad = "SAME_UPPER", strides = [2, 2]>(x, w)',
        "y = ConvTranspose<pads = [0, 1, 2, 0], strides = [2, 3], dilations = [1, 2]>(x, w, c)",
        'y = Resize(x, "", scales)',
        'y = Resize<nearest_mode = "ceil">(x, "", "", sizes)',
        'y = Pad<mode = "edge">(x, pads)',
        'y = Pad<mode = "wrap">(x, margin)',
        "a = Pad(x, margin, bottom)  y = MaxPool<kernel_shape = [3, 3], strides = [2, 2]>(a)",
        "y = Gather<axis = 1>(x, places)",
        "a, b = Split<axis = 2, num_outputs = 2>(x)  y = Concat<axis = 3>(b, a)",
        "a = SpaceToDepth<blocksize = 2>(x)  b = Tanh(a)  y = DepthToSpace<blocksize = 4>(b)",
        "a = Reshape(x, across)  y = Transpose<perm = [0, 2, 3, 1]>(a)",
        "a = Mul(x, map)  y = Sub(g, a)",
        "a = MatMul(x, row)  y = Max(a, half)",
        "a = GlobalMaxPool(x)  b = Min(x, zero)  y = Div(b, a)",
        "a = Abs(x)  b = Add(a, one)  y = Pow(b, half)",
    ],
}


def joined(forms: list[str]) -> str:
    """One graph whose output is all those of the forms, so that one launch tries them all."""
    nodes = []
    for i, form in enumerate(forms):
        nodes += [re.sub(r"\b[aby]\b", rf"\g<0>{i}", form), f"flat{i} = Flatten(y{i})"]
    return "  ".join(
        [*nodes, f"y = Concat<axis = 1>({', '.join(f'flat{i}' for i in range(i + 1))})"]
    )
