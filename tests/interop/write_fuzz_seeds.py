"""Writes tests/fixtures/onnx, from which the fuzzer starts. Run it as known_networks.py is run."""

import torch

from exported import export
from graphs import write_onnx
from harness import ROOT
from small_networks import NETWORKS
from test_onnx_operators import FORMS, SAMPLE, TENSORS, joined

FOLDER = ROOT / "tests" / "fixtures" / "onnx"

if __name__ == "__main__":
    torch.manual_seed(0)
    for name in ("blocks", "attention", "resampling", "series"):
        make, shape = NETWORKS[name]
        export(make(), torch.randn(2, *shape), FOLDER / f"{name}.onnx", "legacy")
    for opset, forms in FORMS.items():
        for i in range(0, len(forms), 4):
            nodes = joined(forms[i : i + 4])
            write_onnx(FOLDER / f"opset-{opset}-{i}.onnx", nodes, [1, *SAMPLE], opset, **TENSORS)
