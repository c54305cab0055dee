"""Before step 1, `fit` refuses what Covey would compute otherwise, and nothing else."""

import copy
import pickle
import random

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from covey import UsageError, crossval, fit
from keras_models import keras
from known_networks import checked
from scripting import (
    FULL_BATCHES,
    Formula,
    assert_same_weights,
    batch,
    classifier,
    enter,
    trained_by_pytorch,
)

GENERATOR = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def as_a_script(tmp_path, monkeypatch):
    enter(tmp_path, monkeypatch)


class Damped(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.clone()

    @staticmethod
    def backward(context, gradient):
        return 0.99 * gradient


class Untraced(nn.Module):
    def forward(self, x):
        return x if torch.compiler.is_exporting() else 1.002 * x


def renormed(m, x):
    m.conv.weight.data = m.conv.weight.data.renorm(2, 0, 100)  # which changes nothing yet
    return m.conv(x)


def clipped(m, x):
    m.conv.weight.data.clamp_(-100, 100)
    return m.conv(x)


def warming_up(m, x):
    m.calls += 1
    return m.conv(x) if m.calls < 1000 else x


def periodic(m, x):
    m.calls += 1
    return m.conv(x) if m.calls % 10 else x


def counting_in_a_dictionary(m, x):
    m.state["calls"] += 1
    return m.conv(x) if m.state["calls"] < 1000 else x


def counting_in_a_list(m, x):
    m.seen.append(len(x))
    return m.conv(x) if len(m.seen) < 1000 else x


def clipped_once_large(m, x):
    if m.conv.weight.abs().max() > 5:
        m.conv.weight.data.clamp_(-5, 5)
    return m.conv(x)


def clipped_by_numpy(m, x):
    weight = m.conv.weight.detach().numpy()
    weight.clip(-5, 5, out=weight)
    return m.conv(x)


def forgetful(m, x):
    m.norm.running_mean.zero_()
    return m.norm(m.conv(x))


def clipping_its_slope(m, x):
    y = m.conv(x)
    if y.requires_grad:
        y.register_hook(lambda gradient: gradient.clamp(-50, 50))
    return y


def hooked(hook, register="register_hook"):
    def make():
        module = classifier(lambda m, x: m.conv(x))
        getattr(module.conv.weight, register)(hook)
        return module

    return make


def damp(parameter):
    parameter.grad *= 0.5


def behind_a_zero():
    gate = nn.Parameter(torch.zeros(3, 1, 1))
    return classifier(lambda m, x: x + m.gate * Damped.apply(m.conv(x)), gate=gate)


def of(middle, **parts):
    return lambda: classifier(middle, **parts)


PLANTED = {
    "own backward": (of(lambda m, x: Damped.apply(m.conv(x))), r"conv\.\w+ .*Function Damped"),
    "behind a zero": (behind_a_zero, "Function Damped"),
    "gradient hook": (hooked(lambda g: g * (g > 0)), r"the hook on conv\.weight"),
    "idle clipping": (hooked(lambda g: g.clamp(-50, 50)), r"bounds .* hook on conv\.weight"),
    "idle clipping of a slope": (of(clipping_its_slope), "bounds .* hook in line"),
    "late hook": (hooked(damp, "register_post_accumulate_grad_hook"), r"hook on conv\.weight"),
    "large weights": (of(clipped_once_large), r"changes its own weights, conv\.weight"),
    "weights in NumPy": (of(clipped_by_numpy), r"changes its own weights, conv\.weight"),
    "statistics": (of(forgetful, norm=nn.BatchNorm2d(3)), r"weights, norm\.running_mean"),
    "idle branch": (of(lambda m, x: m.conv(x.clamp(max=9) if x.max() > 9 else x)), "branches on"),
    "a range": (of(lambda m, x: m.conv(x / 9 if 9 < x.max().item() < 99 else x)), "branches on"),
    "every tenth call": (of(periodic, calls=0), r"depends on Formula\.calls"),
    "counter in a tensor": (of(warming_up, calls=torch.zeros(())), r"depends on Formula\.calls"),
    "counter in a dictionary": (
        of(counting_in_a_dictionary, state={"calls": 0}),
        r"Formula\.state",
    ),
    "growing list": (of(counting_in_a_list, seen=[]), r"depends on Formula\.seen"),
    "new weights": (of(renormed), r"changes its own weights, conv\.weight"),
    "weights in place": (of(clipped), r"changes its own weights, conv\.weight, in line"),
    "branch": (of(lambda m, x: m.conv(x / 9 if x.max() > 1e3 else x)), "branches on .* line"),
    "number": (of(lambda m, x: m.conv(x) / max(1e-3 * x.max().item(), 1)), "branches on"),
    "torch's coin": (of(lambda m, x: x if torch.rand(()) < 1e-6 else m.conv(x)), "branches on"),
    "Python's coin": (of(lambda m, x: x if random.random() < 1e-6 else m.conv(x)), "Python's ran"),
    "NumPy's coin": (of(lambda m, x: x if GENERATOR.random() < 1e-6 else m.conv(x)), "NumPy's ran"),
    "a new coin": (
        of(lambda m, x: x if np.random.default_rng().random() < 1e-6 else m.conv(x)),
        "random",
    ),
    "NumPy's sums": (of(lambda m, x: m.conv(x) + x.detach().numpy().sum()), "in Python"),
    "counter": (of(warming_up, calls=0), r"depends on Formula\.calls"),
    "untraced": (of(lambda m, x: m.conv(m.odd(x)), odd=Untraced()), r"layer odd \(Untraced\)"),
}


@pytest.mark.parametrize("case", PLANTED)
def test_a_difference_is_refused_with_its_place_and_cause(case, tmp_path):
    make, cause = PLANTED[case]
    module, (x, y) = make(), batch()

    def traces():
        generators = random.getstate(), np.random.get_state(), GENERATOR.bit_generator.state
        tensors = [*module.state_dict().values(), torch.get_rng_state()]
        return pickle.dumps([generators, [tensor.numpy() for tensor in tensors]])

    before = traces()
    with pytest.raises(UsageError, match=f"{cause}.*check=False"):
        fit(module, x, y, out="run", **FULL_BATCHES)
    assert traces() == before
    assert not list(tmp_path.iterdir())


def test_folds_and_files_are_checked_too_unless_that_is_declined(capsys):
    module, (x, y) = PLANTED["own backward"][0](), batch()
    np.savez("data.npz", x=x, y=y)
    with pytest.raises(UsageError, match="Damped"):
        crossval(module, "data.npz", layout="nchw", folds=3, **FULL_BATCHES)
    assert len(fit(module, x, y, check=False, **FULL_BATCHES).history) == FULL_BATCHES["epochs"]
    assert "check " not in capsys.readouterr().out


def test_a_module_that_treats_bytes_otherwise_than_floats_is_refused():
    def taking(convert):
        stem = Formula(lambda m, x: convert(x))
        return nn.Sequential(stem, classifier(lambda m, x: m.conv(x)))

    x, y = batch()
    x = (x.sigmoid() * 255).byte()
    with pytest.raises(UsageError, match="scales uint8, but not"):
        fit(taking(lambda x: x / 255 if x.dtype == torch.uint8 else x), x, y, **FULL_BATCHES)
    module = taking(lambda x: (x - 128) / 128)  # which is meant for floats, as bytes wrap around
    expected = trained_by_pytorch(module, x.float(), y)
    fit(module, x, y, **FULL_BATCHES)
    assert_same_weights(module, expected)


def watchful(m, x):
    assert x.isfinite().all()
    m.largest, m.calls = x.max().item(), m.calls + 1
    if x.isnan().any():
        x = x.nan_to_num()
    return m.conv(x) if m.uses_conv else x


def twice():
    module = classifier(lambda m, x: m.again(m.conv(x).relu()))
    module.again = module.conv
    return module


HARMLESS = {
    "looks": of(watchful, calls=0, uses_conv=nn.Buffer(torch.tensor(True))),
    "a shared layer": twice,
    "a hook that only looks": hooked(lambda gradient: None),
    "a far bound": of(lambda m, x: m.conv(x).clamp(min=-1e9)),
    "far bounds": of(
        lambda m, x: torch.maximum(m.conv(x), x - 1e9).clamp(-0.2, 1e9).minimum(x + 1e8)
    ),
    "a squared parameter": of(
        lambda m, x: m.conv(x) * (m.scale * m.scale), scale=nn.Parameter(torch.ones(3, 1, 1))
    ),
    "a trained bound": of(
        lambda m, x: m.conv(x).maximum(m.low), low=nn.Parameter(torch.zeros(3, 1, 1))
    ),
}


@pytest.mark.parametrize("case", HARMLESS)
def test_a_right_module_passes_and_trains_as_in_pytorch(case, capsys):
    module, (x, y) = copy.deepcopy(HARMLESS[case]()), batch()
    expected = trained_by_pytorch(module, x, y)
    fit(module, x, y, **FULL_BATCHES)
    assert_same_weights(module, expected)
    assert "check   passed" in capsys.readouterr().out


def dropped_paths(m, x):
    if m.training:
        kept = (torch.rand(len(x), 1, 1, 1) + 0.8).floor()
        x = x + m.conv(x) / 0.8 * kept * x.new_empty(len(x), 1, 1, 1).bernoulli_(0.5) / 0.5
        return functional.dropout(x, 0.3)
    return functional.dropout(x + m.conv(x), 0.3)


@pytest.mark.parametrize("ending", [nn.Identity(), nn.Softmax(1), nn.LogSoftmax(1)], ids=str)
def test_chance_and_saturated_outputs_are_no_difference(ending, capsys):
    module, (x, y) = nn.Sequential(classifier(dropped_paths), ending), batch()
    module[0].head.weight.data *= 1000
    fit(module, x, y, label_smoothing=0.1, class_weights=[1, 2, 3], augment="flip", epochs=1)
    assert "check   passed" in capsys.readouterr().out


@pytest.mark.parametrize("loss", ["dice+cross-entropy", "huber", "l1"])
def test_patches_are_traced_and_checked_at_their_size(loss):
    def formula(m, x):
        coarse = functional.adaptive_avg_pool2d(x, 2)
        return m.conv(x * functional.interpolate(coarse, size=x.shape[2:]))

    module, x = Formula(formula, conv=nn.Conv2d(2, 3, 1)), torch.randn(6, 2, 16, 24)
    y = torch.randint(3, (6, 16, 24)) if "dice" in loss else torch.randn(6, 3, 16, 24)
    run = fit(module, x, y, patch=(8, 4), loss=loss, epochs=1)
    patches, outputs = x[..., :8, :4], module(x[..., :8, :4]).detach()
    expected = outputs.argmax(1) if "dice" in loss else outputs
    np.testing.assert_allclose(run.predict(patches), expected, atol=1e-5)


def keras_classifier():
    layers = keras.layers
    inner = keras.Sequential([layers.DepthwiseConv2D(3), layers.BatchNormalization()], name="inner")
    middle = [layers.SpatialDropout2D(0.2), layers.Conv2D(4, 1, name="mix"), layers.Flatten()]
    head = layers.Dense(3, "softmax", kernel_regularizer="l2")
    model = keras.Sequential([keras.Input((7, 6, 2)), inner, *middle, layers.Dropout(0.5), head])
    model.compile("sgd", "sparse_categorical_crossentropy", loss_weights=[0.1])
    return model


def test_chance_sharing_and_channels_first_pass_the_check(capsys):
    layers, first = keras.layers, {"data_format": "channels_first"}
    inputs, conv = keras.Input((2, 7, 6)), layers.Conv2D(2, 3, padding="same", **first)
    x = layers.RandomRotation(0.2, **first)(layers.Resizing(6, 4, **first)(inputs))
    x = keras.Sequential([layers.AlphaDropout(0.2), conv])(conv(layers.GaussianNoise(0.5)(x)))
    x = layers.Dropout(0.5, noise_shape=(None, 6, 1))(layers.Reshape((6, 8))(x))
    x = layers.Attention(dropout=0.3)([layers.MultiHeadAttention(2, 3, dropout=0.2)(x, x), x])
    model = keras.Model(inputs, keras.ops.softmax(layers.Dense(3)(layers.Flatten()(x))))
    model.compile("sgd", "sparse_categorical_crossentropy")
    fit(model, *(tensor.numpy() for tensor in batch((2, 7, 6))), epochs=1)
    assert "check   passed" in capsys.readouterr().out


def test_a_keras_model_is_checked_as_the_object_computes(capsys):
    x, y = (tensor.numpy() for tensor in batch((7, 6, 2)))
    model = keras_classifier()
    model.layers[-1].kernel.assign(1000 * model.layers[-1].kernel)
    fit(model, x, y, class_weights=[1, 2, 3], epochs=1)
    assert "check   passed" in capsys.readouterr().out

    model = keras_classifier()
    before = pickle.dumps([variable.numpy() for variable in model.variables])
    mix = model.get_layer("mix")
    mix.convolution_op = lambda x, kernel: 1.002 * type(mix).convolution_op(mix, x, kernel)
    with pytest.raises(UsageError, match=r"layer mix \(Conv2D\)"):
        fit(model, x, y)
    assert pickle.dumps([variable.numpy() for variable in model.variables]) == before

    model = keras_classifier()
    model.compute_loss = lambda *given: 2 * type(model).compute_loss(model, *given)
    with pytest.raises(UsageError, match="the loss that it was compiled with"):
        fit(model, x, y)


LATE_SETTINGS = {
    "layer": (lambda m, mix: mix, "kernel_regularizer", keras.regularizers.L2()),
    "weight": (lambda m, mix: mix.kernel, "regularizer", keras.regularizers.L2()),
    "constraint": (lambda m, mix: mix.bias, "constraint", keras.constraints.NonNeg()),
    "step": (lambda m, mix: m, "train_step", lambda data: {}),
}


@pytest.mark.parametrize("case", LATE_SETTINGS)
def test_what_keras_would_train_by_but_not_save_is_refused(case):
    holder, name, value = LATE_SETTINGS[case]
    model = keras_classifier()
    setattr(holder(model, model.get_layer("mix")), name, value)
    with pytest.raises(UsageError, match=name):
        fit(model, *(tensor.numpy() for tensor in batch((7, 6, 2))))


@pytest.mark.parametrize("name", ["mobilenet_v2", "efficientnet_b0"])
def test_known_networks_pass_though_rounding_moves_their_gradients(name, tmp_path):
    assert "passed" in checked(name, 32, tmp_path)
