"""timm's pretrained ResNet-18, as it is published."""

import h5py
import numpy as np
import pytest
import torchvision
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file

from harness import ROOT
from harness.data import samples, write_hdf5
from harness.runs import read_weights
from outputs import assert_same_logits, covey_logits, scaled, torch_logits

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
IMAGENET = {"mean": ",".join(map(str, MEAN)), "std": ",".join(map(str, STD))}


@pytest.fixture(scope="session")
def published():
    return hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")


def test_it_gives_pytorchs_logits(covey, published, tmp_path):
    images = samples(3, shape=(224, 224, 3))
    data = write_hdf5(tmp_path / "data.h5", images, class_names=[f"n{i}" for i in range(1000)])
    options = {"init": published, "freeze_except": "fc", "lr": 0, "epochs": 1} | IMAGENET
    result = covey("train", model="resnet18", data=data, out="run", **options)
    assert "re-initialised" not in result.output
    assert "--mean" not in result.stderr

    network = torchvision.models.resnet18()
    network.load_state_dict(load_file(published), strict=True)
    expected = torch_logits(network, scaled(images.images), MEAN, STD)
    assert_same_logits(covey_logits(covey, "run", data), expected)


def test_forgetting_its_normalisation_gets_a_warning(covey, published, tmp_path):
    data = write_hdf5(tmp_path / "data.h5", samples(3, shape=(8, 8, 3)))
    options = {"init": published, "freeze_except": "fc", "epochs": 1}
    result = covey("train", model="resnet18", data=data, out="run", **options)
    assert "--mean {mean} --std {std}".format(**IMAGENET) in result.stderr


def write_photos(folder):
    """Some of the bundled Fashion-MNIST sample, as a folder of PNG files for each class."""
    with h5py.File(ROOT / "data" / "fashion-mnist-sample.h5") as file:
        for split, count in (("train", 32), ("test", 25)):
            images, labels = file[f"{split}/images"][:1000], file[f"{split}/labels"][:1000]
            for label, name in {1: "trouser", 4: "coat", 7: "sneaker", 8: "bag"}.items():
                (folder / split / name).mkdir(parents=True)
                for i, image in enumerate(images[labels == label][:count]):
                    Image.fromarray(image.squeeze()).save(folder / split / name / f"{i}.png")


def test_it_is_fine_tuned_on_a_packed_folder_of_images(covey, published, tmp_path):
    write_photos(tmp_path / "photos")
    covey("pack", "photos", size=64, channels=3, out="photos.h5")
    options = {"init": published, "freeze_except": "layer4.1,fc", "epochs": 2} | IMAGENET
    options |= {"batch_size": 16, "optimizer": "adam", "json": True}
    result = covey("train", model="resnet18", data="photos.h5", out="run", ranks=2, **options)
    assert "fc is re-initialised" in result.stderr
    assert result.json["val_samples"] == 100
    assert result.json["val_accuracy"] >= 0.9

    before, after = load_file(published), read_weights(tmp_path / "run" / "model.h5")
    del after["fc.weight"], after["fc.bias"]
    tiny = np.finfo(np.float32).tiny  # dead channels hold denormals, which Covey flushes to zero
    changed = {name for name in after if np.abs(after[name] - before[name].numpy()).max() >= tiny}
    assert changed == {name for name in after if name.startswith("layer4.1.")}
