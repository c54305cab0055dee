"""Drawn chains of operators, which move the axes anywhere, against ONNX Runtime."""

import math
import random

import h5py
import numpy as np
import onnxruntime
import pytest

from graphs import write_onnx

BATCH, SAMPLE = 5, (4, 6, 3)


class Chain:
    """In its shape, the side of the batch is negative."""

    def __init__(self, draw, nodes, tensors):
        self.draw, self.nodes, self.tensors = draw, nodes, tensors
        self.value, self.shape = "start", [-BATCH, *SAMPLE]

    def add(self, operator, *inputs, first=None):
        names = [first or self.value]
        for given in inputs:
            names.append(given if isinstance(given, str) else f"t{len(self.tensors)}")
            if not isinstance(given, str):
                self.tensors[names[-1]] = given
        self.value = f"v{len(self.nodes)}"
        self.nodes.append(f"{self.value} = {operator}({', '.join(names)})")
        return self.value

    def axis(self):
        return self.draw.choice([i for i, side in enumerate(self.shape) if side > 0])

    def reshape_to(self, shape):
        self.shape = shape
        self.add("Reshape", [max(side, -1) for side in shape])

    def transpose(self, order=None):
        order = order or self.draw.sample(range(len(self.shape)), len(self.shape))
        self.shape = [self.shape[i] for i in order]
        self.add(f"Transpose<perm = {order}>")

    def regroup(self):
        shape, i = self.shape, self.axis()
        if len(shape) < 5 and self.draw.random() < 0.6:
            part = self.draw.choice([n for n in range(1, shape[i] + 1) if shape[i] % n == 0])
            self.reshape_to([*shape[:i], part, shape[i] // part, *shape[i + 1 :]])
        elif len(shape) > 2:
            i = self.draw.randrange(len(shape) - 1)
            if min(shape[i : i + 2]) > 0:
                self.reshape_to([*shape[:i], shape[i] * shape[i + 1], *shape[i + 2 :]])

    def weigh(self):
        sides = tuple(side if side > 0 and self.draw.random() < 0.5 else 1 for side in self.shape)
        self.add(self.draw.choice(["Mul", "Add", "Sub", "Max"]), sides)

    def reduced(self):
        axes = sorted({self.axis(), self.axis()})
        kind = self.draw.choice(["Mean", "Max", "Min", "Sum"])
        return self.add(f"Reduce{kind}", axes), axes

    def reduce(self):
        axes = self.reduced()[1]
        self.shape = [1 if i in axes else side for i, side in enumerate(self.shape)]

    def centre(self):
        x = self.value
        self.add("Tanh", first=self.add("Sub", self.reduced()[0], first=x))

    def outer(self):
        x = self.value
        self.add("Add", x, first=self.add("Mul", self.reduced()[0], first=self.add("Sin")))

    def softmax(self):
        self.add(f"Softmax<axis = {self.axis()}>")

    def join(self):
        x, axis = self.value, self.axis()
        self.add(f"Concat<axis = {axis}>", x, first=self.add("Cos"))
        self.shape[axis] *= 2

    def cut(self):
        axis, step = self.axis(), self.draw.choice([1, 1, 2, -1])
        start = self.draw.randrange(self.shape[axis])
        self.add("Slice", [start], [step * 2**40], [axis], [step])
        self.shape[axis] = len(range(self.shape[axis])[start::step])

    def pad(self):
        axis, mode = self.axis(), self.draw.choice(["constant", "edge"])
        self.add(f'Pad<mode = "{mode}">', [1, 2], 0.5, [axis])
        self.shape[axis] += 3

    def pick(self):
        axis = self.axis()
        self.add(f"Gather<axis = {axis}>", self.draw.choices(range(self.shape[axis]), k=4))
        self.shape[axis] = 4

    def multiply(self):
        if self.shape[-1] > 0:
            self.add("MatMul", (self.shape[-1], 2))
            self.shape[-1] = 2

    def attend(self):
        if len(self.shape) > 2 and min(self.shape[-2:]) > 0 and self.shape[-2] < 9:
            x, rank = self.add("Tanh"), len(self.shape)
            self.add(f"Transpose<perm = {[*range(rank - 2), rank - 1, rank - 2]}>")
            self.add("MatMul", self.value, first=x)
            self.shape[-1] = self.shape[-2]

    def convolve(self):
        if self.shape[0] < 0 and len(self.shape) > 2:
            axes = len(self.shape) - 2
            self.add(f"Conv<pads = {[1] * axes + [0] * axes}>", (3, self.shape[1], *[2] * axes))
            self.shape[1] = 3

    def normalize(self):
        if self.shape[-1] > 2:
            self.add("LayerNormalization<epsilon = 0.1>", (self.shape[-1],), (self.shape[-1],))

    def as_rows(self):
        self.transpose(sorted(range(len(self.shape)), key=lambda i: self.shape[i] > 0))
        self.reshape_to([-BATCH, math.prod(self.shape[1:])])
        return self.value


STEPS = """transpose transpose transpose regroup regroup regroup weigh reduce centre outer softmax
join cut pad pick multiply attend convolve normalize"""


@pytest.mark.parametrize("seed", range(4))
def test_they_compute_what_onnx_runtime_does(covey, seed):
    draw, nodes, tensors, rows = random.Random(seed), ["start = Neg(x)"], {}, []
    for _ in range(50):
        chain = Chain(draw, nodes, tensors)
        for step in draw.choices(STEPS.split(), k=8):
            while chain.shape[0] == 1:  # which a file for one sample cannot tell from its batch
                chain.transpose()
            getattr(chain, step)()
        rows.append(chain.as_rows())
    nodes.append(f"y = Concat<axis = 1>({', '.join(rows)})")
    batch = ["N", 1, BATCH, 1][seed % 4]
    model = write_onnx(covey.cwd / "m.onnx", "  ".join(nodes), ["N", *SAMPLE], **tensors)
    x = np.random.default_rng(seed).normal(size=(BATCH, *SAMPLE)).astype(np.float32)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    (expected,) = onnxruntime.InferenceSession(model, options).run(None, {"x": x})

    write_onnx(model, "  ".join(nodes), [batch, *SAMPLE], **tensors)
    np.savez(covey.cwd / "x.npz", x=x)
    layout = "nchw" if seed % 2 else "nhwc"
    covey("predict", model, data="x.npz", layout=layout, pixel_scale=1, loss="mse", out="y.h5")
    with h5py.File(covey.cwd / "y.h5") as file:
        np.testing.assert_allclose(file["values"], expected, rtol=1e-4, atol=1e-4)
