"""Samples that keep their own sizes, and predictions that are written as they are made."""

import os
import re
import subprocess
import sys

import h5py
import numpy as np
import pytest
from PIL import Image

from harness.arrays import hdf5
from harness.data import read_packed
from harness.launch import BIN, LOOPBACK, Launched
from harness.masks import classes_of, rows_in, train_read_off, write_pairs
from harness.pictures import load_picture, save_picture
from harness.runs import assert_close, assert_identical, read_weights
from harness.scripts import Python
from harness.tasks import PER_PIXEL, WHOLE

SHAPES = [(10, 14), (4, 20), (16, 6), (8, 8), (12, 4)]
BRIEF = {"model": PER_PIXEL, "epochs": 2, "batch_size": 4, "pixel_scale": 1}


def as_folder(covey, masks):
    return "pairs"


def as_packed(covey, masks):
    covey("pack", "pairs", out="packed.h5", ranks=2)
    packed = read_packed(covey.cwd / "packed.h5")
    for stored, mask in zip(rows_in(packed, "masks"), masks, strict=True):
        np.testing.assert_array_equal(stored, mask)
    return "packed.h5"


def as_shards(covey, masks):
    (covey.cwd / "shards").mkdir()
    for i, mask in enumerate(masks):
        hdf5(covey.cwd / f"shards/{i}.h5", {"x": mask[..., None], "y": mask})
    return "shards"


def as_groups(covey, masks):
    hdf5(covey.cwd / "groups.h5", {f"{n}/{i}": m for n in "xy" for i, m in enumerate(masks)})
    return "groups.h5"


def as_npz(covey, masks):
    flat, shapes = np.concatenate([mask.ravel() for mask in masks]), [m.shape for m in masks]
    np.savez_compressed(covey.cwd / "flat.npz", x=flat, y=flat, x_shapes=shapes, y_shapes=shapes)
    return "flat.npz"


FORMS = [as_folder, as_packed, as_shards, as_groups, as_npz]


def weights_of(covey, out, **options):
    covey("train", out=out, **BRIEF | options)
    return read_weights(covey.cwd / out / "model.h5")


@pytest.mark.parametrize("form", FORMS)
def test_each_form_keeps_the_sizes_from_training_to_prediction(covey, form):
    masks = write_pairs(covey.cwd / "pairs", SHAPES)
    data = form(covey, masks)
    refusal = covey("train", data=data, out="refused", status=2, **BRIEF).error
    assert all(choice in refusal for choice in ("10x14", "4x20", "--patch", "--size", "--resize"))

    train_read_off(covey, 2, data, patch=6)
    scores = covey("eval", "run", data=data, json=True, ranks=2).json
    assert scores["accuracy"] == 1
    assert sum(each["pixels"] for each in scores["per_class"]) == sum(m.size for m in masks)
    covey("predict", "run", data=data, out="masks.h5", ranks=3)
    covey("predict", "run", data=data, out="masks.npy")
    flat = {name: np.load(covey.cwd / f"{name}.npy") for name in ("masks", "masks_shapes")}
    with h5py.File(covey.cwd / "masks.h5") as file:
        for i, (mask, row) in enumerate(zip(masks, rows_in(flat, "masks"), strict=True)):
            np.testing.assert_array_equal(file["masks"][str(i)], mask)
            np.testing.assert_array_equal(row, mask)


def test_patches_are_the_same_in_any_form_and_on_any_ranks(covey):
    masks = write_pairs(covey.cwd / "pairs", SHAPES)
    options = {"patch": 6, "augment": "flip,rotate,crop,mixup", "standardize": True, "exact": True}
    expected = weights_of(covey, "first", data="pairs", **options)
    for ranks, form in enumerate(FORMS[1:4], 1):
        actual = weights_of(covey, f"run{ranks}", data=form(covey, masks), ranks=ranks, **options)
        assert_identical(actual, expected)


def test_what_a_patch_juts_out_by_counts_in_no_loss(covey):
    """It equals padding by hand with a label that is ignored."""
    masks = write_pairs(covey.cwd / "pairs", SHAPES)

    def padded(value):
        ends = [((0, 20 - m.shape[0]), (0, 20 - m.shape[1])) for m in masks]
        return np.stack(
            [np.pad(m, e, constant_values=value) for m, e in zip(masks, ends, strict=True)]
        )

    np.savez(covey.cwd / "padded.npz", x=padded(0)[..., None], y=padded(9))
    expected = weights_of(covey, "padded", data="padded.npz", ignore_label=9)
    assert_close(weights_of(covey, "own", data="pairs", patch=20), expected)


def test_a_map_that_does_not_fit_its_sample_is_refused(covey):
    x, y = ([np.zeros(shape, "u1") for shape in each] for each in (SHAPES, SHAPES[::-1]))
    y[0][0, 0] = 1
    hdf5(covey.cwd / "d.h5", {f"{n}/{i}": a[i] for n, a in (("x", x), ("y", y)) for i in range(5)})
    for way in ({"patch": 4}, {"size": 8}):
        message = covey("train", data="d.h5", out="run", status=2, **BRIEF | way).error
        assert re.search("sample 0.*12x4.*10x14", message)


def test_folds_predict_each_sample_in_its_size(covey):
    write_pairs(covey.cwd / "pairs", SHAPES)
    covey("crossval", data="pairs", folds=2, out="folds", patch=6, ranks=2, **BRIEF)
    with h5py.File(covey.cwd / "folds/predictions.h5") as file:
        assert [file["masks"][str(i)].shape for i in range(5)] == SHAPES


def write_stripes(folder):
    """Of many sizes. Their direction is the class."""
    for i in range(16):
        height, width = 64 + 6 * i, 150 - 4 * i
        stripes = np.indices((height, width))[i % 2] // 2 % 2 * 255
        save_picture(folder / f"{'ab'[i % 2]}/{i:02}.png", stripes.astype("u1"))


def test_a_model_of_crops_takes_whole_photos_as_pillow_resizes_them(covey):
    write_stripes(covey.cwd / "photos")
    options = {"size": 16, "augment": "resized-crop", "val_fraction": 0.25, "json": True}
    run = covey("train", model=WHOLE, data="photos", epochs=2, out="run", ranks=2, **options).json
    held_out = covey("eval", "run", data="photos", json=True).json
    assert (held_out["samples"], held_out["loss"]) == (4, pytest.approx(run["val_loss"], rel=1e-5))

    files = sorted((covey.cwd / "photos").glob("*/*"))
    small = [Image.fromarray(load_picture(f)).resize((16, 16), Image.BILINEAR) for f in files]
    np.savez(covey.cwd / "small.npz", x=np.stack(small))
    for data in ("photos", "small.npz"):
        covey("predict", "run", data=data, out=f"{data}.npy")
    own, pillows = (np.load(covey.cwd / f"{data}.npy") for data in ("photos", "small.npz"))
    np.testing.assert_allclose(own, pillows, atol=2e-3)


def bytes_read(cwd, **options):
    """By a launch of its own, as the kernel counts them for a shell and its children."""
    shell = ["sh", "-c", '"$@" && grep rchar /proc/$$/io', "sh"]
    result = Launched(cwd, shell)("train", **BRIEF | options)
    return int(re.search(r"rchar: (\d+)", result.stdout)[1])


@pytest.mark.parametrize("storage", [{}, {"chunks": (1, 32, 32, 32)}], ids=["plain", "chunked"])
def test_a_patch_of_a_large_volume_is_read_without_the_rest(covey, storage):
    volumes = np.resize(classes_of((4, 256, 256)), (5, 256, 256, 256))
    hdf5(covey.cwd / "large.h5", {"x": volumes, "y": volumes}, **storage)
    options = {"data": "large.h5", "patch": 16, "layout": "ndhw", "epochs": 1, "foreground": 1}
    few, many = (bytes_read(covey.cwd, out=f"r{n}", steps_per_epoch=n, **options) for n in (2, 27))
    assert (many - few) / (25 * 4) < volumes[0].nbytes / 10


def test_patches_are_the_same_wherever_the_file_keeps_them(covey):
    """The volumes are too large to be held, so each kind of storage reads its own boxes."""
    volumes = np.resize(classes_of((6, 250, 254)), (5, 240, 250, 254))
    both, chunks = np.stack([volumes, volumes[::-1]], -1), {"chunks": True}
    hdf5(covey.cwd / "plain.h5", {"x": both, "a": volumes, "b": volumes[::-1], "y": volumes})
    members = {f"{n}/{i}": all_[i] for n, all_ in (("x", both), ("y", volumes)) for i in range(5)}
    hdf5(covey.cwd / "groups.h5", members, **chunks)
    (covey.cwd / "shards").mkdir()
    for i in range(5):
        hdf5(
            covey.cwd / f"shards/{i}.h5", {"x": both[i : i + 1], "y": volumes[i : i + 1]}, **chunks
        )

    expected = weights_of(covey, "plain", data="plain.h5", images="x", patch="6x8x10")
    for data, images in (("plain.h5", "a,b"), ("groups.h5", "x"), ("shards", "x")):
        actual = weights_of(covey, f"of-{data}", data=data, images=images, patch="6x8x10")
        assert_identical(actual, expected)


def peak_memory(covey, *words):
    """A process inherits the peak of its parent, so a small one starts it."""
    script = (
        "import os, sys; _, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], "
        "sys.argv[1:]), 0); print(usage.ru_maxrss); sys.exit(status != 0)"
    )
    command = [sys.executable, "-IS", "-c", script, BIN / "covey", *words]
    output = subprocess.check_output(command, cwd=covey.cwd, env=os.environ | LOOPBACK, timeout=120)
    return int(output.split()[-1])


@pytest.mark.parametrize("out", ["masks.h5", "masks.npy", "masks/"])
def test_the_memory_of_predict_does_not_grow_with_the_samples(covey, out):
    write_pairs(covey.cwd / "pairs", [(48, 48, 48)] * 2, "nii.gz")
    train_read_off(covey, 3, "pairs")
    peaks = []
    for count in (40, 400):  # each fills a batch
        (folder := covey.cwd / f"scans{count}").mkdir()
        for i in range(count):
            (folder / f"{i}.nii.gz").hardlink_to(covey.cwd / "pairs/images/0.nii.gz")
        peaks.append(peak_memory(covey, "predict", "run", folder, "--out", f"{count}-{out}"))
    assert peaks[1] < 1.1 * peaks[0]


def test_a_file_that_fails_late_leaves_no_predictions(covey):
    write_pairs(covey.cwd / "pairs", [(128, 128)] * 100)
    train_read_off(covey, 2, "pairs", steps_per_epoch=1, batch_size=2)
    broken = covey.cwd / "pairs/images/97.png"
    broken.write_bytes(broken.read_bytes()[:300])
    assert (
        "97.png" in covey("predict", "run", "pairs/images", out="all.h5", ranks=2, status=2).error
    )
    assert not list(covey.cwd.glob("all.h5*"))


FROM_PYTHON = """
    shapes = {shapes}
    y = [np.random.default_rng(i).integers(3, size=shape) for i, shape in enumerate(shapes)]
    x = [np.float32(mask[..., None]) for mask in y]

    class Pairs:
        def __len__(self):
            return len(x)

        def __getitem__(self, i):
            return x[i], y[i]

    def fit(*data, **options):
        return covey.fit({model!r}, *data, epochs=2, batch_size=4, exact=True, **options)

    runs = fit(x, y, validation=(x, y), patch=6), fit(Pairs(), validation=Pairs(), patch=6, ranks=2)
    assert len({{(run.fingerprint, run.history[-1]["val_loss"]) for run in runs}}) == 1
    batches = [(a[None], b[None]) for a, b in zip(x, y)]
    assert runs[0].evaluate(iter(batches))["loss"] == runs[0].history[-1]["val_loss"]
    masks = runs[0].predict(x)
    assert [mask.shape for mask in masks] == shapes
    assert all(map(np.array_equal, masks, runs[1].predict(Pairs())))
    for data in ((x, y), (Pairs(),)):
        try:
            fit(*data)
        except covey.UsageError as error:
            print("refused:", error)
"""


def test_lists_and_data_sets_of_a_script_keep_their_sizes(tmp_path):
    result = Python(tmp_path)(FROM_PYTHON.format(shapes=SHAPES, model=str(PER_PIXEL)))
    refusals = result.stdout.split("refused:")[1:]
    assert [("patch=" in text, "size=" in text) for text in refusals] == [(True, True)] * 2
