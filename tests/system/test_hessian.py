"""covey hessian, against what tests/fixtures/pytorch/make_hessian.py recorded of PyTorch."""

import os
import shutil
import signal
import time
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest

from harness import ROOT
from harness.gpu import needs_cuda_build, on_simulated_gpus
from harness.launch import Covey
from harness.processes import ranks_in

FIXTURE = ROOT / "tests" / "fixtures" / "pytorch" / "every-layer"
DATA = FIXTURE / "data.h5"
STOPPED = 75
# Batches of 5 leave a short one on every rank, of 22 samples or of 8, 7 and 7.
EVERYTHING = {"top": 5, "trace": True, "density": True, "full": True, "batch_size": 5}
BRIEF = {"top": 3, "trace": True, "trace_probes": 6, "density": True, "density_probes": 2}
BRIEF |= {"density_steps": 5, "full": True, "layers": "dense2"}


def read(path):
    """An HDF5 file's data sets and attributes, with text decoded."""
    with h5py.File(path) as file:
        is_text = {name: h5py.check_string_dtype(file[name].dtype) for name in file}
        sets = {name: (file[name].asstr() if is_text[name] else file[name])[()] for name in file}
        return sets | dict(file.attrs)


def distance(actual, expected):
    return np.linalg.norm(np.subtract(actual, expected)) / np.linalg.norm(expected)


def with_weights(model, path, weights):
    shutil.copy(model, path)
    with h5py.File(path, "r+") as file:
        for name, array in weights.items():
            file["weights"][name][...] = array
    return path


@pytest.fixture(scope="module")
def pytorch():
    return read(FIXTURE / "hessian.h5")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A model.h5 with exactly the weights and statistics that PyTorch had."""
    folder = tmp_path_factory.mktemp("every-layer")
    Covey(folder)("train", model=FIXTURE / "model.toml", data=DATA, out="run", epochs=1)
    with h5py.File(FIXTURE / "init.h5") as file:
        return with_weights(folder / "run" / "model.h5", folder / "model.h5", file["weights"])


@pytest.fixture
def hessian(covey, model):
    def run(out="hessian.h5", **options):
        return covey(
            "hessian", model, **{"data": DATA, "out": out, "json": True, "threads": 1} | options
        )

    return run


@pytest.fixture(scope="module")
def everything(tmp_path_factory, model):
    """By rank count: the file of a job that asks for everything, with its JSON and its plot."""
    jobs = {}
    for ranks in (1, 3):
        covey = Covey(tmp_path_factory.mktemp("everything"))
        result = covey(
            "hessian", model, data=DATA, out="h.h5", json=True, ranks=ranks, threads=1, **EVERYTHING
        )
        jobs[ranks] = read(covey.cwd / "h.h5") | {"json": result.json, "plot": covey.cwd / "h.svg"}
    return jobs


@pytest.fixture(params=[1, 3], ids=["1 rank", "3 ranks"])
def found(request, everything):
    return everything[request.param]


@pytest.fixture
def matrix(found, pytorch):
    """The dense matrix, in PyTorch's order of layers. The twin declares them in another."""
    return found["hessian"][np.ix_(*2 * [order(found, pytorch)])].astype(np.float64)


def order(found, pytorch):
    """For each of PyTorch's parameters that the results have, its index in them."""
    offsets = found["parameter_offsets"]
    ranges = dict(zip(found["parameter_names"], map(range, offsets, offsets[1:]), strict=True))
    return [i for name in pytorch["names"] for i in ranges.get(name, ())]


def test_products_and_the_dense_matrix_are_pytorchs(matrix, pytorch):
    assert np.array_equal(matrix, matrix.T)
    products = pytorch["directions"] @ matrix
    # Tensor by tensor, or an error in a layer of little curvature would not show.
    for part in np.split(np.arange(len(matrix)), np.cumsum(pytorch["sizes"])[:-1]):
        assert distance(products[:, part], pytorch["products"][:, part]) < 1e-5
        assert distance(matrix.diagonal()[part], pytorch["diagonal"][part]) < 1e-5
        assert distance(np.linalg.norm(matrix[part], axis=1), pytorch["row_norms"][part]) < 1e-5


def test_the_top_eigenpairs_are_pytorchs(found, matrix, pytorch):
    assert found["eigenvalues"] == pytest.approx(pytorch["eigenvalues"][:5], rel=1e-5)
    vectors = found["eigenvectors"][:, order(found, pytorch)]
    assert abs(np.sum(vectors * pytorch["eigenvectors"], axis=1)) == pytest.approx(1, abs=1e-5)

    residuals = np.linalg.norm(vectors @ matrix - found["eigenvalues"][:, None] * vectors, axis=1)
    assert found["residuals"] == pytest.approx(residuals, abs=1e-6 * found["eigenvalues"][0])
    assert all(residuals < 1e-4 * found["eigenvalues"])


def test_the_trace_lies_within_its_error_and_that_is_the_true_error(found, pytorch):
    diagonal = pytorch["diagonal"].astype(np.float64)
    assert abs(found["trace"] - diagonal.sum()) < 2 * found["trace_error"]
    deviation = np.sqrt(2 * np.sum(pytorch["row_norms"] ** 2 - diagonal**2) / 100)
    assert found["trace_error"] == pytest.approx(deviation, rel=0.3)

    layer_of = np.repeat([name.split(".")[0] for name in pytorch["names"]], pytorch["sizes"])
    assert set(found["layer_names"]) == set(layer_of)
    exact = [diagonal[layer_of == layer].sum() for layer in found["layer_names"]]
    assert all(abs(found["layer_traces"] - exact) < 3 * found["layer_trace_errors"])
    assert found["layer_traces"].sum() == pytest.approx(found["trace"])


def test_the_density_is_that_of_pytorchs_spectrum(found, pytorch):
    spectrum, grid = pytorch["eigenvalues"].astype(np.float64), found["density_grid"]
    nodes = found["density_nodes"]
    assert nodes.max(axis=1) == pytest.approx(spectrum.max(), rel=1e-5)
    assert nodes.min(axis=1) == pytest.approx(spectrum.min(), rel=1e-4)
    assert found["density_weights"].sum(axis=1) == pytest.approx(1)

    width, step = np.ptp(nodes) / 200, grid[1] - grid[0]
    bells = np.exp(-(((grid[:, None] - spectrum) / width) ** 2) / 2) / (width * np.sqrt(2 * np.pi))
    assert np.sum(abs(found["density"] - bells.mean(axis=1))) * step < 0.05

    plot = ElementTree.parse(found["plot"])
    assert len(plot.find("{*}polygon").get("points").split()) >= len(grid)
    assert "eigenvalue" in [text.text for text in plot.findall("{*}text")]


def test_the_json_has_what_the_file_has(found, pytorch):
    answer = found["json"]
    assert (answer["parameters"], answer["samples"]) == (pytorch["sizes"].sum(), 22)
    assert (answer["finished"], answer["converged"]) == (True, True)
    for key in ("eigenvalues", "residuals", "trace", "trace_error", "parameters", "samples"):
        assert np.array_equal(answer[key], found[key])
    assert [layer["trace"] for layer in answer["layers"]] == list(found["layer_traces"])


def test_the_rank_count_changes_only_the_rounding(everything):
    one, three = everything.values()
    for name in ("hessian", "eigenvalues", "trace", "trace_error", "layer_traces"):
        assert distance(three[name], one[name]) < 1e-5, name
    for name in ("eigenvectors", "density"):
        assert distance(three[name], one[name]) < 1e-3, name


def assert_block(hessian, tmp_path, pytorch, **options):
    hessian(layers="dense2,conv3,batch_norm1", full=True, **options)
    found = read(tmp_path / "hessian.h5")
    assert [name.split(".")[0] for name in found["parameter_names"][::2]] == [
        "batch_norm1",
        "conv3",
        "dense2",
    ]
    indices = order(found, pytorch)
    assert distance(found["hessian"][np.ix_(indices, indices)], pytorch["block"]) < 1e-5
    return found


def test_layers_give_a_block_and_lanczos_all_of_its_eigenvalues(hessian, tmp_path, pytorch):
    block = pytorch["block"].astype(np.float64)
    found = assert_block(hessian, tmp_path, pytorch, top=len(block))
    assert distance(found["eigenvalues"], np.linalg.eigvalsh(block)[::-1]) < 1e-5
    assert found["eigenvectors"] @ found["eigenvectors"].T == pytest.approx(
        np.eye(len(block)), abs=1e-5
    )


@needs_cuda_build
def test_the_cuda_backend_gives_the_same_on_a_simulated_gpu(hessian, covey, tmp_path, pytorch):
    covey.env = on_simulated_gpus(tmp_path, gpus=2).env
    assert_block(hessian, tmp_path, pytorch, device="cuda", ranks=2, batch_size=8)


def test_many_eigenvalues_outlast_restarts_of_the_basis(hessian, tmp_path, pytorch):
    answer = hessian(top=30).json
    assert read(tmp_path / "hessian.h5")["products"] > 30 + 65  # the checks, and a full basis
    assert answer["converged"]
    assert answer["eigenvalues"] == pytest.approx(pytorch["eigenvalues"][:30], rel=1e-4)


def test_too_few_steps_are_reported(hessian):
    result = hessian(top=5, max_steps=6)
    assert not result.json["converged"]
    assert "--max-steps" in result.stderr


def test_samples_are_those_listed_even_with_more_ranks_than_samples(hessian, tmp_path):
    hessian(samples=2, ranks=3, layers="dense2", full=True)
    found = read(tmp_path / "hessian.h5")
    with h5py.File(DATA) as source, h5py.File(tmp_path / "two.h5", "w") as two:
        for name in ("images", "labels"):
            two[name] = source["train"][name][()][found["sample_rows"]]
    hessian("alone.h5", data="two.h5", layers="dense2", full=True)
    assert found["samples"] == 2
    assert distance(found["hessian"], read(tmp_path / "alone.h5")["hessian"]) < 1e-5


def test_a_hessian_of_zeros_has_eigenvalues_of_zero(covey, model, tmp_path):
    dead = with_weights(model, tmp_path / "dead.h5", {"dense2.weight": 0})
    answer = covey(
        "hessian", dead, data=DATA, **BRIEF | {"layers": "conv3"}, threads=1, json=True
    ).json
    assert (answer["eigenvalues"], answer["trace"], answer["converged"]) == ([0, 0, 0], 0, True)
    assert np.isfinite(read(tmp_path / "hessian.h5")["density"]).all()


def test_by_default_five_eigenvalues_go_to_the_run_folder_once(covey, baseline, data, tmp_path):
    shutil.copytree(baseline.path, tmp_path / "run")
    first = covey("hessian", "run", data=data, threads=1, json=True).json
    assert (len(first["eigenvalues"]), first["trace"], first["samples"]) == (5, None, 34)
    written = (tmp_path / "run" / "hessian.h5").stat().st_mtime_ns

    again = covey("hessian", "run", data=data, threads=1, json=True, ranks=2)
    assert "already finished" in again.stderr
    assert again.json["eigenvalues"] == first["eigenvalues"]
    assert (tmp_path / "run" / "hessian.h5").stat().st_mtime_ns == written
    assert (
        covey("hessian", "run", data=data, threads=1, json=True, split="test", overwrite=True).json[
            "samples"
        ]
        == 13
    )


def test_stops_in_every_part_change_no_bit(hessian, tmp_path):
    hessian("whole.h5", ranks=2, **BRIEF)
    whole = read(tmp_path / "whole.h5")
    # Before the 39 rows come 10 steps for the density, 6 probes and 3 residuals.
    for step in (2, *(whole["products"] - left for left in (57, 52, 42, 20))):
        assert not hessian(ranks=2, stop_at_step=step, status=STOPPED, **BRIEF).json["finished"]
    assert not (tmp_path / "hessian.h5").exists()
    assert "continuing after" in hessian(ranks=2, **BRIEF).stderr
    np.testing.assert_equal(read(tmp_path / "hessian.h5"), whole)
    assert not (tmp_path / "hessian.checkpoint.h5").exists()


def test_it_continues_on_other_ranks_but_not_as_another_job(hessian, pytorch):
    hessian(ranks=3, stop_at_step=9, status=STOPPED)
    message = hessian(seed=1, status=2, ranks=2).error
    assert all(words in message for words in ("seed = 0", "seed = 1", "--overwrite"))
    result = hessian(ranks=2)
    assert "continuing after 9 products" in result.stderr
    assert result.json["eigenvalues"] == pytest.approx(pytorch["eigenvalues"][:5], rel=1e-5)


def test_a_damaged_checkpoint_is_passed_over(hessian, tmp_path):
    (tmp_path / "hessian.checkpoint.h5").write_bytes(b"cut short")
    result = hessian(layers="dense2")
    assert "damaged" in result.stderr
    assert result.json["converged"]


def test_a_signal_to_one_rank_stops_all_with_a_checkpoint(covey, model, hessian, tmp_path):
    endless = {"trace": True, "trace_probes": 10**9, "checkpoint_every": 20}
    with covey.start("hessian", model, data=DATA, out="hessian.h5", ranks=2, **endless) as job:
        deadline = time.monotonic() + 60
        while not (tmp_path / "hessian.checkpoint.h5").exists():
            assert time.monotonic() < deadline
            time.sleep(0.02)
        os.kill(ranks_in(tmp_path)[1], signal.SIGTERM)
        result = job.wait()
    assert result.status == STOPPED, result
    steps = read(tmp_path / "hessian.checkpoint.h5")["state.steps"]
    assert f"stopped after {steps:,} products" in result.stdout
    resumed = hessian(stop_at_step=steps + 1, status=STOPPED, **endless)
    assert f"continuing after {steps:,} products" in resumed.stderr


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"layers": "dense3"}, ["--layers", "dense3", "did you mean"]),
        ({"layers": "dense2", "top": 40}, ["--top", "39 parameters"]),
        ({"samples": 23}, ["--samples", "22"]),
        ({"out": "hessian.txt"}, ["--out", ".h5"]),
        ({"out": "missing/hessian.h5"}, ["missing/hessian.h5"]),
    ],
)
def test_bad_options_are_refused(hessian, options, words):
    message = hessian(status=2, ranks=2, **options).error
    assert all(word in message for word in words), message


def test_the_model_is_not_overwritten(covey, model, tmp_path):
    shutil.copy(model, tmp_path / "hessian.h5")
    assert "input" in covey("hessian", "hessian.h5", data=DATA, status=2).error


def test_another_file_is_replaced_only_on_request(hessian, model, tmp_path):
    other = shutil.copy(model, tmp_path / "best.h5")
    assert "--overwrite" in hessian("best.h5", status=2).error
    assert other.read_bytes() == model.read_bytes()
    assert hessian("best.h5", layers="dense2", overwrite=True).json["finished"]


def test_a_matrix_too_large_is_refused_with_the_remedy(covey):
    covey("train", model="mlp", data=DATA, out="run", epochs=1)
    message = covey("hessian", "run", data=DATA, full=True, status=2).error
    assert all(words in message for words in ("16,384", "--layers"))


def test_products_that_are_not_finite_end_the_job(covey, model, tmp_path):
    broken = with_weights(model, tmp_path / "broken.h5", {"dense2.weight": 3e38})
    assert "NaN" in covey("hessian", broken, data=DATA, ranks=2, status=1).error
