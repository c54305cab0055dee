"""Writes and reads image files with the library that people use for each kind."""

from pathlib import Path

import nibabel
import numpy as np
import tifffile
from PIL import Image

from harness.arrays import Array


def save_picture(path: Path, pixels: Array, affine: Array | None = None) -> Path:
    """The ending decides the format. None of them but JPEG loses anything."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if ".nii" in path.suffixes:
        scan = nibabel.Nifti1Image(pixels, np.eye(4) if affine is None else affine)
        nibabel.save(scan, path)
    elif path.suffix == ".tif":
        is_colour = pixels.shape[-1] == 3
        tifffile.imwrite(path, pixels, photometric="rgb" if is_colour else "minisblack")
    else:
        Image.fromarray(pixels).save(path, lossless=True)
    return path


def load_picture(path: Path) -> Array:
    if ".nii" in path.suffixes:
        return np.asarray(nibabel.load(path).dataobj)
    if path.suffix == ".tif":
        return np.asarray(tifffile.imread(path))
    with Image.open(path) as image:
        return np.asarray(image)
