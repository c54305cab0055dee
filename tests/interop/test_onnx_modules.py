"""PyTorch's modules, through ONNX: they train and predict alike, and get their weights back."""

import json

import onnxruntime
import pytest
import torch
import torchvision
from torch import nn
from torchvision.ops import StochasticDepth

from exported import Lesson, export, without_chance
from harness.runs import assert_identical, read_weights
from small_networks import NETWORKS, classifier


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


@pytest.mark.parametrize("name", ["blocks", "attention", "resampling", "series"])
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
