"""Callbacks, metrics and plateaus with a PyTorch module, against the plain loop."""

import copy
import json

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.optim.lr_scheduler import ReduceLROnPlateau, StepLR
from torch.utils.data import TensorDataset

import covey

pytestmark = pytest.mark.usefixtures("script")

GENERATOR = torch.Generator().manual_seed(1)
X, X_VAL = (torch.randn(count, 2, 4, 6, generator=GENERATOR) for count in (24, 10))
Y, Y_VAL = (torch.randint(3, (count, 4, 6), generator=GENERATOR) for count in (24, 10))
CALL = {"validation": (X_VAL, Y_VAL), "batch_size": 8, "shuffle": False, "check": False}
LOSS = nn.CrossEntropyLoss()


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(2, 8, 3, padding=1), nn.BatchNorm2d(8), nn.Conv2d(8, 3, 1))


def sgd(model):
    groups = [{"params": model[:2].parameters()}, {"params": model[2].parameters(), "lr": 0.3}]
    return torch.optim.SGD(groups, lr=0.6, momentum=0.9)


def margin(outputs, targets):
    """It depends on the layout, on the order of the samples, and on the outputs being raw."""
    return outputs.gather(1, targets[:, None]).mean()


def plain_loop(model, optimizer, epochs, after_epoch):
    for epoch in range(1, epochs + 1):
        model.train()
        for x, y in zip(X.split(8), Y.split(8), strict=True):
            optimizer.zero_grad()
            LOSS(model(x), y).backward()
            optimizer.step()
        with torch.no_grad():
            outputs = model.eval()(X_VAL)
        scores = {"val_loss": LOSS(outputs, Y_VAL), "val_margin": margin(outputs, Y_VAL)}
        after_epoch({"epoch": epoch, **{name: float(score) for name, score in scores.items()}})


def assert_same(model, weights):
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point():
            torch.testing.assert_close(tensor, weights[name], atol=1e-4, rtol=1e-4)


def test_a_plateau_and_the_best_weights_follow_a_metric_through_stops():
    def parts():
        optimizer = sgd(model := network())
        return model, optimizer, ReduceLROnPlateau(optimizer, "max", 0.5, 0, threshold=0.05)

    twin, its_optimizer, plateau = parts()
    margins, weights = [], []

    def after_epoch(scores):
        plateau.step(scores["val_margin"])
        margins.append(scores["val_margin"])
        weights.append(copy.deepcopy(twin.state_dict()))

    plain_loop(twin, its_optimizer, 6, after_epoch)
    best = int(np.argmax(margins))
    assert best < 5
    assert its_optimizer.param_groups[0]["lr"] < 0.2

    seen = []
    for stop, ranks in ((6, 1), (10, 3), (None, 1)):
        model, optimizer, plateau = parts()
        run = covey.fit(
            model, X, Y, loss=LOSS, optimizer=optimizer, scheduler=plateau, epochs=6, out="run",
            metrics={"margin": margin}, monitor="margin:max", restore_best=True,
            callbacks=[seen.append], stop_at_step=stop, ranks=ranks, **CALL,
        )  # fmt: skip
    assert [epoch["epoch"] for epoch in seen] == [1, 2, 3, 4, 5, 6]
    assert run.history["val_margin"] == pytest.approx(margins, abs=1e-4)
    assert_same(model, weights[best])
    assert [g["lr"] for g in optimizer.param_groups] == [
        g["lr"] for g in its_optimizer.param_groups
    ]
    assert run.evaluate(X_VAL, Y_VAL)["margin"] == pytest.approx(margins[best], abs=1e-4)
    assert "margin" in (run.out / "report.html").read_text()


def test_a_callback_sees_and_sets_weights_and_rates():
    def callback_for(model, optimizer):
        schedule = StepLR(optimizer, 2, 0.5)

        def callback(epoch):
            assert float(LOSS(model(X_VAL), Y_VAL).detach()) == pytest.approx(
                epoch["val_loss"], 1e-4
            )
            model[0].weight.data.clamp_(-0.1, 0.1)
            schedule.step()

        return callback

    twin = network()
    plain_loop(twin, optimizer := sgd(twin), 5, callback_for(twin, optimizer))
    for stop in (4, None):
        optimizer = sgd(model := network())
        covey.fit(
            model, X, Y, loss=LOSS, optimizer=optimizer, epochs=5, out="run", stop_at_step=stop,
            callbacks=[callback_for(model, optimizer)], ranks=2, **CALL,
        )  # fmt: skip
    assert_same(model, twin.state_dict())
    assert model.training


def test_an_exception_saves_and_arrives_as_it_is_and_a_stopped_run_is_finished():
    class Counter:
        def __init__(self, failure=None):
            self.calls, self.failure = 0, failure

        def __call__(self, epoch):
            if self.failure and epoch["epoch"] == 3:
                raise self.failure
            self.calls += 1
            epoch.state.setdefault("losses", []).append(epoch["val_loss"])
            epoch["val_calls"] = self.calls + len(epoch.state["losses"])
            epoch.lr /= 2
            if self.calls == 4:
                epoch.stop()

    model, failure = network(), KeyError("mine")
    call = {"epochs": 9, "lr": 0.4, "out": "run", "log_every": 3, **CALL}
    with pytest.raises(KeyError) as raised:
        covey.fit(model, X, Y, callbacks=[Counter(failure)], **call)
    assert raised.value is failure
    assert_same(model, network().state_dict())

    run = covey.fit(model, X, Y, callbacks=[print, Counter()], **call)
    events = map(json.loads, (run.out / "metrics.jsonl").read_text().splitlines())
    assert [event["lr"] for event in events if event["event"] == "step"] == [0.4, 0.2, 0.1, 0.05]
    assert run.history["val_calls"] == [2, 4, 6, 8]
    assert len(covey.fit(model, X, Y, **{**call, "epochs": 12}).history) == 4


def test_metrics_get_the_targets_of_a_dataset():
    model = network()
    run = covey.fit(
        model, TensorDataset(X, Y), loss=LOSS, metrics=[margin], epochs=1, ranks=2,
        **{**CALL, "validation": TensorDataset(X_VAL, Y_VAL)},
    )  # fmt: skip
    expected = float(margin(model.eval()(X_VAL), Y_VAL).detach())
    assert run.history["val_margin"] == pytest.approx([expected], abs=1e-5)


def test_folds_run_side_by_side_and_are_not_shown_their_own_scores():
    def own_loss(outputs, targets):
        return functional.cross_entropy(outputs, targets)

    optimizer, seen = sgd(model := network()), []
    plateau = ReduceLROnPlateau(optimizer, patience=0, threshold=0.9)
    result = covey.crossval(
        model, X, Y, loss=LOSS, optimizer=optimizer, scheduler=plateau, metrics={"own": own_loss},
        callbacks=[seen.append], folds=2, epochs=3, batch_size=8, ranks=2, check=False,
    )  # fmt: skip
    for fold, record in enumerate(result["folds"], 1):
        epochs = [epoch for epoch in seen if epoch["fold"] == fold]
        assert [epoch["lr"] for epoch in epochs] == pytest.approx([0.6, 0.6, 0.06])
        assert record["val_own"] == pytest.approx(record["val_loss"], 1e-5)
        assert epochs[-1]["val_own"] == pytest.approx(epochs[-1]["val_loss"], 1e-5)
        assert epochs[-1]["val_loss"] != pytest.approx(record["val_loss"], 1e-3)
    assert_same(model, network().state_dict())
    assert (plateau.last_epoch, optimizer.param_groups[0]["lr"]) == (0, 0.6)


def halve(epoch):
    epoch.lr /= 2


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        (lambda m, o: {"metrics": {"margin": margin}, "monitor": "margin"}, "margin:max"),
        (lambda m, o: {"scheduler": ReduceLROnPlateau(o, "max")}, "does not suit val_loss"),
        (lambda m, o: {"scheduler": StepLR(o, 1), "callbacks": [halve]}, "has a schedule too"),
        (lambda m, o: {"callbacks": [lambda _: m[0].requires_grad_(False)]}, "requires_grad of 0"),
    ],
)
def test_what_would_go_wrong_is_refused(keywords, message):
    optimizer = sgd(model := network())
    with pytest.raises(covey.UsageError, match=message):
        covey.fit(model, X, Y, optimizer=optimizer, **keywords(model, optimizer), **CALL)


def test_a_callback_may_set_a_number_that_the_loss_holds_in_a_tensor():
    def parts():
        model, share = network(), torch.tensor(1.0)

        def step(model, batch):
            outputs = model(batch[0])
            return LOSS(outputs, batch[1]) + share * outputs.square().mean()

        return model, sgd(model), step, lambda epoch: share.fill_(0.1 / epoch["epoch"])

    twin, optimizer, step, anneal = parts()
    for epoch in (1, 2, 3):
        for batch in zip(X.split(8), Y.split(8), strict=True):
            optimizer.zero_grad()
            step(twin, batch).backward()
            optimizer.step()
        anneal({"epoch": epoch})
    model, optimizer, step, anneal = parts()
    covey.fit(model, X, Y, step=step, optimizer=optimizer, callbacks=[anneal], epochs=3, **CALL)
    assert_same(model, twin.state_dict())


@pytest.mark.parametrize("changed", ["count", "weights"])
def test_a_callback_that_changes_what_the_graph_has_built_in_is_refused(changed):
    held = {"count": 1, "weights": torch.ones(3)}

    def loss(outputs, targets):
        return functional.cross_entropy(outputs, targets, held["weights"]) * held["count"]

    def change(_):
        held[changed] += 1

    with pytest.raises(covey.UsageError, match="a callback has changed"):
        covey.fit(network(), X, Y, loss=loss, callbacks=[change], **CALL)
