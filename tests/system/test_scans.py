"""Scans and maps have a place in space."""

import itertools
import shutil

import h5py
import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from harness import ROOT
from harness.data import read_packed
from harness.masks import classes_of, rows_in, train_read_off, write_pairs
from harness.pictures import load_picture, save_picture
from harness.tasks import PER_PIXEL

TILTED = np.array([[1.5, 0.1, 0, -9], [-0.1, 1, 0.2, 4], [0, -0.1, 2, 30], [0, 0, 0, 1]])
ORIENTATIONS = [
    np.column_stack([order, signs])
    for order in itertools.permutations(range(3))
    for signs in itertools.product((1, -1), repeat=3)
]


def save_turned(path, voxels, orientation, affine=TILTED):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(voxels, affine).as_reoriented(orientation), path)


def upright(path):
    return np.asarray(nibabel.as_closest_canonical(nibabel.load(path)).dataobj)


def packed(covey, source=".", **options):
    covey("pack", source, out=".packed.h5", **options)
    return read_packed(covey.cwd / ".packed.h5")


def test_scans_and_masks_are_turned_as_nibabel_turns_them(covey):
    voxels = np.arange(4 * 6 * 8, dtype="u1").reshape(4, 6, 8)
    for i, orientation in enumerate(ORIENTATIONS):
        save_turned(covey.cwd / f"images/{i}.nii", voxels, orientation)
        save_turned(covey.cwd / f"labels/{i}.nii", voxels, ORIENTATIONS[7 * i % 48])
    found = packed(covey)
    np.testing.assert_array_equal(found["images"][..., 0], [voxels] * 48)
    np.testing.assert_array_equal(found["masks"], [voxels] * 48)


@pytest.mark.parametrize("thickness", [1, 0.7], ids=["as trained", "resampled"])
def test_each_orientation_gives_the_same_mask_in_space(covey, thickness):
    write_pairs(covey.cwd / "pairs", [(8, 10, 12)] * 2, "nii.gz", affine=TILTED)
    covey("train", model=PER_PIXEL, data="pairs", epochs=30, lr=0.1, pixel_scale=1, out="run")
    scan = classes_of((8, 10, 12))
    for i, orientation in enumerate(ORIENTATIONS):
        affine = TILTED @ np.diag([1, thickness, 1, 1])
        save_turned(covey.cwd / f"new/{i:02}.nii.gz", scan, orientation, affine)
    covey("predict", "run", "new", out="masks/", ranks=2)
    covey("predict", "run", "new", out="masks.h5")

    first = upright(covey.cwd / "masks/00.nii.gz")
    assert len(np.unique(first)) == 3
    with h5py.File(covey.cwd / "masks.h5") as file:
        for i in range(48):
            own, mask = (nibabel.load(covey.cwd / f"{f}/{i:02}.nii.gz") for f in ("new", "masks"))
            np.testing.assert_array_equal(mask.affine, own.affine)
            np.testing.assert_array_equal(upright(mask.get_filename()), first)
            np.testing.assert_array_equal(file["masks"][str(i)], mask.dataobj)


def test_slices_are_turned_within_their_plane(covey):
    pixels = np.arange(24, dtype="u1").reshape(4, 6, 1)
    for i, orientation in enumerate(ORIENTATIONS):
        save_turned(covey.cwd / f"a/{i}.nii", pixels, orientation)
    np.testing.assert_array_equal(packed(covey)["images"], [pixels] * 48)


def test_the_mask_of_a_slice_goes_back_across_any_axis(covey):
    pixels = classes_of((4, 6))[..., None]
    for i, orientation in enumerate(ORIENTATIONS):
        for kind in ("images", "labels"):
            save_turned(covey.cwd / f"pairs/{kind}/{i}.nii", pixels, orientation)
    train_read_off(covey, 2, "pairs")
    covey("predict", "run", "pairs/images", out="masks/")
    for i in range(48):
        np.testing.assert_array_equal(upright(covey.cwd / f"masks/{i}.nii"), pixels)


def write_slabs(folder, thicknesses):
    """The same 24 mm of one body, whose class changes every 8 mm."""
    for i, thickness in enumerate(thicknesses):
        classes = np.broadcast_to(np.arange(0, 24, thickness) // 8, (6, 6, 24 // thickness))
        for kind in ("images", "labels"):
            affine = np.diag([1.0, 1, thickness, 1])
            save_picture(folder / f"{kind}/{i}.nii.gz", classes.astype("u1"), affine)


@pytest.mark.parametrize(
    ("spacing", "slices"), [(None, [12] * 3), ("1,1,4", [6] * 3), ("none", [24, 12, 6])]
)
def test_scans_get_one_spacing(covey, spacing, slices):
    write_slabs(covey.cwd, [1, 2, 4])
    masks = rows_in(packed(covey, spacing=spacing), "masks")
    for mask, count in zip(masks, slices, strict=True):
        np.testing.assert_array_equal(mask[0, 0], np.arange(count) * 3 // count)


def test_a_model_resamples_new_scans_to_its_spacing_and_back(covey):
    write_slabs(covey.cwd / "pairs", [2, 2])
    write_slabs(covey.cwd / "new", [1, 4])
    train_read_off(covey, 3, "pairs")
    assert "6x6x12x1" in covey("predict", "run", "new/images", out="masks/").stdout
    for name in ("0.nii.gz", "1.nii.gz"):
        mask, labels = (load_picture(covey.cwd / f / name) for f in ("masks", "new/labels"))
        np.testing.assert_array_equal(mask, labels)
    covey("pack", "new", out="new.h5")
    assert "--spacing 1,1,2" in covey("eval", "run", data="new.h5", status=2).error


def test_an_export_reads_scans_as_its_run_does(covey):
    write_slabs(covey.cwd / "pairs", [2, 2])
    train_read_off(covey, 3, "pairs")
    assert "RAS with voxels of 1,1,2 mm" in covey("export", "run", out="model.onnx").stdout
    write_slabs(covey.cwd / "new", [1, 4])
    assert "6x6x12x1" in covey("predict", "model.onnx", "new/images", out="masks/").stdout


def test_validation_covers_larger_scans_as_eval_does(covey):
    write_pairs(covey.cwd / "pairs", [(4, 6, 8)] * 2, "nii")
    write_pairs(covey.cwd / "larger", [(6, 10, 8)], "nii")
    run = covey(
        "train", model=PER_PIXEL, data="pairs", val="larger", epochs=1, out="run", json=True
    )
    scores = covey("eval", "run", data="larger", json=True).json
    assert sum(each["pixels"] for each in scores["per_class"]) == 6 * 10 * 8
    assert run.json["val_loss"] == pytest.approx(scores["loss"], rel=1e-5)


def test_what_was_stored_before_scans_were_turned_takes_them_as_they_are(covey):
    """The model and the packed file are of these two scans, which are stored as LPS. The model's
    masks depend on the side that a voxel's neighbours are on. The files are never made again."""
    shutil.copytree(ROOT / "tests/fixtures/unturned", covey.cwd, dirs_exist_ok=True)
    covey("predict", "model.h5", "scans/images", out="masks/")
    for name in ("0.nii.gz", "1.nii.gz"):
        now, then = (load_picture(covey.cwd / folder / name) for folder in ("masks", "predicted"))
        np.testing.assert_array_equal(now, then)
    scores = [
        covey("eval", "model.h5", data=data, json=True).json for data in ("scans", "packed.h5")
    ]
    assert scores[0]["loss"] == scores[1]["loss"]
    train_read_off(covey, 3, "scans")
    assert "pack them again" in covey("eval", "run", data="packed.h5", status=2).error


def test_a_header_in_metres_means_the_same(covey):
    for name, (unit, size) in {"0": ("mm", 2), "1": ("meter", 0.002)}.items():
        scan = nibabel.Nifti1Image(classes_of((4, 4, 4)), np.diag([size, size, size, 1]))
        scan.header.set_xyzt_units(unit)
        (covey.cwd / "a").mkdir(exist_ok=True)
        nibabel.save(scan, covey.cwd / f"a/{name}.nii")
    np.testing.assert_array_equal(*packed(covey)["images"])


def test_a_model_of_arrays_takes_scans_as_they_are_stored(covey):
    scan = classes_of((4, 6, 8))
    np.savez(covey.cwd / "arrays.npz", x=scan[None, ..., None], y=scan[None])
    train_read_off(covey, 3, "arrays.npz")
    save_picture(
        covey.cwd / "new/0.nii", scan, np.array([[0, -1, 0, 0], [3, 0, 0, 0], *np.eye(4)[2:]])
    )
    covey("predict", "run", "new", out="masks/")
    np.testing.assert_array_equal(load_picture(covey.cwd / "masks/0.nii"), scan)
    covey("pack", "new", out="new.h5")
    assert "as they are stored" in covey("predict", "run", "new.h5", out="m.h5", status=2).error


@pytest.mark.parametrize("change", [(2, 3, 6), (0, 0, 2)], ids=["shifted", "stretched"])
def test_a_mask_that_lies_elsewhere_is_refused_by_name(covey, change):
    masks = write_pairs(covey.cwd, [(4, 6, 8)] * 2, "nii.gz")
    affine = np.eye(4)
    affine[change[:2]] = change[2]
    save_picture(covey.cwd / "masks/1.nii.gz", masks[1], affine)
    message = covey("pack", ".", out="packed.h5", status=2).error
    assert "masks/1.nii.gz does not lie on" in message
    assert "0.nii.gz" not in message
    np.testing.assert_array_equal(packed(covey, masks_on="stored")["masks"], masks)


def test_labels_that_nibabel_has_scaled_are_whole_again(covey):
    masks = write_pairs(covey.cwd, [(4, 6, 8)] * 2, "nii.gz")
    for i, mask in enumerate(masks):
        scaled = nibabel.Nifti1Image(mask.astype(float), np.eye(4), dtype="i2")
        nibabel.save(scaled, covey.cwd / f"masks/{i}.nii.gz")
    assert (load_picture(covey.cwd / "masks/0.nii.gz") % 1).any()
    np.testing.assert_array_equal(packed(covey)["masks"], masks)


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_mask_beside_a_photo_that_exif_turns_has_two_readings(covey, orientation):
    (mask,) = write_pairs(covey.cwd, [(8, 8)])
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(mask).save(covey.cwd / "images/0.png", exif=exif)
    message = covey("pack", ".", out="packed.h5", status=2).error
    assert all(f"--masks-on {way}" in message for way in ("stored", "upright"))
    with Image.open(covey.cwd / "images/0.png") as photo:
        shown = np.asarray(ImageOps.exif_transpose(photo))
    for way, expected in (("stored", shown), ("upright", mask)):
        found = packed(covey, masks_on=way)
        np.testing.assert_array_equal(found["images"][0, ..., 0], shown)
        np.testing.assert_array_equal(found["masks"][0], expected)


def save_map(path, pixels, nodata=None, east=5e5, **settings):
    tags = [
        (33550, "d", 3, (10.0, 10.0, 0.0)),
        (33922, "d", 6, (0, 0, 0, east, 4e6, 0)),
        (34735, "H", 12, (1, 1, 0, 2, 1026, 34737, 4, 0, 3072, 0, 1, 32633)),
        (34737, "s", 0, "UTM|"),
        *([] if nodata is None else [(42113, "s", 0, str(nodata))]),
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, pixels, extratags=tags, metadata=None, **settings)


def test_masks_of_geotiffs_keep_their_position_and_must_have_it(covey):
    for kind in ("images", "masks"):
        save_map(covey.cwd / f"maps/{kind}/0.tif", classes_of((8, 10)))
    train_read_off(covey, 2, "maps")
    covey("predict", "run", "maps/images", out="out/")
    with tifffile.TiffFile(covey.cwd / "maps/images/0.tif") as one:
        expected = one.geotiff_metadata
    with tifffile.TiffFile(covey.cwd / "out/0.tif") as mask:
        assert mask.geotiff_metadata == expected
    save_map(covey.cwd / "maps/masks/0.tif", classes_of((8, 10)), east=5e5 + 30)
    assert "does not lie on" in covey("pack", "maps", out="packed.h5", status=2).error


@pytest.mark.parametrize(("dtype", "nodata"), [("f4", -9999), ("u2", 65535), ("f4", np.nan)])
def test_nodata_is_filled_in_images_and_counts_for_nothing_in_masks(covey, dtype, nodata):
    mask = classes_of((8, 10))
    band = mask.astype(dtype)
    band[:, -2:], mask[:, -2:] = nodata, 255
    save_map(covey.cwd / "maps/images/0.tif", band, nodata)
    save_map(covey.cwd / "maps/masks/0.tif", mask, 255)
    assert "--fill" in covey("pack", "maps", out="packed.h5", status=2).error
    assert (packed(covey, "maps", fill=1)["images"][0, :, -2:] == 1).all()

    train_read_off(covey, 2, "maps", fill=1)
    scores = covey("eval", "run", data="maps", json=True).json
    assert (scores["accuracy"], len(scores["per_class"])) == (1, 3)
    assert sum(each["pixels"] for each in scores["per_class"]) == 8 * 8


def test_a_fourth_band_stays_though_it_is_marked_as_alpha(covey):
    bands = np.random.default_rng(0).integers(256, size=(8, 10, 4), dtype="u1")
    save_map(covey.cwd / "a/0.tif", bands, photometric="rgb", extrasamples=["unassalpha"])
    np.testing.assert_array_equal(packed(covey)["images"][0], bands)
    np.testing.assert_array_equal(packed(covey, channels=3)["images"][0], bands[..., :3])
