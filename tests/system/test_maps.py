"""Maps of another size than their input, seen through models that give them without a mistake."""

import h5py
import numpy as np
import pytest
from PIL import Image

from harness.pages import number, read_page
from harness.runs import Run, assert_identical, read_weights
from harness.tasks import blocks

SCALE = '{ type = "conv", name = "head", filters = "outputs", kernel = 1 }'
RANDOM = np.random.default_rng(0)


def pooled(x, rows, columns):
    return x.reshape(len(x), -1, rows, x.shape[2] // columns, columns).mean((2, 4))


# The layers, and the same in NumPy.
MAPS = {
    "finer": ('{ type = "upsample", scale = 3 }', lambda x: x.repeat(3, 1).repeat(3, 2)),
    "coarser": ('{ type = "avg_pool", kernel = [2, 4] }', lambda x: pooled(x, 2, 4)),
    "middle": ('{ type = "crop", cropping = [2, 3] }', lambda x: x[:, 2:-2, 3:-3]),
    "middle-coarser": (
        '{ type = "avg_pool", kernel = 2 }, { type = "crop", cropping = 1 }',
        lambda x: pooled(x, 2, 2)[:, 1:-1, 1:-1],
    ),
}


@pytest.fixture
def copier(covey):
    """Trains, at a rate of 0, these layers and a head that copies values or rounds them."""

    def launch(layers, x, y, trust=None, **options):
        (covey.cwd / "model.toml").write_text(f"layers = [{layers}, {SCALE}]")
        weight, bias = ([0, 20, 40], [0, -10, -40]) if y.dtype.kind == "i" else ([1], [0])
        with h5py.File(covey.cwd / "init.h5", "w") as file:
            file["weights/head.weight"] = np.float32(weight).reshape(-1, 1, 1, 1)
            file["weights/head.bias"] = np.float32(bias)
        arrays = {"x": x[..., None].astype(np.float32), "y": y}
        if trust is not None:
            arrays["trust"], options["sample_weights"] = trust, "trust"
        np.savez(covey.cwd / "data.npz", **arrays)
        usual = {"model": "model.toml", "data": "data.npz", "init": "init.h5", "lr": 0, "epochs": 1}
        options = {"out": "run", "batch_size": 32, "steps_per_epoch": 2} | options
        return Run(covey.cwd / options["out"], covey("train", **usual | options))

    return launch


@pytest.mark.parametrize("kind", MAPS)
def test_they_are_cut_mirrored_and_blended_with_their_inputs(copier, covey, kind):
    layers, function = MAPS[kind]
    x = RANDOM.random((6, 22, 28))
    run = copier(layers, x, function(x), patch=12, augment="flip,vflip,mixup", ranks=2)
    assert ("around the centre" in run.result.stdout) == kind.startswith("middle")
    assert run.series("epoch", "train_loss") < [1e-12]

    other = RANDOM.random((3, 30, 8))
    np.savez(covey.cwd / "other.npz", x=other[..., None], y=function(other))
    covey("predict", "run", data="other.npz", out="maps.npy", ranks=2)
    np.testing.assert_allclose(np.load(covey.cwd / "maps.npy")[..., 0], function(other), atol=1e-6)
    assert covey("eval", "run", data="other.npz", json=True).json["psnr"] > 120


@pytest.mark.parametrize("kind", ["coarser", "middle", "middle-coarser"])
def test_they_turn_and_zoom_with_their_inputs(copier, kind):
    # A slope stays one under interpolation. The patch keeps most of the edges away.
    layers, function = MAPS[kind]
    x = (np.add.outer(np.arange(400.0), 2 * np.arange(400.0)) / 1200)[None].repeat(2, 0)
    run = copier(
        layers,
        x,
        function(x),
        patch=12,
        augment="rot90,rotate,resized-crop,crop",
        batch_size=1,
        steps_per_epoch=40,
        log_every=1,
    )
    assert np.quantile(run.series("step", "loss"), 0.8) < (0.01 / 1200) ** 2


def test_weights_move_with_their_targets_and_keep_wrong_ones_out(copier):
    layers, function = MAPS["coarser"]
    x = np.full((6, 22, 28), 0.5)
    trust = RANDOM.integers(3, size=(6, 11, 7))
    y = np.where(trust > 0, function(x), 1000)
    run = copier(layers, x, y, trust, patch=12, augment="flip,vflip,resized-crop,mixup", ranks=2)
    assert run.series("epoch", "train_loss") < [1e-12]


@pytest.mark.parametrize(
    ("trust", "words"),
    [
        (np.ones((4, 12, 16)), "one for each of the 6x4 pixels"),
        (np.array([1, 1, -2, 1]), "sample 2 has the weight -2"),
        (np.zeros((4, 6, 4)), "all 0"),
    ],
)
def test_weights_that_make_no_sense_are_refused(copier, trust, words):
    x, y = RANDOM.random((4, 12, 16)), RANDOM.random((4, 6, 4))
    assert words in copier(MAPS["coarser"][0], x, y, trust, status=2, ranks=2).result.error


def test_patches_find_the_foreground_of_a_coarser_mask(copier):
    x = np.zeros((2, 200, 200))
    x[0, 150:152, 60:64], x[1, 20:22, 180:184] = 1, 2
    layers, function = MAPS["coarser"]
    options = {"patch": 8, "foreground": 1, "class_weights": "0,1,1", "batch_size": 1}
    run = copier(layers, x, function(x).astype(int), steps_per_epoch=8, log_every=1, **options)
    assert min(run.series("step", "loss")) > 0


@pytest.mark.parametrize(
    ("layers", "sides", "options", "words"),
    [
        (MAPS["coarser"][0], (6, 4), {"patch": 10}, ["side of 16", "multiple of 4"]),
        (MAPS["middle"][0], (12, 16), {}, ["8x10", "12x16"]),
        (MAPS["middle"][0], (9, 9), {}, ["(4, 9, 9)", "a map of 8x10"]),
        (MAPS["finer"][0], (24, 24), {"size": 8, "resize": "crop"}, ["--resize crop"]),
        (
            '{ type = "crop", cropping = [0, [0, 4]] }',
            (12, 12),
            {"augment": "flip"},
            ["--accept-fixed-targets"],
        ),
        (
            '{ type = "global_avg_pool" }, { type = "upsample", scale = 3 }',
            (3, 3),
            {"patch": 8},
            ["no known place", "whole samples"],
        ),
    ],
)
def test_what_cannot_be_laid_on_the_input_is_refused(copier, layers, sides, options, words):
    x, y = RANDOM.random((4, 12, 16)), RANDOM.random((4, *sides))
    message = copier(layers, x, y, status=2, ranks=2, **options).result.error
    assert all(word in message for word in words), message


def test_the_inputs_show_where_the_channels_of_a_cube_are(covey):
    (covey.cwd / "model.toml").write_text(
        f'layers = [{{ type = "avg_pool", kernel = 4 }}, {SCALE}]'
    )
    x, y = RANDOM.random((4, 20, 20)), RANDOM.random((4, 5, 5, 5))
    np.savez(covey.cwd / "bare.npz", x=x, y=y)
    np.savez(covey.cwd / "first.npz", x=x[:, None], y=y)
    np.savez(covey.cwd / "last.npz", x=x[..., None], y=np.moveaxis(y, 1, -1))
    options = {"model": "model.toml", "epochs": 1}
    assert "first or last" in covey("train", data="bare.npz", out="bare", status=2, **options).error
    for out in ("first", "last"):
        covey("train", data=f"{out}.npz", out=out, **options)
    assert_identical(*(read_weights(covey.cwd / out / "model.h5") for out in ("first", "last")))


def test_a_map_without_a_place_stays_as_it_is_if_that_is_accepted(copier):
    x = RANDOM.random((4, 12, 1)).repeat(16, 2)  # which a flip leaves the same
    y = x[..., :12] + np.arange(12) / 10
    layers = '{ type = "crop", cropping = [0, [0, 4]] }'
    run = copier(layers, x, y, augment="flip", accept_fixed_targets=True)
    assert run.series("epoch", "train_loss") == pytest.approx([np.mean((np.arange(12) / 10) ** 2)])


def test_masks_of_the_middle_in_files_folds_and_the_report(copier, covey):
    layers, function = MAPS["middle"]
    masks = blocks(6, (14, 18))
    copier(layers, masks, function(masks), pixel_scale=1)
    (covey.cwd / "images").mkdir()
    Image.fromarray(masks[0].astype(np.uint8)).save(covey.cwd / "images" / "a.png")
    covey("predict", "run", data="images", out="masks/")
    assert np.array_equal(Image.open(covey.cwd / "masks" / "a.png"), function(masks)[0])

    files = {"model": "model.toml", "data": "data.npz", "init": "init.h5", "out": "folds"}
    covey("crossval", folds=2, lr=0, epochs=1, **files)
    with h5py.File(covey.cwd / "folds" / "predictions.h5") as file:
        assert np.array_equal(file["masks"], function(masks))
    picture, target, predicted = (
        f.pixels() for f in read_page(covey.cwd / "folds")["examples"].all("figure")[:3]
    )
    is_bare = np.ptp(target, axis=2) == 0
    assert np.array_equal(target, predicted)
    assert np.array_equal(is_bare, picture[2:-2, 3:-3] == 0)


def test_the_report_shows_values_errors_and_gaps(copier, covey):
    x = RANDOM.uniform(1, 3, (8, 6, 9))
    x[:, 0, :2] = 1, 3
    y = x.copy()
    y[:, 2, 3], x[:, 2, 3] = 2, 2.5
    y[:, 3, 3], x[:, 3, 3] = 2, 1.5
    y[:, 4:, 7:] = -999
    run = copier('{ type = "scale", factor = 1 }', x, y, ignore_label=-999, val_fraction=0.25)
    examples = read_page(run.path)["examples"]
    _, target, predicted, error = (figure.pixels() for figure in examples.all("figure")[:4])
    assert target[0, :2, :3].tolist() == [[68, 1, 84], [253, 231, 37]]  # the ends of viridis
    assert np.array_equal(target[:2, :, :3], predicted[:2])
    assert error[1:4, 3, :3].tolist() == [[247, 247, 247], [178, 24, 43], [33, 102, 172]]
    assert np.array_equal(target[..., 3] == 0, y[0] == -999)
    assert np.array_equal(error[..., 3], target[..., 3])
    assert [number(end.text) for end in examples.all("span")[:4]] == [1, 3, -0.5, 0.5]
    assert "no target" in examples.text
