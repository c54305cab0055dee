"""The training jobs that are timed."""

from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
SCRATCH = HERE.parent / "build" / "benchmarks"


@dataclass(frozen=True)
class Workload:
    model: str
    shape: str
    batch_size: int
    classes: int = 10
    optimizer: str = "sgd"
    momentum: float = 0.9
    peers: tuple[str, ...] = ("pytorch",)
    file: Path | None = None  # where Covey finds a model that is not built in

    def flags(self, trainer: str = "covey") -> list[str]:
        """For `covey bench`, or for a peer's script."""
        model = str(self.file) if self.file and trainer == "covey" else self.model
        flags = ["--model", model, "--shape", self.shape, "--classes", str(self.classes)]
        flags += ["--optimizer", self.optimizer, "--batch-size", str(self.batch_size)]
        return flags + (["--momentum", str(self.momentum)] if self.momentum else [])


def exported(model: str, shape: str, batch_size: int, classes: int) -> Workload:
    """One that Covey reads from PyTorch's ONNX export."""
    return Workload(model, shape, batch_size, classes, file=SCRATCH / f"{model}.onnx")


BOTH = ("pytorch", "tensorflow")
WORKLOADS = {
    "mnist-cnn": Workload("mnist-cnn", "28,28,1", 128, momentum=0, peers=BOTH),
    "mlp": Workload("mlp", "28,28,1", 128, optimizer="adam", momentum=0, peers=BOTH),
    "small-vgg": Workload("small-vgg", "28,28,1", 128, peers=BOTH),
    "resnet20": Workload("resnet20", "32,32,3", 128, peers=BOTH),
    "resnet18": Workload("resnet18", "224,224,3", 32, classes=1000),
    "resnet18-odd": Workload("resnet18", "97,131,3", 32, classes=1000),
    "resnet50": Workload("resnet50", "160,160,3", 16, classes=1000),
    "mobilenet-v2": Workload("mobilenet-v2", "128,128,3", 32, classes=1000),
    "efficientnet-b0": exported("efficientnet-b0", "128,128,3", 32, classes=1000),
    "convnext-tiny": exported("convnext-tiny", "96,96,3", 32, classes=1000),
    "densenet121": exported("densenet121", "128,128,3", 16, classes=1000),
    "five-by-five": Workload("five-by-five", "32,32,3", 64, file=HERE / "five-by-five.toml"),
    "fcn": Workload("fcn", "512,1", 64),
    "unet": Workload("unet", "128,128,1", 8, classes=2),
    "unet-batch-norm": exported("unet-batch-norm", "128,128,1", 8, classes=2),
    "unet-3d": Workload("unet", "64,64,64,1", 2, classes=2),
    "cosmoflow": Workload("cosmoflow", "128,128,128,4", 2, classes=4),
}
