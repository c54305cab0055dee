"""However the same samples are stored, they train the same model."""

import numpy as np
import pytest

from harness.data import Samples, standard_splits, write_hdf5, write_idx
from harness.runs import assert_close, assert_identical


@pytest.mark.parametrize("compressed", [False, True], ids=["plain", "gzip"])
def test_an_idx_folder(train, baseline, tmp_path, compressed):
    run = train(data=write_idx(tmp_path / "idx", standard_splits(), compressed=compressed))
    assert_identical(run.weights, baseline.weights)
    assert run.series("epoch", "val_loss") == baseline.series("epoch", "val_loss")


@pytest.mark.parametrize(
    "storage",
    [{"chunks": (5, 3, 10, 1)}, {"compression": "gzip", "shuffle": True}],
    ids=["chunked", "compressed"],
)
def test_hdf5_that_cannot_be_mapped(train, baseline, tmp_path, storage):
    data = write_hdf5(tmp_path / "data.h5", standard_splits(), **storage)
    assert_close(train(data=data, ranks=2).weights, baseline.weights)


def test_samples_at_the_root(train, baseline, tmp_path):
    data = write_hdf5(tmp_path / "data.h5", standard_splits()["train"])
    assert_identical(train(data=data).weights, baseline.weights)


@pytest.mark.parametrize(
    ("dtype", "white"),
    [("uint16", 65535), (">u2", 65535), ("int32", 255), ("float32", 1), ("float64", 1)],
)
def test_pixel_types(train, baseline, tmp_path, dtype, white):
    splits = {
        name: Samples((images * float(white) / 255).astype(dtype), labels)
        for name, (images, labels) in standard_splits().items()
    }
    assert_close(train(data=write_hdf5(tmp_path / "data.h5", splits)).weights, baseline.weights)


@pytest.mark.parametrize(("values", "dtype"), [([3, 7, 10], "uint8"), ([-1, 0, 1000], "int32")])
def test_classes_are_the_labels_sorted_as_numbers(train, baseline, tmp_path, values, dtype):
    own = np.array(values, dtype)
    splits = {name: Samples(x, own[y]) for name, (x, y) in standard_splits().items()}
    assert_identical(train(data=write_hdf5(tmp_path / "data.h5", splits)).weights, baseline.weights)


def test_a_label_seen_only_in_the_test_split_is_a_class(train, tmp_path):
    splits = standard_splits()
    splits["test"].labels[0] = 9
    run = train(data=write_hdf5(tmp_path / "data.h5", splits), epochs=1)
    assert run.weights["dense2.bias"].shape == (4,)


def test_class_names_give_the_class_count(train, tmp_path):
    data = write_hdf5(tmp_path / "data.h5", standard_splits(), class_names=list("abcde"))
    assert train(data=data, epochs=1).weights["dense2.bias"].shape == (5,)
