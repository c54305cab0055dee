"""Several inputs and outputs, from the names of their arrays to the results of each command."""

import csv
import re

import h5py
import numpy as np
import pytest

from harness.ports import MODEL, arrays
from harness.runs import assert_close, assert_identical, read_weights

FILES = {"model": "model.toml", "data": "data.npz", "batch_size": 8, "epochs": 2}


@pytest.fixture(autouse=True)
def files(covey):
    (covey.cwd / "model.toml").write_text(MODEL)
    np.savez(covey.cwd / "data.npz", **arrays(30))


def train(covey, out, **options):
    covey("train", out=out, **(FILES | options))
    return read_weights(covey.cwd / out / "model.h5")


def test_arrays_of_other_names_are_listed_in_order(covey):
    data = arrays(30)
    np.savez(covey.cwd / "other.npz", **{f"a{i}": values for i, values in enumerate(data.values())})
    listed = train(covey, "listed", data="other.npz", images="a0,a1", labels="a2,a3,a4")
    assert_identical(listed, train(covey, "named"))
    scores = [
        covey("eval", run, data=path, json=True).json
        for run, path in [("listed", "other.npz"), ("named", "data.npz")]
    ]
    assert scores[0] == scores[1]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"images": "image"}, "the inputs image, table"),
        ({"images": "image,short"}, "has 29"),
        ({"labels": "kind,age"}, "the outputs kind, age, spots"),
        ({"labels": ",,"}, "only empty names"),
        ({"data": "ageless.npz"}, "no targets for the output age"),
        ({"loss": "mse,mse"}, "--loss has 2"),
        ({"sample_weights": "absent"}, "no array 'absent'"),
        ({"monitor": "accuracy", "val_fraction": 0.2}, "kind_accuracy"),
    ],
)
def test_lists_that_do_not_suit_the_model_are_refused(covey, options, words):
    data = arrays(30)
    np.savez(covey.cwd / "data.npz", short=data["table"][1:], **data)
    np.savez(covey.cwd / "ageless.npz", **{k: v for k, v in data.items() if k != "age"})
    assert words in covey("train", out="run", status=2, **(FILES | options)).error


def test_a_run_continues_chooses_and_reports(covey):
    options = {"val_fraction": 0.3, "monitor": "age_mae", "standardize": True, "epochs": 3}
    whole = covey("train", out="whole", json=True, **(FILES | options)).json
    covey("train", out="run", stop_at_step=4, status=75, **(FILES | options))
    assert covey("train", out="run", json=True, **(FILES | options)).json == whole
    scores = covey("eval", "run", data="data.npz", json=True).json
    assert scores["age_mae"] == pytest.approx(whole["val_age_mae"], rel=1e-5)
    some = covey("eval", "run", data="data.npz", labels="kind,,", json=True).json
    assert (some["loss"], some["outputs"]) == (scores["kind_loss"], ["kind"])
    assert (covey.cwd / "run" / "best.h5").exists()
    page = (covey.cwd / "run" / "report.html").read_text()
    assert all(words in page for words in ("The output spots", "MAE of age", "ccuracy of kind"))
    ids = re.findall(" id='([^']*)'", page)
    assert len(set(ids)) == len(ids)

    changed = arrays(30)
    changed["table"][7] += 1
    np.savez(covey.cwd / "data.npz", **changed)
    assert "--data was" in covey("train", out="run", status=2, **(FILES | options)).error


def test_an_output_may_be_called_like_the_start_of_a_score(covey):
    options = FILES | {"labels": "kind,age,spots", "val_fraction": 0.3, "json": True}
    model = MODEL.replace("spots", "foreground").replace("kind", "balanced")
    (covey.cwd / "named.toml").write_text(model)
    for plain, named in [("spots_dice", "foreground_dice"), ("kind_accuracy", "balanced_accuracy")]:
        expected = covey("train", out=plain, monitor=plain, **options).json
        found = covey("train", out=named, monitor=named, **options | {"model": "named.toml"}).json
        assert found[f"val_{named}"] == expected[f"val_{plain}"]
        with h5py.File(covey.cwd / named / "best.h5") as best:
            assert best.attrs["best_score"] == best.attrs[f"val_{named}"]


def test_a_loss_with_the_weight_0_is_shown_but_not_added(covey):
    options = FILES | {"lr": 0, "val_fraction": 0.3, "json": True}
    full = covey("train", out="full", **options).json
    found = covey("train", out="run", loss_weights="1,0,1", **options).json
    for split in ("train", "val"):
        assert found[f"{split}_age_loss"] == full[f"{split}_age_loss"]
        rest = full[f"{split}_loss"] - full[f"{split}_age_loss"]
        assert found[f"{split}_loss"] == pytest.approx(rest)


def test_scores_without_the_weights_of_the_training_say_so(covey):
    np.savez(covey.cwd / "val.npz", **{k: v for k, v in arrays(9, 1).items() if k != "trust"})
    run = covey("train", out="run", val="val.npz", sample_weights=",trust,", **FILES)
    assert re.findall(r"its (\w+) is not weighted", run.stderr) == ["age_loss"]
    assert "is not weighted" in covey("eval", "run", data="val.npz").stdout
    assert "is not weighted" not in covey("eval", "run", data="data.npz").stdout


def test_folds_and_sweeps_have_the_scores_of_each_output(covey):
    folds = covey("crossval", out="folds", folds=2, json=True, ranks=2, **FILES).json
    each = [fold["val_kind_accuracy"] for fold in folds["folds"]]
    assert folds["mean_kind_accuracy"] == pytest.approx(np.mean(each))
    with h5py.File(covey.cwd / "folds" / "predictions.h5") as file:
        right = file["kind/probabilities"][()].argmax(1) == file["kind/labels"][()]
        assert right[file["folds"][()] == 1].mean() == pytest.approx(each[0])

    plan = '[runs.a]\nmodel = "model.toml"\ndata = "data.npz"\nepochs = 1\nmonitor = "age_mae"\n'
    (covey.cwd / "plan.toml").write_text(plan + "val-fraction = 0.3\ngrid = { lr = [0.3, 0.01] }")
    covey("sweep", "plan.toml", out="sweep")
    with (covey.cwd / "sweep" / "results.csv").open() as table:
        errors = [float(row["age_mae"]) for row in csv.DictReader(table)]
    assert errors[0] < errors[1]


def test_several_arrays_are_the_channels_of_one_input(covey):
    data = arrays(30)
    image = data["image"]
    np.savez(covey.cwd / "planes.npz", red=image[..., 0], blue=image[..., 1], y=data["kind"])
    np.savez(covey.cwd / "whole.npz", images=image, y=data["kind"])
    stacked = train(covey, "stacked", model="mlp", data="planes.npz", images="red,blue", ranks=2)
    assert_close(stacked, train(covey, "whole", model="mlp", data="whole.npz", layout="nhwc"))
    covey("pack", "planes.npz", images="red,blue", out="packed.h5")
    losses = [
        covey("eval", "stacked", data=path, json=True).json["loss"]
        for path in ("planes.npz", "whole.npz", "packed.h5")
    ]
    assert losses == pytest.approx([losses[0]] * 3)


ONE_LAYER = 'layers = [{ type = "conv", filters = "outputs", kernel = 1 }]'


@pytest.mark.parametrize("model", ["mlp", "masks.toml"])
def test_several_arrays_are_the_channels_of_one_output(covey, model):
    (covey.cwd / "masks.toml").write_text(ONE_LAYER)
    data = arrays(30)
    x = data["image"][:, :3, :3]  # every axis could be taken for another
    x = np.concatenate([x, x[..., :1] // 2], -1)
    parts = [data["age"], data["kind"], data["trust"].astype(np.float32)]
    if model != "mlp":
        parts = [x[..., 0] > 99, (x[..., 1] > 99).astype(np.uint8), x[..., 2] > 99]
    first = x.transpose(0, 3, 1, 2)
    np.savez(covey.cwd / "parts.npz", x=first, **dict(zip("abc", parts, strict=True)))
    np.savez(covey.cwd / "whole.npz", x=x, y=np.stack(parts, -1))
    joined = train(covey, "joined", model=model, data="parts.npz", labels="a,b,c", layout="nchw")
    assert_identical(joined, train(covey, "whole", model=model, data="whole.npz", layout="nhwc"))
    scores = [
        covey("eval", run, data=path, json=True).json
        for run, path in [("joined", "parts.npz"), ("whole", "whole.npz")]
    ]
    assert scores[0] == scores[1]


RESIDUAL_UPSCALER = """layers = [
  { type = "upsample", name = "larger", scale = 2 },
  { type = "conv", name = "detail", filters = "outputs", kernel = 1 },
  { type = "add", from = ["larger", "detail"] },
]"""


def test_a_model_that_fits_only_its_own_channels_gives_larger_maps(covey):
    fine = np.random.default_rng(0).random((8, 12, 16, 3), dtype=np.float32)
    np.savez(covey.cwd / "data.npz", x=fine[:, ::2, ::2], y=fine)
    (covey.cwd / "model.toml").write_text(RESIDUAL_UPSCALER)
    assert "maps of 12x16 for 6x8 pixels" in covey("train", out="run", **FILES).stdout
    (covey.cwd / "model.toml").write_text(RESIDUAL_UPSCALER.replace("scale =", "times ="))
    assert "model.toml, line 2" in covey("train", out="other", status=2, **FILES).error


def test_a_loss_of_the_models_own_stands_beside_no_other(covey):
    options = FILES | {"loss": ",own,"}
    assert "all the outputs together" in covey("train", out="run", status=2, **options).error


# With the weights 3 and -2, it gives its targets only where both inputs agree with them.
DIFFERENCE = """layers = [
  {{ type = "avg_pool", name = "coarse", from = "fine", kernel = {factor} }},
  {{ type = "concat", from = ["coarse", "other"] }},
  {{ type = "conv", name = "head", filters = 1, kernel = 1, bias = false }},
]
[inputs.other]
[inputs.fine]
"""


@pytest.mark.parametrize(
    ("factor", "options"),
    [(1, {"patch": 4, "augment": "flip,rotate"}), (2, {"augment": "flip,rot90"})],
)
def test_images_move_together(covey, factor, options):
    other = np.random.default_rng(0).random((12, 8, 8, 1), dtype=np.float32)
    fine = other.repeat(factor, 1).repeat(factor, 2)
    np.savez(covey.cwd / "pairs.npz", other=other, fine=fine, y=other)
    (covey.cwd / "pairs.toml").write_text(DIFFERENCE.format(factor=factor))
    with h5py.File(covey.cwd / "start.h5", "w") as file:
        file["weights/head.weight"] = np.array([3, -2], np.float32).reshape(1, 2, 1, 1)
    files = {"model": "pairs.toml", "data": "pairs.npz", "init": "start.h5", "out": "run"}
    assert covey("train", epochs=1, json=True, **files, **options).json["train_loss"] < 1e-10


def test_augmentation_leaves_a_table_alone(covey):
    options = {"lr": 0, "json": True, "accept_fixed_targets": True}
    blind = MODEL.replace('"age", from = "both"', '"age", from = "told"')
    (covey.cwd / "model.toml").write_text(blind)
    plain, moved = (
        covey("train", out=f"run-{augment}", augment=augment, **FILES, **options).json
        for augment in ("none", "flip,crop,erase,intensity,noise")
    )
    assert moved["train_age_loss"] == plain["train_age_loss"]
    assert moved["train_kind_loss"] != plain["train_kind_loss"]
