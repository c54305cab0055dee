"""Writes a network as MODEL.onnx in the current folder."""

import torch

import pytorch_networks
from worker import parse_options


def main() -> None:
    options = parse_options(features=[])
    *sides, channels = options.shape
    network = pytorch_networks.build(options.model, options.shape, options.classes).eval()
    images = torch.rand(2, channels, *sides)
    torch.onnx.export(network, (images,), f"{options.model}.onnx", optimize=False)


if __name__ == "__main__":
    main()
