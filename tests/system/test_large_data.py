"""Data that is not held in memory, lies in many files, or meets a node's limits."""

import h5py
import numpy as np
import pytest

from harness.arrays import hdf5, npz
from harness.data import Samples, read_packed, samples, write_hdf5
from harness.launch import Covey, Launched
from harness.recipe import MODELS, Trainer
from harness.runs import assert_close, assert_identical

MODEL = 'layers = [{ type = "global_avg_pool" }, { type = "dense", units = "outputs" }]'
LEVELS = np.random.default_rng(0).integers(256, size=(360, 1, 1, 3), dtype="u1")
LABELS = LEVELS[:, 0, 0].argmax(axis=1)
LARGE = (360, 256, 256, 3)  # just more than is held in memory
BRIEF = {"model": "model.toml", "epochs": 1, "augment": None, "batch_size": 32}


def plain_colours(shape):
    return np.ascontiguousarray(np.broadcast_to(LEVELS, shape))


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """The model only sees an image's mean, so single pixels train it as well."""
    folder = tmp_path_factory.mktemp("small")
    (folder / "model.toml").write_text(MODEL)
    return Trainer(Covey(folder), write_hdf5(folder / "data.h5", Samples(LEVELS, LABELS)))(**BRIEF)


def plain(**storage):
    return lambda path, x: write_hdf5(path, Samples(x, LABELS), **storage)


def in_shards(path, x):
    path.mkdir()
    for i, rows in enumerate(np.array_split(np.arange(len(x)), 40)):
        hdf5(path / f"{i}.h5", {"x": x[rows], "y": LABELS[rows]})


FORMS = {
    "plain": plain(),
    "channels first": lambda path, x: npz(path, {"x": x.transpose(0, 3, 1, 2).copy(), "y": LABELS}),
    "a chunk each": plain(chunks=(1, *LARGE[1:]), compression="lzf"),
    "large chunks": plain(chunks=(90, *LARGE[1:]), compression="lzf"),
    "shards": in_shards,
}


@pytest.mark.parametrize("form", FORMS)
def test_samples_that_are_read_ahead_come_in_the_same_order(covey, train, small, form):
    (covey.cwd / "model.toml").write_text(MODEL)
    FORMS[form](covey.cwd / "data", plain_colours(LARGE))
    train(data="data", stop_at_step=5, status=75, **BRIEF)
    run = train(data="data", ranks=3, **BRIEF)
    assert_close(run.weights, small.weights)
    assert ("unpacks" in run.result.output) == (form == "large chunks")


def test_a_small_dev_shm_is_no_obstacle(tmp_path, private_mounts, small):
    (tmp_path / "model.toml").write_text(MODEL)
    FORMS["large chunks"](tmp_path / "data", plain_colours(LARGE))
    shell = ["sh", "-c", 'mount -t tmpfs -o size=32m none /dev/shm && exec "$@"', "sh"]
    covey = Launched(tmp_path, [*private_mounts, *shell, *Covey(tmp_path).launcher(2)])
    assert_close(Trainer(covey, tmp_path / "data")(**BRIEF).weights, small.weights)


@pytest.mark.parametrize("data", ["parts", "virtual.h5"])
def test_more_files_than_may_be_open(tmp_path, train, data):
    x, y = samples(400)
    layout = h5py.VirtualLayout(x.shape, x.dtype)
    (tmp_path / "parts").mkdir()
    for i in range(len(x)):
        hdf5(tmp_path / f"parts/{i}.h5", {"x": x[i : i + 1], "y": y[i : i + 1]})
        layout[i : i + 1] = h5py.VirtualSource(f"parts/{i}.h5", "x", (1, *x.shape[1:]))
    with h5py.File(tmp_path / "virtual.h5", "w") as file:
        file.create_virtual_dataset("x", layout)
        file["y"] = y
    options = {"model": MODELS / "linear.toml", "epochs": 1}
    limited = Trainer(Launched(tmp_path, ["prlimit", "--nofile=128"]), tmp_path / data)
    whole = train("whole", data=write_hdf5(tmp_path / "all.h5", Samples(x, y)), **options)
    assert_identical(limited(**options).weights, whole.weights)


def test_pack_is_the_same_on_any_ranks(covey):
    FORMS["large chunks"](covey.cwd / "data", plain_colours(LARGE))
    for ranks in (1, 3):
        covey("pack", "data", out=f"{ranks}.h5", size=2, ranks=ranks)
    assert (covey.cwd / "1.h5").read_bytes() == (covey.cwd / "3.h5").read_bytes()
    images = read_packed(covey.cwd / "1.h5")["images"]
    np.testing.assert_array_equal(images, plain_colours((360, 2, 2, 3)))
