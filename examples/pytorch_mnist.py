"""Trains a PyTorch module, with no sampler, process group or training loop.

    python examples/pytorch_mnist.py DATA.npz        on a workstation, or once in a Slurm job
    srun python examples/pytorch_mnist.py DATA.npz   or on every task of one

The file has x_train, y_train, x_test and y_test, with grey images of 28x28 pixels.
"""

import sys

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import covey

arrays = {name: torch.from_numpy(array) for name, array in np.load(sys.argv[1]).items()}
x, x_test = (arrays[name].reshape(-1, 1, 28, 28) / 255 for name in ("x_train", "x_test"))
y, y_test = arrays["y_train"], arrays["y_test"]

model = nn.Sequential(
    nn.Conv2d(1, 32, 3, bias=False),
    nn.BatchNorm2d(32),
    nn.ReLU(),
    nn.MaxPool2d(2),
    nn.Flatten(),
    nn.Dropout(0.25),
    nn.Linear(32 * 13 * 13, 10),
)

loader = DataLoader(TensorDataset(x, y.long()), batch_size=128, shuffle=True)
optimizer = torch.optim.Adam(model.parameters())

covey.fit(model, loader, loss=nn.CrossEntropyLoss(), optimizer=optimizer, epochs=3)

with torch.no_grad():
    accuracy = (model.eval()(x_test).argmax(dim=1) == y_test).float().mean()
print(f"PyTorch finds a test accuracy of {accuracy:.2%}")
