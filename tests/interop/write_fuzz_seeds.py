"""Writes the ONNX files from which the fuzzer starts, into the folder that it is given."""

import sys
from pathlib import Path

import torch

from exported import export
from graphs import write_onnx
from operator_forms import FORMS, SAMPLE, TENSORS, joined
from small_networks import NETWORKS

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    for name in ("blocks", "attention", "resampling", "series"):
        make, shape = NETWORKS[name]
        export(make(), torch.randn(2, *shape), folder / f"{name}.onnx", "legacy")
    for opset, forms in FORMS.items():
        for i in range(0, len(forms), 4):
            nodes = joined(forms[i : i + 4])
            write_onnx(folder / f"opset-{opset}-{i}.onnx", nodes, [1, *SAMPLE], opset, **TENSORS)
