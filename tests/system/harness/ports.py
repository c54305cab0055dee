"""A model that takes an image and a table and has three heads, and data for it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

MODEL = """layers = [
  { type = "conv", from = "image", filters = 3, kernel = 3, padding = 1, activation = "tanh" },
  { type = "flatten" },
  { type = "dense", name = "seen", units = 4 },
  { type = "dense", name = "told", from = "table", units = 4 },
  { type = "concat", name = "both", from = ["seen", "told"], activation = "tanh" },
  { type = "dense", name = "kind", units = "outputs" },
  { type = "dense", name = "age", from = "both", units = 1 },
  { type = "conv", name = "spots", from = "conv1", filters = "outputs", kernel = 1 },
]
[inputs.image]
shape = [6, 8, 2]
[inputs.table]
shape = [3]
[outputs.kind]
size = 3
[outputs.age]
[outputs.spots]
size = 2
"""


def arrays(count: int, seed: int = 0) -> dict[str, NDArray[Any]]:
    random = np.random.default_rng(seed)
    image = random.integers(256, size=(count, 6, 8, 2), dtype=np.uint8)
    return {
        "image": image,
        "table": random.integers(4, size=(count, 3)),
        "kind": np.arange(count) % 3,
        "age": random.normal(size=count),
        "spots": (image[..., 0] > 128).astype(np.uint8),
        "trust": random.uniform(0, 2, size=count),
    }
