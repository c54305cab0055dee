"""Values mean what their file says: scales, gaps, the axes of TIFFs, and the labels of masks."""

import h5py
import numpy as np
import pytest
import tifffile
import xarray as xr
from PIL import Image

from harness.data import read_packed
from harness.masks import classes_of, write_pairs
from harness.pictures import save_picture
from harness.runs import assert_close, read_weights
from harness.tasks import PER_PIXEL, WHOLE, options_for, task_arrays

RANDOM = np.random.default_rng(0)


def packed(covey, source, **options):
    covey("pack", source, out=".packed.h5", **options)
    return read_packed(covey.cwd / ".packed.h5")


def write_year(path, warmer=0, holes=False, **settings):
    """As ERA5 is downloaded, with a scale for each file."""
    axes = ("time", "y", "x")
    kelvin = 280 + warmer + 5 * RANDOM.normal(size=(20, 20, 8))
    year = xr.Dataset({"t2m": (axes, kelvin), "z500": (axes, 5e4 + kelvin[:, ::-1] * 9)})
    year = year.assign_coords(y=np.arange(20.0), x=np.arange(8.0))
    year["mean"] = year.t2m.mean(["y", "x"])
    for name in ("t2m", "z500"):
        values = year[name].values
        scale, offset = np.ptp(values) / 65000, (values.max() + values.min()) / 2
        year[name].encoding = {"dtype": "i2", "scale_factor": scale, "add_offset": offset}
        year[name].encoding |= {"_FillValue": -32767, "zlib": not settings}
        values[3, :2] = np.nan if holes else values[3, :2]
    path.parent.mkdir(exist_ok=True)
    year.to_netcdf(path, **settings)
    return xr.load_dataset(path)


@pytest.mark.parametrize(
    "settings",
    [{}, {"format": "NETCDF3_CLASSIC"}, {"format": "NETCDF3_64BIT", "unlimited_dims": ["time"]}],
    ids=["NetCDF-4", "classic", "records"],
)
def test_a_folder_of_netcdf_files_has_xarrays_values_with_variables_as_channels(covey, settings):
    years = [write_year(covey.cwd / f"years/{2000 + i}.nc", 20 * i, **settings) for i in range(2)]
    both = xr.concat(years, "time")
    found = packed(covey, "years", images="t2m,z500", labels="mean", ranks=2)
    np.testing.assert_allclose(found["images"], np.stack([both.t2m, both.z500], -1), rtol=1e-14)
    np.testing.assert_array_equal(found["labels"], both["mean"])


@pytest.mark.parametrize("settings", [{}, {"format": "NETCDF3_CLASSIC"}], ids=str)
def test_a_coordinate_called_y_is_no_label(covey, settings):
    write_year(covey.cwd / "2000.nc", **settings)
    assert "labels" not in packed(covey, "2000.nc", images="t2m")


def test_missing_inputs_are_refused_until_they_have_a_filling_that_the_model_keeps(covey):
    year = write_year(covey.cwd / "2000.nc", holes=True)
    options = {"images": "t2m", "labels": "mean", "model": WHOLE, "epochs": 1, "standardize": True}
    message = covey("train", data="2000.nc", out="run", status=2, **options).error
    assert "image 3" in message
    assert "--fill" in message
    covey("train", data="2000.nc", out="run", fill=280, **options)
    np.savez(covey.cwd / "filled.npz", x=year.t2m.fillna(280))
    for data in ("2000.nc", "filled.npz"):
        covey("predict", "run", data=data, out=f"{data}.npy")
    np.testing.assert_array_equal(*(np.load(f) for f in covey.cwd.glob("*.npy")))


def test_hdf5_follows_the_same_conventions(covey):
    stored = np.arange(-48, 48, dtype="i1").reshape(4, 4, 6)
    with h5py.File(covey.cwd / "data.h5", "w") as file:
        file["x"] = stored
        file["x"].attrs.update(
            scale_factor=np.float32(0.5), _Unsigned="true", missing_value=[-1, 3]
        )
    expected = np.where(np.isin(stored, [-1, 3]), 7, stored.view("u1") / 2)
    np.testing.assert_array_equal(packed(covey, "data.h5", fill=7)["images"][..., 0], expected)


def test_a_classic_file_that_is_cut_short_is_refused(covey):
    write_year(path := covey.cwd / "old.nc", format="NETCDF3_64BIT", unlimited_dims=["time"])
    path.write_bytes(path.read_bytes()[:-20])
    options = {"images": "z500", "labels": "mean", "out": "p.h5"}
    assert "old.nc is cut short" in covey("pack", "old.nc", status=2, **options).error


def test_zarr_is_sent_to_python(covey):
    (covey.cwd / "store.zarr").mkdir()
    (covey.cwd / "store.zarr/zarr.json").write_text("{}")
    assert "covey.fit" in covey("pack", "store.zarr", out="p.h5", status=2).error


TASKS = ["classes", "labels", "values", "masks", "maps"]


@pytest.mark.parametrize("task", TASKS)
def test_missing_targets_count_as_ignored_ones_do(covey, task):
    x, y = task_arrays(task, 24).values()
    is_missing = np.random.default_rng(0).random(y.shape) < 0.3
    results = []
    for name, mark, more in (("nan", np.nan, {}), ("marked", -9, {"ignore_label": -9})):
        np.savez(covey.cwd / f"{name}.npz", x=x, y=np.where(is_missing, mark, y.astype(float)))
        options = options_for(task) | {"epochs": 2, "batch_size": 8, "standardize": True} | more
        covey("train", data=f"{name}.npz", out=name, ranks=2, **options)
        results.append(covey("eval", name, data=f"{name}.npz", json=True).json)
    assert_close(*(read_weights(covey.cwd / f"{name}/model.h5") for name in ("nan", "marked")))
    assert results[0] == results[1]


STACK = np.arange(5 * 12 * 10 * 2, dtype="u2").reshape(5, 12, 10, 2)


@pytest.mark.parametrize(
    ("axes", "kind"),
    [
        *((axes, {}) for axes in ("YXC", "ZYXC", "CZYX", "XYZC", "YCXZ", "TZCYX", "ZXY")),
        *((axes, {"ome": True}) for axes in ("CYX", "CZYX", "TZCYX", "CTZYX")),
        *((axes, {"imagej": True}) for axes in ("CYX", "TZCYX")),
    ],
)
def test_the_axes_that_a_tiff_names_are_read_in_any_order(covey, axes, kind):
    expected = STACK[: 5 if "Z" in axes else 1, ..., : 2 if "C" in axes else 1]
    stored = xr.DataArray(expected[None], dims=list("TZYXC")).transpose(*axes, ...)
    stored = stored.values.reshape(stored.shape[: len(axes)])
    (covey.cwd / "a").mkdir()
    tifffile.imwrite(covey.cwd / "a/0.tif", stored, metadata={"axes": axes}, **kind)
    np.testing.assert_array_equal(packed(covey, ".")["images"][0].squeeze(), expected.squeeze())


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ({}, "Q of 5, Q of 2"),
        ({"imagej": True, "metadata": {"axes": "TZYX"}}, "T of 5, Z of 2"),
        ({"ome": True, "metadata": {"axes": "TZYX"}}, "T of 5, Z of 2"),
    ],
)
def test_two_axes_of_a_tiff_are_never_joined(covey, settings, names):
    (covey.cwd / "a").mkdir()
    tifffile.imwrite(covey.cwd / "a/0.tif", STACK.transpose(0, 3, 1, 2), **settings)
    assert names in covey("pack", ".", out="packed.h5", status=2).error


def test_the_size_of_a_voxel_is_no_count_of_slices(covey):
    """Bio-Formats writes its attributes in the order of the alphabet."""
    text = '<OME><Pixels DimensionOrder="XYZCT" PhysicalSizeZ="2.0" SizeC="1" SizeZ="5"/></OME>'
    (covey.cwd / "a").mkdir()
    tifffile.imwrite(covey.cwd / "a/0.tif", STACK[..., 0], description=text, metadata=None)
    np.testing.assert_array_equal(packed(covey, ".")["images"][0], STACK[..., :1])


def test_a_palette_with_alpha_gives_its_colours(covey):
    image = Image.fromarray(classes_of((6, 8))).convert("PA")
    image.putpalette([255, 0, 0, 0, 0, 255, 9, 99, 9])
    (covey.cwd / "a").mkdir()
    image.save(covey.cwd / "a/0.tif")
    np.testing.assert_array_equal(packed(covey, ".")["images"][0], image.convert("RGB"))


@pytest.mark.parametrize("mode", ["LA", "RGBA"])
@pytest.mark.parametrize("ending", ["tif", "png"])
def test_a_masks_alpha_is_no_band(covey, mode, ending):
    (mask,) = write_pairs(covey.cwd, [(6, 8)], ending)
    Image.fromarray(mask).convert(mode).save(covey.cwd / f"masks/0.{ending}")
    np.testing.assert_array_equal(packed(covey, ".")["masks"][0], mask)


def disc(i):
    y, x = np.ogrid[:32, :32]
    return np.uint8((y - 12 - i) ** 2 + (x - 14) ** 2 < 60) * 255


def cells(i):
    numbers = np.arange(1, 17, dtype="u2").reshape(4, 4)
    return np.kron(numbers * (numbers < 5 + 3 * i), np.pad(np.ones((6, 6), "u2"), 1))


MASKS = {
    "smoothed": ("png", 127, lambda i: Image.fromarray(disc(i)).resize((96, 96)).resize((32, 32))),
    "lossy": ("jpg", 127, lambda i: Image.fromarray(disc(i))),
    "numbered": ("png", 0, lambda i: Image.fromarray(cells(i))),
}


@pytest.mark.parametrize("kind", MASKS)
def test_masks_whose_values_are_no_classes_are_refused_until_they_have_two(covey, kind):
    ending, threshold, mask = MASKS[kind]
    (covey.cwd / "data/masks").mkdir(parents=True)
    for i in range(4):
        save_picture(covey.cwd / f"data/images/{i}.png", disc(i))
        mask(i).save(covey.cwd / f"data/masks/{i}.{ending}")
    options = {"model": PER_PIXEL, "data": "data", "epochs": 1, "out": "run", "loss": "dice"}
    assert f"--threshold {threshold} " in covey("train", status=2, **options).error
    covey("train", threshold=threshold, **options)
    pixels = covey("eval", "run", data="data", json=True).json["per_class"][1]["pixels"]
    masks = [Image.open(file).copy() for file in (covey.cwd / "data/masks").iterdir()]
    assert pixels == (np.stack(masks) > threshold).sum()


def test_many_true_classes_are_taken(covey):
    """Each mask has a few of them, and thin borders without a label."""
    for i in range(8):
        mask = np.where(cells(9) % 5 == 0, 255, (cells(9) % 3 * (i + 2))).astype("u1")
        for kind in ("images", "masks"):
            save_picture(covey.cwd / f"data/{kind}/{i}.png", mask)
    covey("train", model=PER_PIXEL, data="data", epochs=1, out="run")
