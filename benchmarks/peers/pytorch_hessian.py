"""Hessian-vector products by PyTorch's double backward. A step adds one batch's share.

Several processes do not talk to each other: a product needs only one sum over them, at its end.
"""

import torch
from torch import nn

import pytorch_networks
from worker import parse_options, serve


def main() -> None:
    options = parse_options(features=["channels-last"])
    torch.set_num_threads(options.threads)
    torch.set_flush_denormal(True)
    torch.manual_seed(options.rank)

    layout = torch.channels_last if options.features else torch.contiguous_format
    height, width, channels = options.shape
    images = torch.rand(options.local_batch_size, channels, height, width).to(memory_format=layout)
    labels = torch.randint(options.classes, (options.local_batch_size,))
    network = pytorch_networks.build(options.model, options.shape, options.classes)
    parameters = list(network.to(memory_format=layout).eval().parameters())
    vector = [torch.randn_like(parameter) for parameter in parameters]

    def run_steps(steps: int) -> None:
        for _ in range(steps):
            loss = nn.functional.cross_entropy(network(images), labels)
            gradients = torch.autograd.grad(loss, parameters, create_graph=True)
            torch.autograd.backward(gradients, vector, inputs=parameters)

    serve(run_steps)


if __name__ == "__main__":
    main()
