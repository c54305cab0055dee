"""Trains in PyTorch: with threads, or as one process of DistributedDataParallel over gloo."""

import socket

import torch
from torch import distributed, nn

import pytorch_networks
from worker import LEARNING_RATE, Options, parse_options, serve


def join_processes(options: Options) -> None:
    # Left to itself, the store would listen on every interface.
    address = ("127.0.0.1", options.ports[0])
    is_chief = options.rank == 0
    listener = socket.create_server(address).detach() if is_chief else None
    store = distributed.TCPStore(*address, options.processes, is_chief, master_listen_fd=listener)
    distributed.init_process_group(
        "gloo", store=store, rank=options.rank, world_size=options.processes
    )


def make_optimizer(network: nn.Module, options: Options) -> torch.optim.Optimizer:
    if options.optimizer == "adam":
        return torch.optim.Adam(network.parameters(), LEARNING_RATE, fused=True)
    return torch.optim.SGD(network.parameters(), LEARNING_RATE, options.momentum, fused=True)


def main() -> None:
    options = parse_options(features=["channels-last", "bf16", "compile"])
    torch.set_num_threads(options.threads)
    # A network that has learnt its one batch has denormal gradients, which would slow it unfairly.
    torch.set_flush_denormal(True)
    torch.manual_seed(options.rank)

    *sides, channels = options.shape
    images = torch.rand(options.local_batch_size, channels, *sides)
    network = pytorch_networks.build(options.model, options.shape, options.classes)
    pixels = sides if options.model.startswith("unet") else []
    labels = torch.randint(options.classes, (options.local_batch_size, *pixels))
    if "channels-last" in options.features and len(sides) > 1:  # series have no such format
        layout = torch.channels_last if len(sides) == 2 else torch.channels_last_3d
        images, network = images.to(memory_format=layout), network.to(memory_format=layout)
    if options.processes > 1:
        join_processes(options)
        network = nn.parallel.DistributedDataParallel(
            network, broadcast_buffers=False, gradient_as_bucket_view=True
        )
    if "compile" in options.features:
        network = torch.compile(network)
    optimizer = make_optimizer(network, options)

    def run_steps(steps: int) -> None:
        for _ in range(steps):
            optimizer.zero_grad()
            with torch.autocast("cpu", torch.bfloat16, enabled="bf16" in options.features):
                loss = nn.functional.cross_entropy(network(images), labels)
            loss.backward()
            optimizer.step()

    serve(run_steps)


if __name__ == "__main__":
    main()
