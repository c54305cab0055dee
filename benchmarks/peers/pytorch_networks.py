"""Covey's built-in models in PyTorch."""

from collections.abc import Sequence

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


def build(model: str, shape: Sequence[int], classes: int) -> nn.Module:
    height, width, channels = shape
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
        case _:
            raise ValueError(f"no PyTorch version of {model}")
    return nn.Sequential(*layers)
