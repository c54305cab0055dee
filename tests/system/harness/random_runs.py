"""Seeded networks, recipes and layouts, for properties that all training must have."""

import random
from pathlib import Path
from typing import Any

import numpy as np

from harness.plans import toml_value
from harness.tasks import task_arrays

Table = dict[str, Any]

TASKS = ["classes", "masks", "values", "labels", "maps", "binary"]
ACTIVATIONS = ["relu", "relu", "silu", "gelu", "leaky_relu", "hardswish", "elu", "mish", "tanh"]
WIDTHS = [3, 8, 16, 20, 32, 48]
OPTIMIZERS: list[Table] = [
    {"optimizer": "sgd"},
    {"optimizer": "sgd", "momentum": 0.9, "nesterov": True},
    {"optimizer": "adam"},
    {"optimizer": "adamw"},
    {"optimizer": "rmsprop", "momentum": 0.5},
    {"optimizer": "lamb"},
]


def block(draw: random.Random, name: str) -> list[Table]:
    """Layers that keep the size of their input, of which the last is called `name`."""
    width, first = draw.choice(WIDTHS), f"{name}_in"

    def conv(kernel: int = 3, **more: object) -> Table:
        return {"type": "conv", "filters": width, "kernel": kernel, "padding": "same", **more}

    def tied(role: str) -> Table:
        return {"name": f"{name}_a.{role}", "tied": True}

    norms = [{"type": f"{kind}_norm"} for kind in ("batch", "batch", "layer", "instance")]
    gate = {"type": "dense", "units": width, "activation": "sigmoid", "name": f"{name}_gate"}
    back: list[Table] = [
        {"type": "upsample", "scale": 2, "mode": "linear"},
        {"type": "crop", "like": first},
    ]
    widened = {"type": "conv_transpose", "filters": width, "kernel": 2, "stride": 2}
    bodies: list[list[Table]] = [
        [conv(name=f"{name}_a"), {"type": "add", "from": [first, f"{name}_a"]}],
        [conv(draw.choice([3, 5]), groups=width), conv(1)],
        [{"type": "global_avg_pool"}, gate, {"type": "multiply", "from": [first, f"{name}_gate"]}],
        [conv(stride=2), widened, back[1]],
        [{"type": draw.choice(["max_pool", "avg_pool"]), "kernel": 2, "padding": "same"}, *back],
        [conv(name=f"{name}_a"), conv(parameters={"weight": tied("weight"), "bias": tied("bias")})],
        [{"type": draw.choice(["dropout", "drop_path"]), "rate": 0.2}, conv(dilation=2)],
    ]  # fmt: skip
    norm = draw.choice(norms) | {"name": first, "activation": draw.choice(ACTIVATIONS)}
    layers = [conv(draw.choice([1, 3, 3, 5])), norm, *draw.choice(bodies)]
    layers[-1]["name"] = name
    return layers


def head(draw: random.Random, task: str) -> list[Table]:
    if task in ("masks", "maps"):
        return [{"type": "conv", "filters": "outputs", "kernel": 1}]
    hidden = {"type": "dense", "units": draw.choice([7, 70, 300]), "activation": "relu"}
    gather = draw.choice(["flatten", "global_avg_pool", "global_max_pool"])
    return [{"type": gather}, hidden, {"type": "dense", "units": "outputs"}]


def random_recipe(seed: int, folder: Path, longest: int = 24) -> Table:
    """Writes a model and data, and returns the options of `train` for them."""
    draw, task = random.Random(seed), TASKS[seed % len(TASKS)]
    axes = draw.choice([1, 2, 2, 2, 3])
    shape = tuple(draw.randint(5, [8 * longest, longest, 8][axes - 1]) for _ in range(axes))
    batch = draw.randint(6, 40)
    arrays: Table = {}
    for split, count in {"train": batch + draw.randint(1, batch), "val": 21}.items():
        made = task_arrays(task, count, shape, seed + count)
        arrays |= {f"{split}_{name}": array for name, array in made.items()}
    np.savez(folder / "data.npz", **arrays)
    layers = [*block(draw, "one"), *block(draw, "two"), *head(draw, task)]
    (folder / "model.toml").write_text(f"layers = [{', '.join(map(toml_value, layers))}]")
    per_pixel = task in ("masks", "maps")
    return draw.choice(OPTIMIZERS) | {
        "model": "model.toml",
        "data": "data.npz",
        "layout": "n" + ["l", "hw", "dhw"][axes - 1] + "c",
        "epochs": 2,
        "batch_size": batch,
        "accumulate": draw.choice([1, 1, 2, 3]),
        "lr": 0.002,
        "weight_decay": draw.choice([0, 0.01]),
        "clip_norm": draw.choice([0, 0, 0.2]),
        "clip_scope": draw.choice(["all", "all", "tensor", "value"]),
        "augment": draw.choice([None, "noise,intensity", "mixup"]),
        "standardize": task in ("values", "maps"),
        "patch": draw.choice([None, min(shape) - 1]) if per_pixel else None,
        "loss": {"masks": "dice+cross-entropy", "labels": "bce"}.get(task),
        "class_weights": "balanced" if task == "masks" else None,
        "log_every": 1,
    }


def random_layout(draw: random.Random) -> Table:
    ranks = draw.choice([1, 2, 2, 3, 3, 4, 5])
    threads = draw.randint(2, 4) if ranks == 1 else draw.randint(1, 1 + (ranks == 2))
    return {"ranks": ranks, "threads": threads, "exchange": draw.choice(["shared", "allreduce"])}
