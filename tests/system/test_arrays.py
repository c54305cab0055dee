"""Arrays as people save them train, and are packed, exactly as the canonical file."""

import gzip
import shutil

import h5py
import numpy as np
import pytest

from harness.arrays import flat, hdf5, npz, one_hot
from harness.data import Samples, read_packed, samples, write_hdf5, write_matlab
from harness.launch import Covey
from harness.recipe import MODELS, Trainer
from harness.runs import assert_close, assert_identical, read_probabilities

COLOUR, GREY, SQUARE, SQUARE_GREY, NARROW = (8, 10, 3), (8, 10, 1), (6, 6, 3), (6, 6, 1), (3, 6, 3)
NAMES = np.array(["ant", "bee", "çat"])
BRIEF = {"model": MODELS / "linear.toml", "epochs": 1}


def splits_of(shape):
    return {"train": samples(34, 1, shape), "test": samples(13, 2, shape)}


@pytest.fixture(scope="module")
def canonical(tmp_path_factory):
    """The run on the canonical file with images of a shape."""
    folder, runs = tmp_path_factory.mktemp("canonical"), {}

    def run(shape):
        if shape not in runs:
            data = write_hdf5(folder / "data.h5", splits_of(shape))
            runs[shape] = Trainer(Covey(folder), data)(f"run{len(runs)}", **BRIEF)
        return runs[shape]

    return run


def stored(**storage):
    return lambda path, arrays: hdf5(path, arrays, **storage)


def zipped_npz(path, arrays):
    npz(path, arrays, np.savez_compressed)


def npy_folder(path, arrays):
    path.mkdir()
    for name, array in arrays.items():
        np.save(path / f"{name}.npy", array)


def idx_folder(path, arrays):
    path.mkdir()
    codes = {"u1": 0x08, "i1": 0x09, "i2": 0x0B, "i4": 0x0C, "f4": 0x0D, "f8": 0x0E}
    for name, array in arrays.items():
        kind = array.dtype.str[1:]
        header = bytes([0, 0, codes[kind], array.ndim]) + np.array(array.shape, ">u4").tobytes()
        content = header + array.astype(f">{kind}").tobytes()
        (path / f"{name}-idx{array.ndim}-ubyte.gz").write_bytes(gzip.compress(content))


def linked(path, arrays):
    hdf5(path.with_name("elsewhere.h5"), {"padding": np.arange(999), **arrays})
    with h5py.File(path, "w") as file:
        for name in arrays:
            file[name] = h5py.ExternalLink("elsewhere.h5", name)


def same(array):
    return array


def first(images):
    return np.ascontiguousarray(images.transpose(0, 3, 1, 2))


def last(images):
    return np.ascontiguousarray(images.transpose(1, 2, 3, 0))


def matlab_columns(images):
    """reshape(images, [], N)"""
    return last(images).reshape(-1, len(images), order="F")


def as_type(dtype):
    return lambda array: array.astype(dtype)


def form(write, names="x_{} y_{}", x=same, y=same, shape=COLOUR, extra=None, **options):
    """`names` are those of the images and labels, with {} for the split."""
    return write, names.split(), x, y, shape, extra or {}, options


FORMS = {
    "keras": form(npz),
    "medmnist": form(zipped_npz, "{}_images {}_labels", y=lambda y: y[:, None].astype("u1")),
    "capitals": form(hdf5, "{}/X {}/Y"),
    "glued": form(npz, "X{} {}Labels"),
    "set": form(hdf5, "{}_set_x {}_set_y", extra={"num_images": np.array(47)}),
    "nested": form(hdf5, "bands/data/{} bands/target/{}"),
    "external-links": form(linked, "{}/images {}/labels"),
    "named-by-options": form(hdf5, "{}/pics {}/tags", images="pics", labels="TAGS"),
    "other-labels": form(npz, "x_{} kind_{}", extra={"y_train": np.ones(34)}, labels="kind"),
    "npy-folder": form(npy_folder),
    "idx-types": form(idx_folder, "e-{}-images e-{}-labels", as_type("i2"), as_type("f8")),
    "channels-first": form(hdf5, "{}/images {}/labels", first),
    "grey-first": form(npz, x=first, shape=GREY),
    "no-channels": form(npz, x=lambda x: x[..., 0], shape=GREY),
    "samples-last": form(hdf5, x=last),
    "ambiguous": form(npz, x=first, shape=NARROW, layout="NCHW"),
    "any-order": form(npz, x=lambda x: x.transpose(2, 0, 3, 1).copy(), layout="wnch"),
    "fortran": form(npz, x=np.asfortranarray, y=lambda y: np.asfortranarray(one_hot(y))),
    "fortran-first": form(zipped_npz, x=lambda x: np.asfortranarray(first(x))),
    "flat": form(npz, x=flat, shape=SQUARE_GREY),
    "flat-fortran": form(npz, x=lambda x: np.asfortranarray(flat(x)), shape=SQUARE_GREY),
    "flat-planes": form(hdf5, x=lambda x: flat(first(x)), shape=SQUARE, layout="nchw"),
    "flat-oblong": form(npz, x=flat, layout="nh8w10c"),
    "big-endian-npz": form(npz, x=as_type(">i4"), y=as_type(">u2")),
    "big-endian-hdf5": form(hdf5, x=as_type(">u8"), y=as_type(">f4")),
    "int64": form(npy_folder, x=as_type("i8"), y=as_type("f2")),
    "gzip": form(stored(compression="gzip", shuffle=True, fletcher32=True), x=as_type("i2")),
    "lzf": form(stored(compression="lzf", shuffle=True), x=as_type("i8")),
    "lzf-strings": form(stored(compression="lzf"), x=first, y=lambda y: NAMES[y]),
    "one-hot": form(hdf5, y=one_hot),
    "one-hot-bool": form(hdf5, y=lambda y: one_hot(y).astype(bool)),
    "label-row": form(npz, y=lambda y: y[None, :]),
    "unicode": form(npz, y=lambda y: NAMES[y].astype(">U9")),
    "bytes": form(npz, y=lambda y: np.char.encode(NAMES[y])),
    "fixed-strings": form(hdf5, y=lambda y: np.char.encode(NAMES[y])[:, None]),
    "numerals": form(npz, y=lambda y: np.array(["2", "10", "11"])[y]),
    "from-1": form(npz, y=lambda y: y + 1.0),
    "from-1-named": form(hdf5, y=lambda y: y + 1, extra={"class_names": NAMES}),
    "matlab": form(write_matlab, "X{} Y{}", last, lambda y: y[:, None] + 1.0),
    "matlab-samples-first": form(write_matlab, y=lambda y: NAMES[y].tolist()),
    "matlab-grey": form(
        write_matlab, x=lambda x: last(x)[:, :, 0], y=lambda y: NAMES[y], shape=GREY
    ),
    "matlab-columns": form(
        write_matlab, x=matlab_columns, y=lambda y: one_hot(y).T == 1, shape=SQUARE_GREY
    ),
    "matlab-colour-columns": form(write_matlab, x=matlab_columns, shape=SQUARE),
    "matlab-rows": form(write_matlab, x=lambda x: matlab_columns(x).T, layout="nh8w10c"),
}


def save(path, write, names, x, y, shape, extra):
    arrays = dict(extra)
    for split, (images, labels) in splits_of(shape).items():
        arrays |= {names[0].format(split): x(images), names[1].format(split): y(labels)}
    write(path, arrays)
    return path


@pytest.mark.parametrize("name", FORMS)
def test_a_form(train, covey, canonical, tmp_path, name):
    *how, options = FORMS[name]
    shape = how[4]
    data = save(tmp_path / "data", *how)
    run = train(data=data, **BRIEF, **options)
    assert_identical(run.weights, canonical(shape).weights)
    assert run.series("epoch", "val_loss") == canonical(shape).series("epoch", "val_loss")
    assert data.name not in run.result.stderr, "a warning names it"

    covey("pack", data, out="packed.h5", **options)
    packed = read_packed(tmp_path / "packed.h5")
    for split, (images, labels) in splits_of(shape).items():
        np.testing.assert_array_equal(packed[f"{split}/images"], images, strict=True)
        assert list(np.unique(packed[f"{split}/labels"], return_inverse=True)[1]) == list(labels)
        if "class_names" in packed:
            assert [packed["class_names"][i] for i in packed[f"{split}/labels"]] == list(
                NAMES[labels]
            )


@pytest.mark.parametrize("dtype", ["f2", ">f2", ">f4", ">f8", ">u2", "?"])
@pytest.mark.parametrize("write", [npz, hdf5])
def test_pixels_keep_their_values(covey, tmp_path, write, dtype):
    values = np.random.default_rng(0).normal(size=(5, 3, 7, 6)) ** 7
    values = {">u2": np.abs(values) % 65536, "?": values > 0}.get(dtype, values).astype(dtype)
    write(tmp_path / "data", {"x": values})
    covey("pack", "data", out="packed.h5")
    assert (read_packed(tmp_path / "packed.h5")["images"] == values.transpose(0, 2, 3, 1)).all()


@pytest.mark.parametrize("write", [zipped_npz, stored(chunks=(70, 2, 9, 64), compression="lzf")])
def test_arrays_larger_than_a_readers_buffer(covey, tmp_path, write):
    images = np.random.default_rng(0).integers(256, size=(301, 3, 50, 64), dtype="i2")
    write(tmp_path / "data", {"x": images})
    covey("pack", "data", out="packed.h5")
    assert (read_packed(tmp_path / "packed.h5")["images"] == images.transpose(0, 2, 3, 1)).all()


def test_floats_that_run_to_255_get_a_warning_or_a_scale(train, covey, canonical, tmp_path):
    data = save(tmp_path / "data", *form(npz, x=as_type("f4"))[:-1])
    warning = train("raw", data=data, lr=1e-6, ranks=2, **BRIEF).result.stderr
    assert "--pixel-scale 255" in warning
    assert "x_train" in warning
    scaled = train("scaled", data=data, pixel_scale=255, **BRIEF)
    assert "--pixel-scale" not in scaled.result.stderr
    assert_close(scaled.weights, canonical(COLOUR).weights)
    covey("pack", data, out="packed.h5", pixel_scale=255)
    assert_close(train("packed", data="packed.h5", **BRIEF).weights, canonical(COLOUR).weights)


def test_an_ambiguous_canonical_file_is_channels_last_with_a_warning(canonical):
    assert "3x6x3" in canonical(NARROW).result.stdout
    assert "--layout nchw" in canonical(NARROW).result.stderr


def test_every_command_takes_the_options(covey, canonical, tmp_path):
    images, labels = splits_of(NARROW)["test"]
    npz(tmp_path / "d.npz", {"a": first(images), "b": labels})
    reading = {"data": "d.npz", "images": "a", "labels": "b", "layout": "nchw", "json": True}
    run, model = canonical(NARROW), BRIEF["model"]
    loss = covey("eval", run.path, **reading).json["loss"]
    assert loss == pytest.approx(run.series("epoch", "val_loss")[0], rel=1e-5)
    assert covey("predict", run.path, out="p.h5", **reading).json["samples"] == 13
    assert covey("hessian", run.path, out="h.h5", top=1, **reading).json["samples"] == 13
    assert covey("summary", model=model, **reading).json["parameters"] == sum(
        tensor.size for tensor in run.weights.values()
    )
    assert len(covey("crossval", folds=2, out="folds", **BRIEF, **reading).json["folds"]) == 2
    assert 'layout = "nchw"' in next((tmp_path / "folds").glob("*/run.toml")).read_text()


def test_a_model_settles_the_layout_and_predict_needs_no_labels(covey, canonical, tmp_path):
    images, labels = splits_of(GREY)["test"]
    write_hdf5(tmp_path / "plain.h5", Samples(images, labels))
    np.save(tmp_path / "rows.npy", flat(images))
    write_matlab(tmp_path / "bare.mat", {"X": last(images)[:, :, 0]})
    results = []
    for data in ("plain.h5", "rows.npy", "bare.mat"):
        covey("predict", canonical(GREY).path, data=data, out="out.h5")
        results.append(read_probabilities(tmp_path / "out.h5").tolist())
    assert results[1:] == [results[0]] * 2


def test_a_run_continues_on_the_same_samples_in_another_form(train, canonical, tmp_path):
    data = write_hdf5(tmp_path / "plain.h5", splits_of(NARROW))
    stopped = train(data=data, stop_at_step=2, status=75, **BRIEF)
    assert "layout" not in (stopped.path / "run.toml").read_text()
    other = save(tmp_path / "other", *form(npz, x=first, shape=NARROW)[:-1])
    assert "--layout" in train(data=other, layout="ncwh", status=2, **BRIEF).result.error
    assert_identical(train(data=other, layout="nchw", **BRIEF).weights, canonical(NARROW).weights)


@pytest.mark.parametrize(("name", "absent"), [("unicode", 0), ("numerals", 0), ("from-1-named", 2)])
def test_a_file_that_lacks_a_class_is_matched_to_the_model(train, covey, tmp_path, name, absent):
    *how, _ = FORMS[name]
    spell, extra = how[3], how[5]
    run = train(data=save(tmp_path / "data", *how), **BRIEF)
    images, labels = splits_of(COLOUR)["test"]
    kept = labels != absent
    npz(tmp_path / "some.npz", {"x": images[kept], "y": spell(labels[kept]), **extra})
    covey("predict", run.path, data="some.npz", out="out.h5")
    expected = -np.log(read_probabilities(tmp_path / "out.h5")[range(kept.sum()), labels[kept]])
    score = covey("eval", run.path, data="some.npz", json=True).json
    assert score["loss"] == pytest.approx(expected.mean(), rel=1e-4)


X, Y = samples(34, shape=COLOUR)


def test_images_that_are_chosen_get_their_own_labels(covey, tmp_path):
    pairs = {
        "images": "labels",
        "shuffled/images": "shuffled/labels",
        "b_images": "b_labels",
        "other/raw_pics": "other/y",
        "images_small": "labels_small",
    }
    content = {"files": np.full(len(X), "a.png")}
    for shift, (images, labels) in enumerate(pairs.items()):
        content |= {images: np.roll(X, shift, 0), labels: np.roll(Y, shift)}
    hdf5(tmp_path / "d.h5", content)
    for images, labels in pairs.items():
        covey("pack", "d.h5", images=images, out="p.h5")
        packed = read_packed(tmp_path / "p.h5")
        assert (packed["images"] == content[images]).all()
        assert list(packed["labels"]) == list(content[labels])
        assert ("files" in packed) == (images == "images")


def test_a_runs_own_data_is_read_as_in_training(train, covey, tmp_path):
    npz(tmp_path / "d.npz", {"x": X[:, :, :8], "y": Y, "other": (Y + 1) % 3})
    shutil.copy(tmp_path / "d.npz", tmp_path / "copy.npz")
    reading = {"labels": "other", "layout": "nwhc"}
    run = train(data="d.npz", **reading, **BRIEF)
    told = covey("eval", run.path, data="copy.npz", json=True, **reading)
    own = covey("eval", run.path, data="./d.npz", json=True, ranks=2)
    assert own.json == pytest.approx(told.json, rel=1e-5)
    assert covey("eval", run.path, data="copy.npz", json=True).json == told.json
    usual = covey("eval", run.path, data="copy.npz", labels="y", layout="nhwc", json=True)
    assert usual.json["loss"] != pytest.approx(told.json["loss"], rel=1e-3)


def test_a_run_keeps_the_layout_that_it_began_with(train, covey, tmp_path):
    """The first release took all canonical files as nhwc, and stored no --layout."""
    hdf5(tmp_path / "series.h5", {"images": flat(X)[:, :96].reshape(-1, 1, 16, 6), "labels": Y})
    options = BRIEF | {"data": "series.h5"}
    whole = train("whole", layout="nhwc", **options)
    stopped = train(layout="nhwc", stop_at_step=2, status=75, **options)
    with h5py.File(stopped.checkpoints[2], "r+") as file:
        settings = np.bytes_(file.attrs["settings"])
        assert b'layout = "nhwc"' in settings
        file.attrs["settings"] = np.bytes_(settings.replace(b'layout = "nhwc"', b""))
    assert_identical(train(**options).weights, whole.weights)
    scores = [covey("eval", r.path, data="series.h5", json=True).json for r in (stopped, whole)]
    assert scores[0] == scores[1]
    assert "16x6x1" in train(overwrite=True, **options).result.stdout


def test_a_virtual_data_set_needs_its_sources(covey, tmp_path):
    (tmp_path / "in").mkdir()
    hdf5(tmp_path / "in/part.h5", {"x": X[:20]})
    layout = h5py.VirtualLayout(X.shape, X.dtype)
    layout[:20] = h5py.VirtualSource("part.h5", "x", X[:20].shape)
    layout[20:] = h5py.VirtualSource(".", "/rest", X[20:].shape)
    with h5py.File(tmp_path / "in/all.h5", "w") as file:
        file["rest"], file["labels"] = X[20:], Y
        file.create_virtual_dataset("images", layout)
    assert "warning" not in covey("pack", "in/all.h5", out="p.h5").stderr
    assert (read_packed(tmp_path / "p.h5")["images"] == X).all()
    hdf5(tmp_path / "in/part.h5", {"renamed": X[:20]})
    assert "'x' in part.h5" in covey("pack", "in/all.h5", out="p.h5", status=2).error
    (tmp_path / "in/part.h5").unlink()
    assert "'x' in part.h5" in covey("pack", "in/all.h5", out="p.h5", status=2).error


def test_chunks_that_were_never_written_are_named_once_accepted(train, tmp_path):
    with h5py.File(tmp_path / "half.h5", "w") as file:
        file.create_dataset("images", X.shape, X.dtype, chunks=(1, *COLOUR))[:10] = X[:10]
        file.create_dataset("labels", Y.shape, Y.dtype, chunks=(1,))[:10] = Y[:10]
    warnings = train(data="half.h5", accept_blanks=True, **BRIEF).result.stderr
    assert all(f"({name}) were never written" in warnings for name in ("images", "labels"))
