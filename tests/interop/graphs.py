"""Writes ONNX files from their text form, as exporters other than PyTorch's might."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray


def write_onnx(
    path: Path,
    nodes: str,
    sample: Sequence[object],
    opset: int = 18,
    seed: int = 0,
    real: Any = np.float32,
    **tensors: Any,
) -> Path:
    """The nodes lead from x to y. A tuple among the tensors is the shape of random weights."""
    random = np.random.default_rng(seed)
    kind = {np.float32: "float", np.float16: "float16"}[real]
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": {opset}, "vendor": 1]> model '
        f"({kind}[{','.join(map(str, sample))}] x) => ({kind}[] y) {{ {nodes} }}"
    )
    for name, given in tensors.items():
        array = random.normal(size=given) / 2 if isinstance(given, tuple) else np.array(given)
        array = array.astype(real) if array.dtype.kind == "f" else array
        if re.search(rf"\b{name}\b", nodes):
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    onnx.save(model, path)
    return path


def run_onnx(path: Path, x: NDArray[Any]) -> NDArray[Any]:
    """One sample at a time, since the file may have fixed the batch."""
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return np.concatenate([session.run(None, {name: one[None]})[0] for one in x])


def weights_in(path: Path) -> dict[str, NDArray[Any]]:
    tensors = onnx.load(path).graph.initializer
    arrays = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}
    return {name: array for name, array in arrays.items() if array.dtype.kind == "f"}
