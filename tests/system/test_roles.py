"""Models that bring their own loss, in each command."""

import csv

import h5py
import numpy as np
import pytest

from harness.pictures import save_picture
from harness.roles import MIXING, PLAIN, write_problem
from harness.runs import assert_close, read_weights

JOB = {"model": "model.toml", "data": "data.npz", "epochs": 2, "batch_size": 4, "lr": 0.05}

# The loss is the square of what is left of a picture, once the target is taken from it.
COPY = """
layers = [
  { type = "subtract", name = "error", from = ["x", "y"] },
  { type = "multiply", name = "apart", from = ["error", "error"] },
  { type = "conv", from = "x", filters = 1, kernel = 1 },
  { type = "multiply", name = "loss", from = ["conv1", "conv1"] },
  { type = "scale", name = "size", from = "y", factor = 1 },
]
[inputs.x]
[inputs.y]
role = "target"
[outputs.loss]
role = "loss"
[outputs.apart]
role = "metric"
[outputs.size]
role = "metric"
"""


def without_predictions(model):
    return model.replace('[outputs.maps]\nrole = "prediction"\n', "").replace(
        '[outputs.logits]\nrole = "prediction"\n', ""
    )


def write_copies(covey, model=COPY):
    pictures = np.random.default_rng(0).integers(256, size=(8, 6, 6, 1), dtype=np.uint8)
    (covey.cwd / "model.toml").write_text(model)
    np.savez(covey.cwd / "data.npz", x=pictures, y=pictures)
    return pictures


def test_a_missing_target_never_reaches_such_a_loss(covey):
    pictures = write_copies(covey).astype("f4")
    holes = np.where(np.arange(8).reshape(8, 1, 1, 1) == 5, np.nan, pictures)
    np.savez(covey.cwd / "data.npz", x=pictures, y=holes)
    assert "sample 5 has a value that is NaN" in covey("train", out="run", status=2, **JOB).error


def test_a_plain_mean_can_be_taken_in_portions(covey):
    write_problem(
        covey.cwd, PLAIN.replace('type = "batch_norm"', 'type = "activation", name = "batch_norm1"')
    )
    for portions in (1, 3):
        covey("train", out=f"run-{portions}", accumulate=portions, **JOB)
    assert_close(*(read_weights(covey.cwd / f"run-{n}" / "model.h5") for n in (1, 3)))

    write_problem(covey.cwd, MIXING)
    assert "mixes the samples" in covey("train", out="no", accumulate=3, status=2, **JOB).error


def test_a_metric_chooses_and_is_shown_and_a_stopped_run_continues(covey):
    write_problem(covey.cwd)
    job = JOB | {"val_fraction": 0.3, "monitor": "distance:min"}
    whole = covey("train", out="whole", json=True, **job).json
    covey("train", out="run", stop_at_step=4, status=75, **job)
    log = covey("train", out="run", **job).output
    assert f"distance {whole['val_distance']:.4f}" in log
    assert whole["fingerprint"] in log
    assert "the best held-out distance" in log
    again = covey("train", out="run", json=True, **job).json
    assert [again[key] for key in ("train_distance", "val_distance")] == [
        whole[key] for key in ("train_distance", "val_distance")
    ]
    covey("report", "run")
    page = (covey.cwd / "run" / "report.html").read_text()
    assert "Distance" in page
    assert "left out" not in page
    held = covey("eval", "run", data="data.npz", json=True).json
    assert held["distance"] == pytest.approx(whole["val_distance"])
    covey("predict", "run", data="data.npz", split="val", out="held.npy")
    assert len(np.load(covey.cwd / "held.npy")) == held["samples"]
    assert "distance" in covey("summary", model="model.toml", data="data.npz").output


def test_targets_keep_their_values_whatever_becomes_of_the_inputs(covey):
    pictures = write_copies(covey)
    found = covey(
        "train", out="run", standardize=True, augment="intensity,noise,erase", json=True, **JOB
    ).json
    assert found["train_size"] == pytest.approx(pictures.mean())


def test_targets_are_mirrored_and_turned_with_the_inputs(covey):
    write_copies(covey)
    job = JOB | {"pixel_scale": 1, "lr": 0}
    assert (
        covey("train", out="run", augment="flip,vflip,rot90", json=True, **job).json["train_apart"]
        == 0
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"augment": "crop"}, "beyond its edge"),
        ({"augment": "mixup"}, "blend"),
        ({"loss": "mse"}, "--loss does not apply"),
        ({"class_weights": "balanced"}, "--class-weights does not apply"),
        ({"monitor": "distance"}, "distance:min"),
        ({"monitor": "width:max", "val_fraction": 0.3}, "only loss, distance"),
        ({"labels": "mask,"}, "kind"),
    ],
)
def test_what_cannot_apply_is_refused(covey, options, words):
    write_problem(covey.cwd)
    assert words in covey("train", out="run", status=2, **JOB | options).error


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('role = "loss"', 'role = "metric"', 'an output needs role = "loss"'),
        ('role = "metric"', "", "each output needs one"),
        ("[inputs.kind]", "[inputs.kind]\nshape = [3]", "the model's target kind takes 3"),
        ("[outputs.distance]", '[outputs.loss]\nfrom = "distance"', "a score called loss"),
    ],
)
def test_mistaken_roles_are_refused(covey, old, new, words):
    write_problem(covey.cwd, PLAIN.replace(old, new))
    assert words in covey("train", out="run", status=2, **JOB).error


def test_folds_share_out_the_classes_and_predict_what_they_held_out(covey):
    data = write_problem(covey.cwd, PLAIN.replace('[outputs.maps]\nrole = "prediction"\n', ""))
    scores = covey("crossval", out="folds", folds=2, ranks=2, json=True, **JOB).json
    assert scores["mean_distance"] == pytest.approx(
        np.mean([fold["val_distance"] for fold in scores["folds"]])
    )
    with h5py.File(covey.cwd / "folds" / "predictions.h5") as file:
        folds, values = file["folds"][()], file["values"][()]
    assert np.bincount(data["kind"][folds == 1]).tolist() == [2, 2, 3]
    covey("predict", "folds/fold-1", data="data.npz", out="all.npy")
    assert values[folds == 1] == pytest.approx(np.load(covey.cwd / "all.npy")[folds == 1], abs=1e-6)
    rows = list(csv.DictReader((covey.cwd / "folds" / "predictions.csv").open()))
    assert [int(row["fold"]) for row in rows] == folds.tolist()


def test_a_model_without_predictions_says_so(covey):
    write_problem(covey.cwd, without_predictions(PLAIN))
    covey("crossval", out="folds", folds=2, **JOB)
    for command, options in (("predict", {"data": "data.npz"}), ("export", {"out": "run.onnx"})):
        assert "gives only its loss" in covey(command, "folds/fold-1", status=2, **options).error
    covey("export", "folds/fold-1", out="weights.safetensors")


TWO_VIEWS = """
layers = [
  { type = "conv", from = "other", filters = 1, kernel = 1 },
  { type = "conv", from = "view", filters = 1, kernel = 1, parameters = TIED },
  { type = "subtract", from = ["conv1", "conv2"] },
  { type = "multiply", name = "loss", from = ["subtract1", "subtract1"] },
]
[inputs.other]
[inputs.view]
[outputs.conv2]
role = "prediction"
[outputs.loss]
role = "loss"
""".replace(
    "TIED",
    '{weight = {name = "conv1.weight", tied = true}, bias = {name = "conv1.bias", tied = true}}',
)


def test_predicting_takes_only_the_inputs_that_it_needs(covey):
    left, right = np.random.default_rng(0).random((2, 8, 5, 6, 1), np.float32)
    (covey.cwd / "model.toml").write_text(TWO_VIEWS)
    np.savez(covey.cwd / "data.npz", left=left, right=right)
    np.savez(covey.cwd / "new.npz", right=right, images=left)
    covey("train", out="run", images="left,right", **JOB)
    covey("predict", "run", data="new.npz", out="new.npy")
    weights = read_weights(covey.cwd / "run" / "model.h5")
    expected = right * weights["conv1.weight"].item() + weights["conv1.bias"].item()
    assert np.load(covey.cwd / "new.npy") == pytest.approx(expected, abs=1e-6)


WITHOUT_ROLES = """
layers = [
  { type = "conv", from = "x", filters = 1, kernel = 1 },
  { type = "scale", factor = 0 },
  { type = "add", from = ["scale1", "y"] },
]
[inputs.x]
[inputs.y]
"""


def test_own_makes_a_loss_of_an_output_and_a_target_of_what_meets_no_weights(covey):
    pictures = write_copies(covey, WITHOUT_ROLES)
    found = covey("train", out="run", loss="own", json=True, **JOB).json
    assert found["train_loss"] == pytest.approx(pictures.mean())


def test_the_masks_of_a_folder_are_its_targets(covey):
    pictures = write_copies(
        covey,
        COPY.replace('role = "target"', 'role = "target"\nshape = [6, 6, 1]').replace(
            "[inputs.x]", "[inputs.x]\nshape = [6, 6, 1]"
        ),
    )
    for i, picture in enumerate(pictures):
        save_picture(covey.cwd / "pairs" / "images" / f"{i}.png", picture[..., 0])
        save_picture(covey.cwd / "pairs" / "masks" / f"{i}.png", picture[..., 0] % 3)
    found = covey("train", out="run", json=True, **JOB | {"data": "pairs"}).json
    assert found["train_size"] == pytest.approx((pictures % 3).mean())
