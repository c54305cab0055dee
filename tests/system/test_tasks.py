"""Which task the targets give, and that every command follows it."""

import csv
import re
import subprocess

import h5py
import numpy as np
import pytest

from harness import ROOT
from harness.launch import BIN
from harness.pages import number, read_page
from harness.runs import assert_identical, read_weights
from harness.tasks import MASK_LABELS, PER_PIXEL, WHOLE, options_for, task_arrays, write_task

IMAGES = task_arrays("masks", 12)["images"]
RANDOM = np.random.default_rng(0)
ONE_HOT = np.eye(3)[np.arange(12) % 3]
MASKS = RANDOM.integers(3, size=(12, 8, 10))


@pytest.fixture
def try_targets(covey):
    def launch(targets, images=IMAGES, **options):
        np.savez(covey.cwd / "data.npz", x=images, y=targets)
        options = {"model": PER_PIXEL if targets.ndim > 2 else WHOLE, "out": "run"} | options
        return covey("train", data="data.npz", epochs=1, **options)

    return launch


def with_value(array, index, value):
    changed = array.astype(float)
    changed[index] = value
    return changed


@pytest.mark.parametrize(
    ("targets", "task"),
    [
        (np.arange(12.0) % 3, "classification, with the loss cross-entropy"),
        (ONE_HOT.T, "classification, with the loss cross-entropy"),
        (1 - ONE_HOT, "multi-label classification, with the loss bce"),
        (np.arange(12) / 7, "regression, with the loss mse on 1 value"),
        (RANDOM.random((12, 4)), "regression, with the loss mse on 4 values"),
        (MASKS, "segmentation, with the loss cross-entropy"),
        (MASKS > 0, "segmentation, with the loss cross-entropy"),
        (1 - np.eye(3)[MASKS], "multi-label segmentation, with the loss bce"),
        (MASKS / 3, "regression for each pixel, with the loss mse on 1 value a pixel"),
        (
            RANDOM.random((12, 2, 8, 10)),
            "regression for each pixel, with the loss mse on 2 values a pixel",
        ),
    ],
)
def test_the_task_follows_from_the_targets(try_targets, targets, task):
    assert re.search(f"^task +{task}$", try_targets(targets).stdout, re.MULTILINE)


@pytest.mark.parametrize(
    ("targets", "losses"),
    [
        (RANDOM.dirichlet([1, 1, 1], 12), ["cross-entropy", "mse"]),
        (with_value(ONE_HOT, 4, 0), ["bce", "cross-entropy"]),
        (RANDOM.integers(5, size=(12, 3)), ["mse"]),
        (RANDOM.integers(100, size=(12, 8, 10)), ["cross-entropy", "l1"]),
    ],
)
def test_what_could_mean_two_things_needs_a_loss(try_targets, targets, losses):
    assert "--loss" in try_targets(targets, status=2, ranks=2).error
    for loss in losses:
        assert f"with the loss {loss}" in try_targets(targets, loss=loss, out=loss).stdout


@pytest.mark.parametrize("labels", [np.arange(18.0, 74), np.arange(1950, 1980), np.arange(30) ** 2])
def test_many_whole_numbers_could_be_classes_or_values(try_targets, labels):
    images = IMAGES[np.arange(len(labels)) % 12]
    assert "--loss mse" in try_targets(labels, images, status=2, ranks=2).error
    for loss in ("mse", "cross-entropy"):
        assert f"with the loss {loss}" in try_targets(labels, images, loss=loss, out=loss).stdout


@pytest.mark.parametrize("labels", [[18, 40, 73], range(56), np.delete(np.arange(1, 57), [7, 9])])
def test_a_few_labels_and_those_that_count_from_0_or_1_are_classes(try_targets, labels):
    images = IMAGES[np.arange(len(labels)) % 12]
    assert f"classes {len(labels)}:" in try_targets(np.array(labels), images).stdout


@pytest.mark.parametrize(
    ("targets", "options", "words"),
    [
        (MASKS[:, :7], {}, ["(12, 7, 10)", "8x10"]),
        (MASKS[:11], {}, ["(11, 8, 10)", "12 images"]),
        (np.full(12, np.nan), {}, ["all the targets", "missing"]),
        (with_value(MASKS, (10, 2, 3), np.inf), {}, ["sample 10", "infinite"]),
        (MASKS, {"model": WHOLE}, ["gives 3 values", "8x10 pixels"]),
        (np.arange(12) % 3, {"model": PER_PIXEL}, ["8x10x3", "3 classes"]),
        (MASKS, {"loss": "bce"}, ["--loss bce", "3 classes"]),
        (np.arange(12) % 3, {"loss": "dice"}, ["--loss dice", "not masks"]),
        (MASKS / 1.5, {"loss": "dice"}, ["--loss dice", "beyond 0 to 1"]),
        (with_value(MASKS / 3, (11, 0, 0), 1.5), {"loss": "bce"}, ["sample 11", "from 0 to 1"]),
        (MASKS / 3, {"loss": "cross-entropy"}, ["do not add up to 1", "bce"]),
        (1 - np.eye(3)[MASKS], {"loss": "cross-entropy"}, ["not one-hot", "bce"]),
        (np.array(["a", "b"] * 6), {"loss": "mse"}, ["--loss mse", "strings"]),
        (MASKS, {"class_weights": "1,2"}, ["2 numbers", "3 classes"]),
        (np.arange(12) / 7, {"class_weights": "balanced"}, ["--class-weights", "mse"]),
        (np.arange(12) / 7, {"label_smoothing": 0.1}, ["--label-smoothing", "mse"]),
        (MASKS, {"monitor": "r2", "val_fraction": 0.5}, ["r2", "iou, dice"]),
        (MASKS, {"patch": "4x11"}, ["4x11", "8x10"]),
        (MASKS, {"augment": "rot90"}, ["rot90", "8x10"]),
    ],
)
def test_a_misfit_is_refused_before_the_first_step(try_targets, covey, targets, options, words):
    message = try_targets(targets, status=2, ranks=2, **options).error
    assert all(word in message for word in words), message
    assert not (covey.cwd / "run").exists()


def test_a_model_with_one_output_takes_bce(try_targets, covey):
    (covey.cwd / "one.toml").write_text(WHOLE.read_text().replace('"outputs"', "1"))
    assert "loss bce" in try_targets(np.arange(12) % 2, model="one.toml", out="list").stdout
    try_targets(np.eye(2)[np.arange(12) % 2], model="one.toml", loss="bce")
    covey("predict", "run", data="data.npz", out="out.h5")
    with h5py.File(covey.cwd / "out.h5") as file:
        np.testing.assert_allclose(file["probabilities"][()] @ [1, 1], np.ones(12), rtol=1e-6)


@pytest.mark.parametrize(
    ("targets", "place", "value", "words"),
    [
        (MASKS, (11, 0, 0), 5, "sample 11 has the value 5"),
        (np.arange(12) % 3, 5, 0.5, "sample 5 has the label 0.5"),
        (ONE_HOT, 6, 1, "not one-hot: sample 6"),
        (1 - ONE_HOT, (7, 0), 2, "sample 7 has the label 2"),
    ],
)
def test_a_target_that_a_trained_model_does_not_know_is_named(
    try_targets, covey, targets, place, value, words
):
    try_targets(targets)
    np.savez(covey.cwd / "other.npz", x=IMAGES, y=with_value(targets, place, value))
    assert words in covey("eval", "run", data="other.npz", status=2, ranks=2).error


def test_masks_in_any_form_train_the_same_model(try_targets, covey):
    forms = {
        "plain": (MASKS, IMAGES),
        "axis": (MASKS[..., None].astype(np.float32), IMAGES),
        "one-hot": (np.eye(3, dtype=bool)[MASKS], IMAGES),
        "first": (np.eye(3)[MASKS].transpose(0, 3, 1, 2), IMAGES.transpose(0, 3, 1, 2)),
        "fortran": (np.asfortranarray(MASK_LABELS[MASKS]), IMAGES[..., 0]),
    }
    for out, (targets, images) in forms.items():
        try_targets(targets, images, out=out)
        assert_identical(*(read_weights(covey.cwd / run / "model.h5") for run in (out, "plain")))


@pytest.mark.parametrize(
    ("model", "images", "targets", "options", "shape"),
    [
        ("fcn", (30,), (), {}, "30x1"),
        ("fcn", (3, 30), (), {}, "30x3"),
        ("fcn", (30, 6), (), {}, "30x6"),
        (WHOLE, (6, 7), (), {"layout": "ncl"}, "7x6"),
        (WHOLE, (1, 5, 6, 7), (), {}, "5x6x7x1"),
        (WHOLE, (5, 6, 7), (), {"layout": "ndhw"}, "5x6x7x1"),
        ("unet", (9, 10, 11), (9, 10, 11), {}, "9x10x11x1"),
        ("unet", (2, 9, 10), (9, 10), {}, "9x10x2"),
        ("unet", (30, 2), (30,), {}, "30x2"),
    ],
)
def test_the_axes_follow_from_the_model_and_the_targets(
    try_targets, covey, model, images, targets, options, shape
):
    inputs, labels = RANDOM.random((12, *images)), RANDOM.integers(2, size=(12, *targets))
    assert f" of {shape};" in try_targets(labels, inputs, model=model, **options).stdout
    assert covey("eval", "run", data="data.npz", json=True).json["samples"] == 12


def test_the_ignored_label_is_no_class_and_counts_in_no_score(try_targets, covey):
    labels = np.array([1, 2, 0, 3] * 3)
    try_targets(labels, ignore_label=0)
    np.savez(covey.cwd / "kept.npz", x=IMAGES[labels > 0], y=labels[labels > 0])
    whole, kept = (
        covey("eval", "run", data=f"{name}.npz", json=True).json for name in ("data", "kept")
    )
    assert [one["label"] for one in whole.pop("per_class")] == [1, 2, 3]
    del kept["per_class"]
    assert whole == pytest.approx(kept | {"samples": 12})


@pytest.mark.parametrize(
    ("task", "name", "shape", "header"),
    [
        ("labels", "probabilities", (3,), "probability_0,probability_1,probability_2,label_0"),
        ("value", "values", (1,), "prediction,target,fold"),
        ("maps", "values", (8, 10, 2), None),
        ("masks", "masks", (8, 10), None),
    ],
)
def test_folds_and_their_joint_prediction(covey, train, task, name, shape, header):
    def predicted(run):
        covey("predict", run, data=data, out="out.h5", ranks=2)
        with h5py.File(covey.cwd / "out.h5") as file:
            return file[name][()]

    data = write_task(covey.cwd / "data.h5", task)
    options = train.options | options_for(task) | {"data": data}
    answer = covey("crossval", folds=2, out="folds", ranks=2, json=True, **options).json
    score = {"probabilities": "auc", "values": "r2", "masks": "dice"}[name]
    with (covey.cwd / "folds" / "results.csv").open() as file:
        rows = {row["fold"]: float(row[f"val_{score}"]) for row in csv.DictReader(file)}
    assert rows["2"] == answer["folds"][1][f"val_{score}"]
    assert rows["mean"] == answer[f"mean_{score}"] == pytest.approx((rows["1"] + rows["2"]) / 2)
    with h5py.File(covey.cwd / "folds" / "predictions.h5") as file:
        assert file[name].shape == (34, *shape)
    if header:
        assert (covey.cwd / "folds" / "predictions.csv").read_text().startswith(f"index,{header}")
    else:
        assert ".h5" in covey("predict", "folds", data=data, out="out.csv", status=2).error
    assert "34 held-out images" in read_page(covey.cwd / "folds").text

    one, other, joint = map(predicted, ["folds/fold-1", "folds/fold-2", "folds"])
    if task == "masks":
        assert set(joint.ravel()) == set(MASK_LABELS)
        assert np.array_equal(joint[one == other], one[one == other])
        assert (joint != one).any()
        assert (joint != other).any()
    else:
        np.testing.assert_allclose(joint, (one + other) / 2, rtol=1e-5, atol=1e-6)


def test_a_run_with_every_new_option_continues_bit_for_bit(covey, train):
    options = {
        "model": PER_PIXEL,
        "data": write_task(covey.cwd / "data.h5", "masks", (6, 9, 8)),
        "loss": "dice+cross-entropy",
        "class_weights": "balanced",
        "standardize": True,
        "patch": "4x6x6",
        "augment": "flip,vflip,rot90,rotate,resized-crop,crop,erase,intensity,noise,mixup",
        "optimizer": "rmsprop",
        "lr": 0.003,
        "monitor": "dice",
        "ranks": 2,
    }
    train(stop_at_step=7, status=75, **options)
    stopped, whole = train(**options), train("whole", **options)
    assert_identical(stopped.weights, whole.weights)
    for key in ("train_loss", "train_accuracy", "val_dice"):
        assert stopped.series("epoch", key) == whole.series("epoch", key)
    alone = train("alone", **options | {"ranks": 1})
    assert alone.series("step", "loss") == pytest.approx(whole.series("step", "loss"), rel=1e-3)


@pytest.mark.parametrize(("monitor", "first"), [(None, "loss"), ("iou", "iou")])
def test_a_sweep_of_segmenters_ranks_by_the_loss_or_the_monitor(covey, monitor, first):
    write_task(covey.cwd / "data.h5", "masks")
    (covey.cwd / "plan.toml").write_text(
        f'''[defaults]
        model = "{PER_PIXEL}"
        data = "data.h5"
        lr = 0.5
        {f'monitor = "{monitor}"' if monitor else ""}
        [runs.a]
        grid = {{ loss = ["dice", "cross-entropy"], epochs = [1, 30] }}'''
    )
    runs = covey("sweep", "plan.toml", out="sweep", json=True).json["runs"]
    scores = [run[first] for run in runs]
    assert scores == sorted(scores, reverse=first == "iou")
    assert [row[0] for row in read_page(covey.cwd / "sweep")["runs"].rows()[1:]] == [
        run["name"] for run in runs
    ]


def test_the_report_of_masks_shows_them_over_the_fullest_slice(covey, train):
    data = write_task(covey.cwd / "data.h5", "masks", (6, 9, 8))
    run = train(data=data, **options_for("masks"), monitor="dice", ranks=2)
    page, scores = read_page(run.path), covey("eval", "run", data=data, json=True).json
    shown = [number(row[5]) for row in page["class-scores"].rows()[1:]]
    assert shown == pytest.approx([one["dice"] for one in scores["per_class"]], abs=1e-3)
    best = 1 + int(np.argmax(run.series("epoch", "val_dice")))
    assert page.chart("Dice").all("line")[0].text == f"best Dice: epoch {best}"

    figures = page["examples"].all("figure")
    assert len(figures) == 6 * 3
    with h5py.File(data) as file:
        mask = file["val/labels"][0]
    fullest = mask[(mask > 0).sum((1, 2)).argmax()]
    assert np.array_equal(np.ptp(figures[1].pixels(), axis=2) > 0, fullest > 0)


def test_masks_that_overlap_train_on_patches_and_have_their_report(covey, train):
    arrays = task_arrays("masks", 20)
    masks = np.stack([arrays["labels"] > 0, arrays["labels"] > 7], -1)
    np.savez(covey.cwd / "data.npz", x=arrays["images"], y=masks, class_names=["organ", "core"])
    options = {"data": "data.npz", "patch": 6, "val_fraction": 0.3, "class_weights": "balanced"}
    options |= options_for("masks") | {"augment": "flip,rotate", "epochs": 20, "ranks": 2}
    run = train(**options)
    page = read_page(run.path)
    scores = covey("eval", "run", data="data.npz", split="val", json=True).json
    assert scores["dice"] > 0.7
    rows = page["class-scores"].rows()[1:]
    assert [row[0] for row in rows] == ["organ", "core"]
    each = [one["dice"] for one in scores["per_class"]]
    assert [number(row[5]) for row in rows] == pytest.approx(each, abs=1e-3)
    assert len(page["examples"].all("figure")) == 6 * 3


def test_the_report_of_values_plots_each_prediction(covey, train):
    run = train(data=write_task(covey.cwd / "data.h5", "values"), **options_for("values"), ranks=3)
    page = read_page(run.path)
    assert page.chart("Value 2").all("path")[-1].attributes["d"].count("M") == 23
    assert number(page.terms()["Validation MAE"]) == pytest.approx(
        run.series("epoch", "val_mae")[-1], abs=1e-4
    )


def test_the_area_under_a_reports_roc_curve_is_the_auc(covey, train):
    run = train(data=write_task(covey.cwd / "data.h5", "labels"), **options_for("labels"), ranks=2)
    auc = covey("eval", "run", data="data.h5", json=True).json["per_class"][1]["auc"]
    (curve,) = (g for g in read_page(run.path).chart("ROC curves").all("g") if g.text == "1")
    points = np.array(
        [p.split(",") for p in curve.all("polyline")[0].attributes["points"].split()], float
    )
    x, y = ((points - points[0]) / (points[-1] - points[0])).T
    assert np.trapezoid(y, x) == pytest.approx(auc, abs=0.05)


@pytest.mark.parametrize("model", ["unet", "fcn", "cosmoflow", "mobilenet-v2"])
def test_summary_and_bench_need_no_data(covey, model):
    assert covey("summary", model=model, json=True).json["activation_bytes"] > 0
    shape = {"fcn": "20,2", "cosmoflow": "32,32,32,4"}.get(model, "32,32,3")
    loss = {"unet": "dice", "cosmoflow": "mse"}.get(model)
    speed = covey(
        "bench", model=model, shape=shape, loss=loss, batch_size=2, seconds=0.1, json=True
    )
    assert speed.json["images_per_second"] > 0


@pytest.mark.parametrize(
    ("name", "score", "least"), [("regression", "r2", 0.9), ("segmentation", "dice", 0.8)]
)
def test_the_examples_learn(covey, name, score, least):
    script = ROOT / "examples" / f"{name}.sh"
    env = covey.env | {"PATH": f"{BIN}:{covey.env['PATH']}"}
    subprocess.run([script, covey.cwd], env=env, check=True, timeout=300)
    assert covey("eval", "run", data="data.npz", json=True).json[score] > least


@pytest.mark.parametrize("labels", [[0, 484682470, 484682475], [-(2**40), 1, 2**40 + 1]])
def test_large_labels_of_masks_are_kept(covey, train, labels):
    masks = np.array(labels)[MASKS]
    np.savez(covey.cwd / "data.npz", x=MASKS[..., None] - 1.0, y=masks)
    train(data="data.npz", **options_for("masks"), epochs=40)
    covey("predict", "run", data="data.npz", out="masks.h5")
    with h5py.File(covey.cwd / "masks.h5") as file:
        assert np.array_equal(file["masks"], masks)


def test_splits_may_spell_their_classes_differently(covey, train):
    np.savez(
        covey.cwd / "data.npz",
        x_train=IMAGES,
        y_train=ONE_HOT,
        x_val=IMAGES,
        y_val=np.arange(12) % 3,
    )
    assert "classes 3" in train(data="data.npz").result.stdout


def test_signed_scans_need_no_scale_if_they_are_standardized(try_targets, covey):
    scans = RANDOM.integers(-1000, 3000, IMAGES.shape, np.int16)
    assert not try_targets(MASKS, scans, standardize=True).stderr
    try_targets(MASKS, scans.astype(np.float32), standardize=True, out="floats")
    assert_identical(*(read_weights(covey.cwd / run / "model.h5") for run in ("run", "floats")))
    assert "--standardize" in try_targets(MASKS, init="run", out="tuned", status=2).error


def test_a_sweep_refuses_options_that_do_not_suit_a_runs_task(covey):
    write_task(covey.cwd / "data.h5", "value")
    plan = f'[runs.a]\nmodel = "{WHOLE}"\ndata = "data.h5"\ngrid = {{ label-smoothing = [0, 0.1] }}'
    (covey.cwd / "plan.toml").write_text(plan)
    assert "--label-smoothing" in covey("sweep", "plan.toml", out="sweep", status=2).error
    assert not (covey.cwd / "sweep").exists()
