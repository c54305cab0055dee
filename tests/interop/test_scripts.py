"""What scripts hand to `fit` trains as in their framework, or is refused in their words."""

import copy
import random

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn
from torch.nn import functional
from torch.utils.data import TensorDataset

from covey import UsageError, crossval, fit
from keras_models import keras
from scripting import (
    FULL_BATCHES,
    Formula,
    assert_same_weights,
    batch,
    classifier,
    enter,
    trained_by_pytorch,
)


@pytest.fixture(autouse=True)
def as_a_script(tmp_path, monkeypatch):
    enter(tmp_path, monkeypatch)


def plain():
    return classifier(lambda m, x: m.conv(x))


def random_step(draw, shape):
    """A function of a batch of samples with this shape."""
    axes = list(range(1, len(shape) + 1))
    order, sides = draw.sample(axes, len(axes)), draw.sample(shape, len(shape))
    along = draw.choice(axes)
    numbers = torch.rand([side if axis == along else 1 for axis, side in enumerate(shape, 1)]) + 1
    steps = [
        lambda x: x.permute(0, *order),
        lambda x: x.transpose(1, -1),
        lambda x: x.reshape(len(x), *sides),
        lambda x: x.flatten(max(1, x.ndim - 2)),
        lambda x: x.unsqueeze(along) if x.ndim < 5 else x.flatten(1, 2),
        lambda x: x * numbers,
        lambda x: (x - numbers) / 2,
        lambda x: x - x.mean(along, keepdim=True) / 2,
        lambda x: x.clamp(-1e9, 0.8) + x * x / 4,
    ]
    return draw.choice(steps)


def random_module(draw, shape):
    steps, x = [], torch.zeros(2, *shape)
    for _ in range(draw.randint(1, 4)):
        steps.append(random_step(draw, list(x.shape[1:])))
        x = steps[-1](x)
    layers = [nn.Identity(), nn.Linear(x.shape[-1], 4)]
    if x.ndim > 2:
        layers += [getattr(nn, f"Conv{x.ndim - 2}d")(x.shape[1], 2, 3, padding=1)] * 2
    layer = draw.choice(layers)
    beginning = [Formula(lambda _, x, step=step: step(x)) for step in steps]
    return nn.Sequential(
        *beginning, layer, nn.Tanh(), nn.Flatten(), nn.Linear(layer(x[:1]).numel(), 3)
    )


@pytest.mark.parametrize("seed", range(16))
def test_modules_that_begin_by_moving_values_end_with_pytorchs_weights(seed):
    draw, axes = random.Random(seed), 1 + seed // 2 % 4
    shape = [draw.randint(2, 6)] * axes if seed % 2 else draw.sample(range(1, 8), axes)
    module, (x, y) = random_module(draw, shape), batch(shape)
    expected = trained_by_pytorch(module, x, y)
    fit(module, x, y, **FULL_BATCHES)
    assert_same_weights(module, expected)


MAPS = {
    "transposed": lambda m, x: m.conv(x).transpose(2, 3),
    "without channels": lambda m, x: m.conv(x).sum(1).transpose(1, 2),
    "with the channels last": lambda m, x: m.conv(x).permute(0, 2, 3, 1),
}


@pytest.mark.parametrize("case", MAPS)
def test_a_map_meets_its_targets_as_the_module_gives_it(case):
    module, x = Formula(MAPS[case], conv=nn.Conv2d(2, 3, 3, padding=1)), torch.randn(6, 2, 5, 5)
    y = torch.randn_like(module(x))
    expected = trained_by_pytorch(module, x, y, functional.mse_loss)
    fit(module, x, y, **FULL_BATCHES)
    assert_same_weights(module, expected)


def dice(logits, masks):
    p = logits[:, 0].sigmoid()
    return 1 - ((2 * (p * masks).sum((1, 2)) + 1e-5) / ((p + masks).sum((1, 2)) + 1e-5)).mean()


def bce(logits, masks):
    counts = masks != 255
    return functional.binary_cross_entropy_with_logits(
        logits.view_as(masks)[counts], masks[counts].float()
    )


@pytest.mark.parametrize(
    ("outputs", "values", "options", "loss"),
    [
        (1, [0, 1], {"loss": "dice"}, dice),
        (1, [0, 1, 255], {"ignore_label": 255}, bce),
        (3, [0, 1], {}, bce),
    ],
)
def test_logits_for_masks_are_trained_as_they_are(outputs, values, options, loss):
    module, x = nn.Conv2d(2, outputs, 3, padding=1), torch.randn(6, 2, 7, 5)
    masks = torch.tensor(values)[torch.randint(len(values), (6, outputs, 7, 5))].squeeze(1)
    expected = trained_by_pytorch(module, x, masks, loss)
    fit(module, x, masks, **options, **FULL_BATCHES)
    assert_same_weights(module, expected)


def test_keras_takes_the_larger_value_however_far_the_other_is():
    x, y = torch.randn(8, 5), torch.randn(8, 2)
    inputs = keras.Input((5,))
    near = keras.layers.Dense(2)(inputs)
    far = keras.layers.Rescaling(1, -1e9)(near)
    model = keras.Model(inputs, keras.layers.Maximum()([far, near]))
    run = fit(model, x, y, epochs=1)
    np.testing.assert_allclose(run.predict(x), model.predict(x, verbose=0), atol=1e-5)


def test_photos_of_several_sizes_need_one(tmp_path):
    for i in range(4):
        (folder := tmp_path / "photos" / "ab"[i % 2]).mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (20 + i, 16), (60 * i, 0, 9)).save(folder / f"{i}.png")
    module = nn.Sequential(nn.Conv2d(3, 2, 7), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    layers = keras.layers.Conv2D(2, 7), keras.layers.GlobalAveragePooling2D()
    for model in (module, keras.Sequential([keras.Input((None, None, 3)), *layers])):
        with pytest.raises(UsageError, match=r"(?s)differ in size.* size="):
            fit(model, "photos")
        run = fit(model, "photos", size=12, epochs=1)
        assert "size = " in (run.out / "run.toml").read_text()


def test_scaling_outside_of_the_module_must_be_confirmed():
    module, x = nn.Linear(3, 1), torch.randn(64, 3)
    y = 1000 + 50 * x[:, 0]
    with pytest.raises(UsageError, match=r"standardize= .* accept_unscaled=True"):
        fit(module, x, y, standardize=True)
    run = fit(module, x, y, standardize=True, accept_unscaled=True, epochs=30, lr=0.3)
    np.testing.assert_allclose(run.predict(x).ravel(), y, rtol=1e-4)


def test_weights_that_would_stay_as_they_are_must_be_confirmed():
    x, y = batch()
    two_heads = Formula(lambda m, x: (m.main(x), m.aux(x)), main=plain(), aux=nn.Conv2d(2, 1, 1))
    with pytest.raises(UsageError, match=r"aux.* accept_untrained=True"):
        fit(two_heads, x, y)
    expected = trained_by_pytorch(two_heads.main, x, y)
    fit(two_heads, x, y, accept_untrained=True, **FULL_BATCHES)
    assert_same_weights(two_heads.main, expected)


MISTAKES = {
    "an operator": (
        lambda: {"model": nn.Sequential(plain(), Formula(lambda m, x: x.cummax(1)[0]))},
        "^the model: ",
    ),
    "a Dataset": (lambda: {"x": TensorDataset(*batch())}, "not a TensorDataset; or let it give"),
    "a ragged list": (lambda: {"x": [torch.zeros(3), torch.zeros(4, 1)]}, r"x\[1\] has \(4, 1\)"),
    "a loss object": (lambda: {"loss": nn.MSELoss()}, "fails on 2 samples"),
    "labels from 2": (lambda: {"y": 2 + torch.arange(9) % 3}, "but the model's outputs cover"),
    "labels from 1": (lambda: {"y": 1 + torch.arange(9) % 3}, "label 3, but the model's outputs"),
    "a label too few": (lambda: {"y": torch.arange(8) % 3}, "^y has 8 labels"),
    "two options": (lambda: {"optimizer": "adam", "nesterov": True}, 'nesterov=True .*zer="sgd"'),
    "no validation": (lambda: {"patience": 2}, "add validation= or val_fraction="),
}


@pytest.mark.parametrize("case", MISTAKES)
def test_a_mistake_is_told_in_the_callers_words(case):
    change, words = MISTAKES[case]
    x, y = batch()
    with pytest.raises(UsageError, match=f"(?s){words}") as refusal:
        fit(**{"model": plain(), "x": x, "y": y, "out": "a folder", **change()})
    assert not any(trace in str(refusal.value) for trace in ("--", "folder", ".npy", ".onnx"))


def test_the_scripts_seed_decides_order_and_dropout_but_a_run_keeps_its_own():
    module, (x, y) = nn.Sequential(nn.Dropout(0.5), plain()), batch()
    model = keras.Sequential([keras.Input((84,)), keras.layers.Dropout(0.5), keras.layers.Dense(3)])

    def trained(seed, start, **options):
        (torch.manual_seed if start is module else keras.utils.set_random_seed)(seed)
        inputs = x if start is module else x.flatten(1)
        options = {"epochs": 2, "batch_size": 4, "check": False, **options}
        return fit(copy.deepcopy(start), inputs, y, **options).fingerprint

    for start, out in ((module, "a"), (model, "b")):
        trained(1, start, out=out, epochs=1)
        assert trained(2, start, out=out) == trained(1, start) != trained(2, start)


def test_a_finished_run_is_taken_only_by_its_own_model(capsys, monkeypatch):
    start, other, (x, y) = plain(), plain(), batch()
    model, untouched = copy.deepcopy(start), copy.deepcopy(other)
    call = {"x": x, "y": y, "out": "run", "epochs": 1, "check": False}
    fit(model, **call)
    with pytest.raises(UsageError, match=r"is finished.*resume=True"):
        fit(other, **call)
    assert_same_weights(other, untouched, 0)
    for same, options in ((copy.deepcopy(model), {}), (start, {}), (other, {"resume": True})):
        fit(same, **call, **options)
        assert_same_weights(same, model, 0)

    capsys.readouterr()
    monkeypatch.setenv("COVEY_ALONE", "1")
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    for _ in ("with steps left", "requeued"):
        assert len(fit(plain(), **call | {"epochs": 2}).history) == 2
        assert "keeps its own" in capsys.readouterr().out
    monkeypatch.setenv("SLURM_JOB_ID", "8")
    fit(untouched, **call, overwrite=True)
    monkeypatch.delenv("SLURM_JOB_ID")
    with pytest.raises(UsageError, match="is finished"):
        fit(model, **call)


def test_finished_folds_are_not_taken_for_another_models():
    model, (x, y) = plain(), batch()
    call = {"x": x, "y": y, "out": "folds", "folds": 3, "epochs": 1, "check": False}
    results = crossval(model, **call)
    assert crossval(model, **call) == results
    with pytest.raises(UsageError, match="is finished"):
        crossval(plain(), **call)
    assert crossval(plain(), resume=True, **call) == results


def test_a_run_without_a_record_of_its_models_meets_no_new_refusal():
    """As earlier releases have left theirs."""

    def made():
        return classifier(lambda m, x: m.conv(x) * x.detach())

    (x, y), call = batch(), {"out": "run", "standardize": True}
    run = fit(made(), x, y, epochs=1, seed=0, check=False, accept_unscaled=True, **call)
    (run.out / "python.json").unlink()
    torch.manual_seed(1)
    for _ in ("with steps left", "finished"):
        assert len(fit(made(), x, y, epochs=2, **call).history) == 2
