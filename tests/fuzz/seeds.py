"""Writes sound inputs for each fuzzer to start from: seeds.py FOLDER."""

import gzip
import io
import json
import sys
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import h5py
import nibabel
import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
CUT = b"\n--\n"  # between the files of one input
RANDOM = np.random.default_rng(0)
LABELS = np.arange(5) % 3


def saved(save: Callable[..., object], *arguments: object, **settings: object) -> bytes:
    file = io.BytesIO()
    save(file, *arguments, **settings)
    return file.getvalue()


def pairs() -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    names = np.array(["ant", "bée", "7"])[LABELS]
    labels = [LABELS, LABELS + 1.0, np.eye(3, dtype="?")[LABELS], names, np.char.encode(names)]
    shapes = [(5, 2, 2), (5, 3, 2, 2), (2, 2, 3, 5), (5, 9), (5, 12)]
    for i, dtype in enumerate(["u1", ">u2", "i1", "i2", ">i4", "u8", "f2", "f4", ">f8", "?"]):
        images = RANDOM.integers(100, size=shapes[i % 5]).astype(dtype)
        yield np.asfortranarray(images) if i % 3 == 0 else images, labels[i // 2]


def idx() -> Iterator[bytes]:
    def encode(array: NDArray[Any], code: int, dtype: str) -> bytes:
        sizes = np.array(array.shape, ">u4").tobytes()
        return bytes([0, 0, code, array.ndim]) + sizes + array.astype(dtype).tobytes()

    types = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
    for (images, labels), (code, dtype) in zip(pairs(), types.items(), strict=False):
        yield encode(images, code, dtype) + CUT + encode(labels, code, dtype)
        yield gzip.compress(encode(images, code, dtype))


def npy() -> Iterator[bytes]:
    for images, labels in pairs():
        files = [saved(np.save, a) for a in (images, labels, np.array(["ant", "bée", "7"]))]
        yield CUT.join(files)
        yield CUT.join(files[:2])


def npz() -> Iterator[bytes]:
    for x, y in pairs():
        yield saved(np.savez, x_train=x, y_train=y, testImages=x, test_labels=y)
        yield saved(np.savez_compressed, images=x, labels=y)


def cifar() -> Iterator[bytes]:
    names, image = b"ant\r\nbee\n\n", bytes(3072)
    yield CUT.join([names, names, b"\0\0" + image + b"\0\1" + image])
    yield CUT.join([names, names, b"-", b"\0" + image + b"\1" + image])


def exif() -> Iterator[bytes]:
    for endian in "<>":
        tags = Image.Exif()
        tags.endian = endian
        tags[0x010F], tags[0x0112] = "maker", 6
        yield tags.tobytes().removeprefix(b"Exif\0\0")


def picture() -> Iterator[bytes]:
    image = Image.fromarray(RANDOM.integers(256, size=(9, 12, 3), dtype="u1"))
    for tags in exif():
        turned = {"exif": b"Exif\0\0" + tags}
        for mode in ("L", "RGB", "CMYK"):
            yield saved(image.convert(mode).save, "JPEG", progressive=mode == "L", **turned)
        for mode in ("1", "LA", "P", "RGBA", "I;16"):
            yield saved(image.convert("L").convert(mode).save, "PNG", **turned)
    for mode in ("1", "L", "P", "RGB", "RGBA"):
        for kind in ("BMP", "GIF", "TIFF", "WEBP"):
            yield saved(image.convert(mode).save, kind)
    volume = RANDOM.random((2, 3, 4, 5)) * 100
    yield saved(tifffile.imwrite, volume.astype("f4"), imagej=True, metadata={"axes": "ZCYX"})
    yield saved(tifffile.imwrite, volume[0, 0].astype("i2"), tile=(16, 16))
    for version in (nibabel.Nifti1Image, nibabel.Nifti2Image):
        yield version(volume, np.eye(4), dtype="i2").to_bytes()
        yield gzip.compress(version(volume[0], np.eye(4)).to_bytes())


def table() -> Iterator[bytes]:
    yield b'file,kind,age\na.png,"b ""c""\nd",1.5\n\ne.png,f,-2\n'
    for encoding in ("utf-8-sig", "utf-16"):
        yield "sep=;\r\nfile;âge;ill\r\na;1,25;TRUE\r\nb;1,250;#N/A;;\r\n".encode(encoding)


def series() -> Iterator[bytes]:
    yield b"1\t0.5\t2\t3\n-1\t1e3\t4\t5\n"
    yield b"label,a,b\r\nup,1,2\r\ndown,3,4"
    yield b"  1.0  2.0  3.0\n  2.0  3.0  4.0\n"
    yield b"#\n@classLabel true a b\n@data\n1,2,3:4,5,6:a\n3,2,1:6,5,4:b\n"


def model() -> Iterator[bytes]:
    for path in [*ROOT.glob("models/*.toml"), *ROOT.glob("tests/fixtures/**/model*.toml")]:
        yield path.read_bytes()
        yield path.read_bytes() + b"\n"  # the length decides whether data gives the shape


def safetensors() -> Iterator[bytes]:
    for dtype, size in {"F16": 2, "BF16": 2, "F32": 4, "F64": 8, "I64": 8}.items():
        header = {
            "__metadata__": {"format": "pt"},
            "fc.weight": {"dtype": dtype, "shape": [2, 3], "data_offsets": [0, 6 * size]},
            "count": {"dtype": dtype, "shape": [], "data_offsets": [6 * size, 7 * size]},
        }
        text = json.dumps(header).encode()
        yield len(text).to_bytes(8, "little") + text + RANDOM.bytes(7 * size)


def keras_seed(path: Path) -> bytes:
    with zipfile.ZipFile(path) as archive:
        model, metadata = (json.loads(archive.read(f"{n}.json")) for n in ("config", "metadata"))
        weights = h5py.File(io.BytesIO(archive.read("model.weights.h5")))
    shapes: dict[str, object] = {}
    weights.visititems(lambda name, item: shapes.update({name: getattr(item, "shape", [])}))
    shapes = {name: shape for name, shape in shapes.items() if shape}
    seed = {"version": metadata["keras_version"], "shapes": shapes, "model": model}
    return json.dumps(seed, separators=(",", ":")).encode()


def keras() -> Iterator[bytes]:
    return map(keras_seed, ROOT.glob("tests/fixtures/keras/*.keras"))


def main() -> None:
    for seeds in (
        idx,
        npy,
        npz,
        cifar,
        exif,
        picture,
        table,
        series,
        model,
        safetensors,
        keras,
    ):
        folder = Path(sys.argv[1], seeds.__name__)
        folder.mkdir(parents=True, exist_ok=True)
        for i, content in enumerate(seeds()):
            (folder / f"seed-{i}").write_bytes(content)


if __name__ == "__main__":
    main()
