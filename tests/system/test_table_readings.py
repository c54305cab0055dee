"""Tables that could be read in more than one way."""

import numpy as np
import pandas as pd
import pytest

from harness.data import read_packed
from harness.pictures import save_picture
from harness.tasks import WHOLE


@pytest.fixture
def table(covey):
    def write(title="", **columns):
        files = [f"{i}.png" for i in range(len(next(iter(columns.values()))))]
        for i, name in enumerate(files):
            save_picture(covey.cwd / name, np.full((4, 6), 40 * i, "u1"))
        text = pd.DataFrame({"file": files, **columns}).to_csv(index=False)
        (covey.cwd / "table.csv").write_text(title + text)

    return write


def packed(covey, labels="y", **options):
    covey("pack", "table.csv", labels=labels, out="packed.h5", **options)
    return read_packed(covey.cwd / "packed.h5")


def refusal(covey, labels="y", **options):
    return covey("pack", "table.csv", labels=labels, out="packed.h5", status=2, **options).error


@pytest.mark.parametrize(
    ("separator", "spelled"),
    [(" ", " ".join), ("|", "|".join), (";", "; ".join), (",", str)],
)
def test_a_column_of_lists_is_refused_until_its_separator_is_named(
    covey, table, separator, spelled
):
    table(y=list(map(spelled, [["rust"], ["scab"], ["rust", "scab"], ["scab", "rust"]])))
    assert f"--label-separator '{separator}'" in refusal(covey)
    found = packed(covey, label_separator=separator)
    assert list(found["class_names"]) == ["rust", "scab"]
    assert found["labels"].tolist() == [[1, 0], [0, 1], [1, 1], [1, 1]]
    assert len(packed(covey, label_separator="none")["class_names"]) == 4


def test_lists_label_an_array_too(covey, table):
    table(y=["1 7", "7", "", "0 1"])
    np.save(covey.cwd / "x.npy", np.zeros((4, 4, 6), "u1"))
    covey("pack", "x.npy", labels="table.csv:y", label_separator=" ", out="packed.h5")
    found = read_packed(covey.cwd / "packed.h5")
    assert list(found["class_names"]) == ["0", "1", "7"]
    assert found["labels"].tolist() == [[0, 1, 1], [0, 0, 1], [0, 0, 0], [1, 1, 0]]


def test_names_of_several_words_are_classes(covey, table):
    table(y=["golden retriever", "labrador retriever", "pug", "T-shirt/top"])
    assert len(packed(covey)["class_names"]) == 4


@pytest.mark.parametrize(
    "column",
    [
        {"split": ["test", "train", "test", "train"]},
        {"Usage": ["Testing", "Training", "Testing", "Training"]},
    ],
)
def test_a_column_of_splits_makes_splits(covey, table, column):
    table(y=[0.5, 1.5, 2.5, 3.5], **column)
    found = packed(covey)
    assert (list(found["train/labels"]), list(found["test/labels"])) == ([1.5, 3.5], [0.5, 2.5])
    assert list(found["test/files"]) == ["0.png", "2.png"]
    assert len(packed(covey, splits="none")["labels"]) == 4


def test_splits_that_cannot_be_followed_are_refused(covey, table):
    table(y=[0, 1], split=["train", "holdout"])
    assert "'holdout'" in refusal(covey)
    table(y=[0, 1], split=["train", "test"])
    np.save(covey.cwd / "x.npy", np.zeros((2, 4, 6), "u1"))
    result = covey("pack", "x.npy", labels="table.csv:y", out="packed.h5", status=2)
    assert "several splits" in result.error


@pytest.mark.parametrize("loss", [None, "bce"])
def test_uncertain_labels_name_the_option_that_ignores_them(covey, table, loss):
    table(a=[1.0, -1.0, 0.0, 1.0], b=[0.0, 1.0, -1.0, 1.0])
    packed(covey, "a,b")
    options = {"model": WHOLE, "data": "packed.h5", "epochs": 1, "out": "run", "loss": loss}
    assert "--ignore-label -1" in covey("train", status=2, **options).error
    assert "multi-label" in covey("train", ignore_label=-1, **options).stdout


@pytest.mark.parametrize(("labels", "task"), [("a,b", "multi-label"), ("b", "classes 2: 0, 1")])
def test_blanks_are_ignored(covey, table, labels, task):
    table(a=[1.0, 0.0, 1.0], b=[None, 1.0, 0.0])
    assert np.isnan(packed(covey, labels)["labels"]).sum() == 1
    assert task in covey("train", model=WHOLE, data="packed.h5", epochs=1, out="run").stdout


def test_a_spreadsheets_mark_for_a_missing_number_is_a_blank(covey, table):
    table(a=[1.5, "#N/A", 0.25])
    np.testing.assert_array_equal(packed(covey, "a")["labels"].ravel(), [1.5, np.nan, 0.25])


@pytest.mark.parametrize("title", ["Study of leaves,\n", "Leaves\n\nby plot;;\n"])
def test_titles_are_passed_over(covey, table, title):
    table(title, y=["a", "b"])
    assert list(packed(covey)["class_names"]) == ["a", "b"]


def test_a_title_that_looks_like_headings_is_named(covey, table):
    table("Leaves, spring\n", y=["a", "b"])
    assert "line 1 is a title" in refusal(covey, files="file")


@pytest.mark.parametrize("mark", [" ", "\u00a0", "\u202f", "'"])
def test_thousands_may_be_set_apart(covey, table, mark):
    table(y=[f"1{mark}200,5", f"-12{mark}000{mark}300", "7"])
    assert list(packed(covey)["labels"]) == [1200.5, -12000300, 7]


def test_series_with_the_label_last_are_refused(covey):
    readings, labels = np.random.default_rng(0).integers(12, size=(60, 20)), np.arange(60) % 2
    np.savetxt(covey.cwd / "s.csv", np.column_stack([readings, labels]), "%d", ",")
    options = {"out": "packed.h5", "layout": "nl"}
    assert "last column" in covey("pack", "s.csv", status=2, **options).error
    np.savetxt(covey.cwd / "s.csv", np.column_stack([labels, readings]), "%d", ",")
    covey("pack", "s.csv", **options)
