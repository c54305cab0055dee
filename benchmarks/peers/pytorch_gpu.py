"""Prints the images per second of eager PyTorch on one GPU, for jobs/gpu-check.sh.

It gets cuDNN's benchmark mode, channels-last, bf16 autocast, a fused optimiser, and a batch that
is already on the GPU.
"""

import argparse
import time

import torch
from torch import nn

import pytorch_networks

SHAPES = {"resnet20": ((32, 32, 3), 10), "resnet18": ((224, 224, 3), 1000)}
MNIST = ((28, 28, 1), 10)


def images_per_second(model: str, batch_size: int, seconds: float, device: str) -> float:
    shape, classes = SHAPES.get(model, MNIST)
    place = {"device": device, "memory_format": torch.channels_last}
    images = torch.rand(batch_size, shape[2], *shape[:2]).to(**place)
    labels = torch.randint(classes, (batch_size,), device=device)
    network = pytorch_networks.build(model, shape, classes).to(**place)
    optimizer = torch.optim.SGD(network.parameters(), lr=0.001, momentum=0.9, fused=True)

    def time_steps(steps: int) -> float:
        start = time.perf_counter()
        for _ in range(steps):
            optimizer.zero_grad()
            with torch.autocast(device, dtype=torch.bfloat16):
                loss = nn.functional.cross_entropy(network(images), labels)
            loss.backward()
            optimizer.step()
        next(network.parameters()).sum().item()  # waits for the last update
        return time.perf_counter() - start

    time_steps(10)  # cuDNN tries its algorithms here
    steps = max(1, round(10 * seconds / time_steps(10)))
    return steps * batch_size / time_steps(steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--batch-size", type=int, required=True)
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--device", default="cuda")
    options = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    print(round(images_per_second(**vars(options))))


if __name__ == "__main__":
    main()
