"""Tables that name image files, as spreadsheets and scripts save them."""

import csv
import io
import shlex

import numpy as np
import pytest

from harness.data import read_packed, samples
from harness.launch import Covey
from harness.pictures import save_picture
from harness.recipe import MODELS

X, Y = samples(12)
KINDS = np.array(["ant", 'bee "b"', "çat, wild"])[Y]
AGES = np.arange(12) * 1.25 - 2
HEADING = ["file", "kind", "age", "weight", "patient"]
ROWS = [[f"scans/{i}.png", KINDS[i], str(AGES[i]), str(3 * i), f"p{i // 2}"] for i in range(12)]
TARGETS = {"classes": "kind", "values": "age,weight"}


def table(rows=ROWS, heading=HEADING, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows([heading, *rows])
    return text.getvalue()


def with_column(column, change):
    return [[*row[:column], change(row[column]), *row[column + 1 :]] for row in ROWS]


def with_cell(column, text):
    return with_column(column, lambda cell: text if cell == ROWS[4][column] else cell)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    for i, image in enumerate(X):
        save_picture(folder / f"scans/{i}.png", image[..., 0])
    return folder


def pack(covey, root, content, **options):
    (covey.cwd / "table.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    usual = {"files": "file", "groups": "patient", "root": root, "out": "packed.h5"}
    return covey("pack", "table.csv", **usual | options)


@pytest.fixture(scope="module")
def clean(tmp_path_factory, root):
    """The packed file for each kind of target."""
    covey = Covey(tmp_path_factory.mktemp("clean"))
    for name, labels in TARGETS.items():
        pack(covey, root, table(), labels=labels, out=f"{name}.h5")
    return {name: covey.cwd / f"{name}.h5" for name in TARGETS}


def test_the_packed_file_holds_the_table(clean):
    classes, values = read_packed(clean["classes"]), read_packed(clean["values"])
    np.testing.assert_array_equal(classes["images"], X)
    np.testing.assert_array_equal(np.take(classes["class_names"], classes["labels"]), KINDS)
    assert classes["files"] == [row[0] for row in ROWS]
    assert classes["groups"] == [row[4] for row in ROWS]
    np.testing.assert_array_equal(values["labels"], np.column_stack([AGES, 3 * np.arange(12)]))
    assert values["class_names"] == ["age", "weight"]


DECIMAL_COMMAS = with_column(2, lambda cell: cell.replace(".", ","))
VARIANTS = {
    "tabs": table(delimiter="\t"),
    "semicolons and decimal commas": table(DECIMAL_COMMAS, delimiter=";"),
    "quoted decimal commas": table(DECIMAL_COMMAS),
    "all quoted": table(quoting=csv.QUOTE_ALL),
    "a byte-order mark": table(lineterminator="\r\n").encode("utf-8-sig"),
    "UTF-16": table(delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "big-endian UTF-16": ("\ufeff" + table()).encode("utf-16-be"),
    "carriage returns": table(lineterminator="\r"),
    "no last line end": table().rstrip(),
    "empty rows": "\n" + table([[], *ROWS[:5], [""] * 5, *ROWS[5:], [""] * 5, []]),
    "empty columns": table([[*row, "", ""] for row in ROWS], [*HEADING, "", ""]),
    "the index of pandas": table([[i, *row] for i, row in enumerate(ROWS)], ["", *HEADING]),
    "notes of two lines": table([[*row, "a\nb"] for row in ROWS], [*HEADING, "note"]),
    "spaces": table([[f" {c} " for c in row] for row in ROWS], [f" {h}" for h in HEADING]),
    "a hint for Excel": "sep=;\n" + table(delimiter=";"),
    "backslashes": table(with_column(0, lambda cell: cell.replace("/", "\\"))),
    "no endings": table(with_column(0, lambda cell: cell.removesuffix(".png"))),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_way_to_save_it_gives_the_same_file(covey, root, clean, variant):
    for name, labels in TARGETS.items():
        pack(covey, root, VARIANTS[variant], labels=labels)
        assert (covey.cwd / "packed.h5").read_bytes() == clean[name].read_bytes()


FAULTS = {
    "Latin-1": (table().encode("latin-1"), "UTF-8"),
    "a surrogate in UTF-8": (
        table(with_cell(2, "\ud800")).encode(errors="surrogatepass"),
        "line 6",
    ),
    "half a pair in UTF-16": (table().encode("utf-16") + b"\x00\xd8a\x00", "UTF-16"),
    "UTF-16 cut short": (table().encode("utf-16")[:-1], "UTF-16"),
    "a missing class": (table(with_column(2, lambda x: "NA" if x == "3.0" else "old")), "line 6"),
    "percentages": (table(with_column(2, lambda x: f"{x}%")), "line 2"),
    "grouped digits": (table(with_column(2, lambda x: f"1.25{len(x)},5")), "line 2"),
    "a unit": (table(with_cell(2, "3 years")), "line 6"),
    "thousands": (table(with_cell(2, "1,250")), "thousands"),
    "a bare decimal comma": (table().replace("-0.75", "-0,75"), "line 3"),
    "an open quote": (table() + '"scans/0.png,ant', "never closed"),
    "a missing file": (table(with_cell(0, "scans/lost.png")), "lost.png"),
    "a file twice": (table(with_cell(0, "scans/0.png")), "line 2"),
    "another heading": (table(heading=["file", "kind", "years", "weight", "patient"]), "years"),
    "a heading twice": (table(heading=["file", "kind", "age", "age", "patient"]), "2 columns"),
    "only headings": (table([]), "no rows"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_and_nothing_is_written(covey, root, fault):
    content, cause = FAULTS[fault]
    assert cause in pack(covey, root, content, labels="age", status=2).error
    assert not list(covey.cwd.glob("packed*"))


def test_folds_keep_the_packed_groups_whole(covey, clean):
    covey(
        "crossval", model=MODELS / "linear.toml", data=clean["classes"], folds=3, epochs=1, out="f"
    )
    folds = read_packed(covey.cwd / "f/predictions.h5")["folds"]
    np.testing.assert_array_equal(folds[::2], folds[1::2])


def test_a_table_beside_unsorted_images_gets_the_command_that_reads_it(covey):
    for i, image in enumerate(X):
        save_picture(covey.cwd / f"my set/train/{i}.png", image[..., 0])
    (covey.cwd / "my set/train.csv").write_text(table(list(enumerate(Y)), ["id", "label"]))
    error = covey("pack", "my set", out="FILE.h5", status=2).error
    covey(*shlex.split(error.splitlines()[-1])[1:])
    np.testing.assert_array_equal(read_packed(covey.cwd / "FILE.h5")["labels"], Y)
