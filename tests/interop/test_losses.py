"""Each loss and optimiser trains, curves and exports as PyTorch's does."""

from functools import partial

import numpy as np
import pytest
import torch
from sklearn.utils.class_weight import compute_class_weight
from torch import nn
from torch.nn import functional

from twin import RATE, SAMPLES, Network, Twin, channels_first, noise

SHAPES = {1: (70, 2), 2: (9, 10, 2), 3: (4, 5, 6, 2)}  # each is more than one run of pixels
in_each_dimension = pytest.mark.parametrize("axes", SHAPES, ids=["series", "image", "volume"])
WEIGHTS = torch.tensor([0.5, 2, 1.25], dtype=torch.float64)


def twin(axes, outputs, targets, loss, /, *, per_pixel=False, **options):
    """A convolution, and a head for the whole sample or for each pixel."""
    convolution = getattr(nn, f"Conv{axes}d")
    first = '{ type = "conv", filters = 3, kernel = 3, padding = 1, activation = "tanh" }'
    if per_pixel:
        layers = '{ type = "conv", name = "head", filters = "outputs", kernel = 1 }'
        head = convolution(3, outputs, 1)
    else:
        layers = (
            '{ type = "global_avg_pool" }, { type = "dense", name = "head", units = "outputs" }'
        )
        head = nn.Linear(3, outputs)

    def forward(n, x):
        features = n.conv1(x).tanh()
        return n.head(features if per_pixel else features.flatten(2).mean(2))

    model = f"layers = [{first}, {layers}]\n[input]\nshape = {list(SHAPES[axes])}"
    network = Network(forward, conv1=convolution(2, 3, 3, padding=1), head=head)
    return Twin(model, network, noise(*SHAPES[axes]), targets, loss, options)


def labels(count, *shape):
    return np.random.default_rng(count).integers(count, size=(SAMPLES, *shape))


def dice(logits, masks):
    kept = (masks != 9).unsqueeze(1).flatten(2)
    p = logits.softmax(1).flatten(2) * kept
    t = functional.one_hot(masks % 3, 3).movedim(-1, 1).flatten(2) * kept
    return 1 - ((2 * (p * t).sum(2) + 1e-5) / ((p + t).sum(2) + 1e-5)).mean()


def binary(logits, targets, **options):
    return functional.binary_cross_entropy_with_logits(
        logits, targets.double().view_as(logits), **options
    )


@in_each_dimension
@pytest.mark.parametrize("per_pixel", [False, True], ids=["rows", "maps"])
@pytest.mark.parametrize("name", ["mse", "l1", "huber"])
def test_values(covey, axes, per_pixel, name):
    targets = 2 * noise(*(SHAPES[axes][:-1] if per_pixel else ()), 3)

    def loss(outputs, values):
        return getattr(functional, f"{name}_loss")(outputs, values.double().movedim(-1, 1))

    twin(axes, 3, targets, loss, per_pixel=per_pixel, loss=name).check(covey)


@in_each_dimension
def test_many_labels(covey, axes):
    twin(axes, 4, labels(2, 4), binary).check(covey)


@in_each_dimension
@pytest.mark.parametrize("per_pixel", [False, True], ids=["classes", "masks"])
def test_two_classes_from_one_output(covey, axes, per_pixel):
    targets = labels(2, *(SHAPES[axes][:-1] if per_pixel else ()))
    twin(axes, 1, targets, binary, per_pixel=per_pixel, loss="bce").check(covey)


@in_each_dimension
@pytest.mark.parametrize("name", ["cross-entropy", "dice", "dice+cross-entropy"])
def test_masks_with_ignored_pixels(covey, axes, name):
    masks = labels(4, *SHAPES[axes][:-1])
    masks[masks == 3] = 9
    weighs = name != "dice"

    def loss(logits, masks):
        entropy = functional.cross_entropy(logits, masks, WEIGHTS, ignore_index=9)
        return weighs * entropy + ("dice" in name) * dice(logits, masks)

    options = {"loss": name, "ignore_label": 9, "class_weights": "0.5,2,1.25" if weighs else None}
    twin(axes, 3, masks, loss, per_pixel=True, **options).check(covey)


def dice_of_sigmoids(logits, masks):
    kept = masks != 9
    p, t = (logits.sigmoid() * kept).flatten(2), (masks * kept).flatten(2)
    return 1 - ((2 * (p * t).sum(2) + 1e-5) / ((p + t).sum(2) + 1e-5)).mean()


@pytest.mark.parametrize("outputs", [1, 3], ids=["one-logit", "overlapping"])
@pytest.mark.parametrize("name", [None, "dice", "dice+cross-entropy"])
def test_masks_with_a_sigmoid_for_each_output(covey, outputs, name):
    masks = labels(3, *SHAPES[2][:-1], outputs)
    masks[masks == 2] = 9

    def loss(logits, masks):
        masks = masks.movedim(-1, 1)
        entropy = binary(logits[masks != 9], masks[masks != 9])
        return 0.5 * ((name != "dice") * entropy + bool(name) * dice_of_sigmoids(logits, masks))

    options = {"loss": name, "ignore_label": 9, "loss_weights": 0.5}
    pair = twin(2, outputs, masks, loss, per_pixel=True, **options)
    pair.model = pair.model.replace('"outputs"', str(outputs))
    pair.check(covey)


@pytest.mark.parametrize(("outputs", "name"), [(1, "bce"), (2, "dice+cross-entropy")])
def test_fractional_masks(covey, outputs, name):
    def loss(logits, masks):
        masks = masks.movedim(-1, 1)
        return binary(logits, masks) + ("dice" in name) * dice_of_sigmoids(logits, masks)

    masks = labels(11, *SHAPES[2][:-1], outputs) / 10
    twin(2, outputs, masks, loss, per_pixel=True, loss=name).check(covey)


def test_fractional_labels(covey):
    twin(2, 4, labels(11, 4) / 10, binary, loss="bce").check_training(covey)


def test_maps_of_probabilities(covey):
    shares = np.random.default_rng(0).dirichlet(np.ones(3), (SAMPLES, SHAPES[1][0]))
    shares[:, 60:] = -1

    def loss(logits, shares):
        return functional.cross_entropy(logits[..., :60], shares.movedim(-1, 1)[..., :60])

    twin(1, 3, shares, loss, per_pixel=True, loss="cross-entropy", ignore_label=-1).check(covey)
    covey("predict", "run-1", data="data.h5", out="classes.npy")
    right = np.load(covey.cwd / "classes.npy") == shares.argmax(-1)
    scores = covey("eval", "run-1", data="data.h5", json=True).json
    assert scores["accuracy"] == pytest.approx(right[:, :60].mean())


def check_weighted(covey, pair, *shape):
    """A quarter of the weights are zero."""
    pair.weights = 0.7 * labels(4, *shape)
    pair.options["sample_weights"] = "trust"
    pair.check_training(covey)
    pair.check_hessian(covey)
    expected = pair.loss(pair.loaded(covey)(channels_first(pair.inputs)), *pair.given())
    scores = covey("eval", "run-1", data="data.h5", json=True, ranks=2).json
    assert scores["loss"] == pytest.approx(expected.item(), rel=1e-5)
    covey("predict", "run-1", data="data.h5", out="predicted.npy")
    return scores, np.load(covey.cwd / "predicted.npy"), pair.weights > 0


def test_weights_of_samples_and_of_classes(covey):
    def loss(logits, classes, weights):
        terms = functional.cross_entropy(logits, classes, WEIGHTS, reduction="none")
        return (weights * terms).sum() / WEIGHTS[classes].sum()

    classes = np.arange(SAMPLES) % 3
    pair = twin(2, 3, classes, loss, class_weights="0.5,2,1.25", accumulate=2)
    scores, predicted, counts = check_weighted(covey, pair)
    assert scores["accuracy"] == pytest.approx((predicted.argmax(1) == classes)[counts].mean())


def test_weights_of_the_pixels_of_values(covey):
    def loss(outputs, values, weights):
        return (weights[..., None] * (outputs.movedim(1, -1) - values) ** 2).mean()

    values = noise(*SHAPES[2][:-1], 3)
    pair = twin(2, 3, values, loss, per_pixel=True)
    scores, predicted, counts = check_weighted(covey, pair, *SHAPES[2][:-1])
    assert scores["mae"] == pytest.approx(np.abs(predicted - values)[counts].mean())


@pytest.mark.parametrize("shape", [(), SHAPES[2][:-1]], ids=["samples", "pixels"])
def test_weights_in_the_dice_loss(covey, shape):
    def loss(logits, masks, weights):
        w = weights.view(len(masks), 1, -1)
        of_pixels, of_samples = (w, 1) if shape else (1, w[..., 0])
        p, t = logits.softmax(1).flatten(2), functional.one_hot(masks, 3).movedim(-1, 1).flatten(2)
        dice = (2 * (of_pixels * p * t).sum(2) + 1e-5) / ((of_pixels * (p + t)).sum(2) + 1e-5)
        return (of_samples * (1 - dice)).mean() - (w * t * p.log()).sum(1).mean()

    masks = labels(3, *SHAPES[2][:-1])
    pair = twin(2, 3, masks, loss, per_pixel=True, loss="dice+cross-entropy")
    scores, predicted, counts = check_weighted(covey, pair, *shape)
    assert scores["accuracy"] == pytest.approx((predicted == masks)[counts].mean())


def test_the_weight_of_a_batch_is_that_of_all_its_parts(covey):
    targets = np.array([0, 1, -1, 2, -1, -1, 1, 1, 2, -1])
    loss = partial(functional.cross_entropy, weight=WEIGHTS, ignore_index=-1, label_smoothing=0.1)
    options = {"class_weights": "0.5,2,1.25", "ignore_label": -1, "label_smoothing": 0.1}
    twin(2, 3, targets, loss, accumulate=2, **options).check_training(covey)


def test_balanced_weights_are_scikit_learns(covey):
    targets = np.array([0, 1, 0, 2, 0, 0, 1, 0, 1, 0])
    weights = compute_class_weight("balanced", classes=np.arange(3), y=targets)
    loss = partial(functional.cross_entropy, weight=torch.from_numpy(weights))
    twin(2, 3, targets, loss, class_weights="balanced").check(covey)


def test_the_weights_of_many_labels_are_for_their_ones(covey):
    loss = partial(binary, pos_weight=WEIGHTS)
    twin(2, 3, labels(2, 3), loss, class_weights="0.5,2,1.25").check(covey)


def test_soft_labels(covey):
    shares = np.random.default_rng(0).dirichlet(np.ones(3), SAMPLES)
    twin(2, 3, shares, functional.cross_entropy, loss="cross-entropy").check(covey)


def test_standardized_inputs_and_values(covey):
    values = 1000 + 50 * noise(3).astype(np.float64)
    mean, deviation = torch.from_numpy(values.mean(0)), torch.from_numpy(values.std(0))

    def loss(outputs, targets):
        return functional.mse_loss(outputs / deviation, targets / deviation)

    pair = twin(2, 3, values, loss, standardize=True)
    pair.inputs = 200 + pair.inputs * np.float32([30, 70])
    shift, scale = (
        torch.from_numpy(f(pair.inputs.astype(np.float64), (0, 1, 2)))[:, None, None]
        for f in (np.mean, np.std)
    )
    plain = pair.network.function
    pair.network.function = lambda n, x: plain(n, (x - shift) / scale) * deviation + mean
    pair.check(covey)


@in_each_dimension
def test_each_sample_standardized_by_itself(covey, axes):
    pair = twin(axes, 3, np.arange(SAMPLES) % 3, functional.cross_entropy)
    pair.options = {"standardize=sample": True}
    pair.inputs = (pair.inputs.T * np.arange(1, 11, dtype=np.float32)).T + 5
    plain = pair.network.function
    pair.network.function = lambda n, x: plain(n, functional.instance_norm(x, eps=0))
    pair.check(covey)


class Lamb(torch.optim.Optimizer):
    """As in You et al. 2020, algorithm 2."""

    def __init__(self, groups):
        super().__init__(groups, {})

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for w in group["params"]:
                m, v, t = self.state.get(w) or (0, 0, 0)
                m, v, t = 0.9 * m + 0.1 * w.grad, 0.999 * v + 0.001 * w.grad**2, t + 1
                self.state[w] = m, v, t
                r = m / (1 - 0.9**t) / ((v / (1 - 0.999**t)).sqrt() + 1e-6)
                r += group["weight_decay"] * w
                w -= RATE * w.norm() / r.norm() * r


OPTIMIZERS = {
    "rmsprop": ({}, partial(torch.optim.RMSprop, lr=RATE)),
    "rmsprop-momentum": (
        {"momentum": 0.6, "betas": 0.9, "eps": 1e-3},
        partial(torch.optim.RMSprop, lr=RATE, momentum=0.6, alpha=0.9, eps=1e-3),
    ),
    "adam-betas": (
        {"betas": "0.8,0.9", "eps": 1e-3},
        partial(torch.optim.Adam, lr=RATE, betas=(0.8, 0.9), eps=1e-3),
    ),
    "lamb": ({}, Lamb),
    "lamb-allreduce": ({"exchange": "allreduce", "accumulate": 2}, Lamb),
}


@pytest.mark.parametrize("case", OPTIMIZERS)
def test_optimizers(covey, case):
    options, kind = OPTIMIZERS[case]
    options = {"optimizer": case.partition("-")[0], "momentum": None, "weight_decay": 0.1} | options
    pair = twin(2, 3, np.arange(SAMPLES) % 3, functional.cross_entropy, **options)
    pair.optimizer = lambda network: kind(
        [{"params": [w], "weight_decay": 0.1 * (w.ndim > 1)} for w in network.parameters()]
    )
    pair.check_training(covey)


def rates(scheduler, scores):
    optimizer = torch.optim.SGD([nn.Parameter(torch.zeros(1))], 0.02)
    schedule = scheduler(optimizer)
    for arguments in scores:
        yield optimizer.param_groups[0]["lr"]
        optimizer.step()
        schedule.step(*arguments)


def test_the_polynomial_schedule(train):
    poly = partial(torch.optim.lr_scheduler.PolynomialLR, total_iters=20, power=0.9)
    assert train(schedule="poly").series("step", "lr") == pytest.approx([*rates(poly, [()] * 20)])


def test_the_rate_falls_on_a_plateau_also_across_a_stop(train):
    options = {"schedule": "plateau", "plateau_epochs": 1, "monitor": "accuracy", "epochs": 12}
    options |= {"val": train.options["data"], "accept_test": True}
    train(stop_at_step=33, status=75, **options)
    run = train(**options)
    plateau = partial(torch.optim.lr_scheduler.ReduceLROnPlateau, mode="max", patience=1, eps=0)
    expected = [*rates(plateau, zip(run.series("epoch", "val_accuracy")))]
    assert expected[-1] < expected[0] / 50
    assert run.series("step", "lr")[::5] == pytest.approx(expected)
