"""An ONNX file as a model, as weights and as a run."""

import h5py
import numpy as np
import onnx
import pytest

from graphs import run_onnx, weights_in, write_onnx
from harness.data import samples, write_hdf5
from harness.runs import assert_identical, read_probabilities, read_weights
from outputs import scaled

STILL = {"lr": 0, "epochs": 1}
# As older converters write a classifier: for one sample, with separate biases and a softmax.
CLASSIFIER = """
    c = Conv<auto_pad = "SAME_UPPER", strides = [2, 2]>(x, filters)
    a = Add(c, shift)  r = Relu(a)  f = Reshape(r, flat)
    m = Reshape(matrix, two_axes)  p = MatMul(f, m)  z = Add(p, bias)  y = Softmax(z)"""


def classifier(path, outputs=3, nodes=CLASSIFIER, **options):
    weights = {"filters": (2, 1, 3, 3), "shift": (2, 1, 1), "matrix": (2, 4, 5, outputs)}
    shapes = {"bias": (1, outputs), "flat": [1, 40], "two_axes": [40, outputs]}
    return write_onnx(path, nodes, [1, 1, 8, 10], **weights, **shapes, **options)


@pytest.fixture
def model(covey):
    return classifier(covey.cwd / "model.onnx", opset=7)


def weights_of(covey, run):
    return read_weights(covey.cwd / run / "model.h5")


def test_it_is_scored_on_the_datas_classes_in_order(covey, model):
    images, labels = samples(12)
    np.savez(covey.cwd / "pets.npz", x=images, y=np.array(["cat", "dog", "fox"])[labels])
    expected = run_onnx(model, scaled(images))
    renamed = model.rename(covey.cwd / "told-by-content")
    scores = covey("eval", renamed, data="pets.npz", ranks=2, json=True).json
    assert scores["loss"] == pytest.approx(-np.log(expected[range(12), labels]).mean(), rel=1e-5)
    covey("predict", renamed, data="pets.npz", out="p.csv")
    answers = [row.split(",")[1] for row in (covey.cwd / "p.csv").read_text().splitlines()[1:]]
    assert answers == [["cat", "dog", "fox"][k] for k in expected.argmax(axis=1)]

    np.savez(covey.cwd / "bare.npz", x=images)
    covey("predict", renamed, data="bare.npz", out="p.h5")
    np.testing.assert_allclose(read_probabilities(covey.cwd / "p.h5"), expected, atol=1e-6)

    np.savez(covey.cwd / "two.npz", x=images, y=np.array(["cat", "dog"])[labels % 2])
    assert "3 outputs" in covey("eval", renamed, data="two.npz", status=2).error


def test_training_starts_from_its_weights_unless_told_otherwise(covey, model, data):
    covey("train", model=model, data=data, out="kept", **STILL)
    assert_identical(weights_of(covey, "kept"), weights_in(model))

    other = classifier(covey.cwd / "other.onnx", seed=1)
    covey("train", model=model, init=other, data=data, out="given", **STILL)
    assert_identical(weights_of(covey, "given"), weights_in(other))

    for out, file in (("first", model), ("second", other)):
        covey("train", model=file, init="none", data=data, out=out, **STILL)
    assert_identical(weights_of(covey, "first"), weights_of(covey, "second"))


def test_a_head_of_another_size_is_replaced(covey, data):
    model = classifier(covey.cwd / "model.onnx", outputs=5)
    assert "re-initialised" in covey("train", model=model, data=data, out="run", **STILL).output
    weights = weights_of(covey, "run")
    assert (weights["matrix"].shape, weights["bias"].shape) == ((2, 4, 5, 3), (1, 3))
    np.testing.assert_array_equal(weights["filters"], weights_in(model)["filters"])


def test_a_run_goes_by_the_graph_and_needs_the_file_no_more(covey, model, data):
    options = {"data": data, "momentum": 0.9, "batch_size": 8}
    covey("train", model=model, out="whole", epochs=3, **options)
    covey("train", model=model, out="parts", epochs=1, **options)
    other = classifier(covey.cwd / "other.onnx", seed=1)
    covey("train", model=other, out="parts", epochs=2, accept_other_start=True, **options)
    classifier(other, nodes=CLASSIFIER.replace("Relu", "Tanh"))
    assert "other layers" in covey("train", model=other, out="parts", status=2, **options).error
    model.unlink()
    other.unlink()
    covey("train", model=other, out="parts", epochs=3, **options)
    assert_identical(weights_of(covey, "parts"), weights_of(covey, "whole"))
    covey("export", "parts", out="again.onnx")
    assert_identical(weights_in(covey.cwd / "again.onnx"), weights_of(covey, "whole"))


def test_the_other_commands_take_it(covey, model, data):
    covey("train", model=model, data=data, out="run", **STILL)
    of_file, of_run = (
        covey("hessian", source, data=data, top=1, out=f"{i}.h5", json=True).json["eigenvalues"]
        for i, source in enumerate((model, "run"))
    )
    assert of_file == of_run
    covey("crossval", model=model, data=data, folds=2, out="folds", **STILL)
    assert_identical(weights_of(covey, "folds/fold-2"), weights_in(model))
    assert covey("summary", model=model, json=True).json["parameters"] == 18 + 2 + 120 + 3
    assert covey("bench", model=model, seconds=0.01, json=True).json["images_per_second"] > 0


def test_a_sigmoid_goes_into_a_loss_of_classes_and_stays_under_one_of_values(covey):
    model = classifier(covey.cwd / "m.onnx", 1, CLASSIFIER.replace("Softmax", "Sigmoid"))
    images, labels = samples(12)
    p, truth = run_onnx(model, scaled(images))[:, 0], labels % 2
    cases = {"bce": (truth, -np.log(np.where(truth, p, 1 - p))), "mse": (p / 2, (p / 2) ** 2)}
    for name, (targets, losses) in cases.items():
        np.savez(covey.cwd / "data.npz", x=images, y=targets)
        result = covey("train", model=model, data="data.npz", out=name, json=True, **STILL)
        assert result.json["train_loss"] == pytest.approx(losses.mean(), rel=1e-5)
    covey("predict", model, data="data.npz", loss="l1", out="p.h5")
    with h5py.File(covey.cwd / "p.h5") as file:
        np.testing.assert_allclose(file["values"][:, 0], p, atol=1e-6)


def test_a_model_from_keras_gets_raw_pixels_and_moves_none(covey):
    nodes = """
        s = Mul(x, factor)  t = Transpose<perm = [0, 3, 1, 2]>(s)  c = Conv(t, filters)
        u = Transpose<perm = [0, 2, 3, 1]>(c)  r = Relu(u)  v = Transpose<perm = [0, 3, 1, 2]>(r)
        p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(v)
        w = Transpose<perm = [0, 2, 3, 1]>(p)  f = Flatten(w)  z = MatMul(f, matrix)
        y = Softmax(z)"""
    tensors = {"factor": 1 / 255, "filters": (2, 3, 3, 3), "matrix": (24, 3)}
    model = write_onnx(covey.cwd / "model.onnx", nodes, ["N", 8, 10, 3], **tensors)
    images = samples(6, shape=(8, 10, 3))
    covey("train", model=model, data=write_hdf5(covey.cwd / "d.h5", images), out="run", **STILL)
    for source in (model, "run"):
        covey("predict", source, data="d.h5", out="p.h5")
        expected = run_onnx(model, images.images.astype(np.float32))
        np.testing.assert_allclose(read_probabilities(covey.cwd / "p.h5"), expected, atol=1e-6)
    with h5py.File(covey.cwd / "run" / "model.h5") as file:
        assert b"split" not in file.attrs["model"]


def with_external_data(model, location):
    proto = onnx.load(model)
    onnx.save(proto, model, save_as_external_data=True, location="weights", size_threshold=0)
    for tensor in proto.graph.initializer:
        tensor.external_data[0].value = str(location)
    model.write_bytes(proto.SerializeToString())


def test_float16_weights_in_a_file_of_their_own(covey, data):
    model = classifier(covey.cwd / "model.onnx", real=np.float16)
    expected = {name: array.astype(np.float32) for name, array in weights_in(model).items()}
    with_external_data(model, "weights")
    covey("train", model=model, data=data, out="run", **STILL)
    assert_identical(weights_of(covey, "run"), expected)
    (covey.cwd / "weights").write_bytes(bytes(40))
    assert "does not hold all" in covey("summary", model=model, status=2).error
    (covey.cwd / "weights").unlink()
    assert "must lie beside it" in covey("summary", model=model, status=2).error


@pytest.mark.parametrize("way", ["relative", "absolute", "link"])
def test_external_data_must_be_in_the_models_folder(covey, way):
    (covey.cwd / "folder").mkdir()
    model, outside = classifier(covey.cwd / "folder" / "model.onnx"), covey.cwd / "weights"
    with_external_data(model, {"relative": "../weights", "absolute": outside, "link": "link"}[way])
    (model.parent / "weights").rename(outside)
    (model.parent / "link").symlink_to(outside)
    assert "outside the model's folder" in covey("summary", model=model, status=2).error


def test_all_that_cannot_be_trained_is_listed_at_once(covey):
    nodes = """
        first = Constant<value_int = 0>()
        [first] a = Tan(x)  [across] b = Gather(x, first)  c = Add(a, b)
        [second] d = Tan(c)  [special] e = vendor.Fused(d)  y = Where(e, d, c)"""
    model = write_onnx(covey.cwd / "model.onnx", nodes, ["N", 1, 4, 4], opset=13)
    assert covey("summary", model=model, status=2).error.splitlines()[1:] == [
        "  Gather: it works across the samples of a batch",
        '    in "across"',
        "  Tan: Covey has no such operator",
        '    in "first", "second"',
        "  vendor.Fused: Covey has no such operator",
        '    in "special"',
    ]


def test_a_damaged_or_greedy_file_is_refused(covey, model):
    model.write_bytes(model.read_bytes()[:-40])
    assert "cut short" in covey("summary", model=model, status=2).error
    nodes = "c = ConstantOfShape(huge)  y = Add(x, c)"
    write_onnx(model, nodes, ["N", 1, 4, 4], huge=[1 << 18, 1 << 18])
    assert "as large as" in covey("summary", model=model, status=2).error


DENSE = "f = Flatten(t)  y = MatMul(f, matrix)"
BEGINNINGS = {"flatten": "t = Identity(x)", "permute": "t = Transpose<perm = [0, 2, 1]>(x)"}


@pytest.mark.parametrize("layout", ["ncl", "nlc"])
@pytest.mark.parametrize("sides", [(6, 6), (7, 5)])
@pytest.mark.parametrize("beginning", BEGINNINGS)
def test_an_array_in_the_inputs_shape_is_fed_as_it_lies(covey, beginning, sides, layout):
    nodes, matrix = f"{BEGINNINGS[beginning]}  {DENSE}", (sides[0] * sides[1], 2)
    model = write_onnx(covey.cwd / "model.onnx", nodes, [1, *sides], matrix=matrix)
    x = np.random.default_rng(0).normal(size=(4, *sides)).astype(np.float32)
    np.savez(covey.cwd / "data.npz", x=x, y=run_onnx(model, x))
    data = {"data": "data.npz", "layout": layout, "loss": "mse", "json": True}
    assert covey("eval", model, **data).json["loss"] < 1e-10
    assert covey("train", model=model, out="run", **STILL, **data).json["train_loss"] < 1e-10


def test_an_array_in_another_layout_is_turned_for_the_input(covey):
    nodes = f"{BEGINNINGS['flatten']}  {DENSE}"
    model = write_onnx(covey.cwd / "model.onnx", nodes, [1, 3, 6, 5], matrix=(90, 2))
    x = np.random.default_rng(0).normal(size=(4, 3, 6, 5)).astype(np.float32)
    np.savez(covey.cwd / "data.npz", x=np.moveaxis(x, 1, -1), y=run_onnx(model, x))
    scores = covey("eval", model, data="data.npz", layout="nhwc", loss="mse", json=True).json
    assert scores["loss"] < 1e-10
