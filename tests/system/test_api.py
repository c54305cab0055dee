"""The C++ API, as find_package gives it from an installation that has been moved."""

import re
import subprocess
import tomllib

import h5py
import numpy as np
import pytest

from harness import ROOT
from harness.data import Samples, samples, write_hdf5
from harness.launch import BIN, Job, flags, numbers_in
from harness.runs import assert_close, read_probabilities, read_weights


def cmake_variable(name):
    lines = (BIN.parent / "CMakeCache.txt").read_text().splitlines()
    return next(line.partition("=")[2] for line in lines if line.startswith(name + ":"))


def tool(variable, *arguments):
    command = [cmake_variable(variable), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Covey in `moved here`, and the programs built against it in `build`."""
    home = tmp_path_factory.mktemp("api")
    tool("CMAKE_COMMAND", "--install", BIN.parent, "--prefix", home / "installed")
    prefix = (home / "installed").rename(home / "moved here")
    same = ("CMAKE_CXX_COMPILER", "CMAKE_GENERATOR", "CMAKE_MAKE_PROGRAM")
    settings = [f"-D{name}={cmake_variable(name)}" for name in same]
    folders = ["-S", ROOT / "tests/system/api", "-B", home / "build"]
    tool("CMAKE_COMMAND", *folders, *settings, f"-DCMAKE_PREFIX_PATH={prefix}")
    tool("CMAKE_COMMAND", "--build", home / "build")
    return home


@pytest.fixture
def launch(covey, home):
    def run(program, *arguments, ranks, status=0):
        mpirun = [home / "moved here/bin/mpirun", "-n", ranks] if ranks > 1 else []
        command = [*mpirun, home / "build" / program, *arguments]
        with Job(list(map(str, command)), covey.cwd, covey.env) as job:
            result = job.wait()
        assert result.status == status, result
        return result

    return run


@pytest.fixture
def scenario(launch, train):
    def run(name, **how):
        options = flags(train.options | {"threads": None, "out": "run"})
        return tomllib.loads(launch("scenarios", name, *options, **how).stdout)

    return run


def test_the_example_has_two_groups_run_different_code(covey, launch, data):
    lines = launch("examples/two_groups", data, "out", ranks=3).stdout.splitlines()
    sharpness, accuracy = (numbers_in(line)[0] for line in lines[-2:])
    assert lines[0].startswith("epoch 1: loss")
    top = covey("hessian", "out/first", data=data, split="test", top=1, json=True).json
    assert sharpness == pytest.approx(top["eigenvalues"][0], rel=0.02)
    score = covey("eval", "out/second", data=data, json=True).json
    assert accuracy == pytest.approx(score["accuracy"], rel=1e-5)


def test_groups_exchange_plain_values(scenario):
    found = scenario("exchange", ranks=3)
    assert (found["sizes"], found["sums"]) == ([2, 1, 2], [2, 1, 2])
    assert (found["list"], found["joined"]) == ([7, 7], ["bcc"] * 3)
    assert all("from 0 to 2, not 3" in message for message in found["root"])
    assert all("negative" in message for message in found["color"])


@pytest.mark.parametrize("ranks", [1, 2])
def test_it_computes_what_the_commands_do(covey, scenario, train, baseline, data, tmp_path, ranks):
    train.options |= {"val": data, "accept_test": "true"}  # for a best.h5
    found = scenario("train", ranks=ranks)
    assert found["finished"] == [0, 1]
    assert found["losses"] == pytest.approx(baseline.series("epoch", "val_loss"), rel=1e-4)
    assert_close(read_weights(tmp_path / "run/model.h5"), baseline.weights)
    score = covey("eval", "run", data=data, split="train", json=True).json
    keys = ("loss", "accuracy", "samples", "auc")
    assert found["score"] == pytest.approx([score[key] for key in keys], rel=1e-5)
    covey("predict", "run", data=data, split="train", best=True, out="best.h5")
    probabilities = read_probabilities(tmp_path / "best.h5")
    assert found["predictions"] == pytest.approx(probabilities.ravel(), rel=1e-4)

    covey("hessian", "run", data=data, layers="conv2,dense2", full=True)
    with h5py.File(tmp_path / "run/hessian.h5") as file:
        matrix = file["hessian"][()]
    expected = matrix @ (np.arange(len(matrix)) % 7 - 3)
    assert np.linalg.norm(found["product"] - expected) < 1e-4 * np.linalg.norm(expected)
    assert f"0 values, but the Hessian is of {len(matrix)}" in found["length"][-1]


def test_it_takes_data_from_memory_and_sets_weights(covey, scenario, tmp_path):
    found = scenario("memory", ranks=2)
    x, y = (np.arange(24 * 60) ** 2 % 17 / 16).reshape(24, 10, 2, 3), np.arange(24) % 3
    np.savez(tmp_path / "same.npz", x=x.astype("f4"), y=y)
    same = covey(
        "train",
        model="mlp",
        data="same.npz",
        val="same.npz",
        out="same",
        batch_size=8,
        json=True,
    )
    weights = read_weights(tmp_path / "same/model.h5")
    assert_close(read_weights(tmp_path / "run/model.h5"), weights)
    assert found["loss"] == pytest.approx([same.json["val_loss"]], rel=1e-5)
    assert found["bias"] == pytest.approx(weights["dense3.bias"], abs=1e-6)

    covey("predict", "same", data="same.npz", out="before.npy")
    odds = np.load(tmp_path / "before.npy") * np.exp([0, 2, 0])
    expected = odds / odds.sum(axis=1, keepdims=True)
    assert found["predictions"] == pytest.approx(expected.ravel(), rel=1e-4)
    covey("predict", "changed.h5", data="same.npz", out="after.h5")
    assert read_probabilities(tmp_path / "after.h5") == pytest.approx(expected, rel=1e-4)

    assert all("no targets" in message for message in found["unscored"])
    assert all("did you mean 'dense3.bias'" in message for message in found["unknown"])
    assert all("3 values in the shape [3]" in message for message in found["misfit"])
    assert all("do not fill its shape [24, 60]" in message for message in found["short"])


def test_it_takes_several_inputs_and_outputs_from_memory(scenario, tmp_path):
    (tmp_path / "ports.toml").write_text("""layers = [
          { type = "concat", name = "both", from = ["left", "right"] },
          { type = "dense", name = "kind", units = "outputs" },
          { type = "dense", name = "sum", from = "both", units = "outputs" },
        ]
        inputs = { left = {}, right = {} }
        outputs = { kind = {}, sum = {} }""")
    found = scenario("ports", ranks=2)
    left, right = (np.arange(24).reshape(12, 2) % period for period in (5, 7))
    weights = read_weights(tmp_path / "run/model.h5")
    sums = np.hstack([left, right]) @ weights["sum.weight"][0] + weights["sum.bias"]
    assert found["sums"] == pytest.approx(sums, abs=1e-5)
    assert found["error"] == pytest.approx([np.abs(sums - left.sum(1) / 8).mean()], rel=1e-5)
    assert all("one of kind, sum" in message for message in found["unnamed"])


def test_doubts_about_the_data_are_warnings(launch, train, tmp_path):
    images, labels = samples(16)
    data = write_hdf5(tmp_path / "floats.h5", {"train": Samples(images.astype("f4"), labels)})
    options = train.options | {"data": data, "lr": 1e-6, "threads": None, "out": "run"}
    options["val_fraction"] = 0.25  # for a best.h5
    warnings = launch("scenarios", "train", *flags(options), ranks=2).stderr
    assert warnings.count("--pixel-scale 255") == 2  # it trains twice


def test_a_group_catches_its_errors_and_goes_on(scenario, baseline, tmp_path):
    found = scenario("recover", ranks=3)
    assert ["NaN" in message for message in found["diverged"]] == [True, True, False]
    assert_close(read_weights(tmp_path / "run1/model.h5"), baseline.weights)
    assert all("did you mean 'epochs'" in message for message in found["misspelt"])
    assert all("absent" in message for message in found["absent"])
    assert found["after"] == [2, 2, 1]


def test_an_error_that_one_group_lets_pass_ends_all(launch):
    message = launch("scenarios", "fail", ranks=2, status=2).error
    assert "rank 1" in message
    assert "absent" in message


def test_a_signal_gives_a_checkpoint_and_status_75(scenario, tmp_path):
    assert scenario("interrupt", ranks=2, status=75) == {"finished": [0, 0]}
    assert list(tmp_path.glob("run/checkpoints/step-*.h5"))


def test_the_library_exports_only_the_api(home):
    library = home / "moved here/lib/libcovey.so"
    symbols = tool("CMAKE_NM", "--dynamic", "--defined-only", "--demangle", library).splitlines()
    names = {re.search(r"covey::v1::(\w+)|$", line)[1] for line in symbols}
    assert names == {"run", "train", "Error", "Group", "Model", "Data", "Hessian"}
