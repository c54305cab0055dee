"""Series as text, in the forms of the UCR and UEA archives."""

import numpy as np
import pytest

from harness.data import read_packed

VALUES = np.random.default_rng(0).normal(size=(12, 3, 20)).round(4).astype("f4")
LABELS = np.arange(12) % 2 * 2 - 1
ROWS = np.column_stack([LABELS, VALUES[:, 0]])


def ts_text(values, labels):
    rows = (
        ":".join([*(",".join(map(str, channel)) for channel in sample), str(label)])
        for sample, label in zip(values, labels, strict=True)
    )
    return "#A comment\n@problemName Waves\n@classLabel true up down\n@data\n" + "\n".join(rows)


def packed(covey, source):
    covey("pack", source, out="packed.h5")
    return read_packed(covey.cwd / "packed.h5")


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("waves.tsv", {"delimiter": "\t"}),
        ("waves", {"delimiter": ",", "newline": "\r\n"}),
        ("waves.txt", {"delimiter": "  ", "fmt": "%16.7e"}),
        ("waves.csv", {"delimiter": ";", "encoding": "utf-8-sig"}),
        ("waves.csv", {"delimiter": ",", "header": ",".join(map(str, range(21))), "comments": ""}),
        ("waves.tsv.gz", {"delimiter": " "}),
    ],
)
def test_rows_with_the_label_first(covey, name, settings):
    np.savetxt(covey.cwd / name, ROWS, **settings)
    arrays = packed(covey, name)
    np.testing.assert_array_equal(arrays["images"], VALUES[:, 0, :, None])
    np.testing.assert_array_equal(arrays["labels"], LABELS)


def test_a_folder_of_ts_files_trains_as_its_arrays(covey):
    names = np.where(LABELS > 0, "up", "down")
    (covey.cwd / "waves").mkdir()
    (covey.cwd / "waves/Waves_TRAIN.ts").write_text(ts_text(VALUES[:8], names[:8]))
    (covey.cwd / "waves/Waves_TEST.ts").write_text(ts_text(VALUES[8:], names[8:]))
    splits = {
        "x_train": VALUES[:8],
        "y_train": names[:8],
        "x_test": VALUES[8:],
        "y_test": names[8:],
    }
    np.savez(covey.cwd / "waves.npz", **splits)
    text, arrays = (
        covey("train", model="fcn", data=data, out=f"{data}-run", epochs=1, json=True).json
        for data in ("waves", "waves.npz")
    )
    assert text["val_loss"] == arrays["val_loss"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2,3,4\n2,3,4\n", "one length"),
        ("1,2,3,4\n2,3,NaN,5\n", "line 2"),
        ("@classLabel true a\n@data\n1,2,3:a\n1,?,3:a\n", "line 4"),
        ("@classLabel true a\n@data\n1,2,3:1,2:a\n", "differ in length"),
        ("@timeStamps true\n@data\n(1,2):a\n", "time stamps"),
        ("0.5,0.25,0.3,1\n0.7,0.1,0.2,0\n", "move it to the front"),
        (",0,1,2\n0,1,0.5,0.25\n1,0,0.5,0.75\n", "not a label and then"),
        ("file,age,kind\na.png,3,cat\n", "--files"),
    ],
)
def test_what_is_no_set_of_series_is_refused(covey, text, cause):
    (covey.cwd / "data.txt").write_text(text)
    assert cause in covey("train", model="fcn", data="data.txt", out="run", status=2).error
