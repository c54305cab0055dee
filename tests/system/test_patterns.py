"""Patterns say which files make a sample, and what could mean two things is refused."""

import json
import re
import shlex
import unicodedata

import numpy as np
import pytest

from harness.data import read_packed
from harness.masks import classes_of, train_read_off
from harness.pictures import load_picture, save_picture
from harness.tasks import PER_PIXEL, WHOLE


def write(root, names, shape=(4, 6)):
    """Each file has its place in the list for a value. Returns those by name."""
    for i, name in enumerate(names):
        save_picture(root / name, np.full(shape, i, "u1"))
    return {name: i for i, name in enumerate(names)}


def packed(covey, *words, **options):
    covey("pack", *words, out="packed.h5", **options)
    return read_packed(covey.cwd / "packed.h5")


def corners(array):
    return array.reshape(len(array), -1, array.shape[-1])[:, 0].tolist()


def test_all_placeholders(covey):
    names = [
        f"{split}/{kind}/p{group}-{id_}_{channel}.png"
        for split, group in (("Training", 1), ("test", 2))
        for kind in ("cat", "dog")
        for id_ in ("a_b",)
        for channel in (2, 10)
    ]
    write(covey.cwd / "data", names)
    found = packed(covey, "data/{split}/{class}/{group}-{id}_{channel}.png", ranks=2)
    assert corners(found["train/images"]) == [[0, 1], [2, 3]]
    assert corners(found["test/images"]) == [[4, 5], [6, 7]]
    assert list(found["train/labels"]) == [0, 1]
    assert (list(found["class_names"]), list(found["test/groups"])) == (["cat", "dog"], ["p2"] * 2)


def test_a_star_never_joins_two_samples(covey):
    write(covey.cwd, [f"{site}/1_{channel}.png" for site in "ab" for channel in "01"])
    message = covey("pack", "*/{id}_{channel}.png", out="p.h5", status=2).error
    assert "a/1_0.png and b/1_0.png would be the same channel" in message


def test_a_number_is_the_id_where_a_name_fits_in_two_ways(covey):
    write(covey.cwd, ["great_dane_1.JPG", "pug_1.jpg"])
    assert list(packed(covey, "{class}_{id}.jpg")["class_names"]) == ["great_dane", "pug"]
    write(covey.cwd, ["shiba_inu_b.jpg"])
    assert "two ways" in covey("pack", "{class}_{id}.jpg", out="p.h5", status=2).error


@pytest.mark.parametrize(
    ("pattern", "masks", "cause"),
    [
        ("{name}.png", None, "placeholder 'name'"),
        ("{id}{channel}.png", None, "text between"),
        ("{id.png", None, "lacks a }"),
        ("{id}.tif", None, "no file fits"),
        ("{id}_{channel}.png", None, "b_0.png is of a sample with the channels 0"),
        ("{id}_0.png", "{id}_1.png", "b_0.png has no mask"),
        ("{id}_*.png", "{id}_1.png", "b_0.png has no mask"),
        ("{split}_{id}.png", None, "'a', which is none of train"),
    ],
)
def test_mistakes_are_named(covey, pattern, masks, cause):
    write(covey.cwd, ["a_0.png", "a_1.png", "b_0.png"])
    assert cause in covey("pack", pattern, masks=masks, out="packed.h5", status=2).error


LAYOUTS = {
    "masks among images": ("{0}/{1}.png", "{0}/{1}_mask.png"),
    "a suffix": ("images/{0}{1}.png", "masks/{0}{1}_mask.png"),
    "a prefix": ("mask_{0}{1}.png", "{0}{1}.png")[::-1],
    "suffixes on both": ("all/{0}{1}_sat.tif", "all/{0}{1}_mask.png"),
    "a folder for each": ("{0}{1}/{0}{1}_t1.nii.gz", "{0}{1}/{0}{1}_seg.nii.gz"),
    "classes with masks": ("{0}/images/{1}.png", "{0}/masks/{1}.png"),
    "other names": ("scans/{0}{1}.png", "labels/{0}{1}.png"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_folder_is_read_with_its_masks_or_refused_with_the_patterns_that_do(covey, layout):
    samples = [(kind, number) for kind in ("ill", "well") for number in (1, 2)]
    write(covey.cwd / "my data", [form.format(*one) for one in samples for form in LAYOUTS[layout]])
    result = covey("pack", "my data", out="packed.h5", status=None)
    if result.status:
        covey("pack", *shlex.split(re.search(".* --masks .*", result.error)[0]), out="packed.h5")
    found = read_packed(covey.cwd / "packed.h5")
    assert (corners(found["images"]), found["masks"][:, 0, 0].tolist()) == (
        [[0], [2], [4], [6]],
        [1, 3, 5, 7],
    )


def test_a_run_is_scored_and_continued_by_its_patterns(covey):
    for i in range(4):
        for name in (f"{i}.png", f"{i}_mask.png"):
            save_picture(covey.cwd / "data" / name, classes_of((6, 8), i))
    for _ in range(2):
        train_read_off(covey, 2, "data/{id}.png", masks="data/{id}_mask.png", val_fraction=0.25)
    scores = covey("eval", "run", data="data/{id}.png", json=True).json
    assert (scores["samples"], scores["accuracy"]) == (1, 1)
    covey("predict", "run", "data/{id}.png", masks="data/{id}_mask.png", out="masks/")
    assert len(list((covey.cwd / "masks").glob("*.png"))) == 4


def test_the_layout_of_nnunet_works_as_it_is(covey):
    for i, folder in enumerate(["Tr", "Tr", "Ts"]):
        mask = classes_of((6, 8, 4 + 2 * i), i)
        for channel in range(2):
            save_picture(covey.cwd / f"d/images{folder}/ct_{i}_{channel:04}.nii.gz", mask * channel)
        if folder == "Tr":
            save_picture(covey.cwd / f"d/labelsTr/ct_{i}.nii.gz", mask)
    (covey.cwd / "d/dataset.json").write_text(json.dumps({"labels": {"a": 0, "b": 1, "ignore": 2}}))
    covey("train", model=PER_PIXEL, data="d", patch=4, epochs=1, out="run")
    assert len(covey("eval", "run", data="d", json=True).json["per_class"]) == 2
    covey("predict", "run", data="d/imagesTs", out="masks/")
    assert load_picture(covey.cwd / "masks/ct_2.nii.gz").shape == (6, 8, 8)


def test_accents_are_equal_however_they_are_spelled(covey):
    names = ["R\u00fcbe", "caf\u00e9"]
    spellings = {"train": names, "val": [unicodedata.normalize("NFD", name) for name in names]}
    write(covey.cwd / "data", [f"{s}/{name}/0.png" for s, own in spellings.items() for name in own])
    found = packed(covey, "data")
    assert (list(found["class_names"]), list(found["val/labels"])) == (names, [0, 1])


@pytest.mark.parametrize("twins", [("Cat", "cat"), ("\u00c9p\u00e9e", "\u00e9p\u00e9e")])
def test_classes_that_differ_only_in_case_are_refused(covey, twins):
    write(covey.cwd / "data", [f"{name}/0.png" for name in twins])
    assert "letter case" in covey("pack", "data", out="packed.h5", status=2).error
    assert len(packed(covey, "data", accept_labels=True)["class_names"]) == 2


def test_groups_that_differ_only_in_case_are_refused(covey):
    x, groups = np.zeros((4, 6, 6), "u1"), ["P1", "p1", "P2", "P3"]
    np.savez(covey.cwd / "d.npz", x=x, y=[0, 1, 0, 1], groups=groups)
    result = covey("train", model=WHOLE, data="d.npz", val_fraction=0.5, out="run", status=2)
    assert "'P1' and 'p1'" in result.error


@pytest.mark.parametrize("source", ["data", "data/{class}/{id}.png"])
def test_a_class_behind_a_broken_link_is_refused_by_name(covey, source):
    write(covey.cwd / "data", ["cat/0.png", "dog/0.png"])
    (covey.cwd / "data/zebra").symlink_to("../unmounted/zebra")
    assert "zebra is a link to" in covey("pack", source, out="packed.h5", status=2).error
