"""ONNX Runtime gives Covey's logits from what `covey export` writes."""

import json
import random

import h5py
import numpy as np
import onnxruntime
import pytest

from harness import ROOT
from harness.data import samples, write_hdf5
from harness.runs import assert_close
from harness.tasks import task_arrays
from outputs import assert_same_logits, covey_logits, onnx_logits, scaled

BUILT_IN = sorted(path.stem for path in (ROOT / "models").glob("*.toml"))
EVERY_LAYER = ROOT / "tests" / "fixtures" / "pytorch" / "every-layer" / "model.toml"

# Vectors where ONNX wants images and the reverse, and names that the file has other uses for.
VECTORS_AND_IMAGES = """layers = [
  { type = "conv", name = "logits", filters = 6, kernel = 3, activation = "gelu" },
  { type = "global_avg_pool", name = "logits.weight", activation = "silu" },
  { type = "flatten", name = "Größe 1", from = "input" },
  { type = "dropout", rate = 0.5, activation = "tanh" },
  { type = "dense", name = "vector", units = 6 },
  { type = "conv", name = "image", filters = 6, kernel = 1, groups = 2 },
  { type = "add", name = "sum", from = ["image", "vector", "logits.weight", "vector"] },
  { type = "max_pool", kernel = 1 },
  { type = "batch_norm", name = "norm" },
  { type = "concat", from = ["norm", "sum", "image"] },
  { type = "global_avg_pool" },
  { type = "conv", filters = 3, kernel = 3, padding = 1 },
  { type = "dropout", rate = 0.1 },
]"""


def random_windows(count):
    """Convolutions and pools side by side, with every form of padding."""
    draw = random.Random(0)
    layers = []
    for i in range(count):
        kind = ("conv", "max_pool", "avg_pool")[i % 3]
        kernel, stride = ([draw.randint(1, 4) for _ in "hw"] for _ in "ks")
        padding = draw.choice(["valid", "same", "same", [draw.randint(0, k // 2) for k in kernel]])
        keys = {"type": kind, "from": "input", "kernel": kernel, "stride": stride}
        keys |= {"padding": padding}
        if kind == "conv":
            keys |= {
                "filters": 3,
                "groups": draw.choice([1, 3]),
                "dilation": [draw.randint(1, 3), 2],
            }
        layers += [keys, {"type": "flatten"}]
    layers.append({"type": "concat", "from": [f"flatten{i + 1}" for i in range(count)]})
    layers.append({"type": "dense", "units": "classes", "init": "he"})
    lines = ("\n".join(f"{k} = {json.dumps(v)}" for k, v in keys.items()) for keys in layers)
    return "".join(f"[[layers]]\n{text}\n" for text in lines)


def check_export(covey, model, shape, **options):
    images = samples(8, shape=shape)
    data = write_hdf5(covey.cwd / "data.h5", images)
    # Enough steps for the running statistics to come near the true ones.
    options |= {"epochs": 1, "steps_per_epoch": 8, "batch_size": 8, "lr": 1e-4}
    covey("train", model=model, data=data, out="run", **options)
    covey("export", "run", out="model.onnx")
    logits = onnx_logits(covey.cwd / "model.onnx", scaled(images.images))
    assert_same_logits(logits, covey_logits(covey, "run", data))


@pytest.mark.parametrize("model", [name for name in BUILT_IN if name != "unet"])
def test_a_built_in_model(covey, model):
    check_export(covey, model, (20, 24, 3), layout="nhwc", mean="0.4,0.5,0.6", std="0.2,0.3,0.25")


@pytest.mark.parametrize("shape", [(37,), (13, 18), (9, 11, 13)], ids=["series", "image", "volume"])
def test_the_unet_gives_the_same_values_for_each_pixel(covey, shape):
    arrays = task_arrays("maps", 6, shape)
    np.savez(covey.cwd / "data.npz", **arrays)
    covey("train", model="unet", data="data.npz", out="run", epochs=2, standardize=True)
    covey("export", "run", out="model.onnx")
    covey("predict", "run", data="data.npz", out="values.h5")
    session = onnxruntime.InferenceSession(covey.cwd / "model.onnx")
    (values,) = session.run(["values"], {"input": np.moveaxis(arrays["images"], -1, 1).copy()})
    with h5py.File(covey.cwd / "values.h5") as file:
        assert_close({"values": np.moveaxis(values, 1, -1)}, {"values": file["values"][()]})


def test_every_layer_type_and_activation(covey):
    check_export(covey, EVERY_LAYER, (12, 10, 3))


@pytest.mark.parametrize(
    "text", [VECTORS_AND_IMAGES, random_windows(90)], ids=["vectors-and-images", "windows"]
)
def test_an_awkward_model(covey, text):
    (covey.cwd / "model.toml").write_text(text)
    # With pixels below zero, padding that took part in a maximum would show.
    check_export(covey, "model.toml", (11, 12, 3), mean=0.7)


def test_the_file_takes_any_batch_size_and_names_the_classes(covey, train):
    names = ["caf\N{LATIN SMALL LETTER E WITH ACUTE}", 'a "b", c', "\\"]
    images = samples(9)
    data = write_hdf5(covey.cwd / "data.h5", images, class_names=names)
    train(data=data, pixel_scale=100, epochs=1)
    covey("export", "run", out="model.onnx", ranks=2)

    session = onnxruntime.InferenceSession(covey.cwd / "model.onnx")
    assert [(x.name, x.shape) for x in session.get_inputs()] == [("input", ["batch", 1, 8, 10])]
    assert [(y.name, y.shape) for y in session.get_outputs()] == [("logits", ["batch", 3])]
    metadata = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    assert metadata.pop("input_bulk") == pytest.approx(
        [0, np.quantile(images.images, 0.995) / 100], abs=0.02
    )
    assert metadata.pop("witnesses")
    assert metadata == {"class_names": names, "class_labels": [0, 1, 2], "pixel_scale": 100}

    pixels = scaled(images.images) * np.float32(255 / metadata["pixel_scale"])
    rows = [session.run(None, {"input": part})[0] for part in (pixels[:1], pixels[1:])]
    assert_same_logits(np.concatenate(rows), covey_logits(covey, "run", data))
