"""covey sweep: different jobs on different groups of ranks."""

import csv
import json
import os
import re
import shutil
import signal
import time
from pathlib import Path

import h5py
import pytest

from harness import ROOT
from harness.data import samples, standard_splits, write_hdf5
from harness.launch import Covey
from harness.plans import by_name, write_plan
from harness.processes import ENDLESS, last_step, ranks_in, wait_for, wait_for_step
from harness.recipe import MODELS, Trainer
from harness.runs import assert_close, assert_identical, read_weights

STOPPED = 75
ODD_NAME = '=sum(1), "é" $x'
RUNS = {
    "plain": {},
    "wild": {"model": MODELS / "linear.toml", "lr": 1e30},
    "grid": {"epochs": 1, "grid": {"lr": [0.001, 0.05], "augment": [[], ["flip", "crop"]]}},
    ODD_NAME: {"model": MODELS / "linear.toml", "epochs": 1},
    "tuned": {"init": "plain", "epochs": 1, "freeze": ["conv1"]},
    "on-train": {"command": "eval", "run": "plain", "split": "train"},
    "curved": {"command": "hessian", "run": "plain", "top": 2, "samples": 20},
    "on-wild": {"command": "eval", "run": "wild"},
}
POINTS = [
    f"grid_lr={lr}_augment={kinds}" for lr in (0.001, 0.05) for kinds in ("none", "flip+crop")
]


def plan(train, runs):
    """Its runs are scored as the baseline is, and hold nothing out."""
    defaults = {"val": train.options["data"], "accept_test": True} | train.options
    return write_plan(train.covey.cwd / "plan.toml", defaults, runs).name


def sweep(train, runs, **options):
    options = {"out": "out", "threads": 1, "json": True} | options
    return train.covey("sweep", plan(train, runs), **options)


def modification_times(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("*/**/*")}


def decoded_images(process):
    return set(re.findall(r"/dev/shm/covey-\S+", Path(f"/proc/{process}/maps").read_text()))


@pytest.fixture(scope="module")
def mixed(tmp_path_factory, data):
    """The folder and the result of RUNS on two groups of two ranks."""
    cwd = tmp_path_factory.mktemp("sweep")
    return cwd / "out", sweep(Trainer(Covey(cwd), data), RUNS, ranks=4, ranks_per_run=2)


def test_each_run_gives_what_its_command_gives(covey, train, data, baseline, mixed):
    out, result = mixed
    runs = by_name(result.json)
    assert runs.keys() == RUNS.keys() - {"grid"} | set(POINTS)
    assert_close(read_weights(out / "plain/model.h5"), baseline.weights)
    assert {run["ranks"] for run in runs.values() if run["status"] == "done"} == {2}
    alone = {
        POINTS[3]: train("point", epochs=1, lr=0.05, augment="flip,crop", json=True).result,
        "tuned": train("tuned", init=baseline.path, epochs=1, freeze="conv1", json=True).result,
        "on-train": covey("eval", baseline.path, data=data, split="train", json=True),
    }
    for name, own in alone.items():
        answer = own.json
        answer.pop("fingerprint", None)  # which rounding changes
        assert runs[name].get("per_class") == answer.pop("per_class", None)
        assert {key: runs[name][key] for key in answer} == pytest.approx(answer, rel=1e-4)
    own = covey(
        "hessian", baseline.path, data=data, top=2, samples=20, seed=5, out="h.h5", json=True
    )
    assert runs["curved"]["eigenvalues"] == pytest.approx(own.json["eigenvalues"], rel=1e-3)
    assert (out / "curved/hessian.h5").exists()


def test_a_run_that_diverges_fails_alone(mixed):
    _, result = mixed
    runs = by_name(result.json)
    others = {name: run["status"] for name, run in runs.items() if run["status"] != "done"}
    assert others == {"wild": "failed", "on-wild": "skipped"}
    assert "NaN" in runs["wild"]["error"]
    assert result.stderr.count("NaN or infinite") == 1


def test_the_tables_agree_and_are_ranked(mixed):
    out, result = mixed
    runs = result.json["runs"]
    assert json.loads((out / "results.json").read_text()) == result.json
    assert [run["rank"] for run in runs] == [*range(1, len(runs) - 2), None, None, None]
    order = [(-run["accuracy"], run["loss"]) for run in runs[:-3]]
    assert order == sorted(order)
    with (out / "results.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    names = [run["name"].replace(ODD_NAME, "'" + ODD_NAME) for run in runs]
    assert [row["name"] for row in rows] == names
    assert [float(row["loss"]) for row in rows[:-3]] == [run["loss"] for run in runs[:-3]]
    assert rows[names.index(POINTS[3])]["grid.augment"] == "flip,crop"
    assert (out / ODD_NAME / "model.h5").exists()
    assert not list(out.glob(".*"))


def test_a_second_start_does_only_what_is_new(train, tmp_path):
    runs = {name: RUNS[name] for name in ("plain", "wild", "on-train")}
    first = sweep(train, runs, ranks=2).json
    before = modification_times(tmp_path / "out")
    assert sweep(train, runs).json == first
    assert by_name(sweep(train, runs | {"new": {"epochs": 1}}).json)["new"]["status"] == "done"
    assert modification_times(tmp_path / "out").items() >= before.items()

    longer = by_name(sweep(train, runs | {"plain": {"epochs": 5}}).json)
    assert longer["plain"]["epoch"] == 5
    assert longer["on-train"]["loss"] != by_name(first)["on-train"]["loss"]

    changed = {"first": {}} | runs | {"plain": {"epochs": 5, "lr": 0.5}}
    assert "--lr was 0.02 and is now 0.5" in sweep(train, changed, status=2).error
    assert not (tmp_path / "out/first").exists()


def test_no_run_stays_done_on_weights_that_are_trained_anew(train, tmp_path):
    runs = {"a": {"epochs": 1}, "tuned": {"init": "a/best.h5", "epochs": 1}}
    first = by_name(sweep(train, runs).json)
    shutil.rmtree(tmp_path / "out/a")
    runs["a"]["lr"] = 0.001
    assert "remove out/tuned too" in sweep(train, runs, status=2).error
    assert not (tmp_path / "out/a").exists()
    shutil.rmtree(tmp_path / "out/tuned")
    assert by_name(sweep(train, runs).json)["tuned"]["loss"] != first["tuned"]["loss"]


def test_overwrite_leaves_no_old_result_for_a_requeue_to_find(covey, train, tmp_path):
    sweep(train, {"a": {}, "b": {}})
    (tmp_path / "out/b/notes.txt").write_text("mine")
    runs = {"a": ENDLESS, "b": {"lr": 0.001}}
    covey.env["SLURM_JOB_END_TIME"] = str(int(time.time()) + 10)
    assert by_name(sweep(train, runs, overwrite=True, status=STOPPED).json)["b"]["rank"] is None
    assert [path.name for path in (tmp_path / "out/b").iterdir()] == ["notes.txt"]


def test_a_failure_that_may_pass_is_tried_again(train, baseline, tmp_path):
    runs = {"blocked": {}, "free": {}}
    (tmp_path / "out").mkdir()
    (tmp_path / "out/blocked").write_text("in the way")
    result = sweep(train, runs, ranks=2, status=1)
    assert "blocked" in result.error
    assert [run["status"] for run in result.json["runs"]] == ["done", "failed"]
    (tmp_path / "out/blocked").unlink()
    assert sweep(train, runs).json["finished"]
    assert_identical(read_weights(tmp_path / "out/blocked/model.h5"), baseline.weights)


def test_the_queue_moves_while_the_chief_computes(train, tmp_path):
    """It also shows that an idle rank passes a signal on, and that groups share decoded images."""
    train.options["data"] = write_hdf5(tmp_path / "packed.h5", standard_splits(), compression=1)
    runs = {"long": ENDLESS, "short": {"epochs": 1, "grid": {"seed": [1, 2, 3]}}}
    runs["later"] = {"command": "eval", "run": "long"}
    with train.covey.start("sweep", plan(train, runs), out="out", ranks=2, json=True) as job:
        wait_for(lambda: len(list(tmp_path.glob("out/short*/result.json"))) == 3, "the short runs")
        wait_for_step(tmp_path / "out/long")
        ranks = ranks_in(tmp_path)
        shared = [decoded_images(pid) for pid in ranks.values()]
        assert "in use" in sweep(train, runs, status=2).error
        os.kill(ranks[1], signal.SIGTERM)
        result = job.wait()
    assert result.status == STOPPED, result
    assert len(shared[0] & shared[1]) == 2  # the two splits
    statuses = [run["status"] for run in result.json["runs"]]
    assert statuses == ["done", "done", "done", "stopped", "waiting"]
    assert (tmp_path / f"out/long/checkpoints/step-{last_step(tmp_path / 'out/long')}.h5").exists()


def test_a_dry_run_lists_the_plan_and_writes_nothing(train, data, tmp_path):
    for folder in ("a", "b"):
        (tmp_path / folder).mkdir()
        shutil.copy(data, tmp_path / folder / "images.h5")
    models = [MODELS / "linear.toml", "mlp"]
    runs = RUNS | {"paths": {"grid": {"model": models, "data": ["a/images.h5", "b/images.h5"]}}}
    listing = sweep(train, runs, dry_run=True, json=None, ranks=2).stdout
    for name in (*POINTS, ODD_NAME, "paths_model=linear.toml_data=2"):
        assert listing.count(f"\n{name} ") == 1
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("last", "words"),
    [
        ({"momentun": 0.9}, "did you mean 'momentum'"),
        ({"command": "evl"}, "eval"),
        ({"grid": {"lr": [0.1, -1]}}, "--lr must be"),
        ({"grid": {"lr": 0.1}}, "a list"),
        ({"grid": {"lr": [0.1, 0.1]}}, "twice"),
        ({"grid": {key: list(range(1, 999)) for key in ("seed", "epochs", "keep")}}, "10,000"),
        ({"optimizer": "adam"}, "--momentum"),
        ({"threads": 2}, "--threads"),
        ({"5": {"lr": 0.5}}, "a dot needs quotes"),
        ({"data": "absent.h5"}, "absent.h5"),
        ({"model": "mlp", "init": "first"}, "dense"),
        ({"init": "last"}, "must come before"),
        ({"init": "out/first/modle.h5"}, "does not write out/first/modle.h5"),
        ({"command": "eval", "run": "first/bset.h5"}, "does not write out/first/bset.h5"),
        ({"freeze": "conv9"}, "conv9"),
        ({"command": "hessian", "run": "first", "samples": 35}, "only 34"),
        ({"command": "hessian", "run": "first", "layers": "conv9"}, "conv9"),
        ({"command": "eval"}, "run is missing"),
        ({"command": "eval", "run": "absent"}, "absent"),
        ({"command": "eval", "run": "first", "split": "val"}, "no split 'val'"),
        ({"command": "eval", "run": "first", "lr": 0.1}, "unknown key 'lr'"),
    ],
)
def test_a_mistake_in_the_last_run_is_refused_before_the_first(train, tmp_path, last, words):
    message = sweep(train, {"first": {}, "last": last}, status=2).error
    assert message.startswith("plan.toml, line ")
    assert words in message
    assert not (tmp_path / "out").exists()


def test_a_run_cannot_take_the_name_of_the_report(train):
    assert "report.html" in sweep(train, {"report.html": {}}, status=2).error


def test_a_run_offers_the_files_that_it_will_write(train, tmp_path):
    train.options |= {"data": write_hdf5(tmp_path / "train.h5", samples(34)), "val": ""}
    paths = ["a/", "a/model.h5", "./out/a/model.h5", "a/checkpoints/step-20.h5", "held/best.h5"]
    runs = {"a": {}, "held": {"val_fraction": 0.2}, "b": {"grid": {"init": paths}}}
    assert len(sweep(train, runs, dry_run=True).json["runs"]) == 7
    paths.append("a/best.h5")
    assert "a has no validation data" in sweep(train, runs, dry_run=True, status=2).error


def test_a_plan_knows_every_option_of_its_commands(covey, train):
    of_the_launch = {"out", "device", "threads", "overwrite", "script"}
    runs = {}
    for command in ("train", "eval", "hessian"):
        text = covey(command, help=True).stdout.partition("General options")[0]
        keys = set(re.findall(r"(?m)^ {6}--([a-z-]+)", text)) - of_the_launch
        assert "data" in keys
        runs[command] = {"command": command} | dict.fromkeys(keys, 1)
    # Keys are checked in the plan's order, and before any value.
    assert "'stray'" in sweep(train, runs | {"last": {"stray": 1}}, status=2).error


def test_a_plan_from_windows_in_any_letter_case_is_the_same_plan(covey, train, tmp_path):
    runs = {"a": {"schedule": "step"}, "b": {"command": "eval", "run": "a", "split": "train"}}
    expected = sweep(train, runs, dry_run=True).json
    text = (tmp_path / "plan.toml").read_text().replace('"eval"', '"Eval"')
    (tmp_path / "plan.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert covey("sweep", "plan.toml", dry_run=True, json=True).json == expected


@pytest.mark.parametrize("name", ["results.csv", "last/best.h5", "last/result.json"])
def test_someone_elses_file_is_refused_before_the_first_run(train, tmp_path, name):
    (tmp_path / "out/last").mkdir(parents=True)
    (tmp_path / "out" / name).write_text("mine")
    assert name in sweep(train, {"first": {}, "last": {}}, status=2).error
    assert (tmp_path / "out" / name).read_text() == "mine"
    assert not (tmp_path / "out/first").exists()


def test_vectors_that_no_node_could_save_are_refused(train, tmp_path):
    layers = [f"{{type = 'dense', units = {units}}}" for units in (30_000, 30_000, "'classes'")]
    (tmp_path / "wide.toml").write_text(f"layers = [{{type = 'flatten'}}, {', '.join(layers)}]")
    runs = {
        "wide": {"model": "wide.toml"},
        "top": {"command": "hessian", "run": "wide", "top": 999},
    }
    assert "--top 999" in sweep(train, runs, dry_run=True, status=2).error


def test_a_stored_sweep_continues(covey, tmp_path):
    """It has a finished evaluation and a Hessian's checkpoint. The files are never made again."""
    for folder in ("formats", "sweeps"):
        shutil.copytree(
            ROOT / "tests/fixtures" / folder / "version-1", tmp_path, dirs_exist_ok=True
        )
    stored = json.loads((tmp_path / "out/score/result.json").read_text())["result"]
    runs = by_name(covey("sweep", "plan.toml", out="out", json=True).json)
    assert runs["score"].items() >= stored.items()
    assert "continuing after 3 products" in (tmp_path / "out/curve/log.txt").read_text()
    fresh = covey("hessian", "final.h5", data="data.h5", layers="conv1", top=2, json=True).json
    assert runs["curve"]["eigenvalues"] == pytest.approx(fresh["eigenvalues"], rel=1e-4)


@pytest.mark.parametrize("name", ["../escape", "..", "", "results.csv", "x" * 300])
def test_a_name_must_suit_a_folder(train, name):
    assert "name" in sweep(train, {name: {}}, status=2).error


def test_links_into_one_file_keep_their_own_images(train, tmp_path):
    write_hdf5(tmp_path / "all.h5", {"a": samples(34, 1), "b": samples(34, 2)})
    for site in "ab":
        with h5py.File(tmp_path / f"{site}.h5", "w") as file:
            for name in ("images", "labels"):
                file[name] = h5py.ExternalLink("all.h5", f"/{site}/{name}")
    sweep(train, {site: {"data": f"{site}.h5", "epochs": 1} for site in "ab"})
    alone = train(data="b.h5", epochs=1)
    assert_identical(read_weights(tmp_path / "out/b/model.h5"), alone.weights)
