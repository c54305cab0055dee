"""A model that brings its own loss, and data for it."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

SAMPLES, SIDES = 14, (5, 6)

# Maps are held against a mask of bytes, and the mean of one channel against a class.
MODEL = """
layers = [
  { type = "conv", from = "image", filters = 2, kernel = 3, padding = 1 },
  { type = "batch_norm", activation = "tanh" },
  { type = "conv", name = "maps", filters = 1, kernel = 1 },
  { type = "global_avg_pool", from = "batch_norm1" },
  { type = "dense", name = "logits", units = 3 },
  { type = "log_softmax" },
  { type = "gather", from = ["log_softmax1", "kind"] },
  { type = "sum", name = "likelihood" },
  { type = "subtract", name = "error", from = ["maps", "mask"] },
  { type = "activation", name = "distance", activation = "abs" },
  { type = "multiply", name = "squares", from = ["error", "error"] },
  LOSS
  { type = "batch_mean", name = "mean_likelihood", from = "likelihood" },
  { type = "subtract", name = "total", from = ["fit", "mean_likelihood"] },
]
[inputs.mask]
role = "target"
[inputs.image]
[inputs.kind]
role = "target"
[outputs.maps]
role = "prediction"
[outputs.total]
role = "loss"
[outputs.distance]
role = "metric"
[outputs.logits]
role = "prediction"
"""

# The first is a mean over the samples, though it is written as a quotient of two sums.
PLAIN = MODEL.replace(
    "LOSS",
    """{ type = "mean" }, { type = "batch_sum" },
  { type = "constant", values = 1 }, { type = "batch_sum" },
  { type = "divide", name = "fit", from = ["batch_sum1", "batch_sum2"] },""",
)
MIXING = MODEL.replace(
    "LOSS",
    """{ type = "sum" }, { type = "batch_sum" },
  { type = "sum", from = "mask" }, { type = "batch_sum" },
  { type = "divide", name = "fit", from = ["batch_sum1", "batch_sum2"] },""",
)


def write_problem(folder: Path, model: str = PLAIN) -> dict[str, NDArray[Any]]:
    """Writes model.toml and data.npz."""
    random = np.random.default_rng(0)
    data = {
        "image": random.integers(256, size=(SAMPLES, *SIDES, 3), dtype=np.uint8),
        "mask": random.integers(3, size=(SAMPLES, *SIDES), dtype=np.uint8),
        "kind": np.minimum(np.arange(SAMPLES) // 4, 2),
    }
    (folder / "model.toml").write_text(model)
    np.savez(folder / "data.npz", allow_pickle=False, **data)
    return data
