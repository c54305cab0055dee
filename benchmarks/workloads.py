"""The training jobs that are timed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Workload:
    model: str
    shape: str
    optimizer: str
    momentum: float = 0
    batch_size: int = 128
    classes: int = 10
    peers: tuple[str, ...] = ("pytorch", "tensorflow")

    def flags(self) -> list[str]:
        """As `covey bench` and the peers' scripts all take them."""
        flags = ["--model", self.model, "--shape", self.shape, "--optimizer", self.optimizer]
        flags += ["--batch-size", str(self.batch_size)]
        return flags + (["--momentum", str(self.momentum)] if self.momentum else [])


def resnet18(shape: str) -> Workload:
    # At 128 images a step would take over ten seconds on two cores.
    return Workload("resnet18", shape, "sgd", 0.9, batch_size=32, classes=1000, peers=("pytorch",))


WORKLOADS = {
    "mnist-cnn": Workload("mnist-cnn", "28,28,1", "sgd"),
    "mlp": Workload("mlp", "28,28,1", "adam"),
    "small-vgg": Workload("small-vgg", "28,28,1", "sgd", 0.9),
    "resnet20": Workload("resnet20", "32,32,3", "sgd", 0.9),
    "resnet18": resnet18("224,224,3"),
    "resnet18-odd": resnet18("97,131,3"),
}
