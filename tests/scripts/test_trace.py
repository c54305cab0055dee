"""Traces that are written by hand, and trained by the program."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import trace_cases
from covey import safetensors
from covey import trace as t
from harness.gpu import needs_cuda_build, on_simulated_gpus
from harness.runs import assert_close, assert_identical

SAMPLE = (4, 6, 7)
IMAGES = np.random.default_rng(0).normal(size=(5, *SAMPLE)).astype(np.float32)
SGD = {"optimizer": "sgd", "lr": 1, "momentum": 0, "weight_decay": 0, "schedule": "constant"}


def drawn(*shape, seed=1):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def trained(covey, trace, out="run", images=IMAGES, **options):
    """The weights after an epoch of one batch, unless the options say otherwise."""
    trace.save(covey.cwd / "model.safetensors")
    numbers = np.arange(len(images), dtype=np.float32)
    np.savez(covey.cwd / "data.npz", x=np.moveaxis(images, 1, -1), number=numbers)
    job = {"model": "model.safetensors", "data": "data.npz", "batch_size": len(images), "epochs": 1}
    covey("train", out=out, **job | SGD | options)
    covey("export", out, out=f"{out}.safetensors")
    return safetensors.decode((covey.cwd / f"{out}.safetensors").read_bytes())


def marked_sum(y):
    """A sum in which each place has another factor."""
    is_traced = isinstance(y, t.Value)
    for axis, side in enumerate(y.shape):
        places = t.arange(y.trace, side) if is_traced else torch.arange(side)
        wave = t.activate("cos", places + axis) if is_traced else torch.cos(places + axis)
        shape = [-1 if a == axis else 1 for a in range(y.ndim)]
        y = y * ((t.reshape(wave, shape) if is_traced else wave.reshape(shape)) * 0.5 + 1)
    return t.reduce_sum(y) if is_traced else y.sum()


def trace_of_cases(cases):
    """One step leaves each case's marked sum in NAME.value, its gradient in NAME.factors, and
    the samples' places in the batch in `order`."""
    trace = t.Trace()
    x = trace.input("x", SAMPLE, "first")
    is_sample = t.one_hot(trace.input("number", (), "none", "target"), len(IMAGES))
    places = t.expand_dims(t.arange(trace, t.BATCH), 1)
    loss = -t.reduce_sum(is_sample * places * trace.weight("order", np.zeros(len(IMAGES))))
    for name, (ours, _) in cases.items():
        with trace.at(name):
            y = ours(x * trace.weight(f"{name}.factors", np.ones(SAMPLE)))
            loss += marked_sum(y) * trace.weight(f"{name}.value", np.array(1.0))
    trace.output("loss", loss, "loss")
    return trace


@pytest.mark.parametrize(
    ("group", "ranks"),
    [
        ("POINTWISE", 1),
        ("ALONG_AXES", 1),
        ("IMAGES", 1),
        ("ACROSS_SAMPLES", 1),
        ("ACROSS_SAMPLES", 3),
    ],
)
def test_values_and_gradients_are_those_of_pytorch(covey, group, ranks):
    cases = getattr(trace_cases, group)
    weights = trained(covey, trace_of_cases(cases), ranks=ranks)
    images = torch.tensor(IMAGES[weights.pop("order").argsort()])
    expected = {}
    for name, (_, theirs) in cases.items():
        factors = torch.ones(SAMPLE, requires_grad=True)
        value = marked_sum(theirs(images * factors)) + 0 * factors.sum()
        expected[f"{name}.value"] = 1 - value.detach().numpy()
        expected[f"{name}.factors"] = 1 - torch.autograd.grad(value, factors)[0].numpy()
    assert_close(weights, expected)


def small_net(trace, x, running=False):
    y = t.convolution(x, trace.weight("conv.weight", drawn(3, 4, 3, 3), trained=not running))
    norm = [trace.weight(f"norm.{name}", np.ones(3)) for name in ("weight", "bias", "mean", "var")]
    y = t.reduce_mean(t.activate("relu", t.batch_norm(y, *norm, running=running)), (2, 3))
    return t.matmul(y, trace.weight("head/kernel", drawn(3, 2)))


@pytest.mark.parametrize("running", [False, True])
def test_joined_batches_share_a_norm_and_weights_keep_their_names_and_shapes(covey, running):
    trace = t.Trace()
    x = trace.input("x", SAMPLE, "first")
    trace.output(
        "loss", t.reduce_mean(small_net(trace, t.concat([x, x * x]), running) ** 2), "loss"
    )
    own = {name: torch.tensor(array, dtype=torch.float32) for name, array in trace.arrays.items()}
    names = ["norm.weight", "norm.bias", "head/kernel", *["conv.weight"] * (not running)]
    optimizer = torch.optim.SGD([own[name].requires_grad_() for name in names], lr=1)
    y = F.conv2d(torch.tensor(np.concatenate([IMAGES, IMAGES**2])), own["conv.weight"])
    y = F.batch_norm(y, *(own[f"norm.{n}"] for n in ("mean", "var", "weight", "bias")), not running)
    (y.relu().mean((2, 3)) @ own["head/kernel"]).square().mean().backward()
    optimizer.step()
    assert_close(trained(covey, trace, ranks=2), {n: w.detach().numpy() for n, w in own.items()})


def spectral_trace(layer):
    trace = t.Trace()
    x = trace.input("x", SAMPLE, "first")
    own = {name: array.numpy() for name, array in layer.state_dict().items()}
    weight = trace.weight("weight_orig", own["weight_orig"])
    u, v = (trace.weight(name, own[name], trained=False) for name in ("weight_u", "weight_v"))
    matrix = t.flatten(weight, 1)
    new_v = t.matmul(u, t.stop_gradient(matrix))
    new_v /= t.vector_norm(new_v)
    new_u = t.matmul(t.stop_gradient(matrix), new_v)
    new_u /= t.vector_norm(new_u)
    trace.write(u, new_u)
    trace.write(v, new_v)
    y = t.convolution(x, weight / t.reduce_sum(new_u * t.matmul(matrix, new_v)))
    trace.output("loss", t.reduce_mean(y * y), "loss")
    return trace


def test_a_step_writes_states_which_a_stopped_run_keeps(covey):
    layer = torch.nn.utils.spectral_norm(torch.nn.Conv2d(4, 3, 2, bias=False))
    trace, job = spectral_trace(layer), {"epochs": 3, "lr": 0.1, "exact": True}
    whole = trained(covey, trace, **job)
    again = {"model": "model.safetensors", "data": "data.npz", "batch_size": len(IMAGES)}
    covey("train", out="stopped", stop_at_step=1, status=75, **again | SGD | job)
    assert_identical(trained(covey, trace, out="stopped", ranks=2, **job), whole)
    optimizer = torch.optim.SGD(layer.parameters(), lr=0.1)
    for _ in range(3):
        optimizer.zero_grad()
        layer(torch.tensor(IMAGES)).square().mean().backward()
        optimizer.step()
    assert_close(whole, {name: array.numpy() for name, array in layer.state_dict().items()})


def test_chance_is_the_same_on_any_ranks(covey):
    trace = t.Trace()
    x = t.reshape(trace.input("x", SAMPLE, "first") * 0 + 1, (t.BATCH, *SAMPLE))
    order = t.permutation(trace, t.BATCH)
    values = {
        "channels": t.dropout(x, 0.5, (2, 3)),
        "paths": t.dropout(x, 0.5, (1, 2, 3)),
        "coins": t.bernoulli(x * 0.25),
        "normal": t.random_like(x, "normal"),
        "once": x * t.random(trace, ()),
        "order": t.reshape(t.one_hot(order, 168), x.shape),
    }
    means = [value * trace.weight(name, np.zeros(SAMPLE)) for name, value in values.items()]
    trace.output("loss", -t.reduce_sum(t.reduce_mean(t.stack(means, 1), 0)), "loss")
    images = np.zeros((168, *SAMPLE), np.float32)
    found = trained(covey, trace, images=images)
    assert_close(trained(covey, trace, images=images, out="three", ranks=3), found)
    assert [len(np.unique(found[name])) for name in ("paths", "once")] == [1, 1]
    assert np.ptp(found["channels"], axis=(1, 2)).max() == 0 < np.ptp(found["channels"])
    assert found["channels"].mean() == pytest.approx(1, abs=0.15)
    assert found["coins"].mean() == pytest.approx(0.25, abs=0.02)
    assert found["normal"].std() == pytest.approx(168**-0.5, rel=0.2)
    assert found["order"] == pytest.approx(1 / 168)


def test_a_mean_over_the_batch_can_be_taken_in_portions(covey):
    trace = t.Trace()
    y = trace.input("x", SAMPLE, "first") * trace.weight("w", drawn(*SAMPLE))
    trace.output("loss", t.reduce_mean(y * y) + t.reduce_sum(abs(y)) / t.BATCH * 0.1, "loss")
    assert_close(trained(covey, trace, out="parts", accumulate=2), trained(covey, trace))


def summary(covey, trace, sides, **options):
    trace.save(covey.cwd / "model.safetensors")
    np.savez(covey.cwd / "data.npz", x=drawn(4, *sides, 4), y=np.arange(4) % 2)
    return covey("summary", model="model.safetensors", data="data.npz", **options)


@pytest.mark.parametrize(
    ("any_size", "change", "fits"),
    [
        (True, lambda x: t.resize(t.max_pool(x, 2), like=x) + x, True),
        (True, lambda x: x * t.one_hot(t.argmax(x, 1), 4, 1), True),
        (True, lambda x: t.cumsum(x, 2), False),
        (True, lambda x: t.adaptive_avg_pool(x, (6, 7)), False),
        (False, lambda x: x, False),
    ],
)
def test_other_sizes_are_refused_where_one_is_built_in(covey, any_size, change, fits):
    trace = t.Trace(any_size)
    trace.output("output", t.softmax(small_net(trace, change(trace.input("x", SAMPLE, "first")))))
    result = summary(covey, trace, (9, 10), status=0 if fits else 2)
    assert "softmax" not in result.output if fits else "built in" in result.error


def test_all_failing_calls_are_named_with_their_lines(covey):
    trace = t.Trace()
    x = trace.input("x", SAMPLE, "first")
    with trace.at("first", "net.py:3"):
        x = t.activate("wobble", x)
    with trace.at("second", "net.py:8"):
        x = t.pad(x, [(0, 0), (1, 1), (0, 0), (0, 0)], "mirror")
    trace.output("output", x, channels="first")
    error = summary(covey, trace, (6, 7), status=2).error
    assert all(words in error for words in ("wobble", "net.py:3", "mirror", "net.py:8"))


@needs_cuda_build
def test_a_precision_that_would_round_indices_is_refused(tmp_path):
    trace = t.Trace()
    y = t.flatten(t.tile(trace.input("x", SAMPLE, "first"), (2, 1, 1)), 1)
    trace.output("loss", t.argmax(y, 1) * trace.weight("w", np.ones(1)), "loss")
    with pytest.raises(AssertionError, match="counts to 336"):
        trained(on_simulated_gpus(tmp_path, 1), trace, device="cuda", precision="bf16")
