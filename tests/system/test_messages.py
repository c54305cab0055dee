"""Advice that fits the mistake, and users' text that stays text."""

import os
import shutil

import numpy as np
import pytest

from harness.data import samples


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["--learning-rate", "1"], "--lr"),
        (["--batch_size", "1"], "--batch-size"),
        (["--epoch", "1"], "--epochs"),
        (["--resume"], "the same command"),
        (["--gpus", "2"], "mpirun"),
        (["--validation_split", "0.1"], "--val-fraction"),
    ],
)
def test_the_words_of_other_frameworks_get_their_answer(covey, words, advice):
    assert advice in covey("train", *words, status=2).error


@pytest.mark.parametrize(
    "words", [["--telescope"], ["--augment", "blur"], ["--model", "transformer"]], ids=str
)
def test_nothing_far_off_is_suggested(covey, data, words):
    assert "did you mean" not in covey("train", *words, data=data, out="run", status=2).error


def test_escape_codes_do_not_reach_the_terminal(covey):
    images, labels = samples(9)
    np.savez(covey.cwd / "data.npz", x=images, y=np.array(["a\x1b[2J", "b\x9b", "c\a"])[labels])
    results = [
        covey("train", model="mlp", data="data.npz", out="run", epochs=1),
        covey("eval", "run", data="data.npz"),
        covey("predict", "run", data="data.npz"),
        covey("pack", "data.npz", out="packed.h5"),
        covey("eval", "run", data="lost\x1b[2J", status=2),
    ]
    assert "[2J" in results[0].output
    for result in results:
        assert not set("\x1b\x9b\a") & set(result.output), result


def test_a_path_in_latin_1_is_kept(covey, data):
    name = os.fsdecode("données.h5".encode("latin-1"))
    shutil.copy(data, covey.cwd / name)
    covey("train", model="mlp", data=name, out="run", epochs=1)
    assert covey("train", config="run/run.toml", out="run", epochs=2, json=True).json["epoch"] == 2
