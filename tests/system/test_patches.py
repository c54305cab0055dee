"""Patches, windows and augmentation, seen through a model that only reads off each pixel."""

import h5py
import numpy as np
import pytest
from PIL import Image

from harness.runs import Run
from harness.tasks import blocks

SHAPES = {"series": (90,), "image": (24, 24), "volume": (16, 16, 16)}


@pytest.fixture
def read_off(covey):
    """Trains, at a rate of 0, a model that gives each pixel the class that is nearest its value."""

    def launch(masks, **options):
        axes = masks.ndim - 1
        (covey.cwd / "model.toml").write_text(
            'layers = [{ type = "conv", filters = "outputs", kernel = 1 }]\n'
            f"[input]\nshape = {[8] * axes + [1]}"
        )
        with h5py.File(covey.cwd / "init.h5", "w") as file:
            file["weights/conv1.weight"] = np.float32([0, 20, 40]).reshape(3, 1, *[1] * axes)
            file["weights/conv1.bias"] = np.float32([0, -10, -40])
        np.savez(covey.cwd / "data.npz", x=masks[..., None].astype(np.float32), y=masks)
        usual = {"model": "model.toml", "data": "data.npz", "init": "init.h5", "lr": 0, "epochs": 1}
        options = {
            "out": "run",
            "loss": "cross-entropy",
            "batch_size": 32,
            "steps_per_epoch": 4,
        } | options
        return Run(covey.cwd / options["out"], covey("train", **usual | options))

    return launch


@pytest.mark.parametrize("kind", SHAPES)
def test_masks_move_with_their_inputs(read_off, kind):
    masks = blocks(6, SHAPES[kind], side=8)
    exact = "flip,crop" if kind == "series" else "flip,crop,vflip,rot90"
    assert read_off(masks, augment=exact, patch=12).series("epoch", "train_accuracy") == [1]
    # Where the input is interpolated, it blurs the borders between classes.
    smooth = "resized-crop" if kind == "series" else "resized-crop,rotate"
    (accuracy,) = read_off(masks, augment=smooth, out="smooth").series("epoch", "train_accuracy")
    assert 0.9 < accuracy < 1


def test_mixup_mixes_the_targets_as_the_inputs(read_off):
    # A pixel between classes 0 and 1 takes the one with the larger share, and is right by that.
    masks = np.repeat([0, 1], 32).reshape(64, 1, 1) * np.ones((4, 4), int)
    masks[0, 0, 0] = 2
    run = read_off(masks, augment="mixup", steps_per_epoch=100)
    lesser = np.minimum(share := np.random.default_rng(0).beta(0.2, 0.2, 100_000), 1 - share)
    assert run.series("epoch", "train_accuracy") == pytest.approx(
        [1 - lesser.mean() / 2], abs=0.008
    )


@pytest.mark.parametrize("augment", ["intensity", "noise", "erase"])
def test_changes_of_value_leave_the_masks_alone(read_off, augment):
    masks = blocks(6, (60,))
    plain, changed = (read_off(masks, augment=a, out=a) for a in ("none", augment))
    assert changed.series("epoch", "train_loss") > plain.series("epoch", "train_loss")
    assert changed.series("epoch", "train_accuracy") > [0.85]


@pytest.mark.parametrize("kind", SHAPES)
def test_windows_cover_samples_of_any_size(read_off, covey, kind):
    read_off(blocks(6, SHAPES[kind]), patch=8)
    other = blocks(5, (5, 21, 13)[-len(SHAPES[kind]) :], seed=1)
    np.savez(covey.cwd / "other.npz", x=other[..., None].astype(np.float32), y=other)
    covey("predict", "run", data="other.npz", out="masks.h5", ranks=2, batch_size=6)
    with h5py.File(covey.cwd / "masks.h5") as file:
        assert np.array_equal(file["masks"], other)
    assert covey("eval", "run", data="other.npz", json=True).json["dice"] == 1


def test_a_share_of_the_patches_is_centred_on_foreground(read_off):
    masks = np.zeros((2, 100, 100), int)
    masks[0, 50, 50], masks[1, 99, 0] = 1, 2
    # Only the one pixel weighs, so a step has a loss just if its patch holds that.
    options = {
        "patch": 4,
        "class_weights": "0,1,1",
        "batch_size": 1,
        "steps_per_epoch": 400,
        "log_every": 1,
    }
    for out, share in {"usual": None, "most": 0.9}.items():
        losses = read_off(masks, foreground=share, out=out, **options).series("step", "loss")
        assert np.mean(np.array(losses) > 0) == pytest.approx(share or 1 / 3, abs=0.07)


def test_image_files_keep_their_size(read_off, covey):
    read_off(blocks(6, (24, 24)), patch=8, pixel_scale=1)
    (mask,) = blocks(1, (31, 17), seed=2)
    Image.fromarray(mask.astype(np.uint8)).save(covey.cwd / "new.png")
    covey("predict", "run", "new.png", out="masks.h5")
    with h5py.File(covey.cwd / "masks.h5") as file:
        assert np.array_equal(file["masks"], [mask])
