"""Which model a name stands for, and what a run keeps of the weights that it starts from."""

import numpy as np
import pytest

from harness.data import samples
from harness.runs import read_probabilities, read_weights

STILL = {"lr": 0, "epochs": 1}
# As Keras stores a dense layer.
TRANSPOSED = """layers = [
  { type = "rearrange", shape = [-1] },
  { type = "dense", units = "outputs", parameters = { weight = { name = "fc/w", axes = [1, 0] } } },
]"""


def write_pets(path, names, shape=(8, 10, 1)):
    images, labels = samples(12, shape=shape)
    np.savez(path, x=images, y=np.array(names)[labels % len(names)])
    return path


def test_a_built_in_name_may_be_in_any_letter_case(covey, data):
    covey("train", model="MLP", data=data, out="run", epochs=1)
    assert covey("train", model="mlp", data=data, out="run", epochs=2, json=True).json["epoch"] == 2


@pytest.mark.parametrize("source", ["first", "first.safetensors"])
@pytest.mark.parametrize("names", [["ant", "cat", "dog"], ["dog", "fox"]])
def test_the_rows_of_the_head_follow_the_names_of_the_classes(covey, source, names):
    known = ["cat", "dog", "fox"]
    covey("train", model="mlp", data=write_pets(covey.cwd / "pets.npz", known), out="first", seed=1)
    covey("export", "first", out="first.safetensors")
    options = {"model": "mlp", "data": write_pets(covey.cwd / "other.npz", names)} | STILL
    result = covey("train", init=source, out="second", **options)
    covey("train", out="drawn", **options)

    assert "follow the names" in result.output
    assert ('no class "ant"' in result.output) == ("ant" in names)
    runs = (read_weights(covey.cwd / run / "model.h5") for run in ("first", "second", "drawn"))
    first, second, drawn = runs
    for key in ("dense3.weight", "dense3.bias"):
        rows = [
            first[key][known.index(name)] if name in known else drawn[key][row]
            for row, name in enumerate(names)
        ]
        np.testing.assert_array_equal(second[key], rows)


def test_weights_keep_the_names_and_the_layout_that_their_model_gives(covey):
    (covey.cwd / "model.toml").write_text(TRANSPOSED)
    pets = write_pets(covey.cwd / "pets.npz", ["cat", "dog", "fox"], (8, 10, 3))
    covey("train", model="model.toml", data=pets, out="first", momentum=0.9, epochs=1)
    covey("train", model="model.toml", data=pets, out="first", momentum=0.9, epochs=2)
    covey("predict", "first", data=pets, out="p.h5")
    first = read_weights(covey.cwd / "first" / "model.h5")
    odds = np.exp(np.load(pets)["x"].reshape(12, -1) / 255 @ first["fc/w"] + first["dense1.bias"])
    expected = odds / odds.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(read_probabilities(covey.cwd / "p.h5"), expected, rtol=1e-4)

    fewer = write_pets(covey.cwd / "fewer.npz", ["dog", "fox"], (8, 10, 3))
    covey("train", model="model.toml", data=fewer, out="second", init="first", **STILL)
    second = read_weights(covey.cwd / "second" / "model.h5")
    np.testing.assert_array_equal(second["fc/w"], first["fc/w"][:, 1:])


def test_weights_for_colour_on_grey_data_name_the_remedy(covey):
    colour = write_pets(covey.cwd / "colour.npz", ["cat", "dog"], (8, 10, 3))
    covey("train", model="mnist-cnn", data=colour, out="first", epochs=1)
    grey = write_pets(covey.cwd / "grey.npz", ["cat", "dog"])
    options = {"model": "mnist-cnn", "data": grey, "init": "first", "out": "second"}
    assert "--channels 3" in covey("train", status=2, **options).error
