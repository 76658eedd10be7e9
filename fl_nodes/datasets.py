"""Finding, fetching and reading Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017)."""

import gzip
import math
import struct
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import platformdirs
from numpy.typing import NDArray

from flowbid_core.errors import InputError

CLASSES = 10
SIDE = 28
BITS_PER_SAMPLE = SIDE * SIDE * 8

_PACKAGED = Path("/usr/share/datasets/fashion-mnist")
_URL = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"
_MD5 = {
    "train-images-idx3-ubyte.gz": "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
    "train-labels-idx1-ubyte.gz": "25c81989df183df01b3e8a0aad5dffbe",
    "t10k-images-idx3-ubyte.gz": "bef4ecab320f06d8554ea6380940ec79",
    "t10k-labels-idx1-ubyte.gz": "bb300cfdad3c16e7a12a480ee83cd310",
}


@dataclass(frozen=True)
class Examples:
    images: NDArray[np.uint8]
    labels: NDArray[np.uint8]


def installed() -> Path | None:
    """Return the folder of the system's copy, if there is one."""
    return _PACKAGED if all((_PACKAGED / name).is_file() for name in _MD5) else None


def locate(path: Path | None) -> Path:
    """Return the folder to read: the user's, the system's, or a cache that is filled if need be."""
    return path or installed() or download(_URL, _MD5)


def download(url: str, checksums: Mapping[str, str]) -> Path:
    import pooch  # slow to import, and seldom needed

    cache = platformdirs.user_cache_path("flowbid") / "fashion-mnist"
    for name, md5 in checksums.items():
        try:
            pooch.retrieve(url + name, f"md5:{md5}", name, cache)
        except (OSError, ValueError) as error:
            raise InputError(
                f"cannot download {url}{name} ({type(error).__name__}); put it in {cache}, "
                "set data.path, or install the package dataset-fashion-mnist"
            ) from error
    return cache


def count_training_examples(folder: Path) -> int:
    if missing := [name for name in _MD5 if not (folder / name).is_file()]:
        raise InputError(f"data.path: {folder} has no {missing[0]}")
    return len(_read_idx(folder / "train-labels-idx1-ubyte.gz", ()))


def load(folder: Path, part: str) -> Examples:
    """Read the `train` or `t10k` part."""
    images = _read_idx(folder / f"{part}-images-idx3-ubyte.gz", (SIDE, SIDE))
    labels = _read_idx(folder / f"{part}-labels-idx1-ubyte.gz", ())
    if len(images) != len(labels) or labels.max() >= CLASSES:
        raise InputError(f"{folder}: the {part} labels do not fit the images or {CLASSES} classes")
    return Examples(images, labels)


def _read_idx(path: Path, item_shape: tuple[int, ...]) -> NDArray[np.uint8]:
    header = struct.Struct(f">II{len(item_shape)}I")
    try:
        content = gzip.decompress(path.read_bytes())
        magic, count, *shape = header.unpack_from(content)
    except (OSError, EOFError, zlib.error, struct.error) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    fits = count and len(content) == header.size + count * math.prod(item_shape)
    if magic != 0x801 + len(item_shape) or tuple(shape) != item_shape or not fits:
        raise InputError(f"{path} is not a whole IDX file of the expected shape")
    return np.frombuffer(content, np.uint8, offset=header.size).reshape(count, *item_shape)
