"""Data that could be taken for something else is read rightly, or the log says what is amiss."""

import re

import numpy as np
import pytest

from harness.data import read_packed, samples
from harness.pictures import save_picture
from harness.recipe import MODELS

(X, Y), (X_TEST, Y_TEST) = samples(90), samples(12, seed=1)
SPLITS = {"x_train": X, "y_train": Y, "x_test": X_TEST, "y_test": Y_TEST}


@pytest.fixture
def train_on(covey):
    def launch(arrays, **options):
        np.savez(covey.cwd / "data.npz", **arrays)
        usual = {"model": MODELS / "linear.toml", "epochs": 1, "batch_size": 10, "lr": 0.05}
        return covey("train", data="data.npz", out="run", **usual | options)

    return launch


def write_tree(root, names="012", name_of="{}/{}.png".format):
    for i, (image, label) in enumerate(zip(X_TEST, Y_TEST, strict=True)):
        save_picture(root / name_of(names[label], i), image[..., 0])


def classes_in(covey):
    return len(read_packed(covey.cwd / "run/model.h5")["weights/dense2.bias"])


def test_the_log_gives_the_shape_range_and_classes_of_each_split(train_on):
    result = train_on(SPLITS)
    assert re.search(r"train +90 of 8x10x1, .*0 to 255.*30, 30, 30", result.stdout)
    assert re.search(r"test +12 of 8x10x1, .*0 to 255.*4, 4, 4", result.stdout)
    assert not result.stderr


def test_a_model_knows_the_range_that_it_was_trained_on(covey, train_on):
    assert "--pixel-scale 255" in train_on({"x": X.astype("f4"), "y": Y}, lr=0).stderr
    write_tree(covey.cwd / "new")
    assert "new are not divided" in covey("predict", "run", data="new").stdout
    told = covey("eval", "run", data="new", pixel_scale=255).stderr
    assert re.search(r"0 to [01][.\d]*, but .* 0 to 25\d; --pixel-scale 1 ", told)
    mended = covey("eval", "run", data="new", json=True)
    assert "warning" not in mended.stderr
    np.savez(covey.cwd / "new.npz", x=X_TEST.astype("f4"), y=Y_TEST)
    expected = covey("eval", "run", data="new.npz", json=True).json["loss"]
    assert mended.json["loss"] == pytest.approx(expected)


def test_splits_on_different_scales(train_on):
    floats = {"x_train": X / 255, "x_test": X_TEST.astype("f4")}
    assert "(x_test.npy) are divided by 255" in train_on(SPLITS | floats).stdout


def test_twelve_bits_in_sixteen(train_on):
    arrays = {"x": X.astype("u2") * 16, "y": Y}
    assert re.search("4080.*--pixel-scale 4095", train_on(arrays).stderr)
    assert not train_on(arrays, pixel_scale=4095, overwrite=True).stderr


def test_images_that_are_drawn_in_their_transparency(covey):
    for i, image in enumerate(X_TEST):
        save_picture(covey.cwd / f"data/{i % 2}/{i}.png", np.dstack([0 * image] * 3 + [image]))
    assert "are blank" in covey("pack", "data", out="packed.h5", status=2).error
    for i in range(12):
        save_picture(covey.cwd / f"data/{i % 2}/{i}.png", np.full((8, 8), i, "u1"))
    assert not covey("pack", "data", out="packed.h5").stderr


def test_labels_that_are_withheld_are_no_class(covey, train_on):
    assert "unlabelled" in train_on(SPLITS | {"y_test": np.full(12, -1)}).output
    assert classes_in(covey) == 3
    covey("predict", "run", data="data.npz", out="p.h5")
    assert read_packed(covey.cwd / "p.h5")["probabilities"].shape == (12, 3)


def test_minus_one_is_a_class_where_training_has_it(covey, train_on):
    result = train_on(SPLITS | {"y_train": Y % 2 * 2 - 1, "y_test": np.full(12, -1)}, json=True)
    assert classes_in(covey) == 2
    assert result.json["val_loss"] > 0


def test_labels_that_are_shifted_between_splits(train_on):
    warning = train_on(SPLITS | {"y_train": Y + 1}, status=2).error
    assert "class 0" in train_on(SPLITS | {"y_train": Y + 1}, accept_labels=True).stderr
    assert re.search("only the test data has the class 0.*only the training data has 3", warning)


def test_prices_look_like_regression(train_on):
    prices = np.random.default_rng(0).integers(20, 900, len(X)) * 1000
    assert "--loss mse" in train_on({"x": X, "y": prices}, status=2).error


def test_series_that_are_taken_for_images(train_on):
    arrays = {"x": np.random.default_rng(0).normal(size=(8, 2, 40)), "y": np.arange(8) % 2}
    assert "--layout ncl" in train_on(arrays, model="resnet20").stderr
    assert "8 of 40x2" in train_on(arrays, model="fcn", overwrite=True).stdout


def test_a_split_with_only_a_folder_of_images_is_unlabelled(covey):
    write_tree(covey.cwd / "data/train", "abc", "{}/images/{}.png".format)
    write_tree(covey.cwd / "data/val", name_of="images/{1}.png".format)
    covey("pack", "data", out="packed.h5")
    packed = read_packed(covey.cwd / "packed.h5")
    assert packed["class_names"] == list("abc")
    assert len(packed["val/images"]) == 12
    assert "val/labels" not in packed
    for data in ("data", "packed.h5"):
        run = covey("train", model=MODELS / "linear.toml", data=data, out=f"{data}-run", json=True)
        assert "the split val has no labels" in run.stderr
        assert run.json["val_loss"] is None


def test_splits_with_a_prefix(covey):
    for split in ("seg_train", "seg_test"):
        write_tree(covey.cwd / "data" / split, "abc")
    covey("pack", "data", out="packed.h5")
    packed = read_packed(covey.cwd / "packed.h5")
    assert packed["class_names"] == list("abc")
    assert len(packed["train/labels"]) == len(packed["test/labels"]) == 12


def test_predict_prints_a_few_answers(covey, train_on):
    train_on({"x": X, "y": np.array(["ant", "bee", "cat"])[Y]}, epochs=3)
    write_tree(covey.cwd / "new", ["ant", "bee", "cat"])
    answers = re.findall(r"new/(\w+)/\d+\.png: (\w+)", covey("predict", "run", "new").stdout)
    assert len(answers) == 12
    assert all(folder == answer for folder, answer in answers)


def test_the_report_names_the_files_of_its_mistakes(covey):
    for split in ("train", "val"):
        write_tree(covey.cwd / "data" / split, name_of="{}/photo-{}.png".format)
    covey("pack", "data", out="packed.h5")
    covey("train", model="mlp", data="packed.h5", out="run", epochs=1, lr=0)
    assert re.search(r"photo-\d+\.png", (covey.cwd / "run/report.html").read_text())
