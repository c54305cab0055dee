"""A mistake that all ranks share is reported once, before any work, with the facts to mend it."""

import re

import numpy as np
import pytest

from harness.data import Samples, samples, standard_splits, write_hdf5, write_idx
from harness.launch import numbers_in
from harness.recipe import MODELS
from harness.runs import read_weights


@pytest.fixture
def refusal(train):
    """Trains on two ranks, requires a refusal before step 1, and returns its message."""

    def message(*out, **changes):
        run = train(*out, ranks=2, status=2, **changes)
        assert not run.checkpoints
        return run.result.error

    return message


@pytest.mark.parametrize(
    ("changes", "facts"),
    [
        ({"epocs": 3}, ["epocs"]),
        ({"batch_size": 0}, ["batch-size"]),
        ({"lr": "fast"}, ["lr", "fast"]),
        ({"optimizer": "adamm"}, ["adamm", "adamw"]),
        ({"augment": "flip,shear"}, ["shear"]),
        ({"freeze": "dense3"}, ["dense3"]),
        ({"model": "resnet21"}, ["resnet21", "resnet20"]),
        ({"model": "absent.toml"}, ["absent.toml"]),
        ({"data": "absent.h5"}, ["absent.h5"]),
        ({"data": None}, ["--data"]),
        ({"init": "absent.h5"}, ["absent.h5"]),
    ],
    ids=lambda value: "-".join(map(str, value)),
)
def test_a_bad_option_is_named(refusal, changes, facts):
    message = refusal(**changes)
    assert all(fact in message for fact in facts), message


@pytest.mark.parametrize(
    ("layer", "wrong", "nearest"),
    [
        ('{ type = "conv", filtres = 4, kernel = 3 }', "filtres", "filters"),
        ('{ type = "maxpool", kernel = 2 }', "maxpool", "max_pool"),
        ('{ type = "dense", units = 4, activation = "sigmod" }', "sigmod", "sigmoid"),
    ],
    ids=["key", "type", "activation"],
)
def test_a_bad_model_file_gives_the_line_and_the_nearest_name(
    refusal, covey, layer, wrong, nearest
):
    head = '{ type = "flatten" }, { type = "dense", units = "classes" }'
    (covey.cwd / "typo.toml").write_text("\n" * 15 + f"layers = [\n{layer},\n{head}]\n")
    message = refusal(model="typo.toml")
    assert all(fact in message for fact in ("typo.toml", wrong, nearest)), message
    assert 17 in numbers_in(message)


@pytest.mark.parametrize("text", ['[\n{ type = "flatten" }]', "größe = 3", "ϻ+5"])
def test_toml_that_trips_the_parsers_own_assumptions(covey, text):
    (covey.cwd / "net.toml").write_text(text, encoding="utf-8")
    assert "net.toml, line 1: not valid TOML" in covey("summary", model="net.toml", status=2).error


def test_a_label_beyond_the_class_names(refusal, tmp_path):
    splits = standard_splits()
    splits["train"].labels[20] = 41
    write_hdf5(tmp_path / "data.h5", splits, class_names=["top", "middle", "bottom"])
    assert 41 in numbers_in(refusal(data="data.h5"))


def test_more_images_than_labels(refusal, tmp_path):
    images, labels = samples(34)
    write_hdf5(tmp_path / "data.h5", Samples(images, labels[:29]))
    assert {34, 29} <= set(numbers_in(refusal(data="data.h5")))


def test_a_file_that_is_not_hdf5(refusal, tmp_path):
    (tmp_path / "notes.h5").write_text("Remember to export the images.\n")
    assert "notes.h5" in refusal(data="notes.h5")


def test_a_truncated_idx_file(refusal, tmp_path):
    folder = write_idx(tmp_path / "idx", standard_splits(), compressed=False)
    images = folder / "train-images-idx3-ubyte"
    images.write_bytes(images.read_bytes()[:-100])
    assert images.name in refusal(data=folder)


def test_a_run_folder_that_cannot_be_made(refusal, tmp_path):
    # Permissions would not stop root, but a file in the way does.
    (tmp_path / "in-the-way").touch()
    assert "in-the-way" in refusal("in-the-way/run")


def test_four_ranks_too_report_once(train):
    assert train(data="absent.h5", ranks=4, status=2).result.output.count("absent.h5") == 1


def test_eval_refuses_images_of_another_size(covey, baseline, tmp_path):
    write_hdf5(tmp_path / "data.h5", samples(5, shape=(17, 19, 1)))
    message = covey("eval", baseline.path, data="data.h5", ranks=2, status=2).error
    assert re.search(r"17\D+19", message)
    assert re.search(r"8\D+10", message)


@pytest.mark.parametrize("ranks", [1, 3])
def test_divergence_names_the_step_and_spoils_no_checkpoint(train, ranks):
    # Step 1 leaves weights near 1e29, and two layers of those overflow float32 in step 2.
    run = train(model=MODELS / "linear.toml", lr=1e30, checkpoint_every=1, ranks=ranks, status=1)
    assert re.search(r"step 2\b", run.result.error)
    assert list(run.checkpoints) == [1]
    assert all(np.isfinite(tensor).all() for tensor in read_weights(run.checkpoints[1]).values())
    assert not (run.path / "model.h5").exists()


@pytest.mark.parametrize(
    "layer",
    [
        '{ type = "conv", filters = 4, kernel = 2, activation = "relu" }',
        '{ type = "conv", filters = 16, kernel = 2, activation = "relu" }',
        '{ type = "max_pool", kernel = 2, activation = "relu" }',
    ],
    ids=["onednn", "direct", "pool"],
)
def test_no_relu_hides_a_nan(train, covey, tmp_path, layer):
    head = '{ type = "flatten" }, { type = "dense", units = "classes" }'
    # NaN pixels are refused, so one is made: a pixel overflows, and SiLU multiplies it by 0.
    silu = '{ type = "activation", activation = "silu" }'
    (tmp_path / "net.toml").write_text(f"layers = [{silu}, {layer}, {head}]\ninput.std = [0.25]")
    images, labels = samples(34)
    images = images / 255
    images[19, 3, 3] = -3e38
    write_hdf5(tmp_path / "nan.h5", Samples(images, labels))
    spoilt = train(
        "spoilt", model="net.toml", data="nan.h5", no_shuffle=True, augment=None, status=1
    )
    assert re.search(r"step 3\b", spoilt.result.error)
    sound = train("sound", model="net.toml", epochs=1)
    result = covey("eval", sound.path, data="nan.h5", accept_scales=True, ranks=2, status=1)
    assert "sample 19" in result.error
