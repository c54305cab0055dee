"""Optimisers and schedulers as objects, against the plain loop with their twins."""

import copy

import pytest
import torch
from torch import nn, optim
from torch.optim import lr_scheduler, swa_utils

import covey

pytestmark = pytest.mark.usefixtures("script")

BATCH, STEPS = 8, 3
GENERATOR = torch.Generator().manual_seed(0)
X = torch.randn(BATCH * STEPS - 2, 2, 6, 5, generator=GENERATOR)
Y = torch.arange(len(X)) % 3


class Training:
    """A model with what `make` gives for its two parts: an optimiser, and perhaps a scheduler."""

    def __init__(self, make, interval=None):
        torch.manual_seed(1)
        body = [nn.Conv2d(2, 4, 3, bias=False), nn.BatchNorm2d(4), nn.Tanh(), nn.Flatten()]
        self.model = nn.Sequential(*body, nn.Linear(48, 3))
        made = make(self.model[:2], self.model[4])
        self.optimizer, self.scheduler = made if isinstance(made, tuple) else (made, None)
        self.interval = interval

    def loop(self, epochs, clip_norm=None, after_step=lambda: None):
        for _ in range(epochs):
            for x, y in zip(X.split(BATCH), Y.split(BATCH), strict=True):
                self.optimizer.zero_grad()
                nn.functional.cross_entropy(self.model(x), y).backward()
                if clip_norm:
                    nn.utils.clip_grad_norm_(self.model.parameters(), clip_norm)
                self.optimizer.step()
                after_step()
                if self.scheduler and self.interval == "step":
                    self.scheduler.step()
            if self.scheduler and self.interval != "step":
                self.scheduler.step()
        return self

    def fit(self, epochs, ranks=1, **options):
        objects = {"optimizer": self.optimizer, "scheduler": self.scheduler}
        options = {"scheduler_interval": self.interval, "threads": 1, "check": False, **options}
        covey.fit(
            self.model,
            X,
            Y,
            epochs=epochs,
            batch_size=BATCH,
            shuffle=False,
            ranks=ranks,
            **objects,
            **options,
        )
        return self

    def assert_is(self, other):
        assert_same(numbers_of(self.model), numbers_of(other.model))
        ours, theirs = self.optimizer.state_dict(), other.optimizer.state_dict()
        assert_same(ours["state"], theirs["state"])
        assert ours["param_groups"] == theirs["param_groups"]


def numbers_of(model):
    return {name: value for name, value in model.state_dict().items() if value.is_floating_point()}


def assert_same(ours, theirs):
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=2e-6)


def two_groups(kind, of_head, **settings):
    def make(body, head):
        groups = [{"params": body.parameters()}, {"params": head.parameters(), **of_head}]
        return kind(groups, weight_decay=0.05, **settings)

    return make


def scheduled(make, schedule):
    return lambda *parts: (optimizer := make(*parts), schedule(optimizer))


SGD = two_groups(
    optim.SGD, {"lr": 0.02, "nesterov": True, "dampening": 0}, lr=0.1, momentum=0.8, dampening=0.3
)
ADAM = two_groups(optim.Adam, {"amsgrad": True, "betas": (0.7, 0.5), "eps": 1e-3}, lr=0.01)
NADAM = two_groups(optim.NAdam, {"decoupled_weight_decay": True, "momentum_decay": 0.5})
OPTIMIZERS = {
    "sgd": SGD,
    "adam": ADAM,
    "adamw": two_groups(optim.AdamW, {"weight_decay": 2, "maximize": True}, lr=0.01),
    "nadam": NADAM,
    "rmsprop": two_groups(
        optim.RMSprop, {"centered": True, "momentum": 0.5, "alpha": 0.8}, lr=1e-3
    ),
    "adagrad": two_groups(optim.Adagrad, {"lr_decay": 0.2}, initial_accumulator_value=0.01),
    "adadelta": two_groups(optim.Adadelta, {"rho": 0.5, "eps": 1e-4}),
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_fit_between_two_loops_is_one_loop(name):
    make = scheduled(OPTIMIZERS[name], lambda each: lr_scheduler.StepLR(each, 2, gamma=0.5))
    ours = Training(make).loop(1).fit(2, ranks=3).loop(1)
    ours.assert_is(Training(make).loop(4))


@pytest.mark.parametrize("make", [SGD, NADAM])
def test_one_cycle_with_its_momenta_and_clipping(make):
    make = scheduled(make, lambda each: lr_scheduler.OneCycleLR(each, [0.05, 0.01], 3 * STEPS))
    ours = Training(make, "step").fit(3, clip_norm=0.5, check=True)
    ours.assert_is(Training(make, "step").loop(3, clip_norm=0.5))
    with pytest.raises(covey.UsageError, match=r"the schedule ends after \d+ steps"):
        Training(make, "step").fit(4)
    with pytest.raises(covey.UsageError, match='scheduler_interval="step"'):
        Training(make).fit(3)


def warm_then(factor):
    def schedule(optimizer):
        warm = lr_scheduler.LinearLR(optimizer, 0.2, total_iters=2)
        rest = lr_scheduler.LambdaLR(optimizer, lambda count: factor**count)
        return lr_scheduler.SequentialLR(optimizer, [warm, rest], [2])

    return scheduled(ADAM, schedule)


@pytest.mark.parametrize("interval", ["epoch", "step"])
def test_the_same_objects_and_the_script_started_again_continue_the_run(interval):
    make = warm_then(0.8)
    ours = Training(make, interval).fit(2, out="run", stop_at_step=4).fit(2, out="run")
    ours.fit(3, out="run").assert_is(Training(make, interval).loop(3))
    again = Training(make, interval).fit(4, out="run").fit(1, out="second")
    again.assert_is(Training(make, interval).loop(5))


def test_a_run_refuses_another_optimiser_or_other_rates_so_far():
    Training(warm_then(0.8), "step").fit(2, out="run")
    other = two_groups(optim.Adam, {}, lr=0.002)
    for make, cause in [(warm_then(0.7), "other rates"), (other, "other groups"), (SGD, "adam")]:
        with pytest.raises(covey.UsageError, match=cause):
            Training(make, "step").fit(3, out="run")


def test_parameters_that_join_later_count_their_own_steps():
    ours, theirs = Training(ADAM), Training(ADAM)
    for training, train in [(ours, ours.fit), (theirs, theirs.loop)]:
        training.model[0].requires_grad_(False)
        train(1)
        training.model[0].requires_grad_(True)
        train(1)
    ours.assert_is(theirs)


def test_only_the_optimisers_parameters_are_trained():
    def make(_, head):
        return optim.AdamW(head.parameters(), 0.01)

    Training(make).fit(2).assert_is(Training(make).loop(2))


def test_a_function_gives_the_rates():
    ours, theirs = Training(SGD), Training(SGD)
    ours.scheduler = lambda epoch: [0.1 / (1 + epoch), 0.01 * epoch]
    for epoch in range(3):
        for group, rate in zip(theirs.optimizer.param_groups, ours.scheduler(epoch), strict=True):
            group["lr"] = rate
        theirs.loop(1)
    ours.fit(3).assert_is(theirs)


def test_the_average_is_that_of_an_averaged_model_with_its_buffers():
    theirs = Training(SGD)
    blend = swa_utils.get_ema_multi_avg_fn(0.7)
    average = swa_utils.AveragedModel(theirs.model, multi_avg_fn=blend, use_buffers=True)
    theirs.loop(2, after_step=lambda: average.update_parameters(theirs.model))
    ours = Training(SGD).fit(2, ranks=3, ema=0.7, validation=(X, Y))
    assert_same(numbers_of(ours.model), numbers_of(average.module))


@pytest.mark.parametrize(
    ("name", "settings"),
    [("NAdam", {}), ("Adagrad", {}), ("Adadelta", {}), ("Adam", {"amsgrad": True})],
)
def test_a_name_has_pytorchs_defaults(name, settings):
    def make(body, head):
        parameters = [*body.parameters(), *head.parameters()]
        return getattr(optim, name)(parameters, weight_decay=0.1, **settings)

    ours = Training(make)
    ours.optimizer = name.lower()
    ours.fit(2, weight_decay=0.1, decay_all=True, **settings)
    assert_same(numbers_of(ours.model), numbers_of(Training(make).loop(2).model))


def test_what_covey_would_not_follow_is_refused():
    class Named(optim.SGD):
        pass

    class Own(optim.SGD):
        def step(self):
            super().step()

    def decaying(epoch):
        training.optimizer.param_groups[0]["weight_decay"] = epoch

    training = Training(SGD)
    usual, parameters = training.optimizer, list(training.model.parameters())
    unknown = copy.copy(usual)
    unknown.defaults = {**usual.defaults, "caution": True}
    for optimizer, scheduler, options, cause in [
        (optim.Adamax(parameters), None, {}, "lacks the optimiser Adamax"),
        (Own(parameters), None, {}, "step of Own"),
        (unknown, None, {}, "setting caution"),
        (usual, decaying, {}, "changes weight_decay"),
        (usual, lr_scheduler.StepLR(Named(parameters), 1), {}, "another optimiser"),
        (Named(parameters), None, {"lr": 0.5}, "lr=.* cannot go with"),
        ("sgd", decaying, {}, "needs a PyTorch optimiser"),
    ]:
        training.optimizer, training.scheduler = optimizer, scheduler
        with pytest.raises(covey.UsageError, match=cause):
            training.fit(2, **options)
