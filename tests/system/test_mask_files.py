"""Pairs of image and mask, from their files to the files of predicted masks."""

import shutil

import nibabel
import numpy as np
import pytest
from PIL import Image

from harness import ROOT
from harness.data import read_packed
from harness.masks import classes_of, train_read_off, write_pairs
from harness.pictures import load_picture, save_picture

COLOURS = np.uint8([[0, 0, 0], [0, 128, 0], [255, 0, 0]])


def pack(covey, **options):
    return covey("pack", "images", masks="masks", out="packed.h5", **options)


@pytest.mark.parametrize(
    ("ending", "labels", "mask_ending"),
    [
        ("png", (0, 127, 255), "png"),
        ("tif", (3, 300, 40000), "tif"),
        ("bmp", (0, 1, 2), "bmp"),
        ("gif", (0, 1, 2), "png"),
        ("png", COLOURS, "png"),
    ],
)
@pytest.mark.parametrize("patch", [None, 4])
def test_masks_come_back_in_each_size_and_kind(covey, ending, labels, mask_ending, patch):
    masks = write_pairs(covey.cwd, [(8, 12), (14, 6), (10, 10)], ending, labels, mask_ending)
    pack(covey, resize="pad")
    train_read_off(covey, 2, patch=patch)
    assert covey("eval", "run", data="packed.h5", json=True).json["iou"] == 1
    covey("predict", "run", data="images", out="predicted/", ranks=2 if patch else 1)
    for i, mask in enumerate(masks):
        np.testing.assert_array_equal(load_picture(covey.cwd / f"predicted/{i}.{ending}"), mask)


@pytest.mark.parametrize("ending", ["nii.gz", "tif"])
def test_masks_of_volumes_lie_on_their_scans(covey, ending):
    affine = np.array([[0, -1.5, 0, 20], [2, 0, 0, -7], [0, 0, 0.5, 3], [0, 0, 0, 1]])
    masks = write_pairs(covey.cwd, [(6, 8, 10), (8, 6, 12)], ending, (0, 2, 7), affine=affine)
    pack(covey, resize="pad")
    train_read_off(covey, 3)
    covey("predict", "run", data="images", out="predicted/")
    for i, mask in enumerate(masks):
        path = covey.cwd / f"predicted/{i}.{ending}"
        np.testing.assert_array_equal(load_picture(path), mask)
        if ending == "nii.gz":
            np.testing.assert_array_equal(nibabel.load(path).affine, affine)


@pytest.mark.parametrize("resize", ["stretch", "crop", "pad"])
def test_a_resized_mask_keeps_its_labels_and_returns_whole(covey, resize):
    write_pairs(covey.cwd, [(8, 12), (14, 6)], labels=(0, 100, 200))
    pack(covey, size=20, resize=resize)
    padding = {255} if resize == "pad" else set()
    assert set(read_packed(covey.cwd / "packed.h5")["masks"].flat) == {0, 100, 200} | padding
    train_read_off(covey, 2)
    covey("predict", "run", data="images", out="predicted/")
    predicted, true = (load_picture(covey.cwd / f / "1.png") for f in ("predicted", "masks"))
    assert np.mean(predicted == true) > 0.9


def test_a_palette_gives_its_indices_and_jpeg_gets_png(covey):
    masks = write_pairs(covey.cwd, [(8, 8)] * 2, "jpg", mask_ending="png")
    for i, mask in enumerate(masks):
        image = Image.fromarray(mask)
        image.putpalette(COLOURS[::-1].flatten().tolist())
        image.save(covey.cwd / f"masks/{i}.png")
    pack(covey)
    np.testing.assert_array_equal(read_packed(covey.cwd / "packed.h5")["masks"], masks)
    train_read_off(covey, 2)
    covey("predict", "run", "images/1.jpg", out="predicted/")
    assert [path.name for path in (covey.cwd / "predicted").iterdir()] == ["1.png"]


def with_palette(mask, colours):
    image = Image.fromarray(mask)
    image.putpalette(colours.flatten().tolist())
    return image


@pytest.mark.parametrize(
    ("first", "second", "warning"),
    [
        (lambda m: with_palette(m, COLOURS), lambda m: with_palette(m, COLOURS[:2]), None),
        (lambda m: with_palette(m, COLOURS), lambda m: with_palette(m, COLOURS[::-1]), None),
        (lambda m: with_palette(m, COLOURS), lambda m: with_palette(m, COLOURS[[1, 0]]), "label"),
        (lambda m: Image.fromarray(m > 0), lambda m: Image.fromarray(m * 255), "#ffffff"),
    ],
)
def test_masks_that_look_alike_but_have_other_labels(covey, first, second, warning):
    masks = write_pairs(covey.cwd, [(8, 8)] * 2, labels=(0, 1, 1))
    for i, picture_of in enumerate((first, second)):
        picture_of(masks[i]).save(covey.cwd / f"masks/{i}.png")
    stderr = pack(covey, status=2 if warning else 0).stderr
    assert warning in stderr if warning else "colour" not in stderr
    pack(covey, accept_labels=True)


def test_folders_named_for_images_and_masks_are_pairs(covey):
    masks = write_pairs(covey.cwd / "study", [(8, 8)] * 3)
    covey("pack", "study", out="packed.h5")
    np.testing.assert_array_equal(read_packed(covey.cwd / "packed.h5")["masks"], masks)
    train_read_off(covey, 2, data="study")
    assert covey("eval", "run", data="study", json=True).json["iou"] == 1


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda root: (root / "masks/1.png").unlink(), "1.png has no mask"),
        (lambda root: (root / "images/1.png").unlink(), "1.png has no image"),
        (lambda root: save_picture(root / "masks/1.png", classes_of((8, 6))), "1.png is 8x6"),
        (lambda root: (root / "masks/1.png").write_bytes(b"\x89PNG\r\n\x1a\n"), "masks/1.png"),
    ],
)
def test_a_pair_that_does_not_fit_is_named(covey, spoil, cause):
    masks = write_pairs(covey.cwd, [(8, 8)] * 3)
    spoil(covey.cwd)
    assert cause in pack(covey, status=2).error
    assert not list(covey.cwd.glob("packed*"))
    assert cause in pack(covey, skip_bad=True).stderr
    np.testing.assert_array_equal(read_packed(covey.cwd / "packed.h5")["masks"], masks[::2])


def test_masks_never_replace_their_images(covey):
    write_pairs(covey.cwd, [(8, 8)] * 2)
    pack(covey)
    train_read_off(covey, 2)
    before = (covey.cwd / "images/0.png").read_bytes()
    covey("predict", "run", "images/0.png", out="images/", status=2)
    assert (covey.cwd / "images/0.png").read_bytes() == before


def test_a_file_packed_in_version_3_opens_whole(covey):
    """It was packed from these scans, which keep their sizes, and is never made again."""
    masks = write_pairs(
        covey.cwd / "pairs", [(4, 6, 8), (6, 4, 4)], "nii", affine=np.diag([-2, 1, 1, 1])
    )
    shutil.copy(ROOT / "tests/fixtures/packed/version-3.h5", covey.cwd / "stored.h5")
    train_read_off(covey, 3, data="stored.h5", patch=4)
    assert covey("eval", "run", data="stored.h5", json=True).json["iou"] == 1
    covey("predict", "run", "pairs/images", out="predicted/")
    np.testing.assert_array_equal(load_picture(covey.cwd / "predicted/1.nii"), masks[1])


def test_a_file_packed_in_version_2_opens_whole(covey):
    """It was packed from a table of these pairs, with a group for each and --resize pad."""
    masks = write_pairs(covey.cwd, [(8, 12), (14, 6), (10, 10)], labels=(0, 5, 9))
    shutil.copy(ROOT / "tests/fixtures/packed/version-2.h5", covey.cwd / "stored.h5")
    train_read_off(covey, 2, data="stored.h5", groups="patient", val_fraction=0.3)
    assert covey("eval", "run", data="stored.h5", json=True).json["iou"] == 1
    covey("predict", "run", "images/1.png", out="predicted/")
    np.testing.assert_array_equal(load_picture(covey.cwd / "predicted/1.png"), masks[1])
