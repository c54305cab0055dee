"""Models that bring their own loss, against PyTorch's plain loop."""

import h5py
import numpy as np
import onnxruntime
import pytest
import torch
from torch import nn
from torch.nn import functional

from harness.roles import MIXING, PLAIN, SAMPLES, write_problem
from harness.runs import assert_close, read_weights
from twin import flat, gradient_of, weights_of

BATCH, RATE = 4, 0.05  # the last batch has two samples, so one of three ranks gets none
JOB = {"model": "model.toml", "data": "data.npz", "val": "data.npz", "init": "init.h5"}
JOB |= {"epochs": 2, "batch_size": BATCH, "lr": RATE, "momentum": 0, "no_shuffle": True}


class Network(nn.Module):
    def __init__(self, mixes):
        super().__init__()
        self.conv1, self.batch_norm1 = nn.Conv2d(3, 2, 3, padding=1), nn.BatchNorm2d(2)
        self.maps, self.logits = nn.Conv2d(2, 1, 1), nn.Linear(2, 3)
        self.mixes = mixes

    def forward(self, image):
        features = self.batch_norm1(self.conv1(image)).tanh()
        return self.maps(features), self.logits(features.mean((2, 3)))

    def scores(self, image, mask, kind):
        """The loss and the metric."""
        maps, logits = self(image)
        error = maps[:, 0] - mask
        fit = error.square().sum() / mask.sum() if self.mixes else error.square().mean()
        return torch.stack([fit + functional.cross_entropy(logits, kind), error.abs().mean()])


def problem(covey, model):
    """PyTorch's network, and its batches."""
    data = write_problem(covey.cwd, model)
    torch.manual_seed(0)
    network = Network(mixes=model == MIXING).double()
    with h5py.File(covey.cwd / "init.h5", "w") as file:
        file.create_group("weights").update(weights_of(network))
    image, mask, kind = map(torch.from_numpy, data.values())
    tensors = image.double().movedim(-1, 1) / 255, mask.double(), kind
    return network, list(zip(*(each.split(BATCH) for each in tensors), strict=True))


def epoch(network, batches, optimizer=None):
    """The means of the scores."""
    network.train(optimizer is not None)
    total = 0
    for batch in batches:
        scores = network.scores(*batch)
        total = total + scores * len(batch[0]) / SAMPLES
        if optimizer:
            optimizer.zero_grad()
            scores[0].backward()
            optimizer.step()
    return total


@pytest.mark.parametrize("model", [PLAIN, MIXING], ids=["plain", "mixing"])
def test_training_ends_where_the_plain_loop_does(covey, model):
    network, batches = problem(covey, model)
    optimizer = torch.optim.SGD(network.parameters(), RATE)
    trained = [epoch(network, batches, optimizer) for _ in range(2)][-1].tolist()
    expected = trained + epoch(network, batches).tolist()

    prints = set()
    for ranks, exact in ((1, "false"), (3, "false"), (1, "4"), (3, "4")):
        out = f"run-{ranks}-{exact}"
        found = covey("train", f"--exact={exact}", out=out, ranks=ranks, json=True, **JOB).json
        assert_close(read_weights(covey.cwd / out / "model.h5"), weights_of(network))
        keys = ("train_loss", "train_distance", "val_loss", "val_distance")
        assert [found[key] for key in keys] == pytest.approx(expected, rel=1e-5)
        prints |= {found["fingerprint"]} if exact == "4" else set()
    assert len(prints) == 1
    scores = covey("eval", out, data="data.npz", ranks=3, json=True).json
    assert [scores["loss"], scores["distance"]] == pytest.approx(expected[2:], rel=1e-5)


def test_a_run_gives_the_hessian_and_the_outputs_of_pytorch(covey):
    network, batches = problem(covey, MIXING)
    covey("train", out="run", **JOB)
    weights = read_weights(covey.cwd / "run" / "model.h5")
    network.load_state_dict({n: torch.as_tensor(w) for n, w in weights.items()}, strict=False)

    covey("hessian", "run", data="data.npz", full=True, out="hessian.h5", ranks=3)
    with h5py.File(covey.cwd / "hessian.h5") as file:
        matrix = file["hessian"][()]
    parameters = list(network.parameters())
    gradient = flat(gradient_of(epoch(network, batches)[0], parameters, create_graph=True))
    direction = torch.randn_like(gradient)
    product = flat(gradient_of(gradient @ direction, parameters))
    assert_close({"product": matrix @ direction.numpy()}, {"product": product.numpy()})

    images = torch.cat([image for image, _, _ in batches])
    maps, logits = (each.detach().numpy() for each in network(images))
    np.savez(covey.cwd / "new.npz", image=np.load(covey.cwd / "data.npz")["image"])
    covey("predict", "run", data="new.npz", out="new.npy", ranks=3)
    found = np.load(covey.cwd / "new.npy")
    found = {"maps": np.moveaxis(found["maps"], -1, 1), "logits": found["logits"]}
    assert_close(found, {"maps": maps, "logits": logits})

    covey("export", "run", out="run.onnx")
    session = onnxruntime.InferenceSession(covey.cwd / "run.onnx")
    exported = session.run(["maps", "logits"], {"input": images.float().contiguous().numpy()})
    assert_close(dict(zip(found, exported, strict=True)), {"maps": maps, "logits": logits})
