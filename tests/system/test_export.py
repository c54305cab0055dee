"""covey export, and starting from weights. tests/interop gives the files to other programs."""

import json

import h5py
import numpy as np
import pytest

from harness.data import Samples, samples, write_hdf5
from harness.runs import assert_identical, read_probabilities, read_weights
from harness.tasks import options_for, task_arrays


def write_safetensors(path, weights):
    header, end = {}, 0
    for name, array in weights.items():
        place = [end, end := end + 4 * array.size]
        header[name] = {"dtype": "F32", "shape": array.shape, "data_offsets": place}
    text = json.dumps(header).encode()
    data = b"".join(array.astype("<f4").tobytes() for array in weights.values())
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)
    return path


def test_an_export_starts_a_run_as_the_model_itself_does(covey, train, baseline, tmp_path):
    (tmp_path / "published").mkdir()
    out = "published/model.safetensors"
    answer = covey("export", baseline.path, out=out, json=True, ranks=2).json
    size = (tmp_path / out).stat().st_size
    assert answer == {"out": out, "format": "safetensors", "step": 20, "bytes": size}
    expected = train("expected", init=baseline.path, epochs=1)
    assert_identical(train(init="published", epochs=1).weights, expected.weights)


@pytest.mark.parametrize(
    ("out", "facts"), [("model.pt", [".onnx", ".safetensors"]), ("absent/m.onnx", ["absent/"])]
)
def test_export_refuses_a_path_that_it_cannot_use(covey, baseline, out, facts):
    message = covey("export", baseline.path, out=out, status=2).error
    assert all(fact in message for fact in facts), message


def test_weights_are_not_exported_without_a_scaling_that_covey_chose(covey, train):
    np.savez(covey.cwd / "data.npz", **task_arrays("value", 12))
    train(data="data.npz", **options_for("value"), epochs=1)
    message = covey("export", "run", out="w.safetensors", status=2).error
    assert all(words in message for words in ("multiply the outputs", "--accept-unscaled", ".onnx"))
    covey("export", "run", out="w.safetensors", accept_unscaled=True)


@pytest.mark.parametrize(
    ("task", "labels", "options"),
    [
        ("classes", lambda y: y + 1, {"pixel_scale": 4, "mean": 0.5, "std": 2}),
        (
            "classes",
            lambda y: np.resize(["pear", "fig", "lime"], len(y)),
            {"class_weights": "1,2,3"},
        ),
        ("masks", lambda y: y, {"ignore_label": 7, "loss": "dice"}),
        ("values", lambda y: y, {"loss": "huber"}),
    ],
    ids=["from-1", "names", "masks", "values"],
)
def test_an_onnx_export_is_read_back_as_its_run(covey, train, task, labels, options):
    def predicted(model):
        covey("predict", model, data="inputs.npz", out="p.h5")
        with h5py.File(covey.cwd / "p.h5") as file:
            return {name: file[name][()] for name in file}

    x, y = task_arrays(task, 20).values()
    np.savez(covey.cwd / "data.npz", x=x, y=labels(y))
    np.savez(covey.cwd / "inputs.npz", x=x)
    train(data="data.npz", **options_for(task) | options, epochs=2)
    covey("export", "run", out="model.onnx")
    covey("train", model="model.onnx", data="data.npz", out="on", epochs=1, lr=0, ranks=2)

    expected, loss = predicted("run"), covey("eval", "run", data="data.npz", json=True).json["loss"]
    for model in ("model.onnx", "on"):
        actual = predicted(model)
        assert actual.keys() == expected.keys()
        for name, array in expected.items():
            same = pytest.approx(array, rel=1e-5) if array.dtype.kind == "f" else array
            assert np.all(actual[name] == same), name
        scores = covey("eval", model, data="data.npz", json=True).json
        assert scores["loss"] == pytest.approx(loss, rel=1e-5)


def test_an_onnx_export_keeps_the_labels_that_new_data_lacks(covey, train):
    x = task_arrays("classes", 20)["images"]
    for name, count in (("all", 10), ("some", 4)):
        np.savez(covey.cwd / f"{name}.npz", x=x, y=np.arange(20) % count + 1)
    train(data="all.npz", **options_for("classes"), epochs=1)
    covey("export", "run", out="model.onnx")
    covey("train", model="model.onnx", data="some.npz", out="on", epochs=1, keep_head=True)
    for model in ("model.onnx", "on"):
        classes = covey("eval", model, data="some.npz", json=True).json["per_class"]
        assert [one["label"] for one in classes] == [*range(1, 11)]


def test_export_does_not_overwrite_its_input(covey, baseline, tmp_path):
    contents = (baseline.path / "model.h5").read_bytes()
    (tmp_path / "model.onnx").write_bytes(contents)
    covey("export", "model.onnx", out="./model.onnx", status=2)
    assert (tmp_path / "model.onnx").read_bytes() == contents


def test_a_last_layer_of_another_size_starts_afresh(train, baseline, tmp_path):
    images, labels = samples(8)
    still = {"data": write_hdf5(tmp_path / "two.h5", Samples(images, labels % 2)), "lr": 0}
    fresh = train("fresh", epochs=1, **still).weights
    run = train(init=baseline.path, freeze_except="dense2", epochs=1, ranks=2, **still)
    assert run.result.stdout.count("dense2 is re-initialised") == 1
    head = {name: fresh[name] for name in ("dense2.weight", "dense2.bias")}
    assert_identical(run.weights, baseline.weights | head)

    message = train("frozen", init=baseline.path, freeze="dense2", status=2, **still).result.error
    assert "dense2 must be trained" in message


def test_any_other_mismatch_lists_the_tensors(train, baseline, tmp_path):
    weights = baseline.weights
    del weights["conv2.bias"]
    weights["conv1.weight"] = np.zeros((4, 3, 3, 3))
    weights["dense1.bias"][3] = np.nan
    weights["conv3.weight"] = weights["batch_norm1.num_batches_tracked"] = np.zeros(())
    init = write_safetensors(tmp_path / "other.safetensors", weights)
    assert train(init=init, ranks=2, status=2).result.error.splitlines() == [
        f"{init} does not fit the model:",
        "  conv1.weight is [4, 3, 3, 3], but the model needs [4, 1, 3, 3]",
        "  conv2.bias is missing",
        '  "conv3.weight" is not in the model',
        "  dense1.bias holds NaN or infinity",
        "  these weights are for colour images, and the data is grey; --channels 3 repeats its "
        "channel",
    ]


def test_an_hdf5_file_may_hold_more_than_the_model(train, baseline, tmp_path):
    with h5py.File(tmp_path / "more.h5", "w") as file:
        file.create_group("weights").update(baseline.weights | {"conv3.bias": np.zeros(4)})
        file.attrs["model"] = "someone else's"
    assert "conv3.bias" in train(init="more.h5", epochs=1).result.stderr


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("w.safetensors", b"", "empty"),
        ("w.safetensors", b"<!DOCTYPE html>", "not a safetensors file"),
        ("w.safetensors", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("w.bin", b"\x80\0\0\0\0\0\0\0{", "cut short"),
    ],
)
def test_a_file_that_holds_no_weights_gets_the_cause(train, tmp_path, name, contents, cause):
    (tmp_path / name).write_bytes(contents)
    message = train(init=name, status=2).result.error
    assert name in message
    assert cause in message


def test_mean_and_std_work_as_in_the_model_file_and_stay_with_the_model(covey, train, data):
    text = train.options["model"].read_text() + "[input]\nmean = 0.3\nstd = [0.7]\n"
    (covey.cwd / "model.toml").write_text(text)
    train("expected", model="model.toml")
    train(mean=0.3, std=0.7, stop_at_step=7, status=75)
    changes = train(mean=0.3, std=0.5, status=2).result.error.splitlines()[1:-1]
    assert changes == ["  --std was 0.7 and is now 0.5"]
    covey("train", config="run/run.toml", out="run", threads=1)

    for run in ("run", "expected"):
        covey("predict", run, data=data, out=f"{run}.h5")
    assert_identical(*(read_weights(covey.cwd / run / "model.h5") for run in ("run", "expected")))
    assert np.array_equal(*(read_probabilities(covey.cwd / f"{r}.h5") for r in ("run", "expected")))

    covey("export", "run", out="run.safetensors")
    for i, init in enumerate(("run", "run.safetensors")):
        assert "--mean 0.3 --std 0.7" in train(f"told{i}", init=init, epochs=1, std=1).result.stderr
    same = train("same", model="model.toml", init="run", epochs=1)
    assert "--mean" not in same.result.stderr
    assert_identical(train("inherited", init="run", epochs=1).weights, same.weights)


@pytest.mark.parametrize(
    ("changes", "fact"),
    [
        ({"mean": "0.1,0.2,0.3"}, "--mean has 3 values, but the images have 1 channel"),
        ({"std": 0}, "--std"),
        ({"freeze_except": "dense3"}, "--freeze-except"),
    ],
)
def test_a_bad_option_is_named(train, changes, fact):
    assert fact in train(status=2, **changes).result.error


def test_backward_stops_at_the_first_layer_that_is_trained(covey):
    options = {"shape": "8,8,3", "batch_size": 2, "seconds": 0.01, "json": True}
    layers = covey("bench", model="resnet20", freeze_except="layer3.2.conv2,fc", **options).json
    busy = {
        stage: [layer["name"] for layer in layers["layers"] if layer[stage] > 0]
        for stage in ("backward_weights_ms", "backward_data_ms")
    }
    assert busy["backward_weights_ms"] == ["layer3.2.conv2", "fc"]
    assert set(busy["backward_data_ms"]) <= {"layer3.2.bn2", "layer3.2", "avgpool", "fc", "loss"}
