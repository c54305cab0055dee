"""Operators in the forms that PyTorch does not write, against ONNX Runtime, in and out again."""

import re

import h5py
import numpy as np
import pytest

from graphs import run_onnx, write_onnx
from operator_forms import FORMS, SAMPLE, TENSORS, joined

SPELLED_OUT = {
    "gelu": "a = Div(x, root) b = Erf(a) c = Add(b, one) d = Mul(x, c) y = Mul(d, half)",
    "silu": "a = Sigmoid(x) y = Mul(a, x)",
    "mish": "a = Softplus(x) b = Tanh(a) y = Mul(x, b)",
    "hardswish": "a = Add(x, three) b = Clip(a, zero, six) c = Mul(x, b) y = Div(c, six)",
    "leaky_relu": "a = Mul(x, half) y = Max(x, a)",
}


@pytest.mark.parametrize("opset", FORMS)
def test_they_compute_what_onnx_runtime_does(covey, opset):
    # Each form has weights of its own, or else they would be shared in ways that differ.
    forms = [re.sub(r"\b[wc]\b", rf"\g<0>_{i}", form) for i, form in enumerate(FORMS[opset])]
    own = {f"{name}_{i}": TENSORS[name] for name in "wc" for i in range(len(forms))}
    model = write_onnx(covey.cwd / "m.onnx", joined(forms), [1, *SAMPLE], opset, **TENSORS, **own)
    x = np.random.default_rng(1).normal(size=(3, *SAMPLE)).astype(np.float32)
    np.savez(covey.cwd / "x.npz", x=x)
    expected = run_onnx(model, x)

    covey("predict", model, data="x.npz", layout="nchw", pixel_scale=1, loss="mse", out="y.h5")
    with h5py.File(covey.cwd / "y.h5") as file:
        np.testing.assert_allclose(file["values"], expected, rtol=1e-5, atol=1e-5)
    covey("export", model, out="again.onnx")
    np.testing.assert_allclose(
        run_onnx(covey.cwd / "again.onnx", x), expected, rtol=1e-5, atol=1e-5
    )


@pytest.mark.parametrize("name", SPELLED_OUT)
def test_an_activation_that_is_spelled_out_becomes_one_layer(covey, name):
    numbers = {key: value for key, value in TENSORS.items() if isinstance(value, float)}
    model = write_onnx(covey.cwd / "model.onnx", SPELLED_OUT[name], [1, *SAMPLE], **numbers)
    assert re.findall(
        r"^\S+ +(\w+(?:, \w+)?) +6x8x4", covey("summary", model=model).stdout, re.M
    ) == [
        "input",
        f"activation, {name}",
    ]
