"""The benchmarks' networks in PyTorch."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


def conv_norm(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


def relu() -> nn.Module:
    return nn.ReLU(inplace=True)


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.branch = nn.Sequential(
            conv_norm(inputs, outputs, stride=stride), relu(), conv_norm(outputs, outputs)
        )
        self.shortcut = nn.Identity() if stride == 1 else conv_norm(inputs, outputs, 1, stride)

    def forward(self, values: Tensor) -> Tensor:
        return self.branch(values).add_(self.shortcut(values)).relu_()


def residual_body(widths: Sequence[int], classes: int) -> list[nn.Module]:
    """A block for each width; the image halves where the width changes."""
    blocks = map(Residual, [widths[0], *widths], widths)
    return [*blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(widths[-1], classes)]


class UNet(nn.Module):
    WIDTHS = (16, 32, 64, 128)

    def __init__(self, axes: int, channels: int, classes: int, norms: str) -> None:
        super().__init__()
        conv, transpose, norm, pool = (
            getattr(nn, f"{kind}{axes}d") for kind in ("Conv", "ConvTranspose", norms, "MaxPool")
        )

        def double(inputs: int, width: int) -> nn.Module:
            layers = []
            for count in (inputs, width):
                layers += [conv(count, width, 3, padding=1, bias=False), norm(width, affine=True)]
                layers += [nn.LeakyReLU(inplace=True)]
            return nn.Sequential(*layers)

        rising = self.WIDTHS[-2::-1]
        self.pool = pool(2)
        self.down = nn.ModuleList(map(double, (channels, *self.WIDTHS), self.WIDTHS))
        self.widen = nn.ModuleList(transpose(2 * n, n, 2, stride=2, bias=False) for n in rising)
        self.up = nn.ModuleList(double(2 * n, n) for n in rising)
        self.head = conv(self.WIDTHS[0], classes, 1)

    def forward(self, values: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for stage in self.down:
            skips.append(stage(self.pool(skips[-1]) if skips else values))
        values = skips.pop()
        for widen, stage in zip(self.widen, self.up, strict=True):
            values = stage(torch.cat([skips.pop(), widen(values)], 1))
        return self.head(values)


def fcn(channels: int, classes: int) -> list[nn.Module]:
    layers = []
    for inputs, width, kernel in ((channels, 128, 8), (128, 256, 5), (256, 128, 3)):
        layers += [nn.Conv1d(inputs, width, kernel, padding="same"), nn.BatchNorm1d(width), relu()]
    return [*layers, nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(128, classes)]


def cosmoflow(side: int, channels: int, classes: int) -> list[nn.Module]:
    """Without its last tanh and factor, which are four numbers a sample."""
    layers, widths = [], (32, 64, 128, 256, 512)
    for inputs, width in zip((channels, *widths), widths, strict=False):
        layers += [nn.Conv3d(inputs, width, 3, padding=1), nn.MaxPool3d(2), nn.LeakyReLU(0.3, True)]
    layers += [nn.Flatten()]
    for inputs, width in ((512 * (side // 32) ** 3, 128), (128, 64)):
        layers += [nn.Linear(inputs, width), nn.LeakyReLU(0.3, True), nn.Dropout(0.5)]
    return [*layers, nn.Linear(64, classes)]


def of_torchvision(model: str, classes: int) -> nn.Module:
    from torchvision import models  # here, since a GPU node may have only PyTorch

    # An ONNX file has no stochastic depth, so the peer is spared it too.
    more = {"stochastic_depth_prob": 0} if model in ("efficientnet-b0", "convnext-tiny") else {}
    return models.get_model(model.replace("-", "_"), num_classes=classes, **more)


def build(model: str, shape: Sequence[int], classes: int) -> nn.Module:
    height, width, channels = shape[0], shape[-2], shape[-1]
    match model:
        case "mnist-cnn":
            layers = [nn.Conv2d(channels, 32, 3), relu(), nn.Flatten()]
            layers += [nn.Linear((height - 2) * (width - 2) * 32, 128), relu()]
            layers += [nn.Linear(128, classes)]
        case "mlp":
            layers = [nn.Flatten(), nn.Linear(height * width * channels, 500), relu()]
            layers += [nn.Linear(500, 500), relu(), nn.Linear(500, classes)]
        case "small-vgg":
            layers = [conv_norm(channels, 16), relu(), nn.MaxPool2d(2)]
            layers += [conv_norm(16, 32), relu(), conv_norm(32, 32), relu(), nn.MaxPool2d(2)]
            layers += [conv_norm(32, 64), relu(), nn.Flatten()]
            layers += [nn.Linear((height // 4) * (width // 4) * 64, classes)]
        case "resnet20":
            layers = [conv_norm(channels, 16), relu()]
            layers += residual_body([16, 16, 16, 32, 32, 32, 64, 64, 64], classes)
        case "resnet18":
            layers = [conv_norm(channels, 64, kernel=7, stride=2), relu(), nn.MaxPool2d(3, 2, 1)]
            layers += residual_body([64, 64, 128, 128, 256, 256, 512, 512], classes)
        case "five-by-five":
            layers = [conv_norm(channels, 32, 5), relu(), conv_norm(32, 64, 5), relu()]
            layers += [nn.MaxPool2d(2), conv_norm(64, 128, 5), relu(), nn.AdaptiveAvgPool2d(1)]
            layers += [nn.Flatten(), nn.Linear(128, classes)]
        case "fcn":
            layers = fcn(channels, classes)
        case "cosmoflow":
            layers = cosmoflow(height, channels, classes)
        case "unet":
            return UNet(len(shape) - 1, channels, classes, "InstanceNorm")
        case "unet-batch-norm":
            return UNet(len(shape) - 1, channels, classes, "BatchNorm")
        case _:
            return of_torchvision(model, classes)
    return nn.Sequential(*layers)
