"""What a release stored opens whole in every later one. The files are never made again."""

import shutil

import h5py
import pytest

from harness import ROOT
from harness.runs import assert_close, read_weights

VERSIONS = sorted((ROOT / "tests" / "fixtures" / "formats").iterdir())


@pytest.fixture(params=VERSIONS, ids=lambda folder: folder.name)
def stored(request, tmp_path):
    """Data, a model file, a run stopped at step 7, and the model that the run ended with."""
    return shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)


def test_a_stored_run_continues_to_its_model(covey, stored):
    assert "from step 7" in covey("train", config="run/run.toml", out="run").stdout
    assert_close(read_weights(stored / "run" / "model.h5"), read_weights(stored / "final.h5"))


def test_a_stored_model_scores_as_it_did(covey, stored):
    with h5py.File(stored / "final.h5") as file:
        stored = file.attrs
        loss = stored.get("val_loss") or stored["val_loss_sum"] / stored["val_samples"]
    result = covey("eval", "final.h5", data="data.h5", json=True)
    assert result.json["loss"] == pytest.approx(loss, rel=1e-5)
    assert "warn" not in result.stderr.lower()


def test_a_later_format_is_refused_and_left_alone(covey, stored):
    checkpoint = stored / "run" / "checkpoints" / "step-7.h5"
    with h5py.File(checkpoint, "r+") as file:
        file.attrs["format_version"] = 99
    assert "99" in covey("train", config="run/run.toml", out="run", status=1).error
    assert checkpoint.exists()
