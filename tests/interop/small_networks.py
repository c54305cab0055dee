"""Small PyTorch modules that between them use what the known families of CNNs do."""

from collections.abc import Callable

import torch
from timm import layers
from timm.layers.cbam import CbamModule
from timm.layers.grn import GlobalResponseNorm
from timm.models.convnext import ConvNeXtBlock
from timm.models.mobilevit import MobileVitBlock, MobileVitV2Block
from timm.models.nfnet import NormFreeBlock
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models import densenet, resnet, shufflenetv2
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


def transformers() -> nn.Module:
    """MobileViT's blocks, which merge the batch with the places in a patch."""
    return classifier(
        MobileVitBlock(8, transformer_dim=8, transformer_depth=1, num_heads=2, patch_size=2),
        MobileVitV2Block(8, transformer_dim=8, transformer_depth=1, patch_size=2),
        layers.GlobalContext(8, fuse_add=True, rd_channels=4),
    )


def computed_weights() -> nn.Module:
    """NFNet's block, weight norm, and the tied weights of an autoencoder."""
    block = NormFreeBlock(
        8,
        16,
        2,
        bottle_ratio=0.5,
        group_size=4,
        skipinit=True,
        conv_layer=layers.ScaledStdConv2d,
        act_layer=nn.SiLU,
    )
    normed = nn.utils.parametrizations.weight_norm(nn.Conv2d(16, 8, 1))
    down, up = nn.Conv2d(8, 4, 2), nn.ConvTranspose2d(4, 8, 2)
    up.weight = down.weight
    return classifier(block, normed, down, nn.Tanh(), up)


class Tokens(nn.Module):
    """A learnt token before the pixels, PyTorch's attention, and samples that see each other."""

    def __init__(self) -> None:
        super().__init__()
        self.stem, self.head = nn.Conv2d(3, 8, 2, 2), nn.Linear(8, 3)
        self.first = nn.Parameter(torch.randn(1, 1, 8))
        self.attention = nn.MultiheadAttention(8, 2, batch_first=True)

    def forward(self, x: Tensor) -> Tensor:
        x = self.stem(x).flatten(2).transpose(1, 2)
        x = torch.cat([self.first.expand(x.shape[0], -1, -1), x], 1)
        x = x + self.attention(x, x, x, need_weights=False)[0]
        shares = torch.einsum("bld,bmd->blm", x, x.tanh()).log_softmax(1).exp()
        x = torch.where(x > 0, (x.abs() + 1).pow(0.7).log(), x.sin()) + shares @ x
        x = x[:, 0] + x.flip(1)[:, 1:4].amax(1)
        alike = (x @ x.T / 20).softmax(1) @ x - (x[:, None] - x[None]).square().mean(1) / 20
        return self.head(x - 0.5 * x.mean(0) + alike)


class Siamese(nn.Module):
    """One ResNet, with its batch norms, for two images that come as the channels of one."""

    def __init__(self) -> None:
        super().__init__()
        self.twin = classifier(resnet.BasicBlock(8, 8))
        self.head = nn.Linear(3, 3)

    def forward(self, x: Tensor) -> Tensor:
        left, right = x.chunk(2, 1)
        return self.head((self.twin(left) - 2 * self.twin(right)).abs())


def upscaler() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(2, 4, 3, padding=1), nn.Tanh(), nn.Conv2d(4, 12, 1), nn.PixelShuffle(2)
    )


# With the shape of a sample.
NETWORKS: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...]]] = {
    "blocks": (blocks, (3, 6, 7)),
    "attention": (attention, (3, 6, 7)),
    "resampling": (resampling, (3, 10, 12)),
    "series": (series, (3, 10)),
    "unet": (UNet, (2, 4, 8, 12)),
    "transformers": (transformers, (3, 4, 6)),
    "computed weights": (computed_weights, (3, 6, 7)),
    "tokens": (Tokens, (3, 4, 6)),
    "siamese": (Siamese, (6, 5, 7)),
    "upscaler": (upscaler, (2, 4, 5)),
}
