"""Weights pass between Covey and torchvision's ResNets."""

import torch
import torchvision

from harness.data import CLASSES, samples, write_hdf5
from harness.runs import read_weights


def test_model_h5_has_torchvisions_names_and_shapes(covey, tmp_path):
    data = write_hdf5(tmp_path / "data.h5", samples(4, shape=(32, 32, 3)))
    covey("train", model="resnet18", data=data, out="run", epochs=1)
    weights = read_weights(tmp_path / "run" / "model.h5")
    state = {name: torch.from_numpy(array) for name, array in weights.items()}
    torchvision.models.resnet18(num_classes=CLASSES).load_state_dict(state, strict=True)
