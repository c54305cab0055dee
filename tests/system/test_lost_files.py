"""No command replaces an input, nor any file of the user's unless it is told to."""

import os
import shutil
import subprocess

import h5py
import numpy as np
import pytest

from harness.data import samples, write_hdf5
from harness.launch import Covey, Launched
from harness.pictures import load_picture, save_picture
from harness.recipe import MODELS

MINE = b"A week of work.\n"
QUICK = {"model": MODELS / "linear.toml", "epochs": 1}
CURVE = {"data": "data.h5", "samples": 6, "density": True, "density_steps": 2, "density_probes": 1}

# Each command's words and options, and a file that it writes.
WRITERS = {
    "csv": (["predict", "run"], {"data": "data.h5", "out": "out.csv"}, "out.csv"),
    "npy": (["predict", "run"], {"data": "data.h5", "out": "out.npy"}, "out.npy"),
    "h5": (["predict", "run"], {"data": "data.h5", "out": "out.h5"}, "out.h5"),
    "onnx": (["export", "run"], {"out": "out.onnx"}, "out.onnx"),
    "safetensors": (["export", "run"], {"out": "out.safetensors"}, "out.safetensors"),
    "report": (["report", "run"], {"out": "out.html"}, "out.html"),
    "pack": (["pack", "data.h5"], {"out": "out.h5"}, "out.h5"),
    "hessian": (["hessian", "run"], CURVE | {"out": "out.h5"}, "out.h5"),
    "plot": (["hessian", "run"], CURVE | {"out": "fig.h5"}, "fig.svg"),
    "trace": (["train"], QUICK | {"data": "data.h5", "out": "new", "trace": "t.json"}, "t.json"),
    "bench": (["bench"], QUICK | {"data": "data.h5", "seconds": 0, "trace": "t.json"}, "t.json"),
    "run": (["train"], QUICK | {"data": "data.h5", "out": "new"}, "new/model.h5"),
    "folds": (
        ["crossval"],
        QUICK | {"data": "data.h5", "folds": 2, "out": "new"},
        "new/results.csv",
    ),
}


@pytest.fixture
def folder(covey, baseline, data):
    shutil.copytree(baseline.path, covey.cwd / "run")
    shutil.copy(data, covey.cwd / "data.h5")
    (covey.cwd / "new").mkdir()
    return covey.cwd


@pytest.mark.parametrize("writer", WRITERS)
def test_a_file_of_the_users_is_replaced_only_with_overwrite(covey, folder, writer):
    words, options, name = WRITERS[writer]
    (folder / name).write_bytes(MINE)
    error = covey(*words, status=2, **options).error
    assert name in error
    assert "--overwrite" in error
    assert (folder / name).read_bytes() == MINE
    covey(*words, overwrite=True, **options)
    assert (folder / name).read_bytes() != MINE
    covey(*words, **options)  # as a requeued job does


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_not_replaced_under_any_name(covey, folder, writer, link):
    words, options, name = WRITERS[writer]
    source = folder / ("run/model.h5" if words[0] in ("export", "report") else "data.h5")
    link(source, folder / name)
    assert "an input" in covey(*words, overwrite=True, status=2, **options).error
    assert (folder / name).samefile(source)


def test_the_data_that_a_file_links_to_is_an_input(covey, folder):
    with h5py.File(folder / "links.h5", "w") as file:
        file["train"] = h5py.ExternalLink("data.h5", "train")
    options = {"data": "links.h5", "overwrite": True, "status": 2}
    assert "an input" in covey("train", out="new", trace="data.h5", **QUICK, **options).error
    assert "an input" in covey("predict", "run", out="data.h5", **options).error


def test_the_labels_and_the_configuration_are_inputs(covey, folder):
    images, labels = samples(9)
    np.save(folder / "x.npy", images)
    np.savetxt(folder / "labels.csv", labels, fmt="%d")
    (folder / "options.csv").write_text("batch-size = 4")
    options = {"data": "x.npy", "labels": "labels.csv", "config": "options.csv", "overwrite": True}
    for out in ("x.npy", "labels.csv", "options.csv"):
        assert "an input" in covey("predict", "run", out=out, status=2, **options).error


def test_two_outputs_cannot_share_a_file(covey, folder):
    result = covey("train", data="data.h5", out="new", trace="new/model.h5", status=2, **QUICK)
    assert "two outputs" in result.error


def test_predictions_that_were_edited_or_renamed_are_the_users(covey, folder):
    job = {"data": "data.h5", "status": 2}
    covey("predict", "run", data="data.h5", out="first.csv")
    (folder / "first.csv").rename(folder / "labels.csv")
    covey("predict", "run", out="labels.csv", **job)
    covey("predict", "run", data="data.h5", out="second.csv")
    with (folder / "second.csv").open("r+b") as file:
        file.write(b"I")
    covey("predict", "run", out="second.csv", **job)


def test_without_extended_attributes_a_hidden_file_has_the_seal(covey, folder, private_mounts):
    script = 'mount -t ramfs none new && "$@" && "$@" && ls -A new && echo >>new/p.csv && ! "$@"'
    on_ramfs = Launched(folder, [*private_mounts, "sh", "-c", script, "sh"])
    result = on_ramfs("predict", "run", data="data.h5", out="new/p.csv")
    assert ".p.csv.covey" in result.stdout
    assert "--overwrite" in result.error


def test_an_export_that_a_run_was_made_from_is_kept(covey, folder):
    covey("export", "run", out="mine.onnx")
    covey("train", model="mine.onnx", data="data.h5", out="new", epochs=1)
    before = (folder / "mine.onnx").read_bytes()
    assert "made from it" in covey("export", "new", out="mine.onnx", status=2).error
    assert (folder / "mine.onnx").read_bytes() == before


def test_a_packed_file_that_was_added_to_is_the_users(covey, folder):
    covey("pack", "data.h5", out="packed.h5")
    with h5py.File(folder / "packed.h5", "r+") as file:
        file["ages"] = [61, 47]
    covey("pack", "data.h5", out="packed.h5", status=2)


def test_a_run_that_has_begun_is_not_advised_to_overwrite_for_a_trace(covey, folder):
    job = QUICK | {"data": "data.h5", "out": "new"}
    covey("train", trace="first.json", **job)
    shutil.copyfile(folder / "first.json", folder / "copy.json")
    covey("train", trace="copy.json", **job | {"epochs": 2})
    (folder / "mine.json").write_bytes(MINE)
    error = covey("train", trace="mine.json", status=2, **job | {"epochs": 2}).error
    assert "mine.json" in error
    assert "--overwrite" not in error


def test_a_second_hessian_does_not_replace_the_first(covey, folder):
    job = {"data": "data.h5", "samples": 6}
    covey("hessian", "run", top=1, **job)
    first = (folder / "run/hessian.h5").read_bytes()
    assert "top = 2" in covey("hessian", "run", top=2, status=2, **job).error
    assert (folder / "run/hessian.h5").read_bytes() == first


def test_a_checkpoint_of_another_program_is_kept(covey, folder):
    write_hdf5(folder / "net.checkpoint.h5", samples(3))
    covey("hessian", "run", data="data.h5", top=1, out="net.h5", status=2)
    assert (folder / "net.checkpoint.h5").exists()


def test_a_device_is_not_replaced(covey, folder):
    os.mkfifo(folder / "pipe.csv")
    covey("predict", "run", data="data.h5", out="pipe.csv", overwrite=True, status=2)
    assert (folder / "pipe.csv").is_fifo()


def test_starting_again_does_not_remove_an_input(covey, folder):
    (folder / "new/fold-1").mkdir()
    for command, path, more in (("train", "new", {}), ("crossval", "new/fold-1", {"folds": 2})):
        data = shutil.copy(folder / "data.h5", folder / path / "best.h5")
        covey(command, data=data, out="new", overwrite=True, status=2, **QUICK, **more)
        assert data.exists()


def test_a_run_within_a_folder_of_shards_is_no_shard(covey):
    (covey.cwd / "shards").mkdir()
    write_hdf5(covey.cwd / "shards/0.h5", samples(9))
    for epochs in (1, 2):
        covey("train", data="shards", out="shards/run", **QUICK | {"epochs": epochs})


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    """Pairs of image and mask, and a run that predicts other masks."""
    root = tmp_path_factory.mktemp("scans")
    for i, image in enumerate(samples(4).images[..., 0]):
        save_picture(root / f"scans/images/{i}.png", image)
        save_picture(root / f"scans/masks/{i}.png", image % 2)
    Covey(root)("train", model=MODELS / "per-pixel.toml", data="scans", out="seg", epochs=1)
    return root


@pytest.mark.parametrize("ranks", [1, 2])
def test_true_masks_are_not_replaced_by_predicted_ones(covey, scans, ranks):
    shutil.copytree(scans, covey.cwd, dirs_exist_ok=True)
    (covey.cwd / "link").symlink_to("scans/masks")
    for out in ("scans/masks/", "link/"):
        result = covey("predict", "seg", data="scans", out=out, overwrite=True, status=2)
        assert "an input" in result.error
    job = {"data": "scans/images", "ranks": ranks}
    assert "--overwrite" in covey("predict", "seg", out="scans/masks/", status=2, **job).error
    subprocess.run(["diff", "-r", scans / "scans", covey.cwd / "scans"], check=True)

    for _ in range(2):
        covey("predict", "seg", out="predicted/", **job)
    corrected = save_picture(covey.cwd / "predicted/2.png", np.full((8, 10), 7, "u1"))
    assert "predicted/2.png" in covey("predict", "seg", out="predicted/", status=2, **job).error
    assert load_picture(corrected).min() == 7


def test_predicted_masks_that_a_run_has_learnt_from_are_kept(covey, scans):
    shutil.copytree(scans / "scans/images", covey.cwd / "own/images")
    covey("predict", scans / "seg", data="own/images", out="own/masks/")
    covey("train", model=MODELS / "per-pixel.toml", data="own", out="next", epochs=1)
    assert "made from it" in covey("predict", "next", data="own", out="own/masks/", status=2).error
