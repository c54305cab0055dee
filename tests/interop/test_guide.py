"""The pages of the manual that need Keras and PyTorch."""

import torch
from torchvision.models import resnet18
from torchvision.utils import save_image

from harness.manual import follow, script_in_readme
from harness.scripts import Python


def test_the_guide_to_bringing_a_model_works(covey, tmp_path):
    follow("bring-a-model.md", tmp_path, covey.env | {"KERAS_BACKEND": "torch"})
    for result in ("trained.keras", "trained.safetensors", "runs/head/model.h5"):
        assert (tmp_path / result).exists()


def test_the_script_in_the_readme_trains(tmp_path):
    for i, (name, least) in enumerate(5 * [("night", 0), ("day", 0.5)]):
        (folder := tmp_path / "photos" / name).mkdir(parents=True, exist_ok=True)
        save_image(least + torch.rand(3, 40 + i, 60 - i) / 2, folder / f"{i}.png")
    assert "check   passed" in Python(tmp_path)(script_in_readme("torch")).stdout
    model = resnet18(num_classes=2)
    model.load_state_dict(torch.load(tmp_path / "photos.pt"))
    day, night = torch.rand(2, 3, 128, 128) / 2 + torch.tensor([0.5, 0]).view(2, 1, 1, 1)
    assert model(torch.stack([day, night])).argmax(1).tolist() == [0, 1]
