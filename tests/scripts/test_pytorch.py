"""A module with its own loss or step ends where the plain loop does, or is refused."""

import copy
import random

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils import parametrizations
from torch.utils.data import DataLoader, TensorDataset

import covey

EPOCHS, RATE = 3, 0.1
CALL = {"epochs": EPOCHS, "shuffle": False, "ranks": 1}


@pytest.fixture(autouse=True)
def seeded(script):
    torch.manual_seed(0)


class Formula(nn.Module):
    def __init__(self, formula, **parts):
        super().__init__()
        self.formula = formula
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, *inputs):
        return self.formula(self, *inputs)


def network(wrap=lambda layer: layer):
    layers = wrap(nn.Conv2d(2, 4, 3, bias=False)), nn.BatchNorm2d(4), nn.Tanh(), nn.Flatten()
    return nn.Sequential(*layers, wrap(nn.Linear(48, 3)))


def samples():
    return torch.randn(7, 2, 6, 5), torch.arange(7) % 3


def assert_ends_as_the_loop(make, batch, **options):
    """`make` gives the model, its step, the parameters to train, and whatever else to compare."""
    both = []
    for is_ours in (True, False):
        torch.manual_seed(1)
        model, step, parameters, *others = make()
        optimizer = torch.optim.SGD(parameters, RATE, 0.9, weight_decay=0.01)
        if is_ours:
            run = covey.fit(model, *batch, step=step, optimizer=optimizer, **CALL | options)
        for _ in range(0 if is_ours else EPOCHS):
            optimizer.zero_grad()
            step(model, batch).backward()
            optimizer.step()
        states = [each.state_dict() for each in (model, *others)]
        modes = [part.training for each in (model, *others) for part in each.modules()]
        both.append((states, modes, [p.detach() for p in optimizer.param_groups[0]["params"]]))
    torch.testing.assert_close(*both, rtol=1e-4, atol=1e-5)
    return run, model


def test_a_loss_object_gives_the_loops_weights_an_accuracy_and_raw_predictions(capsys):
    (x, y), ours = samples(), network()
    loss = nn.CrossEntropyLoss(torch.tensor([1.0, 2, 3]), ignore_index=1, label_smoothing=0.1)
    theirs = copy.deepcopy(ours)
    run = covey.fit(ours.eval(), x, y, loss=loss, lr=RATE, validation=(x, y), **CALL | {"ranks": 2})
    assert "check   passed" in capsys.readouterr().out

    optimizer = torch.optim.SGD(theirs.parameters(), RATE)
    for _ in range(EPOCHS):
        optimizer.zero_grad()
        loss(theirs(x), y).backward()
        optimizer.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
    outputs = theirs.eval()(x).detach()
    np.testing.assert_allclose(run.predict(x), outputs, atol=1e-5)
    accuracy = (outputs.argmax(1) == y)[y != 1].float().mean()
    scores = run.history[-1]["val_loss"], run.history[-1]["val_accuracy"]
    assert scores == pytest.approx((loss(outputs, y).item(), accuracy.item()), rel=1e-5)


def test_a_step_trains_what_the_optimiser_has_and_leaves_the_rest_as_the_loop_does():
    def make():
        model, teacher, forgetful = network(), network().eval(), network()
        head, temperature = nn.Linear(3, 3), nn.Parameter(torch.tensor(2.0))

        def step(model, batch):
            x, y = (tensor.to(torch.device("cpu")) for tensor in batch)
            with torch.no_grad():
                wanted = teacher(x) + forgetful(x)
            logits = head(model(x)) / temperature
            penalty = sum(p.square().sum() for p in model[0].parameters())
            distance = functional.kl_div(
                logits.log_softmax(1), wanted.softmax(1), None, None, "sum"
            )
            return distance / len(x) + functional.cross_entropy(logits, y) + penalty / 100

        parameters = [*model[:2].parameters(), *head.parameters(), temperature]
        return model, step, parameters, teacher, forgetful, head

    assert_ends_as_the_loop(make, samples())


@pytest.mark.parametrize(
    "wrap", [parametrizations.spectral_norm, nn.utils.spectral_norm, parametrizations.weight_norm]
)
def test_weights_that_are_computed_and_buffers_that_move(wrap):
    def centred(m, x):
        y = m.inner(x)
        if m.training:
            m.centre = 0.9 * m.centre + 0.1 * y.detach().mean(0)
        return y - m.centre

    def make():
        model = Formula(centred, inner=network(wrap), centre=nn.Buffer(torch.zeros(3)))
        return model, lambda m, b: functional.cross_entropy(m(b[0]), b[1]), model.parameters()

    assert_ends_as_the_loop(make, samples(), ranks=2)


def test_a_model_may_freeze_its_norms_as_it_is_set_to_train():
    class Frozen(nn.Sequential):
        def train(self, mode=True):
            super().train(mode)
            self[1].eval()
            return self

    (x, y), ours = samples(), Frozen(*network())
    theirs = copy.deepcopy(ours).train()
    covey.fit(ours, x, y, loss=functional.cross_entropy, lr=RATE, **CALL | {"epochs": 1})
    functional.cross_entropy(theirs(x), y).backward()
    torch.optim.SGD(theirs.parameters(), RATE).step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def supervised_deeply(m, x):
    features = m.stem(x).tanh()
    outputs = m.head(features * 0.9 if m.training else features)
    return {"out": outputs, "aux": m.aux(features)} if m.training else {"out": outputs}


@pytest.mark.parametrize("takes_evaluation", [True, False])
def test_outputs_may_differ_between_the_modes(takes_evaluation):
    def loss(outputs, y):
        names = outputs if takes_evaluation else ("out", "aux")
        return sum(functional.mse_loss(outputs[name], y) for name in names)

    def make():
        parts = {name: nn.Conv2d(2, 2, 3, padding=1) for name in ("stem", "head", "aux")}
        model = Formula(supervised_deeply, **parts)
        return model, lambda m, batch: loss(m(batch[0]), batch[1]), model.parameters()

    x, y = torch.randn(7, 2, 6, 5), torch.randn(7, 2, 6, 5)
    run, model = assert_ends_as_the_loop(make, (x, y))
    outputs = model.eval()(x)
    np.testing.assert_allclose(run.predict(x)["out"], outputs["out"].detach(), atol=1e-5)
    outputs["aux"] = model.aux(model.stem(x).tanh())
    expected = loss({"out": outputs["out"]} if takes_evaluation else outputs, y).item()
    assert run.evaluate(x, y)["loss"] == pytest.approx(expected, rel=1e-5)


def test_several_inputs_and_targets_with_a_loss_that_has_parameters_and_looks():
    def weighted(m, outputs, targets):
        (mask, number), labels = outputs, targets["labels"]
        assert labels.max() < 3, f"{number.mean():.2f}"
        m.seen.append(number.mean().item())
        sides = torch.arange(2, mask.ndim).tolist()
        errors = (mask - targets["mask"].float()).abs().mean(sides).mean()
        return errors * m.weight.exp() - m.weight + functional.cross_entropy(number, labels)

    def paired(m, image, row):
        return m.conv(image), m.net(image) + m.dense(row)

    model = Formula(paired, conv=nn.Conv2d(2, 1, 1), net=network(), dense=nn.Linear(4, 3))
    ours = model, Formula(weighted, weight=nn.Parameter(torch.zeros(())), seen=[])
    theirs = nn.ModuleList(copy.deepcopy(ours))
    (image, labels), mask = samples(), torch.rand(7, 1, 6, 5) > 0.5
    x, y = (image, torch.randn(7, 4)), {"mask": mask, "labels": labels}
    run = covey.fit(model, x, y, loss=ours[1], lr=RATE, **CALL)
    assert ours[1].seen == []

    optimizer = torch.optim.SGD(theirs.parameters(), RATE)
    for _ in range(EPOCHS):
        optimizer.zero_grad()
        theirs[1](theirs[0](*x), y).backward()
        optimizer.step()
    torch.testing.assert_close(nn.ModuleList(ours).state_dict(), theirs.state_dict())
    for each in (run, covey.Run(run.out)):
        torch.testing.assert_close(tuple(map(torch.tensor, each.predict(x))), model.eval()(*x))
        assert each.evaluate(x, y)["loss"] == pytest.approx(ours[1](model(*x), y).item(), rel=1e-5)


def test_a_run_on_records_takes_records_and_plain_arrays_later():
    def step(model, batch):
        return functional.mse_loss(model(batch["image"]), batch["map"])

    model, x, y = nn.Conv2d(3, 3, 1), torch.randn(7, 3, 3, 3), torch.randn(7, 3, 3, 3)
    record = {"map": y, "image": x}
    run = covey.Run(covey.fit(model, record, step=step, **CALL).out)
    for inputs in (x, {"image": x}, DataLoader(x, 4)):
        np.testing.assert_allclose(run.predict(inputs), model(x).detach(), atol=1e-5)
    for data in ((x, y), (record,)):
        assert run.evaluate(*data)["loss"] == pytest.approx(step(model, record).item(), rel=1e-5)


def test_chance_passes_the_check_and_stays_out_of_the_predictions():
    def encoded(m, x):
        h = m.drop(m.conv(x))
        if m.training:
            h = h * h.new_empty(len(h), 1, 1, 1).bernoulli_(0.8) / 0.8
        rows = h.flatten(2)
        return m.attention(rows, rows, rows, need_weights=False)[0].view_as(x)

    def denoising(model, batch):
        noisy = batch[0] + 0.1 * torch.distributions.Normal(batch[0] * 0, 1).rsample()
        return (model(noisy) - batch[0]).square().mean()

    attention = nn.MultiheadAttention(30, 2, dropout=0.2, batch_first=True)
    model = Formula(encoded, conv=nn.Conv2d(2, 2, 1), drop=nn.Dropout2d(0.3), attention=attention)
    x = samples()[0]
    run = covey.fit(model, x, step=denoising, lr=RATE, **CALL)
    np.testing.assert_allclose(run.predict(x), model.eval()(x).detach(), atol=1e-5)


def test_a_beta_distribution_is_drawn_from_as_in_pytorch():
    def moments(model, batch):
        shares = torch.distributions.Beta(batch[0] * 0 + 0.4, 1.5).sample()
        return -(model.weight[0, 0] * shares.mean() + model.weight[0, 1] * shares.square().mean())

    model, wanted = nn.Linear(2, 1, bias=False), torch.distributions.Beta(0.4, 1.5)
    nn.init.zeros_(model.weight)
    covey.fit(model, torch.ones(8, 5000), step=moments, lr=1, **CALL | {"epochs": 1})
    mean, square = model.weight[0].tolist()
    assert mean == pytest.approx(wanted.mean.item(), rel=0.03)
    assert square - mean**2 == pytest.approx(wanted.variance.item(), rel=0.03)


def test_a_resizing_to_the_inputs_sides_suits_another_size(capsys):
    def pooled(m, x):
        context = functional.interpolate(m.conv(x), size=x.shape[-2:], mode="bilinear")
        return m.head(context * x).mean((2, 3))

    model = Formula(pooled, conv=nn.Conv2d(2, 2, 3, stride=2), head=nn.Conv2d(2, 3, 1))
    run = covey.fit(model, *samples(), loss=nn.CrossEntropyLoss(), size="9x12", **CALL)
    assert "check   passed" in capsys.readouterr().out
    larger = torch.randn(3, 2, 9, 12)
    np.testing.assert_allclose(run.predict(larger), model(larger).detach(), atol=1e-5)


def test_the_loaders_batch_size_may_be_a_plain_number():
    def scored(m, x):
        return m.net(x.view(4, 2, 6, 5)) * torch.arange(4)[:3]

    def step(model, batch):
        return functional.cross_entropy(model(batch[0]), torch.ones(4, dtype=torch.long)) / 4

    (x, y), ours = samples(), Formula(scored, net=network())
    theirs, loader = copy.deepcopy(ours), DataLoader(TensorDataset(x, y), 4, drop_last=True)
    run = covey.fit(ours, loader, step=step, lr=RATE, epochs=1, ranks=1)
    step(theirs, (x[:4], y[:4])).backward()
    torch.optim.SGD(theirs.parameters(), RATE).step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
    np.testing.assert_allclose(
        run.predict(x), theirs.net.eval()(x).detach() * torch.arange(3), atol=1e-5
    )


def test_a_contrastive_loss_that_cuts_the_diagonal_out_is_told_how_to_keep_it():
    def step(model, batch):
        features = model(torch.cat([batch[0], -batch[0]]))
        others = (features @ features.T)[~torch.eye(8, dtype=torch.bool)].view(8, -1)
        return functional.cross_entropy(others, torch.zeros(8, dtype=torch.long))

    loader = DataLoader(TensorDataset(*samples()), 4, drop_last=True)
    with pytest.raises(covey.UsageError, match=r"cut into rows, in line .* masked_fill"):
        covey.fit(network(), loader, step=step)


def test_half_precision_and_wrappers_are_taken_and_kept():
    (x, y), plain = samples(), network().half()
    ours, plain = copy.deepcopy(plain), plain.float()

    def step(model, batch):
        with torch.autocast("cpu"):
            return functional.cross_entropy(model(batch[0].half()), batch[1])

    covey.fit(torch.compile(nn.DataParallel(ours)), x.half(), y, step=step, lr=RATE, **CALL)
    covey.fit(plain, x.half(), y, loss=nn.CrossEntropyLoss(), lr=RATE, accumulate=1, **CALL)
    torch.testing.assert_close(ours.state_dict(), plain.half().state_dict())


def test_all_calls_that_covey_lacks_are_named_with_their_lines():
    def loss(outputs, y):
        assert y.unique().min() >= 0
        spectrum = torch.fft.rfft(outputs).abs()
        middle = outputs.median(1).values
        return spectrum.mean() + middle.mean() + outputs[outputs > 0].sort()[0].sum()

    with pytest.raises(covey.UsageError) as refusal:
        covey.fit(network(), *samples(), loss=loss)
    first = loss.__code__.co_firstlineno
    for line, name in enumerate(("fft_rfft", "median", "sort"), first + 2):
        assert f"{name} in line {line} of {__file__}" in str(refusal.value)
    assert "unique" not in str(refusal.value)


class Reversed(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.view_as(x)

    @staticmethod
    def backward(context, gradient):
        return -gradient


MISTAKES = {
    "a branch": (lambda z, y: z.mean() if z.max() < 99 else z.sum(), "branches on .* line"),
    "a number": (lambda z, y: z.sum() / y.sum().item(), "computes with them in Python"),
    "a coin": (lambda z, y: z.mean() * random.random(), "Python's random"),
    "a gradient": (lambda z, y: Reversed.apply(z).square().mean(), "Function Reversed"),
    "a loop": (lambda z, y: sum(row.sum() for row in z), "size of the batch .* line"),
    "a size": (lambda z, y: z.mean() if len(z) > 5 else z.sum(), "another way for 7 samples"),
    "a size in NumPy": (lambda z, y: z.sum() / np.sqrt(len(z)), "needs a plain number"),
    "a count of classes": (lambda z, y: (z * functional.one_hot(y + 1)).sum(), "give num_classes"),
    "a backward pass": (lambda z, y: z.sum().backward(), r"calls backward\(\) in line"),
    "several values": (lambda z, y: z.sum(1), r"shape \(2,\); return its mean"),
    "a constant": (lambda z, y: z.detach().mean(), "no gradient"),
    "an error": (lambda z, y: z @ y, "fails on 2 samples .* line"),
}


@pytest.mark.parametrize("case", MISTAKES)
def test_what_one_graph_cannot_hold_is_refused(case):
    loss, words = MISTAKES[case]
    with pytest.raises(covey.UsageError, match=words):
        covey.fit(network(), *samples(), loss=loss, **CALL)
