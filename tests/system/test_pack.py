"""covey pack and predict on image files, against Pillow."""

import csv
import os
import shutil
import signal
import time

import h5py
import numpy as np
import pytest
from PIL import Image, ImageOps

from harness import ROOT
from harness.data import Samples, read_packed, samples, standard_splits, write_hdf5
from harness.launch import Launched
from harness.recipe import MODELS
from harness.runs import assert_identical, read_probabilities

CLASSES = ["ant", "bee", "çat, wild"]
ORIENTATION = 0x0112


def noise(height, width, mode="RGB", seed=0):
    pixels = np.random.default_rng(seed).integers(256, size=(height, width, 4), dtype="u1")
    if mode in ("RGBA", "CMYK"):
        return Image.frombytes(mode, (width, height), pixels.tobytes())
    return Image.fromarray(pixels[..., :3]).convert(mode)


def put(path, image, format="PNG", **settings):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, format, **settings)
    return path


def turned(orientation, endian="<"):
    exif = Image.Exif()
    exif.endian = endian
    exif[0x010F], exif[ORIENTATION] = "maker", orientation
    return exif


def by_pillow(path, size=None, mode="RGB"):
    with Image.open(path) as file:
        image = ImageOps.exif_transpose(file)
    if image.mode == "I;16":
        image = Image.fromarray(np.round(np.asarray(image) / 257).astype("u1"))
    image = image.convert("RGBA" if "transparency" in image.info else image.mode).convert(mode)
    if size:
        image = image.resize(size[::-1], Image.Resampling.BILINEAR)
    return np.atleast_3d(np.asarray(image)).astype(int)


def write_folders(root, splits):
    for split, (images, labels) in splits.items():
        for i, (image, label) in enumerate(zip(images, labels, strict=True)):
            put(root / split / CLASSES[label] / f"{i:02}.png", Image.fromarray(image[..., 0]))
    return root


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def every_kind(tmp_path_factory):
    """Files that are all 30 high and 44 wide once they are upright."""
    root = tmp_path_factory.mktemp("kinds")
    for mode in ("1", "L", "LA", "P", "RGB", "RGBA"):
        put(root / "png" / f"{mode}.png", noise(30, 44, mode))
    put(root / "png/few-colours.png", noise(30, 44).quantize(4), transparency=1, bits=2)
    deep = np.random.default_rng(1).integers(65536, size=(30, 44), dtype="u2")
    put(root / "png/deep.png", Image.fromarray(deep))
    put(root / "png/turned.png", noise(44, 30), exif=turned(6))
    put(root / "png/misnamed.jpg", noise(30, 44, seed=2))
    for mode in ("L", "RGB", "CMYK"):
        put(root / "jpeg" / f"{mode}.JPG", noise(30, 44, mode), "JPEG")
    put(root / "jpeg/deeper/no-ending", noise(30, 44), "JPEG", progressive=True)
    for number in range(1, 9):
        image = noise(*((44, 30) if number > 4 else (30, 44)), seed=number)
        put(
            root / "jpeg" / f"turn{number}.jpg",
            image,
            "JPEG",
            exif=turned(number, "<>"[number % 2]),
        )
    stray = put(root / "jpeg/stray-bytes.jpg", noise(30, 44), "JPEG")
    stray.write_bytes(stray.read_bytes().replace(b"\xff\xdb", b"\0\0\0\xff\xdb", 1))
    return root


@pytest.mark.parametrize(
    ("size", "channels"), [(None, None), ((7, 9), None), ((64, 13), 1), ((1, 1), None)]
)
def test_every_kind_of_image_is_as_pillow_has_it(covey, every_kind, size, channels):
    covey("pack", every_kind, out="p.h5", size=size and "{}x{}".format(*size), channels=channels)
    packed = read_packed(covey.cwd / "p.h5")
    assert len(packed["files"]) == sum(path.is_file() for path in every_kind.rglob("*"))
    assert packed["images"].dtype == np.uint8
    for name, image in zip(packed["files"], packed["images"], strict=True):
        expected = by_pillow(every_kind / name, size, "L" if channels else "RGB")
        assert image.shape == expected.shape
        # Pillow rounds after each direction, and after making grey; Covey only once.
        assert np.abs(image - expected).max() <= (1 if size else 0), name


def test_16_bits_are_kept_if_all_have_them(covey, tmp_path):
    images = np.random.default_rng(0).integers(4096, size=(2, 5, 7), dtype="u2")
    for i, image in enumerate(images):
        put(tmp_path / "scans" / f"{i}.png", Image.fromarray(image))
    covey("pack", "scans", out="p.h5")
    packed = read_packed(tmp_path / "p.h5")
    np.testing.assert_array_equal(packed["images"], images[..., None], strict=True)
    assert "labels" not in packed


def test_class_folders_train_as_their_arrays_do(covey, train, tmp_path):
    splits = standard_splits() | {"val": samples(70, seed=3)}
    for name, (images, labels) in splits.items():
        order = np.argsort(labels, kind="stable")
        splits[name] = Samples(images[order], labels[order])
    folders = {"Train": splits["train"], "validation": splits["val"], "test": splits["test"]}
    root = write_folders(tmp_path / "photos", folders)
    put(root / "Train/.ipynb_checkpoints/copy.png", noise(3, 3))
    put(root / "__MACOSX/Train/ant/copy.png", noise(3, 3))
    for litter in ("README", "Train/labels.csv", "Train/ant/._00.png", "test/bee/Thumbs.db"):
        (root / litter).write_text("not an image")

    alone = covey("pack", root, out="alone.h5", json=True)
    assert "warning" not in alone.stderr
    assert alone.json == {
        "samples": 117,
        "shape": [8, 10, 1],
        "classes": 3,
        "skipped": 0,
        "out": "alone.h5",
    }
    assert "of 117 samples" in covey("pack", root, out="three.h5", ranks=3, progress="bar").stdout
    assert (tmp_path / "three.h5").read_bytes() == (tmp_path / "alone.h5").read_bytes()
    with h5py.File(tmp_path / "alone.h5") as file:
        assert file["train/images"].id.get_offset(), "it cannot be mapped"
        assert list(file["class_names"].asstr()) == CLASSES

    packed = train("packed", data="alone.h5")
    plain = train("plain", data=write_hdf5(tmp_path / "plain.h5", splits))
    assert_identical(packed.weights, plain.weights)
    assert packed.series("epoch", "val_loss") == plain.series("epoch", "val_loss")
    assert_identical(train("direct", data=root).weights, plain.weights)


@pytest.mark.parametrize(
    ("folders", "labels", "names"),
    [
        (["10", "2", "9"], [10, 2, 9], None),
        (["bus", "train"], [0, 1], ["bus", "train"]),
        (["02", "10", "1"], [1, 2, 0], ["1", "02", "10"]),
    ],
    ids=["numbers", "a-class-called-train", "padded-numbers"],
)
def test_folders_name_the_classes(covey, tmp_path, folders, labels, names):
    for folder in folders:
        put(tmp_path / "photos" / folder / "a.png", noise(2, 2))
    put(tmp_path / "photos/preview.png", noise(9, 9))
    assert "preview.png" in covey("pack", "photos", out="p.h5").stderr
    packed = read_packed(tmp_path / "p.h5")
    found = dict(zip(packed["files"], packed["labels"], strict=True))
    assert found == {f"{folder}/a.png": n for folder, n in zip(folders, labels, strict=True)}
    assert packed.get("class_names") == names


@pytest.mark.parametrize(
    "folders", [("training_set", "TestSet"), ("images-train", "test data/test data")]
)
def test_splits_as_downloads_name_them(covey, tmp_path, folders):
    for folder in folders:
        for name in ("cats", "dogs"):
            put(tmp_path / "photos" / folder / name / "a.png", noise(2, 2))
    covey("pack", "photos", out="p.h5")
    packed = read_packed(tmp_path / "p.h5")
    assert packed["class_names"] == ["cats", "dogs"]
    assert list(packed["train/labels"]) == list(packed["test/labels"]) == [0, 1]


def test_a_folder_of_both_images_and_arrays_needs_a_choice(covey, tmp_path):
    put(tmp_path / "photos/cats/a.png", noise(2, 2))
    np.save(tmp_path / "photos/features.npy", np.zeros((5, 16), "f4"))
    error = covey("pack", "photos", out="p.h5", status=2).error
    assert all(fact in error for fact in ("cats/a.png", "features", "--images"))
    assert covey("pack", "photos", images="features", out="p.h5", json=True).json["samples"] == 5


def test_each_bad_file_is_named_and_may_be_skipped(covey, tmp_path):
    root = write_folders(tmp_path / "photos", standard_splits())
    covey("pack", root, out="clean.h5", size=6)
    ants = root / "train" / "ant"
    for kind in ("JPEG", "PNG"):
        cut = put(ants / f"03-cut.{kind}", noise(64, 64, "L"), kind)
        cut.write_bytes(cut.read_bytes()[:-900])
    (ants / "empty.png").touch()
    (ants / "page.jpg").write_text("<html>404</html>")
    (ants / "gone.png").symlink_to("nowhere")
    os.mkfifo(ants / "pipe.png")
    huge = put(ants / "huge.jpg", noise(8, 8, "L"), "JPEG")
    huge.write_bytes(huge.read_bytes().replace(b"\x08\0\x08\0\x08", b"\x08\xf0\0\xf0\0", 1))
    bad = ["03-cut.JPEG", "03-cut.PNG", "empty.png", "page.jpg", "gone.png", "pipe.png", "huge.jpg"]

    earlier = shutil.copy(tmp_path / "clean.h5", tmp_path / "p.h5")
    error = covey("pack", root, out="p.h5", size=5, ranks=2, status=2).error
    assert all(fact in error for fact in [*bad, "cut short", "limit", "--skip-bad"]), error
    assert earlier.read_bytes() == (tmp_path / "clean.h5").read_bytes()

    result = covey("pack", root, out="skipped.h5", size=6, skip_bad=True, json=True, ranks=2)
    assert result.json["skipped"] == len(bad)
    assert all(name in result.stderr for name in bad)
    assert (tmp_path / "skipped.h5").read_bytes() == (tmp_path / "clean.h5").read_bytes()
    assert not list(tmp_path.glob("*.partial"))


def test_a_link_that_leads_back_up(covey, tmp_path):
    put(tmp_path / "photos/a/a.png", noise(2, 2))
    for name in ("up", "up-too"):
        (tmp_path / "photos/a" / name).symlink_to("..")
    assert "link" in covey("pack", "photos", out="p.h5", status=2).error


def test_pack_overwrites_no_input_and_nothing_foreign(covey, tmp_path):
    data = write_hdf5(tmp_path / "data.h5", standard_splits())
    before = data.read_bytes()
    (tmp_path / "alias.h5").symlink_to(data)
    with h5py.File(tmp_path / "outer.h5", "w") as file:
        file["train"] = h5py.ExternalLink("data.h5", "train")
    for source in ("alias.h5", "outer.h5"):
        assert "input" in covey("pack", source, out="data.h5", overwrite=True, status=2).error
    np.savez(tmp_path / "other.npz", x=np.zeros((2, 5, 5)))
    assert "--overwrite" in covey("pack", "other.npz", out="data.h5", status=2).error
    assert data.read_bytes() == before
    covey("pack", "other.npz", out="data.h5", overwrite=True)
    covey("pack", "other.npz", out="data.h5", size=3)
    assert read_packed(data)["images"].shape == (2, 3, 3, 1)


def test_a_file_that_cannot_be_finished_is_not_left(tmp_path, data):
    limited = Launched(tmp_path, ["prlimit", "--fsize=100000"])
    assert "p.h5" in limited("pack", data, out="p.h5", size=200, status=1).error
    assert not list(tmp_path.glob("p.h5*"))


def test_a_signal_leaves_nothing(covey, tmp_path):
    picture = put(tmp_path / "large.png", Image.new("L", (3000, 3000)))
    (tmp_path / "photos").mkdir()
    for i in range(2000):
        (tmp_path / "photos" / f"{i}.png").hardlink_to(picture)
    with covey.start("pack", "photos", out="p.h5", size=8) as job:
        while not list(tmp_path.glob("p.h5*")) and job.process.poll() is None:
            time.sleep(0.01)
        job.process.send_signal(signal.SIGTERM)
        assert "signal" in job.wait().error
    assert not list(tmp_path.glob("p.h5*"))


def test_arrays_are_resized_as_files_are(covey, tmp_path):
    np.save(tmp_path / "x.npy", np.asarray(noise(30, 44, "RGBA"))[None])
    covey("pack", "x.npy", out="p.h5", size="9x7", channels=3)
    expected = by_pillow(put(tmp_path / "x.png", noise(30, 44, "RGBA")), (9, 7))
    assert np.abs(read_packed(tmp_path / "p.h5")["images"][0] - expected).max() <= 1


def test_cifar(covey, tmp_path):
    def write(path, *columns):
        path.parent.mkdir(exist_ok=True)
        np.column_stack(columns).astype("u1").tofile(path)

    images, fine = samples(9, shape=(32, 32, 3))
    planes, coarse = images.transpose(0, 3, 1, 2).reshape(9, -1), fine // 2
    for name, part in {
        "data_batch_1": [0, 1, 2],
        "data_batch_2": [3, 4],
        "test_batch": [5],
    }.items():
        write(tmp_path / "ten" / f"{name}.bin", fine[part], planes[part])
    (tmp_path / "ten/batches.meta.txt").write_bytes(b"plane\r\nsports car\r\nbird\r\n\r\n")
    write(tmp_path / "hundred/train.bin", coarse, fine, planes)
    (tmp_path / "hundred/fine_label_names.txt").write_text("a\nb\nc\n")
    (tmp_path / "hundred/coarse_label_names.txt").write_text("x\ny\n")

    for source, options, prefix, part, labels, names in [
        ("ten", {}, "train/", slice(5), fine, ["plane", "sports car", "bird"]),
        ("ten/test_batch.bin", {}, "", slice(5, 6), fine, None),
        ("hundred", {}, "train/", slice(9), fine, list("abc")),
        ("hundred", {"labels": "coarse_labels"}, "train/", slice(9), coarse, list("xy")),
    ]:
        covey("pack", source, out="p.h5", **options)
        packed = read_packed(tmp_path / "p.h5")
        assert (packed[prefix + "images"] == images[part]).all()
        assert list(packed[prefix + "labels"]) == list(labels[part])
        assert packed.get("class_names") == names
    os.truncate(tmp_path / "ten/data_batch_2.bin", 5000)
    assert "data_batch_2.bin is cut short" in covey("pack", "ten", out="p.h5", status=2).error


def test_predict_prepares_files_as_pack_does(covey, train, every_kind, tmp_path):
    covey("pack", every_kind, out="p.h5", size="9x12")
    run = train(model=MODELS / "linear.toml", data="p.h5", epochs=1)
    covey("predict", run.path, data="p.h5", out="packed.h5")
    covey.env["MPIR_CVAR_NUM_CLIQUES"] = "2"  # MPICH then acts as if there were two nodes
    covey("predict", run.path, data=every_kind, out="files.h5", ranks=3)
    packed, files = read_packed(tmp_path / "packed.h5"), read_packed(tmp_path / "files.h5")
    assert files["files"] == [str(every_kind / name) for name in packed["files"]]
    np.testing.assert_allclose(files["probabilities"], packed["probabilities"], rtol=1e-5)

    covey("predict", run.path, data=every_kind / "png/L.png", out="one.h5")
    expected = packed["probabilities"][[packed["files"].index("png/L.png")]]
    np.testing.assert_allclose(read_probabilities(tmp_path / "one.h5"), expected, rtol=1e-5)


def test_file_names_stay_text_in_the_csv(covey, baseline, tmp_path):
    written = {
        "=1+1.png": "'=1+1.png",
        'a, "b"\n.png': 'a, "b"\n.png',
        "007": "./007",
        "é.jpg": "é.jpg",
    }
    for name in written:
        put(tmp_path / name, noise(20, 20))
    (tmp_path / "bad.png").write_text("no image")
    arguments = ["predict", baseline.path, "--data", "bad.png", *written]
    assert "bad.png" in covey(*arguments, out="out.csv", status=2).error
    assert covey(*arguments, out="out.csv", skip_bad=True, json=True).json["skipped"] == 1
    assert [row["file"] for row in read_csv(tmp_path / "out.csv")] == list(written.values())


def test_every_file_of_a_folder_is_predicted_or_named(covey, baseline, tmp_path):
    for name in ("a/loose.png", "a/test/z.png", "a/train/t.png", "b/top.png", "b/old/low.png"):
        put(tmp_path / name, noise(9, 9))
    put(tmp_path / "b/other.ppm", noise(9, 9), "PPM")
    (tmp_path / "b/empty.jpg").touch()
    result = covey("predict", baseline.path, "a", "b", out="out.csv", json=True)
    predicted = [row["file"] for row in read_csv(tmp_path / "out.csv")]
    assert predicted == ["a/test/z.png", "b/old/low.png", "b/top.png"]
    assert result.json["skipped"] == 3
    for name in ("a/loose.png", "1 file of the split train", "b/other.ppm", "b/empty.jpg"):
        assert name in result.stderr


def test_one_pixel_scale_cannot_suit_two_depths(covey, baseline, tmp_path):
    put(tmp_path / "scans/deep.png", Image.fromarray(np.full((8, 10), 4000, "u2")))
    put(tmp_path / "scans/plain.png", noise(8, 10, "L"))
    mix = "scans/plain.png has 8 bits, but scans/deep.png has 16"
    arguments = ["predict", baseline.path, "scans"]
    assert mix in covey(*arguments, out="out.csv", pixel_scale=4095, ranks=2, status=2).error
    assert mix in covey("pack", "scans", out="p.h5").stderr


def test_predictions_written_into_the_folder_are_no_input(covey, baseline, tmp_path):
    put(tmp_path / "new/a.png", noise(20, 20))
    for _ in range(2):
        assert (
            covey("predict", baseline.path, "new", out="new/out.csv", json=True).json["samples"]
            == 1
        )


def test_a_file_packed_in_version_1_opens_whole(covey, train, tmp_path):
    """It was packed from `write_folders` of these splits, and is never made again."""
    stored = shutil.copy(ROOT / "tests/fixtures/packed/version-1.h5", tmp_path / "stored.h5")
    covey("pack", write_folders(tmp_path / "photos", standard_splits()), out="now.h5")
    run = train("stored", data=stored, epochs=1)
    assert_identical(run.weights, train("now", data="now.h5", epochs=1).weights)
    covey("predict", run.path, data=stored, out="out.csv")
    rows = read_csv(tmp_path / "out.csv")
    assert [row["file"] for row in rows] == read_packed(tmp_path / "now.h5")["test/files"]
    assert {row["prediction"] for row in rows} <= set(CLASSES)

    with h5py.File(stored, "r+") as file:
        file.attrs["covey_data_version"] = 99
    assert "version 99" in train("later", data=stored, status=2).result.error
