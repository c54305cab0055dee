"""The frameworks' loaders give Covey the batches that they give a plain loop."""

import copy
import threading

import keras
import numpy as np
import pytest
import tensorflow as tf
import torch
import zarr
from torch import nn
from torch.utils import data

import covey

pytestmark = pytest.mark.usefixtures("script")
RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(43, 2, 6, 5)).astype(np.float32), RANDOM.integers(3, size=43)
TENSORS = data.TensorDataset(torch.tensor(X), torch.tensor(Y))
FIT = {"epochs": 3, "lr": 0.1, "ranks": 2, "check": False}


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(2, 4, 3), nn.Tanh(), nn.Flatten(), nn.Linear(48, 3))


def plain_loop(model, loader, validation=(), epochs=FIT["epochs"]):
    optimizer = torch.optim.SGD(model.parameters(), FIT["lr"])
    for _ in range(epochs):
        for x, y, *_ in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(x), y).backward()
            optimizer.step()
        list(validation)
    return model


def assert_same(model, expected):
    torch.testing.assert_close(model.state_dict(), expected.state_dict(), atol=2e-5, rtol=0)


def blended(items):
    """It mixes the samples, and drops some."""
    x, y = data.default_collate(items)
    keep = (y > 0) | (torch.arange(len(y)) == 0)
    return (x + x.mean(0))[keep], y[keep], [f"case {i}" for i in range(int(keep.sum()))]


class Growing:
    def __iter__(self):
        order = np.random.permutation(len(X)).tolist()
        return iter([order[:3], order[3:20], order[20:]])


class Stream(data.IterableDataset):
    def __iter__(self):
        return (TENSORS[i] for i in torch.randperm(len(X)))


class Locked(data.TensorDataset):
    """It cannot be pickled."""

    def __init__(self):
        super().__init__(*TENSORS.tensors)
        self.lock = threading.Lock()


LOADERS = {
    "shuffled": lambda: data.DataLoader(TENSORS, 8, True),
    "weighted": lambda: data.DataLoader(
        TENSORS, 8, sampler=data.WeightedRandomSampler(Y + 1.0, 60), drop_last=True
    ),
    "collated": lambda: data.DataLoader(TENSORS, 8, True, collate_fn=blended),
    "batch sampler": lambda: data.DataLoader(TENSORS, batch_sampler=Growing()),
    "iterable": lambda: data.DataLoader(Stream(), 8),
    "unpicklable": lambda: data.DataLoader(Locked(), 8, True),
}


@pytest.mark.parametrize("kind", LOADERS)
def test_a_seeded_script_gets_the_batches_of_its_plain_loop(kind):
    np.random.seed(1)
    expected = plain_loop(network(), LOADERS[kind]())
    np.random.seed(1)
    model = network()
    covey.fit(model, LOADERS[kind](), **{**FIT, "ranks": 2 if kind == "shuffled" else 1})
    assert_same(model, expected)


def test_the_order_goes_on_after_a_stop_and_into_the_next_call():
    train, scored = LOADERS["shuffled"](), data.DataLoader(TENSORS, 16)
    expected = plain_loop(network(), train, scored)
    first = copy.deepcopy(expected)
    plain_loop(expected, train, epochs=1)

    model, options = network(), {**FIT, "ranks": 1}
    covey.fit(model, train, validation=scored, out="run", stop_at_step=8, **options)
    torch.manual_seed(5)
    run = covey.fit(model, train, validation=scored, out="run", **options)
    assert_same(model, first)
    loss = nn.functional.cross_entropy(model(torch.tensor(X)), torch.tensor(Y)).item()
    assert run.history[-1]["val_loss"] == pytest.approx(loss, rel=1e-5)
    covey.fit(model, train, **{**options, "epochs": 1})
    assert_same(model, expected)


def test_a_loader_keeps_its_batch_size_and_its_sampler():
    with pytest.raises(covey.UsageError, match="leave batch_size=4 out"):
        covey.fit(network(), LOADERS["shuffled"](), batch_size=4)
    with pytest.raises(covey.UsageError, match="WeightedRandomSampler; give its dataset"):
        covey.crossval(network(), LOADERS["weighted"]())


def keras_network():
    keras.utils.set_random_seed(0)
    layers = [keras.Input(X.shape[1:]), keras.layers.Flatten(), keras.layers.Dense(3, "softmax")]
    model = keras.Sequential(layers)
    model.compile(keras.optimizers.SGD(0.1), "sparse_categorical_crossentropy")
    return model


class Rolling(keras.utils.PyDataset):
    def __init__(self):
        super().__init__()
        self.order = np.arange(len(X))

    def __len__(self):
        return 6

    def __getitem__(self, i):
        rows = self.order[8 * i : 8 * i + 8]
        return X[rows], Y[rows]

    def on_epoch_end(self):
        self.order = np.roll(self.order, 5)


def slices():
    return tf.data.Dataset.from_tensor_slices((X, Y))


CALLS = {
    "endless": lambda: {"x": slices().shuffle(9, 1).repeat().batch(8), "steps_per_epoch": 4},
    "filtered": lambda: {"x": slices().filter(lambda _, y: y > 0).shuffle(9, 1).batch(8)},
    "PyDataset": lambda: {"x": Rolling(), "class_weight": {0: 1.0, 1: 3.0, 2: 0.5}},
}


@pytest.mark.parametrize("kind", CALLS)
def test_keras_data_is_read_as_keras_reads_it(kind):
    common = {"epochs": 3, "validation_data": slices().repeat().batch(5), "validation_steps": 3}
    expected = keras_network()
    history = expected.fit(**CALLS[kind](), **common, verbose=0).history
    model = keras_network()
    run = covey.fit(model, **CALLS[kind](), **common, ranks=2)
    for ours, theirs in zip(model.get_weights(), expected.get_weights(), strict=True):
        assert ours == pytest.approx(theirs, abs=2e-5)
    assert run.history["val_loss"] == pytest.approx(history["val_loss"], rel=1e-4)


def test_endless_data_needs_a_length():
    with pytest.raises(covey.UsageError, match="give steps_per_epoch="):
        covey.fit(keras_network(), slices().repeat().batch(8))


def test_zarr_is_read_by_the_workers():
    images = np.moveaxis(X, 1, -1)
    stored = zarr.create_array("x.zarr", data=images, chunks=(1, 6, 5, 2))
    options = {"epochs": 1, "batch_size": 8, "layout": "nhwc", "ranks": 1}
    expected = covey.fit("mlp", images, Y, **options)
    assert covey.fit("mlp", stored, Y, workers=2, **options).fingerprint == expected.fingerprint
