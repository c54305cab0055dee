"""PyTorch's modules, through ONNX: they train and predict alike, and get their weights back."""

import json

import h5py
import numpy as np
import onnxruntime
import pytest
import torch
import torchvision
from torch import nn
from torch.nn.functional import cross_entropy, interpolate, max_pool2d, mse_loss
from torchvision.models import resnet
from torchvision.ops import StochasticDepth

from exported import Lesson, export, without_chance
from harness.runs import assert_close, assert_identical, read_weights
from small_networks import NETWORKS, Apply, classifier


def lesson_of(covey, name):
    torch.manual_seed(0)
    make, shape = NETWORKS[name]
    return Lesson(covey, without_chance(make()), torch.randn(6, *shape))


@pytest.mark.parametrize(
    ("name", "exporter", "ranks"),
    [(name, "legacy", 1) for name in NETWORKS] + [(name, "unoptimized", 3) for name in NETWORKS],
)
def test_a_step_is_as_exact_as_pytorchs(covey, name, exporter, ranks):
    lesson = lesson_of(covey, name)
    lesson.export(exporter)
    own, error = lesson.step_errors(lesson.coveys_step(ranks))
    assert error < max(4 * own, 1e-5)


@pytest.mark.parametrize("name", ["blocks", "attention", "resampling", "series", "siamese"])
def test_an_old_operator_set_predicts_and_is_exported_again(covey, name):
    lesson = lesson_of(covey, name)
    model = lesson.export(
        "legacy-default", opset_version=11, input_names=["x"], dynamic_axes={"x": [0]}
    )
    assert lesson.prediction_error(model) < 1e-4

    covey("export", model, out="again.onnx")
    session = onnxruntime.InferenceSession(covey.cwd / "again.onnx")
    (logits,) = session.run(None, {"input": lesson.x.numpy()})
    torch.testing.assert_close(torch.from_numpy(logits), lesson.module(lesson.x))


@pytest.mark.parametrize("exporter", ["default", "legacy-default"])
def test_folded_batch_norms_train_with_a_warning(covey, exporter):
    torch.manual_seed(0)
    module = without_chance(classifier(nn.BatchNorm2d(8), nn.SiLU()))
    lesson = Lesson(covey, module, torch.randn(6, 3, 6, 7))
    model = lesson.export(exporter)
    assert lesson.prediction_error(model) < 1e-4
    result = covey("train", model=model, out="run", epochs=1, **lesson.data)
    assert "folded batch norms" in result.stderr
    assert "optimize=False" in result.stderr


def test_dropout_and_stochastic_depth_are_kept(covey):
    module = classifier(StochasticDepth(0.25, "row"), nn.Dropout(0.5))
    lesson = Lesson(covey, module, torch.randn(6, 3, 6, 7))
    summary = covey("summary", model=lesson.export("legacy"), json=True).json
    assert [layer["type"] for layer in summary["layers"]][:3] == ["conv", "drop_path", "dropout"]
    assert lesson.prediction_error("model.onnx") < 1e-4


def test_a_file_that_divides_by_its_fixed_width_refuses_another(covey):
    averaging = Apply(lambda x: x.sum(-1, keepdim=True) / int(x.shape[-1]))
    module = nn.Sequential(nn.Conv2d(3, 3, 1), averaging, nn.AdaptiveAvgPool2d(1), nn.Flatten())
    lesson = Lesson(covey, module, torch.randn(6, 3, 6, 7))
    assert lesson.prediction_error(lesson.export("legacy")) < 1e-4
    model = export(module, torch.randn(2, 3, 6, 9), covey.cwd / "wider.onnx", "legacy")
    assert "size" in covey("train", model=model, out="run", status=2, **lesson.data).stderr


def test_a_resnet_runs_the_kernels_of_the_built_in_one(covey):
    torch.manual_seed(0)
    lesson = Lesson(covey, torchvision.models.resnet18(num_classes=3), torch.randn(6, 3, 40, 40))
    # The file's input has another size than the data.
    model = export(lesson.module, torch.randn(2, 3, 32, 32), covey.cwd / "model.onnx", "legacy")
    options = {"init": model, "epochs": 2} | lesson.data
    kernels = []
    for name, source in (("imported", model), ("built-in", "resnet18")):
        covey("train", model=source, out=name, trace=f"{name}.json", **options)
        events = json.loads((covey.cwd / f"{name}.json").read_text())["traceEvents"]
        kernels.append([event["cat"] for event in events if "cat" in event])
    assert len(kernels[0]) > 200
    assert kernels[0] == kernels[1]
    assert_identical(
        *(read_weights(covey.cwd / run / "model.h5") for run in ("imported", "built-in"))
    )


class ImageAndTable(nn.Module):
    """Two heads on an image, a row of numbers and some words."""

    def __init__(self):
        super().__init__()
        self.image, self.table = classifier(nn.BatchNorm2d(8), nn.ReLU()), nn.Linear(5, 4)
        self.words, self.kind, self.age = nn.Embedding(7, 2), nn.Linear(9, 3), nn.Linear(9, 1)

    def forward(self, image, table, words):
        parts = self.image(image), self.table(table).tanh(), self.words(words).mean(1)
        return self.kind(torch.cat(parts, 1)), self.age(torch.cat(parts, 1))


class Twins(nn.Module):
    """A siamese network that joins the two batches for one layer, and takes them apart again."""

    def __init__(self):
        super().__init__()
        self.stem, self.twin = nn.Conv2d(3, 3, 3), classifier(resnet.BasicBlock(8, 8))
        self.kind, self.age = nn.Linear(3, 3), nn.Linear(3, 1)

    def forward(self, left, right):
        left, right = self.stem(torch.cat([left, right])).chunk(2)
        apart = (self.twin(left) - self.twin(right)).abs()
        return self.kind(apart), self.age(apart)


SEVERAL = {
    ImageAndTable: lambda: {
        "image": torch.randn(6, 3, 6, 7),
        "table": torch.randn(6, 5),
        "words": torch.randint(7, (6, 4)),
    },
    Twins: lambda: {"left": torch.randn(6, 3, 8, 7), "right": torch.randn(6, 3, 8, 7)},
}


@pytest.mark.parametrize("make", SEVERAL)
def test_several_inputs_and_outputs_train_as_in_pytorch(covey, make):
    torch.manual_seed(0)
    module, inputs = without_chance(make()).eval(), SEVERAL[make]()
    targets = {"kind": torch.arange(6) % 3, "age": torch.randn(6, 1)}
    names = {"input_names": list(inputs), "output_names": list(targets)}
    traced = tuple(x[:2] for x in inputs.values())
    torch.onnx.export(module, traced, covey.cwd / "m.onnx", optimize=False, verbose=False, **names)
    arrays = {name: x.movedim(1, -1) for name, x in inputs.items()}
    np.savez(covey.cwd / "data.npz", **arrays, **targets)
    options = {"lr": 0.1, "epochs": 2, "loss": "cross-entropy,mse", "ranks": 2}
    covey("train", model="m.onnx", data="data.npz", out="run", **options)

    optimizer = torch.optim.SGD(module.train().parameters(), 0.1)
    for _ in range(2):
        optimizer.zero_grad()
        kind, age = module(*inputs.values())
        (cross_entropy(kind, targets["kind"]) + mse_loss(age, targets["age"])).backward()
        optimizer.step()
    state = {n: t.numpy() for n, t in module.state_dict().items() if t.is_floating_point()}
    assert_close(read_weights(covey.cwd / "run" / "model.h5"), state)


def test_a_size_that_is_built_in_is_refused_for_other_data_unless_it_is_free(covey):
    # The mean would otherwise be divided by the file's count of pixels.
    torch.manual_seed(0)
    module = classifier(Apply(lambda x: x + x.sum((2, 3), True) / (x.shape[2] * x.shape[3])))
    lesson = Lesson(covey, module, torch.randn(6, 3, 6, 7))
    free = {"input_names": ["x"], "dynamic_axes": {"x": [0, 2, 3]}}
    export(module, torch.randn(2, 3, 4, 4), covey.cwd / "model.onnx", "legacy", **free)
    own, error = lesson.step_errors(lesson.coveys_step())
    assert error < max(4 * own, 1e-5)

    module = classifier(Apply(lambda x: x[:, :, -2:]))
    export(module, torch.randn(2, 3, 7, 6), covey.cwd / "model.onnx", "legacy")
    refusal = covey("train", model="model.onnx", out="other", status=2, **lesson.data)
    assert "size of its input built in, which is 7x6x3" in refusal.error


def test_a_resize_to_the_sides_of_another_value_follows_them(covey):
    def upsampled(x):
        return x * interpolate(max_pool2d(x, 2), size=x.shape[2:], mode="bilinear")

    torch.manual_seed(0)
    lesson = Lesson(covey, classifier(Apply(upsampled)), torch.randn(6, 3, 6, 7))
    model = lesson.export("legacy", input_names=["x"], dynamic_axes={"x": [0, 2, 3]})
    covey("train", model=model, out="run", epochs=1, lr=0, **lesson.data)
    assert lesson.prediction_error("run") < 1e-4
    with h5py.File(covey.cwd / "run" / "model.h5") as file:
        assert "fixed" not in str(file.attrs["graph"])
