"""The reports that compare the runs of a cross-validation, a sweep or any folder."""

import shutil
from urllib.parse import unquote

import h5py
import numpy as np
import pytest

from harness.pages import number, read_page
from harness.plans import write_plan
from harness.recipe import MODELS

ODD_NAME = "javascript:a <b>'#?%é"


def runs_in(page):
    heading, *rows = page["runs"].rows()
    return [dict(zip(heading, row, strict=True)) for row in rows]


def test_folds_are_averaged_and_pooled(covey, train, tmp_path):
    options = train.options | {"folds": 3, "epochs": 2, "lr": 1e-3}
    answer = covey("crossval", out="folds", ranks=2, json=True, **options).json
    folder = tmp_path / "folds"
    page = read_page(folder)
    assert page.terms()["Mean accuracy"] == f"{answer['mean_accuracy']:.2%}"
    assert f"standard deviation {answer['std_loss']:.4f}" in page.text
    losses = [fold["val_loss"] for fold in answer["folds"]]
    assert [run["loss"] for run in runs_in(page)] == [f"{loss:.4f}" for loss in losses]
    drawn = [page.chart("Validation loss").curve(f"fold-{i}")[-1, 1] for i in (1, 2, 3)]
    assert drawn == pytest.approx(losses, abs=2e-3)

    matrix = np.zeros((3, 3), int)
    with h5py.File(folder / "predictions.h5") as file:
        np.add.at(matrix, (file["labels"][()], file["probabilities"][()].argmax(1)), 1)
    shown = [[int(cell or 0) for cell in row[1:]] for row in page["confusion"].rows()[1:]]
    assert shown == matrix.tolist()

    before = (folder / "report.html").read_bytes()
    (folder / "report.html").unlink()
    covey("report", "folds")
    assert (folder / "report.html").read_bytes() == before

    shutil.rmtree(folder / "fold-2")
    covey("report", "folds")
    page = read_page(folder)
    assert [run["run"] for run in runs_in(page)] == ["fold-1", "fold-2 waiting", "fold-3"]
    assert "Mean accuracy" not in page.terms()


def test_folds_may_reach_their_files_by_different_paths(covey, train, tmp_path):
    options = {"folds": 2, "epochs": 1}
    train("folds/fold-1", fold=1, **options)
    copies = {key: shutil.copy(train.options[key], tmp_path) for key in ("data", "model")}
    train("folds/fold-2", fold=2, **options, **copies)
    covey("report", "folds")
    assert "Mean accuracy" in read_page(tmp_path / "folds").terms()


def test_a_sweep_is_ranked_as_in_its_results(covey, train, data, tmp_path):
    runs = {
        "grid": {"grid": {"lr": [0.001, 0.05]}},
        ODD_NAME: {"seed": 6},
        "wild": {"model": MODELS / "linear.toml", "lr": 1e30},
        "on-train": {"command": "eval", "run": ODD_NAME, "split": "train"},
        "on-wild": {"command": "eval", "run": "wild"},
    }
    plan = write_plan(tmp_path / "plan.toml", train.options | {"epochs": 1}, runs)
    results = covey("sweep", plan, out="out", threads=1, ranks=2, json=True).json["runs"]
    folder = tmp_path / "out"
    page = read_page(folder)
    shown = runs_in(page)
    names = [run["name"] for run in results[:4]] + ["wild diverged", "on-wild skipped"]
    assert [run["run"] for run in shown] == names
    for row, result in zip(shown[:4], results, strict=False):
        assert number(row["accuracy"]) == pytest.approx(result["accuracy"], abs=5.01e-5)
    assert list(shown[0])[-3:] == ["model", "lr", "seed"]
    assert page.terms()["batch-size"] == "8"
    assert "lr" not in page.terms()
    links = [folder / unquote(link.attributes["href"]) for link in page.all("a")]
    assert sorted(links) == sorted(folder.glob("*/report.html"))
    assert len(links) == 4

    before = (folder / "report.html").read_bytes()
    (folder / "report.html").unlink()
    covey("report", "out", ranks=2)
    assert (folder / "report.html").read_bytes() == before
    assert "one run" in covey("report", "out", data=data, status=2).error


def test_any_folder_of_runs_is_compared(covey, baseline, tmp_path):
    for name in ("sound", "spoilt"):
        shutil.copytree(baseline.path, tmp_path / "runs" / name)
    (tmp_path / "runs" / "spoilt" / "run.toml").write_text("epochs = =")
    (tmp_path / "runs" / "notes").mkdir()
    covey("report", "runs")
    page = read_page(tmp_path / "runs")
    assert [run["run"] for run in runs_in(page)] == ["sound", "spoilt failed"]
    assert "spoilt/run.toml, line 1" in page.text
