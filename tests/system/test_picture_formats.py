"""TIFF, BMP, WebP, GIF and NIfTI, and the ways to resize, against the libraries that write them."""

import json

import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from harness.data import read_packed
from harness.pictures import save_picture

NOISE = np.random.default_rng(0).random((5, 19, 21, 6))
BYTES, DEEP = (NOISE * 256).astype("u1"), (NOISE * 65536).astype("u2")
RGB = BYTES[0, ..., :3]


@pytest.fixture
def place(covey):
    (covey.cwd / "data/a").mkdir(parents=True)
    return covey.cwd / "data/a"


def packed(covey, **options):
    covey("pack", "data", out="packed.h5", **options)
    return read_packed(covey.cwd / "packed.h5")["images"]


def test_what_pillow_writes(covey, place):
    modes = {
        "bmp": "1 L P RGB RGBA",
        "gif": "L P",
        "webp": "RGB RGBA",
        "tif": "1 L P RGB RGBA CMYK",
    }
    for ending, names in modes.items():
        for mode in names.split():
            Image.fromarray(RGB).convert(mode).save(place / f"{mode}.{ending}")
    for compression in ("tiff_lzw", "packbits", "tiff_adobe_deflate", "jpeg"):
        Image.fromarray(RGB).save(place / f"{compression}.tif", compression=compression)
    Image.fromarray(RGB).save(place / "interlaced.gif", interlace=True)
    images = packed(covey)
    for name, image in zip(read_packed(covey.cwd / "packed.h5")["files"], images, strict=True):
        with Image.open(covey.cwd / "data" / name) as file:
            np.testing.assert_array_equal(image, file.convert("RGB"), name)


GREY = {"photometric": "minisblack"}
TIFFS = {
    "16 bits": (DEEP[0, ..., :1], DEEP[0, ..., 0], {"byteorder": ">"}),
    "floats": (NOISE[0, ..., :1].astype("f4"), NOISE[0, ..., 0], {"bigtiff": True}),
    "signed": (DEEP[0, ..., :1].view("i2"), DEEP[0, ..., 0].view("i2"), {}),
    "tiles": (RGB, RGB, {"tile": (16, 16), "compression": "zlib"}),
    "six channels": (DEEP[0], DEEP[0], GREY | {"planarconfig": "contig"}),
    "six planes": (DEEP[0], DEEP[0].transpose(2, 0, 1), GREY | {"planarconfig": "separate"}),
    "a stack": (DEEP[..., :1], DEEP[..., 0], GREY),
    "four bands of bytes": (BYTES[0, ..., :4], BYTES[0, ..., :4], {}),
    "channels in each slice": (
        DEEP,
        DEEP.transpose(0, 3, 1, 2),
        GREY | {"metadata": {"axes": "ZCYX"}},
    ),
    "slices in each channel": (
        DEEP,
        DEEP.transpose(3, 0, 1, 2),
        GREY | {"metadata": {"axes": "CZYX"}},
    ),
    "ImageJ's channels": (
        DEEP[0],
        DEEP[0].transpose(2, 0, 1),
        {"imagej": True, "metadata": {"axes": "CYX"}},
    ),
    "ImageJ's stack": (
        DEEP,
        DEEP.transpose(0, 3, 1, 2),
        {"imagej": True, "metadata": {"axes": "ZCYX"}},
    ),
}


@pytest.mark.parametrize("kind", TIFFS)
def test_what_tifffile_writes(covey, place, kind):
    expected, stored, settings = TIFFS[kind]
    tifffile.imwrite(place / "one.tif", stored, **settings)
    np.testing.assert_array_equal(packed(covey)[0], expected)


def test_a_stack_that_lists_only_its_first_page_is_refused(covey, place):
    tifffile.imwrite(place / "one.tif", DEEP[..., 0], truncate=True, **GREY)
    assert "1 page" in covey("pack", "data", out="packed.h5", status=2).error


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ("[" * 10**6 + "]" * 10**6, "too deeply"),
        (json.dumps(dict.fromkeys(range(10**5))), "1024 keys"),
    ],
    ids=["deep", "wide"],
)
def test_a_description_past_the_limits_is_refused(covey, place, shape, cause):
    tifffile.imwrite(place / "one.tif", RGB, description=f'{{"shape": {shape}}}', metadata=None)
    message = covey("pack", "data", out="packed.h5", status=2).error
    assert "one.tif" in message
    assert cause in message


@pytest.mark.parametrize(
    ("kind", "dtype", "ending"),
    [
        (nibabel.Nifti1Image, "u1", "nii"),
        (nibabel.Nifti1Image, ">i2", "nii.gz"),
        (nibabel.Nifti2Image, "f8", "nii.gz"),
    ],
)
def test_nifti_is_scaled_as_it_says_and_never_by_its_type(covey, place, kind, dtype, ending):
    header = kind.header_class(endianness=">" if ">" in dtype else "<")
    scan = kind(NOISE[..., :2] * 3000 - 1000, np.eye(4), header, dtype=dtype)
    nibabel.save(scan, place / f"0.{ending}")
    nibabel.save(kind(BYTES[..., :2], np.eye(4)), place / f"1.{ending}")
    scaled, plain = packed(covey)
    expected = nibabel.load(place / f"0.{ending}").get_fdata()
    np.testing.assert_allclose(scaled, expected, rtol=1e-6)
    np.testing.assert_array_equal(plain, BYTES[..., :2])


@pytest.mark.parametrize("ending", ["tif", "bmp", "webp", "gif", "nii", "nii.gz"])
def test_a_file_that_is_cut_short_is_named(covey, place, ending):
    save_picture(place / f"whole.{ending}", RGB)
    cut = save_picture(place / f"cut.{ending}", RGB)
    cut.write_bytes(cut.read_bytes()[:-300])
    assert f"cut.{ending}" in covey("pack", "data", out="packed.h5", status=2).error
    assert not list(covey.cwd.glob("packed*"))
    assert len(packed(covey, skip_bad=True)) == 1


def test_a_header_that_promises_too_much_is_refused(covey, place):
    scan = save_picture(place / "huge.nii", BYTES[..., 0])
    content = bytearray(scan.read_bytes())
    content[42:48] = np.int16([30000] * 3).tobytes()
    scan.write_bytes(content)
    assert "past the limit" in covey("pack", "data", out="packed.h5", status=2).error


@pytest.mark.parametrize(("resize", "by_pillow"), [("crop", ImageOps.fit), ("pad", ImageOps.pad)])
def test_crop_and_pad_keep_the_proportions(covey, place, resize, by_pillow):
    pixels = np.random.default_rng(1).integers(256, size=(24, 48, 3), dtype="u1")
    images = [pixels, pixels.transpose(1, 0, 2)]
    for i, image in enumerate(images):
        save_picture(place / f"{i}.png", image)
    for result, image in zip(packed(covey, size=12, resize=resize), images, strict=True):
        expected = by_pillow(Image.fromarray(image), (12, 12), Image.Resampling.BILINEAR)
        np.testing.assert_allclose(result.astype(int), expected, atol=1)


def test_pad_alone_pads_to_the_largest(covey, place):
    save_picture(place / "0.png", RGB[:9])
    save_picture(place / "1.png", RGB[:, :11])
    wide, tall = packed(covey, resize="pad")
    np.testing.assert_array_equal(wide, np.pad(RGB[:9], [(5, 5), (0, 0), (0, 0)]))
    np.testing.assert_array_equal(tall, np.pad(RGB[:, :11], [(0, 0), (5, 5), (0, 0)]))


def test_a_model_resizes_new_images_as_its_own_were(covey):
    for i, image in enumerate(BYTES):
        save_picture(covey.cwd / f"data/{i % 2}/{i}.png", image[: 8 + i, :, :3])
    packed(covey, size=8, resize="crop")
    covey("train", model="mlp", data="packed.h5", out="run", epochs=1)
    of_files, of_packed = (covey("eval", "run", data=d, json=True) for d in ("data", "packed.h5"))
    assert of_files.json["loss"] == of_packed.json["loss"]
