"""A model sees values on the scale that it was trained on, and is scored on its own labels."""

import h5py
import numpy as np
import pytest

from harness.arrays import hdf5, npz
from harness.data import samples
from harness.pictures import load_picture, save_picture
from harness.recipe import MODELS

X, Y = samples(60)
LINEAR = {"model": MODELS / "linear.toml", "epochs": 1, "lr": 1e-6, "out": "run"}
WITH_256 = np.where(np.arange(X.size).reshape(X.shape) == X.argmax(), 256, X.astype("i2"))
FORMS = {
    "bytes": X,
    "floats to 255": X.astype("f4"),
    "floats to 1": X / 255,
    "bytes in 16 bits": X.astype("u2"),
    "all 16 bits": X.astype("u2") * 257,
    "a pixel of 256": WITH_256,
}


def loss_on(covey, x, **options):
    return covey(
        "eval", "run", data=npz(covey.cwd / "e.npz", {"x": x, "y": Y}), json=True, **options
    )


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        ("floats to 255", "bytes"),
        ("bytes", "a pixel of 256"),
        ("bytes", "floats to 255"),
        ("bytes", "floats to 1"),
        ("bytes", "bytes in 16 bits"),
        ("bytes", "all 16 bits"),
        ("a pixel of 256", "floats to 1 of a scaled run"),
    ],
)
def test_data_gets_the_reading_that_falls_in_the_trained_range(covey, trained, given):
    scale = {"pixel_scale": 255} if "scaled run" in given else {}
    new = FORMS[given.removesuffix(" of a scaled run")]
    arrays = {"x_train": FORMS[trained], "y_train": Y, "x_val": FORMS[trained], "y_val": Y}
    run = covey("train", data=npz(covey.cwd / "t.npz", arrays), json=True, **LINEAR, **scale)
    assert loss_on(covey, new).json["loss"] == pytest.approx(run.json["val_loss"], rel=1e-4)
    if scale:
        return
    mixed = npz(covey.cwd / "t.npz", arrays | {"x_val": new})
    again = covey("train", data=mixed, json=True, overwrite=True, **LINEAR)
    assert again.json["val_loss"] == pytest.approx(run.json["val_loss"], rel=1e-4)


@pytest.mark.parametrize(
    "x",
    [X * 0.4, X * 16.0, X / 127.5 - 1, X / 255 + 5],
    ids=["percent", "12 bits", "centred", "shifted"],
)
def test_data_that_no_reading_fits_is_refused(covey, x):
    covey("train", data=npz(covey.cwd / "t.npz", {"x": X, "y": Y}), **LINEAR)
    assert "--accept-scales" in loss_on(covey, x, status=2, ranks=2).error
    assert "warning" in loss_on(covey, x, accept_scales=True).stderr
    covey("predict", "run", data="e.npz", out="p.csv", status=2)
    covey("train", data="t.npz", val="e.npz", status=2, **LINEAR | {"out": "other"})


def test_a_hot_pixel_says_nothing_of_the_scale(covey):
    clean, hot = X / 255, X / 255
    hot[0, 0, 0] = 200
    covey("train", data=npz(covey.cwd / "t.npz", {"x": X, "y": Y}), **LINEAR)
    assert loss_on(covey, hot).json == loss_on(covey, hot, pixel_scale=1).json
    mixed = {"x_train": hot, "y_train": Y, "x_val": clean, "y_val": Y}
    covey("train", data=npz(covey.cwd / "t.npz", mixed), overwrite=True, **LINEAR)
    assert loss_on(covey, clean).json == loss_on(covey, clean, pixel_scale=1).json


def test_a_dark_picture_is_only_dark(covey):
    covey("train", data=npz(covey.cwd / "t.npz", {"x": X, "y": Y}), **LINEAR)
    dark = loss_on(covey, X // 16)
    assert dark.json["loss"] == loss_on(covey, X // 16, pixel_scale=255).json["loss"]
    assert "warning" not in dark.stderr


def test_masks_of_image_files_are_predicted_on_the_trained_scale(covey):
    npz(covey.cwd / "t.npz", {"x": X.astype("f4"), "y": X[..., 0] > 127})
    covey("train", data="t.npz", **LINEAR | {"model": MODELS / "per-pixel.toml"})
    covey("predict", "run", data="t.npz", out="expected.npy")
    for i, image in enumerate(X[:3, ..., 0]):
        save_picture(covey.cwd / f"new/{i}.png", image)
        save_picture(covey.cwd / f"far/{i}.tif", image * np.float32(50))
    covey("predict", "run", data="new", out="masks/", ranks=2)
    masks = [load_picture(covey.cwd / f"masks/{i}.png") for i in range(3)]
    np.testing.assert_array_equal(masks, np.load(covey.cwd / "expected.npy")[:3])
    covey("predict", "run", data="far", out="none/", status=2)
    assert not (covey.cwd / "none").exists()


@pytest.mark.parametrize("init", ["pre", "pre.safetensors"])
@pytest.mark.parametrize(
    "scaling",
    [{"standardize": True}, {"standardize=sample": True}, {"pixel_scale": 100, "mean": 1.5}],
    ids=lambda options: next(iter(options)),
)
def test_starting_weights_bring_their_scaling(covey, init, scaling):
    npz(covey.cwd / "t.npz", {"x": X, "y": 1700.5 + 40 * Y})
    npz(covey.cwd / "few.npz", {"x": X[Y > 0], "y": 1700.5 + 40 * Y[Y > 0]})
    covey("train", data="t.npz", **LINEAR | {"out": "pre"}, **scaling)
    covey("export", "pre", out="pre.safetensors", accept_unscaled=True)
    for epochs in (1, 2):
        covey("train", data="few.npz", init=init, **LINEAR | {"lr": 0, "epochs": epochs})
    for run in ("pre", "run"):
        covey("predict", run, data="t.npz", out=f"{run}.npy")
    np.testing.assert_array_equal(*(np.load(covey.cwd / f"{run}.npy") for run in ("pre", "run")))


def test_a_scaling_is_not_inherited_for_data_that_it_does_not_suit(covey):
    npz(covey.cwd / "t.npz", {"x": X * 9.0 - 1000, "y": Y})
    covey("train", data="t.npz", standardize=True, **LINEAR | {"out": "pre"})
    job = LINEAR | {"data": npz(covey.cwd / "bytes.npz", {"x": X, "y": Y}), "init": "pre"}
    assert "--standardize" in covey("train", status=2, **job).error
    covey("train", standardize=True, **job)


def test_other_files_are_read_with_the_names_and_the_layout_of_training(covey):
    pictures = np.random.default_rng(0).integers(256, size=(12, 3, 3, 3), dtype="u1")
    arrays = {"pics": pictures, "x": pictures[::-1], "coarse": Y[:12] // 2, "y": Y[:12] % 2}
    reading = {"images": "pics", "labels": "coarse", "layout": "nchw"}
    covey("train", data=npz(covey.cwd / "t.npz", arrays), **LINEAR, **reading)
    expected = covey("eval", "run", data="t.npz", json=True).json
    hdf5(covey.cwd / "other.h5", arrays)
    assert covey("eval", "run", data="other.h5", json=True).json == expected

    covey("export", "run", out="run.onnx")
    exported = covey("eval", "run.onnx", data="other.h5", layout="nchw", json=True).json
    assert exported["loss"] == pytest.approx(expected["loss"], rel=1e-5)

    npz(covey.cwd / "plain.npz", {"x": pictures, "y": arrays["coarse"]})
    assert "--labels y" in covey("eval", "run", data="plain.npz", status=2).error
    assert covey("eval", "run", data="plain.npz", labels="y", json=True).json == expected
    covey("pack", "t.npz", out="packed.h5", **reading)
    assert covey("eval", "run", data="packed.h5", json=True).json == expected


@pytest.mark.parametrize("array", ["x", "y"])
def test_chunks_that_were_never_written_are_refused(covey, array):
    with h5py.File(covey.cwd / "t.h5", "w") as file:
        for name, values in (("x", X), ("y", Y)):
            stored = file.create_dataset(
                name, values.shape, values.dtype, chunks=(10, *values.shape[1:])
            )
            end = 40 if name == array else 60
            stored[:end] = values[:end]
    assert "never written" in covey("train", data="t.h5", status=2, ranks=2, **LINEAR).error
    covey("pack", "t.h5", out="packed.h5", status=2)
    assert not (covey.cwd / "packed.h5").exists()
    covey("train", data="t.h5", accept_blanks=True, **LINEAR)
    covey("train", data="t.h5", **LINEAR | {"epochs": 2})
    covey("eval", "run", data="t.h5", status=2)
    covey("predict", "run", data="t.h5", status=2 if array == "x" else 0)


def test_moving_inputs_under_fixed_numbers_must_be_confirmed(covey):
    job = LINEAR | {"data": npz(covey.cwd / "t.npz", {"x": X, "y": Y + 0.5}), "augment": "flip"}
    assert "--accept-fixed-targets" in covey("train", status=2, **job).error
    assert not covey("train", accept_fixed_targets=True, **job).stderr
    covey("train", config="run/run.toml", out="repeated")
    covey("train", **job | {"augment": "noise", "out": "noisy"})
    maps = {"data": npz(covey.cwd / "maps.npz", {"x": X, "y": X / 255}), "out": "maps"}
    assert not covey("train", **job | maps | {"model": MODELS / "per-pixel.toml"}).stderr
