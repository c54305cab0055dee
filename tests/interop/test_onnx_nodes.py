"""ONNX's own tests of single nodes: Covey may refuse one, but never gives a wrong answer.

The cases of one operator set lie side by side in one graph, whose input and output are rows of all
their numbers.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import onnx
import pytest
from onnx import TensorProto, compose, helper, numpy_helper

from harness import ROOT

CASES = Path(onnx.__file__).parent / "backend/test/data/node"
TABLE = (ROOT / "docs/onnx.md").read_text().split("| Family | Operators |")[1].split("\n\n")[0]
CLAIMED = set(re.findall(r"`(\w+)`", TABLE))
# They have no one answer, or Covey takes the mode from the command, as the manual says.
LEFT_OUT = re.compile("bernoulli|training")
TYPES = [np.float32, np.float64, np.int32, np.int64, np.bool_]


@dataclass
class Case:
    name: str
    model: onnx.ModelProto
    inputs: list[np.ndarray]
    outputs: list[np.ndarray]


def read_case(folder):
    model = onnx.load(folder / "model.onnx")
    ports = [*model.graph.input, *model.graph.output]
    if not {node.op_type for node in model.graph.node} <= CLAIMED:
        return None
    if not all(port.type.HasField("tensor_type") for port in ports):
        return None
    inputs, outputs = (
        [numpy_helper.to_array(onnx.load_tensor(path)) for path in sorted(folder.glob(pattern))]
        for pattern in ("*_0/input_?.pb", "*_0/output_?.pb")
    )
    arrays = [*inputs[:1], *outputs]
    if not inputs or not all(a.dtype in TYPES and a.size and np.isfinite(a).all() for a in arrays):
        return None
    if len(arrays) != 1 + len(model.graph.output) or any(a.dtype == object for a in inputs):
        return None
    if model.graph.node[0].op_type == "LayerNormalization":  # whose statistics are refused
        del model.graph.output[1:], outputs[1:]
    for number, node in enumerate(model.graph.node):
        node.name = f"node{number}"
    return Case(folder.name, compose.add_prefix(model, f"{folder.name}:"), inputs, outputs)


@pytest.fixture(scope="module")
def cases_by_operator_set():
    found = defaultdict(list)
    for folder in sorted(CASES.iterdir()):
        if not LEFT_OUT.search(folder.name) and (case := read_case(folder)):
            found[max(case.model.opset_import[0].version, 10)].append(case)
    return found


def side_by_side(cases, operator_set, is_computed):
    """The model, and the row of the inputs for which `is_computed(place, array)` holds."""
    nodes, tensors, row, ends = [], [], [], []

    def add(case, kind, source, *lists, output=None, **attributes):
        name = f"{case.name}:{kind}{len(nodes)}"
        names = [f"{name}_{i}" for i in range(len(lists))]
        tensors.extend(map(numpy_helper.from_array, map(np.int64, lists), names))
        nodes.append(helper.make_node(kind, [source, *names], [output or name], name, **attributes))
        return output or name

    for case in cases:
        graph = case.model.graph
        for place, (port, array) in enumerate(zip(graph.input, case.inputs, strict=True)):
            if not is_computed(place, array):
                tensors.append(numpy_helper.from_array(array, port.name))
                continue
            part = add(case, "Slice", "x", [len(row)], [len(row) + array.size], [1])
            kind = port.type.tensor_type.elem_type
            add(case, "Cast", add(case, "Reshape", part, array.shape), output=port.name, to=kind)
            row.extend(array.ravel())
        nodes += graph.node
        tensors += graph.initializer
        ends += [add(case, "Reshape", port.name, [1, -1]) for port in graph.output]
    nodes.append(helper.make_node("Concat", ["x", *ends], ["y"], axis=1))
    x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, [1, len(row)]) for n in "xy")
    graph = helper.make_graph(nodes, "cases", [x], [y], tensors)
    sets = [helper.make_opsetid("", operator_set)]
    return helper.make_model(graph, opset_imports=sets), np.float32(row)


def answers(covey, cases, operator_set, is_computed):
    """Each case that Covey takes, with its outputs in a row."""
    while cases:
        model, row = side_by_side(cases, operator_set, is_computed)
        onnx.save(model, covey.cwd / "cases.onnx")
        result = covey("summary", model="cases.onnx", status=None)
        if not (refused := set(re.findall(r"(test_\w+):", result.stderr))):
            break
        cases = [case for case in cases if case.name not in refused]
    else:
        return
    np.savez(covey.cwd / "x.npz", x=row[None])
    covey("predict", "cases.onnx", data="x.npz", pixel_scale=1, loss="mse", out="y.h5")
    with h5py.File(covey.cwd / "y.h5") as file:
        values = file["values"][0].ravel()[len(row) :]
    for case in cases:
        own, values = np.split(values, [sum(array.size for array in case.outputs)])
        yield case, own


COMPUTED = {
    "the first input": lambda place, array: place == 0,
    "all real inputs": lambda place, array: (
        place == 0 or (array.dtype == np.float32 and array.size and np.isfinite(array).all())
    ),
}


@pytest.mark.parametrize("computed", COMPUTED)
def test_no_answer_is_wrong(covey, cases_by_operator_set, computed):
    right, wrong = [], []
    for operator_set, cases in cases_by_operator_set.items():
        for part in range(0, len(cases), 100):
            for case, own in answers(covey, cases[part:][:100], operator_set, COMPUTED[computed]):
                expected = np.concatenate([array.ravel() for array in case.outputs])
                is_right = own.shape == expected.shape and np.allclose(own, expected, 1e-3, 1e-5)
                (right if is_right else wrong).append(case.name)
    assert not wrong
    assert len(right) > 600
