"""Small scripts with the kinds of network, loss, optimiser, schedule and data of well-known ones.

Each takes `chance`. Without it nothing is drawn once training has begun, so that the weights can
be compared. With it the script has its dropout, its noise and its random transforms.
"""

import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn, optim
from torch.nn import functional as F
from torch.optim import lr_scheduler as schedulers
from torch.utils.data import DataLoader, Dataset, TensorDataset

SAMPLES, BATCH, EPOCHS = 44, 8, 4
STEPS = -(-SAMPLES // BATCH)


@dataclass
class Script:
    model: nn.Module
    loader: Any
    optimizer: optim.Optimizer
    loss: Callable[..., Tensor] | None = None
    step: Callable[..., Tensor] | None = None
    scheduler: Any = None
    scheduler_interval: str = "epoch"
    validation: Any = None
    options: dict[str, Any] = field(default_factory=dict)
    """Those that stand for a line of the loop, such as its clipping."""

    def loss_of(self, batch: Any) -> Tensor:
        if self.step:
            return self.step(self.model, batch)
        assert self.loss
        inputs, targets = batch
        several = isinstance(inputs, list | tuple)
        return self.loss(self.model(*inputs) if several else self.model(inputs), targets)

    def mean_loss(self, loader: Any) -> float:
        self.model.eval()
        with torch.no_grad():
            losses = [float(self.loss_of(batch)) for batch in loader]
        return sum(losses) / len(losses)

    def run_plain_loop(self, epochs: int) -> None:
        for _ in range(epochs):
            self.model.train()
            for batch in self.loader:
                self.optimizer.zero_grad()
                self.loss_of(batch).backward()  # type: ignore[no-untyped-call,unused-ignore]
                if "clip_norm" in self.options:
                    nn.utils.clip_grad_norm_(self.model.parameters(), self.options["clip_norm"])
                self.optimizer.step()
                if self.scheduler and self.scheduler_interval == "step":
                    self.scheduler.step()
            if isinstance(self.scheduler, schedulers.ReduceLROnPlateau):
                self.scheduler.step(self.mean_loss(self.validation))
            elif self.scheduler and self.scheduler_interval == "epoch":
                self.scheduler.step()

    def keywords(self) -> dict[str, Any]:
        names = ["optimizer", "loss", "step", "scheduler", "validation"]
        names += ["scheduler_interval"] if self.scheduler else []
        return {n: getattr(self, n) for n in names if getattr(self, n) is not None} | self.options


STAND_INS: dict[str, Callable[[bool], Script]] = {}
WITH_CHANCE: list[str] = []


def stand_in(has_chance: bool = False) -> Callable[[Callable[[bool], Script]], None]:
    def register(script: Callable[[bool], Script]) -> None:
        STAND_INS[script.__name__] = script
        WITH_CHANCE.extend([script.__name__] * has_chance)

    return register


# Data


def photos(channels: int = 3, sides: tuple[int, ...] = (12, 10)) -> tuple[Tensor, Tensor]:
    """Three classes, which differ in brightness."""
    labels = torch.arange(SAMPLES) % 3
    shift = labels.view(-1, 1, *[1] * len(sides)) - 1
    return torch.randn(SAMPLES, channels, *sides) + shift / 2, labels


def scans(channels: int, sides: tuple[int, ...], classes: int) -> tuple[Tensor, Tensor]:
    x = torch.randn(SAMPLES, channels, *sides)
    return x, torch.bucketize(x[:, 0].contiguous(), torch.linspace(-0.3, 0.6, classes - 1))


class Cropped(Dataset[Any]):
    """Its samples have sizes of their own, from which it cuts one size, and which it mirrors."""

    def __init__(self, x: Tensor, y: Tensor, size: tuple[int, ...], chance: bool) -> None:
        self.x = [one[..., : one.shape[-1] - i % 3] for i, one in enumerate(x)]
        self.y, self.size, self.chance = y, size, chance

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, i: int) -> Any:
        draw = random if self.chance else random.Random(i)
        x, y = self.x[i], self.y[i]
        starts = [draw.randint(0, n - k) for n, k in zip(x.shape[1:], self.size, strict=True)]
        window = (..., *(slice(a, a + k) for a, k in zip(starts, self.size, strict=True)))
        x, y = x[window], y[window] if y.ndim else y
        if draw.random() < 0.5:
            x, y = x.flip(-1), y.flip(-1) if y.ndim else y
        return x, y if y.ndim else int(y)


class Named(Cropped):
    def __getitem__(self, i: int) -> Any:
        x, y = super().__getitem__(i)
        return {"image": x, "label": y[None], "name": f"case_{i}"}


def loader(data: Any, **more: Any) -> Any:
    data = TensorDataset(*data) if isinstance(data, tuple) else data
    return DataLoader(data, BATCH, True, generator=torch.Generator().manual_seed(1), **more)


# Networks


def block(a: int, b: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(a, b, 3, stride, 1, bias=False), nn.BatchNorm2d(b), nn.ReLU(True)
    )


class ResNet(nn.Module):
    def __init__(self, outputs: int = 3, drop_path: float = 0) -> None:
        super().__init__()
        self.stem = nn.Sequential(block(3, 6), nn.MaxPool2d(3, 2, 1))
        self.body, self.pool = block(6, 6), nn.AdaptiveAvgPool2d(1)
        self.fc: nn.Module = nn.Linear(6, outputs)
        self.keep = 1 - drop_path

    def forward(self, x: Tensor) -> Any:
        x = self.stem(x)
        out = self.body(x)
        if self.training and self.keep < 1:
            out = out * out.new_empty(x.shape[0], 1, 1, 1).bernoulli_(self.keep).div_(self.keep)
        return self.fc(torch.flatten(self.pool(out + x), 1))


class UNet3d(nn.Module):
    def __init__(self, inputs: int, outputs: int, norm: Callable[[int], nn.Module]) -> None:
        super().__init__()

        def level(a: int, b: int, stride: int) -> nn.Module:
            return nn.Sequential(nn.Conv3d(a, b, 3, stride, 1, bias=False), norm(b), nn.PReLU())

        self.top, self.down, self.up = level(inputs, 4, 1), level(4, 8, 2), level(8, 4, 1)
        self.rise, self.head = nn.ConvTranspose3d(8, 4, 2, 2), nn.Conv3d(4, outputs, 1)
        self.deep: nn.Module | None = None
        self.drop: nn.Module = nn.Identity()

    def forward(self, x: Tensor) -> Any:
        top = self.drop(self.top(x))
        low = self.down(top)
        y = self.head(self.up(torch.cat([self.rise(low), top], 1)))
        return [y, self.deep(low)] if self.deep else y


def dice_loss(p: Tensor, y: Tensor, axes: tuple[int, ...]) -> Tensor:
    return 1 - ((2 * (p * y).sum(axes) + 1e-5) / (p.sum(axes) + y.sum(axes) + 1e-5)).mean()


def one_hot(labels: Tensor, classes: int) -> Tensor:
    blank = torch.zeros(labels.shape[0], classes, *labels.shape[2:], device=labels.device)
    return blank.scatter_(1, labels.long(), 1)


def sgd(parameters: Iterable[Any], rate: float, **more: Any) -> optim.Optimizer:
    return optim.SGD(parameters, rate, **{"momentum": 0.9, "weight_decay": 1e-3, **more})


# Scripts


@stand_in(has_chance=True)
def mnist(chance: bool) -> Script:
    model = nn.Sequential(
        *(nn.Conv2d(1, 4, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Dropout(0.25 * chance), nn.Flatten()),
        *(nn.Linear(80, 16), nn.ReLU(), nn.Linear(16, 3), nn.LogSoftmax(1)),
    )
    optimizer = optim.Adadelta(model.parameters(), lr=1.0)
    schedule = schedulers.StepLR(optimizer, 1, gamma=0.7)
    return Script(model, loader(photos(1)), optimizer, F.nll_loss, scheduler=schedule)


@stand_in(has_chance=True)
def imagenet(chance: bool) -> Script:
    model, data = ResNet(), Cropped(*photos(3, (12, 14)), (10, 9), chance)
    optimizer = sgd(model.parameters(), 0.05)
    schedule = schedulers.StepLR(optimizer, 3)
    return Script(model, loader(data), optimizer, nn.CrossEntropyLoss(), scheduler=schedule)


@stand_in()
def super_resolution(_: bool) -> Script:
    model = nn.Sequential(
        nn.Conv2d(1, 6, 5, 1, 2), nn.ReLU(), nn.Conv2d(6, 9, 3, 1, 1), nn.PixelShuffle(3)
    )
    fine = photos(1, (15, 12))[0]
    data = loader((F.avg_pool2d(fine, 3), fine))
    return Script(model, data, optim.Adam(model.parameters(), 0.01), nn.MSELoss())


@stand_in(has_chance=True)
def vae(chance: bool) -> Script:
    class Vae(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.encode, self.decode = nn.Linear(120, 8), nn.Linear(4, 120)

        def forward(self, x: Tensor) -> Any:
            mean, log_variance = self.encode(x.view(-1, 120)).chunk(2, dim=1)
            deviation = torch.exp(0.5 * log_variance)
            z = mean + deviation * (torch.randn_like(deviation) if chance else 0.5)
            return torch.sigmoid(self.decode(z)), mean, log_variance

    def step(model: nn.Module, batch: Any) -> Tensor:
        again, mean, log_variance = model(batch[0])
        error = F.binary_cross_entropy(again, batch[0].view(-1, 120), reduction="sum")
        return error - 0.5 * torch.sum(1 + log_variance - mean.pow(2) - log_variance.exp())

    model, (x, y) = Vae(), photos(1)
    return Script(model, loader((x.sigmoid(), y)), optim.Adam(model.parameters()), step=step)


@stand_in()
def transfer_learning(_: bool) -> Script:
    model = ResNet().requires_grad_(False)
    model.fc = nn.Linear(6, 3)
    optimizer = sgd(model.fc.parameters(), 0.05, weight_decay=0)
    data = loader(Cropped(*photos(3, (12, 14)), (10, 9), False), num_workers=1)
    schedule = schedulers.StepLR(optimizer, 2)
    return Script(model, data, optimizer, nn.CrossEntropyLoss(), scheduler=schedule)


@stand_in(has_chance=True)
def segmentation_with_an_auxiliary_head(chance: bool) -> Script:
    class Fcn(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.low, self.high = block(3, 6, 2), block(6, 6)
            self.head = nn.Sequential(nn.Dropout(0.1 * chance), nn.Conv2d(6, 3, 1))
            self.aux = nn.Conv2d(6, 3, 1)

        def forward(self, x: Tensor) -> Any:
            low = self.low(x)
            maps = {"out": self.head(self.high(low)), "aux": self.aux(low)}
            return {k: F.interpolate(m, x.shape[-2:], mode="bilinear") for k, m in maps.items()}

    def criterion(outputs: dict[str, Tensor], target: Tensor) -> Tensor:
        losses = {k: F.cross_entropy(y, target, ignore_index=255) for k, y in outputs.items()}
        return losses["out"] + 0.5 * losses["aux"]

    def collate(samples: list[Any]) -> Any:
        return tuple(torch.stack(parts) for parts in zip(*samples, strict=True))

    model, (x, y) = Fcn(), scans(3, (12, 14), 3)
    y[::2, :3] = 255
    others = [p for name, p in model.named_parameters() if not name.startswith("aux")]
    optimizer = sgd([{"params": others}, {"params": model.aux.parameters(), "lr": 0.2}], 0.02)
    warm = schedulers.LinearLR(optimizer, 0.1, total_iters=4)
    main = schedulers.PolynomialLR(optimizer, 100, power=0.9)
    schedule = schedulers.SequentialLR(optimizer, [warm, main], milestones=[4])
    data = loader(Cropped(x, y, (10, 9), chance), collate_fn=collate, drop_last=True)
    return Script(model, data, optimizer, criterion, None, schedule, "step")


@stand_in(has_chance=True)
def mixup_and_drop_path(chance: bool) -> Script:
    def mixup(samples: list[Any]) -> Any:
        x, y = torch.utils.data.default_collate(samples)
        y, share = F.one_hot(y, 3) * 0.9 + 0.1 / 3, random.betavariate(0.3, 0.3) if chance else 0.8
        return share * x + (1 - share) * x.flip(0), share * y + (1 - share) * y.flip(0)

    def soft_cross_entropy(x: Tensor, target: Tensor) -> Tensor:
        return torch.sum(-target * F.log_softmax(x, dim=-1), dim=-1).mean()

    model = ResNet(drop_path=0.1 * chance)
    groups = [
        {"params": [p for p in model.parameters() if p.ndim > 1], "weight_decay": 0.05},
        {"params": [p for p in model.parameters() if p.ndim <= 1], "weight_decay": 0},
    ]
    optimizer = optim.AdamW(groups, 0.01)
    schedule = schedulers.CosineAnnealingLR(optimizer, 8, eta_min=1e-3)
    data = loader(Cropped(*photos(3, (12, 14)), (10, 9), chance), collate_fn=mixup)
    return Script(model, data, optimizer, soft_cross_entropy, scheduler=schedule)


@stand_in(has_chance=True)
def spleen(chance: bool) -> Script:
    class Patches(Named):
        def __getitem__(self, i: int) -> Any:
            return [Named.__getitem__(self, i), Named.__getitem__(self, (i + 1) % len(self))]

    def collate(samples: list[Any]) -> Any:
        return torch.utils.data.default_collate([one for several in samples for one in several])

    def step(model: nn.Module, batch: Any) -> Tensor:
        return dice_loss(model(batch["image"]).softmax(1), one_hot(batch["label"], 2), (2, 3, 4))

    model = UNet3d(1, 2, nn.BatchNorm3d)
    data = loader(Patches(*scans(1, (6, 8, 10), 2), (4, 6, 8), chance), collate_fn=collate)
    return Script(model, data, optim.Adam(model.parameters(), 0.01), step=step)


@stand_in(has_chance=True)
def brats(chance: bool) -> Script:
    def step(model: nn.Module, batch: Any) -> Tensor:
        y = torch.cat([batch["label"] >= k for k in (1, 2, 3)], 1).float()
        p, axes = model(batch["image"]).sigmoid(), (2, 3, 4)
        return (1 - (2 * (p * y).sum(axes) + 1e-5) / ((p**2 + y**2).sum(axes) + 1e-5)).mean()

    model = UNet3d(4, 3, lambda channels: nn.GroupNorm(2, channels))
    model.drop = nn.Dropout3d(0.1 * chance)
    optimizer = optim.Adam(model.parameters(), 0.01, weight_decay=1e-3)
    data = loader(Named(*scans(4, (6, 8, 10), 4), (4, 6, 8), chance))
    schedule = schedulers.CosineAnnealingLR(optimizer, 8)
    return Script(model, data, optimizer, step=step, scheduler=schedule)


@stand_in(has_chance=True)
def binary_segmentation(chance: bool) -> Script:
    class Fpn(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.register_buffer("mean", torch.tensor([0.4, 0.5, 0.6]).view(1, 3, 1, 1))
            self.first, self.second, self.skip = block(3, 4, 2), block(4, 4, 2), nn.Conv2d(4, 4, 1)
            self.head = nn.Sequential(
                nn.GroupNorm(2, 4),
                nn.Dropout2d(0.1 * chance, inplace=True),
                nn.Conv2d(4, 1, 1),
                nn.UpsamplingBilinear2d(scale_factor=2),
            )

        def forward(self, x: Tensor) -> Any:
            fine = self.first((x - self.mean) / 0.9)
            return self.head(F.interpolate(self.second(fine), scale_factor=2) + self.skip(fine))

    def loss(logits: Tensor, mask: Tensor) -> Tensor:
        p, y = F.logsigmoid(logits).exp().view(len(mask), 1, -1), mask.view(mask.size(0), 1, -1)
        score = 2 * (p * y).sum((0, 2)) / (p + y).sum((0, 2)).clamp_min(1e-7)
        return ((1 - score) * (y.sum((0, 2)) > 0).to(score.dtype)).mean()

    model, (x, y) = Fpn(), scans(3, (12, 8), 2)
    optimizer = optim.Adam(model.parameters(), 0.01)
    schedule = schedulers.CosineAnnealingLR(optimizer, 8 * STEPS, eta_min=1e-5)
    return Script(model, loader((x, y[:, None].float())), optimizer, loss, None, schedule, "step")


@stand_in()
def unet_with_a_plateau(_: bool) -> Script:
    class UNet(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.top, self.down, self.up = block(3, 4), block(4, 4), block(8, 4)
            self.head = nn.Conv2d(4, 3, 1)

        def forward(self, x: Tensor) -> Any:
            top = self.top(x)
            low = self.down(F.max_pool2d(top, 2))
            low = F.interpolate(low, scale_factor=2, mode="bilinear", align_corners=True)
            dy, dx = top.size()[2] - low.size()[2], top.size()[3] - low.size()[3]
            low = F.pad(low, [dx // 2, dx - dx // 2, dy // 2, dy - dy // 2])
            return self.head(self.up(torch.cat([top, low], dim=1)))

    def loss(logits: Tensor, labels: Tensor) -> Tensor:
        p = F.softmax(logits, dim=1).flatten(0, 1)
        y = F.one_hot(labels, 3).permute(0, 3, 1, 2).float().flatten(0, 1)
        both, sums = 2 * (p * y).sum((-1, -2, -3)), p.sum((-1, -2, -3)) + y.sum((-1, -2, -3))
        dice = (both + 1e-6) / (torch.where(sums == 0, both, sums) + 1e-6)
        return F.cross_entropy(logits, labels) + 1 - dice.mean()

    model, (x, y) = UNet(), scans(3, (11, 9), 3)
    optimizer = optim.RMSprop(model.parameters(), 1e-3, weight_decay=1e-4, momentum=0.9)
    schedule = schedulers.ReduceLROnPlateau(optimizer, factor=0.5, patience=0, threshold=0.5)
    scored = DataLoader(TensorDataset(x[:16], y[:16]), BATCH)
    clipping = {"clip_norm": 1.0}
    return Script(model, loader((x, y)), optimizer, loss, None, schedule, "epoch", scored, clipping)


@stand_in(has_chance=True)
def deep_supervision(chance: bool) -> Script:
    class Pyramid(Cropped):
        def __getitem__(self, i: int) -> Any:
            x, y = super().__getitem__(i)
            return x, [y[None].short(), y[None, ::2, ::2, ::2].short()]

    def one_loss(logits: Tensor, y: Tensor) -> Tensor:
        with torch.no_grad():
            truth = one_hot(y, 3)[:, 1:]
        dice = dice_loss(logits.softmax(1)[:, 1:], truth, (0, 2, 3, 4))
        return dice + F.cross_entropy(logits, y[:, 0].long())

    def loss(outputs: list[Tensor], targets: list[Tensor]) -> Any:
        return sum(
            w * one_loss(*pair) for w, *pair in zip((0.7, 0.3), outputs, targets, strict=True)
        )

    model = UNet3d(1, 3, lambda channels: nn.InstanceNorm3d(channels, affine=True))
    model.deep = nn.Conv3d(8, 3, 1)
    optimizer = sgd(model.parameters(), 0.01, momentum=0.99, nesterov=True)
    schedule = schedulers.LambdaLR(optimizer, lambda epoch: (1 - epoch / 20) ** 0.9)
    data = loader(Pyramid(*scans(1, (6, 8, 10), 3), (4, 6, 8), chance))
    return Script(model, data, optimizer, loss, scheduler=schedule, options={"clip_norm": 12})


@stand_in(has_chance=True)
def denoising(chance: bool) -> Script:
    def step(model: nn.Module, clean: Tensor) -> Tensor:
        noise = torch.empty_like(clean).normal_(0, 0.5) if chance else clean.roll(1, -1) / 2
        return F.mse_loss(model(clean + noise), noise, reduction="sum") / (clean.size()[0] * 2)

    model = nn.Sequential(block(1, 6), nn.Conv2d(6, 1, 3, padding=1, bias=False))
    optimizer = optim.Adam(model.parameters(), 0.01)
    schedule = schedulers.MultiStepLR(optimizer, [2])
    return Script(model, loader(list(photos(1)[0])), optimizer, step=step, scheduler=schedule)


@stand_in()
def simclr(_: bool) -> Script:
    def step(model: nn.Module, batch: Any) -> Tensor:
        features = F.normalize(model(torch.cat(batch[0], dim=0)), dim=1)
        count = len(batch[1])
        own = torch.eye(2 * count, dtype=torch.bool)
        similarity = (features @ features.T).masked_fill(own, -torch.inf)
        return F.cross_entropy(similarity / 0.5, torch.arange(2 * count).roll(count))

    model, (x, y) = ResNet(4), photos()
    views = [
        ([one, one.flip(-1) + torch.randn_like(one) / 4], k) for one, k in zip(x, y, strict=True)
    ]
    optimizer = optim.Adam(model.parameters(), 3e-3, weight_decay=1e-4)
    schedule = schedulers.CosineAnnealingLR(optimizer, STEPS)
    return Script(model, loader(views, drop_last=True), optimizer, step=step, scheduler=schedule)


@stand_in()
def siamese(_: bool) -> Script:
    class Siamese(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            layers = nn.Conv2d(1, 4, 3), nn.PReLU(), nn.MaxPool2d(2), nn.Flatten()
            self.embed = nn.Sequential(*layers, nn.Linear(80, 2, bias=False))

        def forward(self, left: Tensor, right: Tensor) -> Any:
            return self.embed(left), self.embed(right)

    def contrastive(outputs: Any, same: Tensor) -> Tensor:
        squares = (outputs[1] - outputs[0]).pow(2).sum(1)
        apart = F.relu(1 - (squares + 1e-9).sqrt()).pow(2)
        return (0.5 * (same.float() * squares + (1 + -1 * same).float() * apart)).mean()

    model, (x, y) = Siamese(), photos(1)
    others = torch.randperm(SAMPLES)
    pairs = [((x[i], x[j] + 0.1), int(y[i] == y[j])) for i, j in enumerate(others)]
    optimizer = optim.Adam(model.parameters(), 1e-3)
    schedule = schedulers.StepLR(optimizer, 2)
    return Script(model, loader(pairs), optimizer, contrastive, scheduler=schedule)


@stand_in()
def distillation(_: bool) -> Script:
    student, teacher = ResNet(), ResNet().eval()

    def step(model: nn.Module, batch: Any) -> Tensor:
        ours = model(batch[0])
        with torch.no_grad():
            theirs = teacher(batch[0])
        soft = F.kl_div(F.log_softmax(ours / 4, 1), F.softmax(theirs / 4, 1), reduction="batchmean")
        return soft * 0.9 * 16 + F.cross_entropy(ours, batch[1]) * 0.1

    optimizer = sgd(student.parameters(), 0.05)
    schedule = schedulers.StepLR(optimizer, 2, gamma=0.2)
    return Script(student, loader(photos()), optimizer, step=step, scheduler=schedule)
