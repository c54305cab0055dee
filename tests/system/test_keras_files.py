"""Files that Keras 2 wrote, whole and tampered with. tests/interop has Keras itself."""

import json
import shutil
import zipfile

import h5py
import numpy as np
import pytest

from harness import ROOT

FILES = ROOT / "tests" / "fixtures" / "keras"
EXPECTED = dict(np.load(FILES / "expected.npz"))
KERNEL = "model_weights/dense/dense/kernel:0"


@pytest.fixture(autouse=True)
def pixels(tmp_path):
    np.savez(tmp_path / "data.npz", x=EXPECTED["x"], y=EXPECTED["y"])


@pytest.mark.parametrize("name", ["nested.h5", "operators.keras"])
def test_they_predict_and_train_as_in_keras_2(covey, tmp_path, name):
    shutil.copy(FILES / name, tmp_path / "unnamed")
    covey("train", model="unnamed", data="data.npz", out="run", epochs=1, ranks=2)
    covey("export", "run", out="trained.keras")
    for model, when in (("unnamed", "before"), ("run", "after"), ("trained.keras", "after")):
        covey("predict", model, data="data.npz", out="p.npy")
        assert np.load(tmp_path / "p.npy") == pytest.approx(EXPECTED[f"{name} {when}"], abs=1e-5)


def linked(file, values):
    with h5py.File(file.filename + ".other", "w") as other:
        other["values"] = values
    file[KERNEL] = h5py.ExternalLink(file.filename + ".other", "values")


def kept_outside(file, values):
    file.create_dataset(KERNEL, data=values, external=[(file.filename + ".raw", 0, values.nbytes)])


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (linked, "does not hold"),
        (kept_outside, "another file"),
        (lambda file, _: file.create_dataset(KERNEL, (10**5, 10**4), "f4"), "claim a shape"),
        (lambda file, values: file.create_dataset(KERNEL, data=values, compression="lzf"), "gzip"),
        (lambda file, values: file.create_dataset(KERNEL, data=values[1:]), "dense"),
        (lambda file, values: file.create_dataset(KERNEL, data=values.T), "dense"),
    ],
)
def test_weights_must_lie_in_the_file_and_fit(covey, tmp_path, write, cause):
    with h5py.File(shutil.copy(FILES / "nested.h5", tmp_path), "r+") as file:
        values = file[KERNEL][()]
        del file[KERNEL]
        write(file, values)
    message = covey("eval", "nested.h5", data="data.npz", status=2).error
    assert "nested.h5" in message
    assert cause in message


def with_a_loop(text):
    config = json.loads(text)
    layers = config["config"]["layers"]
    layers[1]["inbound_nodes"] = [[[layers[-1]["name"], 0, 0, {}]]]
    return json.dumps(config)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[:-1], "not JSON"),
        (lambda _: "[" * 10**6, "too deeply"),
        (lambda text: text + " " * 2**26, "is over 32"),
        (lambda text: text.replace('"units": 3', '"units": "3"'), "units must be a whole number"),
        (with_a_loop, "do not lead to its output"),
    ],
)
def test_a_bad_configuration_is_refused(covey, tmp_path, change, cause):
    with (
        zipfile.ZipFile(FILES / "operators.keras") as sound,
        zipfile.ZipFile(tmp_path / "bad.keras", "w", zipfile.ZIP_DEFLATED) as bad,
    ):
        for name in sound.namelist():
            contents = sound.read(name)
            bad.writestr(name, change(contents.decode()) if name == "config.json" else contents)
    assert cause in covey("summary", model="bad.keras", status=2).error


def test_other_mistakes_have_their_messages(covey, baseline, tmp_path):
    (tmp_path / "short.keras").write_bytes((FILES / "operators.keras").read_bytes()[:-100])
    assert "cut short" in covey("summary", model="short.keras", status=2).error
    assert "came from Keras" in covey("export", baseline.path, out="m.keras", status=2).error
