"""The logits that Covey, ONNX Runtime and PyTorch give for the same images."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from numpy.typing import NDArray

from harness.launch import Covey
from harness.runs import read_probabilities

Floats = NDArray[np.floating[Any]]

TOLERANCE = 1e-4


def scaled(images: NDArray[np.uint8]) -> Floats:
    """As the other programs take them: from 0 to 1, with the channels first."""
    return np.ascontiguousarray(images.transpose(0, 3, 1, 2), np.float32) / np.float32(255)


def covey_logits(covey: Covey, run: str, data: Path) -> Floats:
    """Covey writes probabilities, which give the logits but for a constant in each row."""
    covey("predict", run, data=data, out="predictions.h5")
    return np.asarray(np.log(read_probabilities(covey.cwd / "predictions.h5").astype(np.float64)))


def onnx_logits(path: Path, pixels: Floats) -> Floats:
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return np.asarray(session.run(["logits"], {"input": pixels})[0])


def torch_logits(network: torch.nn.Module, pixels: Floats, mean: Any = 0, std: Any = 1) -> Floats:
    mean, std = (torch.tensor(numbers).reshape(-1, 1, 1) for numbers in (mean, std))
    with torch.no_grad():
        return np.asarray(network.eval()((torch.from_numpy(pixels) - mean) / std).numpy())


def assert_same_logits(actual: Floats, expected: Floats) -> None:
    """Up to a constant in each row. They must depend on the image for that to mean anything."""
    actual, expected = (rows - rows.mean(axis=1, keepdims=True) for rows in (actual, expected))
    assert np.ptp(expected, axis=0).max() > 100 * TOLERANCE
    np.testing.assert_allclose(actual, expected, rtol=0, atol=TOLERANCE, equal_nan=False)
