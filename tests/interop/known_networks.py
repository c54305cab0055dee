"""Steps networks of torchvision and timm through ONNX, and prints how close Covey is to PyTorch.

    export PYTHONPATH=python:tests/system
    .env-interop/bin/python tests/interop/known_networks.py [--check] [NETWORK...]

With --check, they go through the check of `covey.fit` instead, as can those called keras/NAME.
It takes too long for the tests, which do the same with small networks.
"""

import argparse
import contextlib
import io
import tempfile
from pathlib import Path

import timm
import torch
import torchvision
from torch import nn

from covey import fit
from exported import EXPORTERS, Lesson, logits_of, without_chance
from harness.launch import Covey
from small_networks import UNet

USUAL = """resnet50 mobilenet_v2 mobilenet_v3_large efficientnet_b0 regnet_y_400mf densenet121
shufflenet_v2_x1_0 convnext_tiny deeplabv3_resnet50 unet3d"""


def network(name: str) -> nn.Module:
    if name == "unet3d":
        return UNet(16)
    if name.startswith("timm/"):
        return timm.create_model(name.removeprefix("timm/"), num_classes=3)
    is_segmenter = name in torchvision.models.list_models(torchvision.models.segmentation)
    untrained = {"weights_backbone": None} if is_segmenter else {}
    module: nn.Module = torchvision.models.get_model(name, num_classes=3, **untrained)
    return module


def checked(name: str, size: int, folder: Path) -> str:
    """The check's line of the log, for a network as it is made."""
    torch.manual_seed(0)
    x = torch.randn(9, *((2, 16, 16, 16) if name == "unet3d" else (3, size, size)))
    y = torch.arange(9) % 3
    if name.startswith("keras/"):
        from keras_models import keras

        make = getattr(keras.applications, name.removeprefix("keras/"))
        model, x = make(weights=None, input_shape=(size, size, 3), classes=3), x.movedim(1, -1)
        model.compile("sgd", "sparse_categorical_crossentropy")
    else:
        model = network(name)
        with torch.no_grad():
            y = torch.randint_like(logits_of(model.eval(), x)[:, 0], 3).long()
    with contextlib.redirect_stdout(io.StringIO()) as log:
        fit(model, x, y, epochs=1, lr=0, out=folder)
    return next(line for line in log.getvalue().splitlines() if line.startswith("check"))


def report(name: str, given: argparse.Namespace, folder: Path) -> str:
    if given.check:
        return checked(name, given.size, folder)
    torch.manual_seed(0)
    shape = (2, 16, 16, 16) if name == "unet3d" else (3, given.size, given.size)
    lesson = Lesson(Covey(folder), without_chance(network(name)), torch.randn(6, *shape))
    lesson.export(given.exporter)
    own, *errors = lesson.step_errors(*(lesson.coveys_step(n, given.device) for n in given.ranks))
    return f"float32 {own:.1e}  Covey " + " ".join(f"{error:.1e}" for error in errors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=USUAL.split())
    parser.add_argument("--check", action="store_true")
    parser.add_argument("--exporter", choices=EXPORTERS, default="legacy")
    parser.add_argument("--ranks", type=int, nargs="+", default=[1, 3])
    parser.add_argument("--size", type=int, default=64)
    parser.add_argument("--device", default="cpu", help="reference is exact, and slow")
    given = parser.parse_args()
    for name in given.networks:
        with tempfile.TemporaryDirectory() as folder:
            try:
                text = report(name, given, Path(folder))
            except (AssertionError, RuntimeError) as error:
                text = f"fails: {str(error)[:1000]}"
        print(f"{name:28} {text}", flush=True)


if __name__ == "__main__":
    main()
