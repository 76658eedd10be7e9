"""IDX, the format of MNIST and its relatives: a header of dimensions, then a byte for each cell."""

import contextlib
import functools
import gzip
import math
import os
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fl_nodes.datasets.dataset import Indices
from flowbid_core.errors import InputError

_GZIP = b"\x1f\x8b"
_UNSIGNED_BYTES = 0x800


def find(folder: Path, name: str) -> Path | None:
    """Return the file under its official name, or under one that unpacking it often gives."""
    plain = name.removesuffix(".gz")
    files = (folder / other for other in (plain, name, plain.replace("-idx", ".idx")))
    return next((file for file in files if file.is_file()), None)


class IdxFile:
    """Opening one checks its header and its length. The cells are read when first asked for."""

    def __init__(self, path: Path, item_shape: tuple[int, ...]) -> None:
        self._path = path
        self._header = struct.Struct(f">II{len(item_shape)}I")
        with self._reading():
            with path.open("rb") as file:
                is_gzipped = file.read(2) == _GZIP  # a browser may unpack a file and keep its name
                self._length = path.stat().st_size
                if is_gzipped:
                    file.seek(-4, os.SEEK_END)  # where gzip records the content's length
                    self._length = int.from_bytes(file.read(), "little")
            self._open = gzip.open if is_gzipped else open
            magic, *shape = self._header.unpack(self._read(self._header.size))
        self._shape = tuple(shape)
        fits = shape[0] > 0 and self._length == self._header.size + math.prod(shape)
        if magic != _UNSIGNED_BYTES + len(shape) or self._shape[1:] != item_shape or not fits:
            raise InputError(f"{path} is not a whole IDX file of the expected shape")

    @functools.cached_property
    def cells(self) -> NDArray[np.uint8]:
        with self._reading():
            content = self._read(self._length + 1)  # a small file could inflate without limit
            if len(content) != self._length:
                raise ValueError("its content is not as long as it says")
            return np.frombuffer(content, np.uint8, offset=self._header.size).reshape(self._shape)

    def _read(self, most: int) -> bytes:
        with self._open(self._path, "rb") as file:
            return file.read(most)

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError, ValueError, zlib.error, struct.error) as error:
            raise InputError(f"cannot read {self._path}: {error}") from error


class IdxImages(IdxFile):
    def __init__(self, path: Path, side: int, transposed: bool) -> None:
        super().__init__(path, (side, side))
        self.shape = self._shape[0], 1, side, side
        self._transposed = transposed

    def __getitem__(self, picked: Indices) -> NDArray[np.uint8]:
        images = self.cells[picked][:, None]
        return images.swapaxes(2, 3).copy() if self._transposed else images
