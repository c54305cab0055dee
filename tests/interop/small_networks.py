"""Small PyTorch modules that between them use what the known families of CNNs do."""

from collections.abc import Callable

import torch
from timm import layers
from timm.layers.cbam import CbamModule
from timm.layers.grn import GlobalResponseNorm
from timm.models.convnext import ConvNeXtBlock
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models import densenet, shufflenetv2
from torchvision.ops import SqueezeExcitation


class Apply(nn.Module):
    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x)


class Gains(nn.Module):
    """Parameters that only arithmetic uses, beside a buffer and plain numbers."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.tensor(1.5))
        self.shift = nn.Parameter(torch.rand(channels, 1, 1))
        self.register_buffer("spread", torch.rand(channels, 1, 1) + 1, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return (0.3 * self.gain * x - self.shift) / self.spread + 0.1


class UNet(nn.Module):
    def __init__(self, width: int = 4) -> None:
        super().__init__()

        def stage(before: int, after: int, norm: nn.Module) -> nn.Module:
            return nn.Sequential(
                nn.Conv3d(before, after, 3, padding=1, bias=False), norm, nn.LeakyReLU()
            )

        self.top = stage(2, width, nn.BatchNorm3d(width))
        self.middle = stage(width, 2 * width, nn.InstanceNorm3d(2 * width, affine=True))
        self.bottom = stage(2 * width, 2 * width, nn.GroupNorm(2, 2 * width))
        self.up = nn.ConvTranspose3d(4 * width, width, 2, stride=2)
        self.head = nn.Conv3d(2 * width, 3, 1)

    def forward(self, x: Tensor) -> Tensor:
        top = self.top(x)
        middle = self.middle(functional.max_pool3d(top, 2))
        bottom = self.bottom(functional.avg_pool3d(middle, 2))
        bottom = functional.interpolate(bottom, size=middle.shape[2:], mode="trilinear")
        return self.head(torch.cat([top, self.up(torch.cat([middle, bottom], 1))], 1))


def classifier(*parts: nn.Module, channels: int = 8) -> nn.Module:
    """The parts get 8 channels and give `channels`."""
    head = (nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 3))
    return nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), *parts, *head)


def blocks() -> nn.Module:
    return classifier(
        nn.BatchNorm2d(8, momentum=0.3),
        nn.ReLU6(),
        shufflenetv2.InvertedResidual(8, 8, stride=1),
        SqueezeExcitation(8, 2, nn.SiLU, nn.Hardsigmoid),
        ConvNeXtBlock(8, kernel_size=3, mlp_ratio=1),
        densenet._DenseBlock(2, 8, 1, 2, 0.0),
        nn.Hardswish(),
        channels=12,
    )


def attention() -> nn.Module:
    return classifier(
        layers.SplitAttn(8, radix=2, act_layer=nn.Mish),
        layers.EcaModule(8),
        CbamModule(8, rd_channels=2),
        GlobalResponseNorm(8, channels_last=False),
        layers.SelectiveKernel(8, split_input=False, rd_channels=4),
        layers.BlurPool2d(8),
        Gains(8),
    )


def resampling() -> nn.Module:
    return classifier(
        nn.MaxPool2d(3, 2, ceil_mode=True),
        nn.Upsample(scale_factor=1.5),
        nn.Conv2d(8, 8, 3, padding=2, dilation=2, padding_mode="reflect"),
        nn.PReLU(8),
        nn.AvgPool2d(3, 1, 1, count_include_pad=False),
        nn.PixelShuffle(2),
        nn.Upsample((7, 9), mode="bilinear", align_corners=True),
        Apply(lambda x: functional.pad(x[:, :, 1::2, :-2], (1, 0, 0, 1, 1, 1))),
        nn.ELU(0.5),
        nn.GELU("tanh"),
        channels=4,
    )


def series() -> nn.Module:
    return nn.Sequential(
        nn.Conv1d(3, 4, 4, padding="same"),
        nn.BatchNorm1d(4, affine=False),
        nn.Tanh(),
        nn.MaxPool1d(2),
        nn.ConvTranspose1d(4, 2, 3, 2, 1, 1),
        nn.LayerNorm(10),
        nn.Flatten(),
        nn.Linear(20, 3),
    )


# With the shape of a sample.
NETWORKS: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...]]] = {
    "blocks": (blocks, (3, 6, 7)),
    "attention": (attention, (3, 6, 7)),
    "resampling": (resampling, (3, 10, 12)),
    "series": (series, (3, 10)),
    "unet": (UNet, (2, 4, 8, 12)),
}
