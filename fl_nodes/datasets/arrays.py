"""The user's own arrays, in one file as `numpy.savez` writes it."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fl_nodes.datasets.dataset import Dataset, Examples
from flowbid_core.errors import InputError
from flowbid_core.reading.spelling import fold

MOST_GIB = 16
_CHANNELS = 1, 3


class Arrays:
    """Takes `x_train`, `y_train`, `x_test` and `y_test`, or `train_images` and so on."""

    def load(self, path: Path | None) -> Dataset:
        if not path or not zipfile.is_zipfile(path):
            raise InputError("data.dataset: arrays needs a .npz file as data.path")
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_GIB << 30:
                raise InputError(f"data.path: {path} holds over the limit of {MOST_GIB} GiB")
        try:
            with np.load(path, allow_pickle=False) as arrays:
                return Dataset(_examples(arrays, "train"), _examples(arrays, "test"))
        except ValueError as error:
            cause = "it holds pickles, which can run code" if "pickle" in str(error) else error
            raise InputError(f"data.path: cannot read {path}: {cause}") from None


def _examples(arrays: Mapping[str, NDArray[Any]], part: str) -> Examples:
    names = {fold(name): name for name in arrays}

    def find(letter: str, word: str) -> NDArray[Any]:
        for spelling in letter + part, part + letter, part + word:
            if spelling in names:
                return arrays[names[spelling]]
        raise ValueError(f"it has no array {letter}_{part}, only {', '.join(arrays)}")

    inputs = with_channels_first(find("x", "images"))
    labels = find("y", "labels")
    return Examples(inputs, labels[:, 0] if labels.shape[1:] == (1,) else labels)


def with_channels_first(inputs: NDArray[Any]) -> NDArray[Any]:
    """Floats with two axes each stay as they are, since they may be sequences."""
    if inputs.ndim == 3 and inputs.dtype == np.uint8:
        return inputs[:, None]
    if inputs.ndim == 4 and inputs.shape[3] in _CHANNELS and inputs.shape[1] not in _CHANNELS:
        return inputs.transpose(0, 3, 1, 2)
    return inputs
