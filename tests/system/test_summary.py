"""covey summary, and the sizes of the built-in models."""

import pytest

from harness.recipe import MODELS

# As PyTorch counts them: without the running statistics. The last three are torchvision's figures.
PARAMETERS = {
    "mnist-cnn": 2_770_634,
    "mlp": 648_010,
    "small-vgg": 64_058,
    "resnet20": 272_474,
    "unet": 482_354,
    "fcn": 264_962,
    "cosmoflow": 8_907_556,
    "mobilenet-v2": 3_504_872,
    "resnet18": 11_689_512,
    "resnet50": 25_557_032,
}


@pytest.mark.parametrize("model", PARAMETERS)
def test_built_in_models_have_their_known_sizes(covey, model):
    summary = covey("summary", model=model, json=True).json
    assert summary["parameters"] == PARAMETERS[model]
    assert len(summary["layers"]) >= 4


def test_a_model_file_gives_its_own_shape_and_classes(covey, tmp_path):
    model = tmp_path / "model.toml"
    layers = (MODELS / "linear.toml").read_text()
    model.write_text(layers + "[input]\nshape = [5, 7, 3]\nclasses = 4\n")
    summary = covey("summary", model=model, json=True).json
    assert summary["parameters"] == (5 * 7 * 3 + 1) * 16 + (16 + 1) * 4


def test_the_table_names_the_layers_and_is_printed_once(covey):
    table = covey("summary", model="mnist-cnn").stdout
    assert all(name in table for name in ("conv1", "dense1", "dense2"))
    assert covey("summary", model="mnist-cnn", ranks=2).stdout == table
