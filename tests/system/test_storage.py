"""The forms in which laboratories keep samples all train the model that one plain file does."""

import h5py
import numpy as np
import pytest
import scipy.io

from harness.arrays import hdf5, npz
from harness.data import Samples, read_packed, samples, write_hdf5
from harness.launch import Covey
from harness.pictures import save_picture
from harness.recipe import MODELS, Trainer
from harness.runs import assert_close, assert_identical

BRIEF = {"model": MODELS / "linear.toml", "epochs": 1}
DRAWN = samples(24, shape=(8, 10, 3))
# A folder for each class puts them in this order.
X, Y = (array[np.argsort(DRAWN.labels, kind="stable")] for array in DRAWN)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    return Trainer(Covey(folder), write_hdf5(folder / "data.h5", Samples(X, Y)))(**BRIEF).weights


def class_folders(ending):
    def write(path):
        for i, (image, label) in enumerate(zip(X, Y, strict=True)):
            save_picture(path / str(label) / f"{i:02}.{ending}", image)

    return write


def shards(save, ending):
    def write(path):
        path.mkdir()
        for i, rows in enumerate(np.array_split(np.arange(len(X)), 11)):
            save(path / f"part-{i}.{ending}", {"x": X[rows], "y": Y[rows]})

    return write


def a_file_each(save, ending):
    def write(path):
        path.mkdir()
        for i in range(len(X)):
            save(path / f"{i}.{ending}", {"image": X[i], "label": Y[i]})

    return write


def zipped_npz(path, arrays):
    npz(path, arrays, np.savez_compressed)


def zipped_hdf5(path, arrays):
    hdf5(path, arrays, compression="gzip")


def an_array_each(path):
    hdf5(path, {"labels": Y} | {f"images/{i}": image for i, image in enumerate(X)})


def matlab(**settings):
    variables = {"X": X.transpose(1, 2, 3, 0), "y": Y[:, None] + 1.0}
    return lambda path: scipy.io.savemat(path, variables, appendmat=False, **settings)


def matlab_cells(path):
    names = np.array(["ant", "bee", "çat"], object)[Y]
    scipy.io.savemat(path, {"X": X, "y": names}, appendmat=False)


def virtual(path):
    layout = h5py.VirtualLayout(X.shape, X.dtype)
    for i, image in enumerate(X):
        hdf5(path.with_name(f"{i}.h5"), {"image": image})
        layout[i] = h5py.VirtualSource(f"{i}.h5", "image", image.shape)
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("images", layout)
        file["labels"] = Y


def labels_in(name, save, choice=""):
    def write(path):
        npz(path, {"anything": X})
        save(path.with_name(name))
        return {"labels": name + choice}

    return write


def write_column(path):
    path.write_text("id,kind\n" + "".join(f"{i},{label}\n" for i, label in enumerate(Y)))


FORMS = {
    f"{ending} files": class_folders(ending) for ending in ("png", "tif", "bmp", "webp", "gif")
}
FORMS |= {
    "HDF5 shards": shards(hdf5, "h5"),
    "compressed HDF5 shards": shards(zipped_hdf5, "hdf5"),
    "npz shards": shards(npz, "npz"),
    "compressed npz shards": shards(zipped_npz, "npz"),
    "an HDF5 file each": a_file_each(hdf5, "h5"),
    "an npz file each": a_file_each(zipped_npz, "npz"),
    "an HDF5 array each": an_array_each,
    "a virtual data set": virtual,
    "MATLAB 5": matlab(),
    "MATLAB 7": matlab(do_compression=True),
    "MATLAB cells": matlab_cells,
    "labels in an npy file": labels_in("y.npy", lambda path: np.save(path, Y)),
    "labels by name": labels_in("y.npz", lambda path: np.savez(path, a=Y[::-1], b=Y), ":b"),
    "labels in a mat file": labels_in("y.mat", lambda path: scipy.io.savemat(path, {"k": Y})),
    "labels in a column": labels_in("y.csv", write_column, ":kind"),
    "labels in lines": labels_in("y.txt", lambda path: np.savetxt(path, Y)),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_trains_and_packs_as_the_plain_file(covey, train, plain, form):
    options = FORMS[form](covey.cwd / "data") or {}
    assert_identical(train(data="data", **BRIEF | options).weights, plain)
    covey("pack", "data", out="packed.h5", **options)
    np.testing.assert_array_equal(read_packed(covey.cwd / "packed.h5")["images"], X)
    assert_identical(train("again", data="packed.h5", **BRIEF).weights, plain)


@pytest.mark.parametrize("form", ["png files", "npz shards", "an HDF5 file each", "MATLAB 7"])
def test_ranks_share_the_reading(covey, train, plain, form):
    FORMS[form](covey.cwd / "data")
    assert_close(train(data="data", ranks=3, **BRIEF).weights, plain)


def test_a_folder_of_images_goes_into_eval_and_crossval(covey, train):
    class_folders("png")(covey.cwd / "data")
    write_hdf5(covey.cwd / "data.h5", Samples(X, Y))
    train(data="data", **BRIEF)
    of_files, of_arrays = (covey("eval", "run", data=d, json=True) for d in ("data", "data.h5"))
    assert of_files.json["loss"] == of_arrays.json["loss"]
    for data in ("data", "data.h5"):
        covey("crossval", data=data, out=f"{data}-folds", folds=2, **BRIEF)
    one, other = (read_packed(covey.cwd / f"{d}-folds/predictions.h5") for d in ("data", "data.h5"))
    np.testing.assert_array_equal(one["probabilities"], other["probabilities"])


def test_the_names_of_shards_make_splits(covey):
    for name, rows in {"train/0": [0, 9], "train/1": [20], "b_test_0": [1, 10], "odd": [2]}.items():
        (covey.cwd / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        np.savez(covey.cwd / "data" / name, x=X[rows], y=Y[rows])
    assert "odd.npz" in covey("pack", "data", out="packed.h5").stderr
    packed = read_packed(covey.cwd / "packed.h5")
    np.testing.assert_array_equal(packed["train/images"], X[[0, 9, 20]])
    np.testing.assert_array_equal(packed["test/images"], X[[1, 10]])


@pytest.mark.parametrize(("shape", "layout"), [((3, 8, 8), "nchw"), ((4, 6, 6, 6), "ncdhw")])
def test_a_sample_with_as_many_targets_as_channels(covey, shape, layout):
    x = np.random.default_rng(0).random((5, *shape), "f4")
    (covey.cwd / "data").mkdir()
    for i in range(5):
        np.savez(covey.cwd / f"data/{i}", x=x[i], y=x[i].reshape(len(x[i]), -1)[:, 0])
    guessed = covey("pack", "data", out="packed.h5", status=2)
    assert "--layout" in guessed.error
    covey("pack", "data", out="packed.h5", layout=layout)
    np.testing.assert_array_equal(
        read_packed(covey.cwd / "packed.h5")["images"], np.moveaxis(x, 1, -1)
    )


def test_a_file_for_each_field_with_its_mask(covey, train):
    """As in DeepCAM, whose arrays have names of their own."""
    fields = np.random.default_rng(0).normal(size=(9, 6, 8, 16)).astype("f4")
    masks = fields[..., :3].argmax(axis=-1)
    (covey.cwd / "data").mkdir()
    for i in range(9):
        hdf5(covey.cwd / f"data/{i}.h5", {"climate/data": fields[i], "climate/labels_0": masks[i]})
    options = {"model": MODELS / "per-pixel.toml", "epochs": 1}
    names = {"images": "climate/data", "labels": "climate/labels_0"}
    whole = train("whole", data=write_hdf5(covey.cwd / "all.h5", Samples(fields, masks)), **options)
    assert_identical(train(data="data", **options | names).weights, whole.weights)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_bytes(path.read_bytes()[:900]),
        lambda path: hdf5(path, {"x": X[:2, 0], "y": Y[:2]}),
        lambda path: hdf5(path, {"x": X[:2].astype("f4"), "y": Y[:2]}),
        lambda path: hdf5(path, {"x": X[:2]}),
        lambda path: hdf5(path, {"x": X[:2], "y": Y[:3]}),
    ],
    ids=["cut short", "other axes", "another type", "no labels", "more labels"],
)
def test_a_shard_that_does_not_fit_is_named(covey, spoil):
    shards(hdf5, "h5")(covey.cwd / "data")
    spoil(covey.cwd / "data/part-7.h5")
    assert "part-7.h5" in covey("pack", "data", out="packed.h5", status=2, ranks=2).error
    assert not list(covey.cwd.glob("packed*"))


def test_labels_cannot_slip_from_one_shard_to_the_next(covey):
    (covey.cwd / "data").mkdir()
    for name, labels in {"a": 4, "b": 3, "c": 5}.items():
        hdf5(covey.cwd / f"data/{name}.h5", {"x": X[:4], "y": Y[:labels]})
    assert "b.h5" in covey("pack", "data", out="packed.h5", status=2).error


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_samples_that_come_last_in_fortran_order(covey, save):
    save(covey.cwd / "data.npz", x=np.asfortranarray(X.T), y=Y)
    covey("pack", "data.npz", out="packed.h5", layout="cwhn", ranks=2)
    np.testing.assert_array_equal(read_packed(covey.cwd / "packed.h5")["images"], X)


def test_a_matlab_file_that_is_cut_short_is_named(covey):
    matlab(do_compression=True)(path := covey.cwd / "data.mat")
    path.write_bytes(path.read_bytes()[:-200])
    assert "data.mat" in covey("pack", "data.mat", out="packed.h5", status=2).error


def test_integers_beyond_a_byte_are_physical_values(train, tmp_path):
    hounsfield = X.astype("i2") * 8 - 1000
    runs = [
        train(
            t,
            data=write_hdf5(tmp_path / f"{t}.h5", Samples(hounsfield.astype(t), Y)),
            **BRIEF,
            lr=0,
        )
        for t in ("i2", "i8", "f4")
    ]
    assert runs[0].series("step", "loss") == runs[1].series("step", "loss")
    assert runs[0].series("step", "loss") == runs[2].series("step", "loss")
    assert "-1000 to 1040" in runs[0].result.stdout
    assert "--standardize" in runs[0].result.stderr
