"""Named arrays as the one flat vector in which they travel.

Arrays say nothing of what is trained, so a layer's statistics are known by torch's names for them.
They come last, with the counters, and so skip the aggregator. An array of integers travels as its
difference from the first model's, so a constant is exact at any width. An array that starts with
an infinite entry, such as a mask, does not travel.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fl_nodes.aggregation.aggregators import Weights
from fl_nodes.aggregation.codec import LARGEST
from fl_nodes.standalone.trainer import Arrays
from flowbid_core.errors import RunError

_STATISTICS = "running_mean", "running_var"


class ArrayLayout:
    """`parts` are the lengths of the runs of weights that may share a scale on the wire."""

    def __init__(self, first: Mapping[str, Any]) -> None:
        self._first = first = {name: np.array(array) for name, array in first.items()}
        if odd := [name for name, array in first.items() if array.dtype.kind not in "biuf"]:
            raise RunError(f"the weights {odd[0]} are not real numbers")
        self._integers = [name for name, array in first.items() if array.dtype.kind != "f"]
        floats = [
            name
            for name, array in first.items()
            if array.dtype.kind == "f" and (np.abs(array.astype(float)) < LARGEST).all()
        ]
        statistics = [name for name in floats if name.endswith(_STATISTICS)]
        trained = [name for name in floats if name not in statistics]
        self._names = [*trained, *statistics, *self._integers]
        self.parts = [first[name].size for name in trained]
        self.trainable = sum(self.parts)
        if not self.trainable:
            raise RunError("the initial weights have nothing to train")
        # Each statistic is in the unit of its own column.
        self.parts += [1] * sum(first[name].size for name in statistics)
        self.parts += [first[name].size for name in self._integers]

    def flatten(self, arrays: Mapping[str, Any]) -> Weights:
        if odd := sorted(arrays.keys() ^ self._first.keys()):
            raise RunError(f"only one of the global model and the trainer's has {odd[0]}")
        for name, first in self._first.items():
            if (shape := np.shape(arrays[name])) != first.shape:
                raise RunError(f"the weights {name} have the shape {shape}, not {first.shape}")
        pieces = []
        for name in self._names:
            array = np.asarray(arrays[name])
            if name in self._integers:
                array = array.astype(float) - self._first[name]
            pieces.append(array.ravel())
        return np.concatenate(pieces, dtype=np.float32)

    def arrays(self, weights: Weights) -> Arrays:
        """Return new arrays, of the first model's order and types."""
        arrays = dict(self._first)
        ends = np.cumsum([arrays[name].size for name in self._names])
        for name, piece in zip(self._names, np.split(weights, ends[:-1]), strict=True):
            values = piece.reshape(arrays[name].shape)
            if name in self._integers:
                values = np.rint(values).astype(np.int64) + arrays[name]
            elif name.endswith("running_var"):
                values = np.maximum(values, 0)  # rounding for the wire can take one just below
            arrays[name] = values
        return {name: np.array(arrays[name], first.dtype) for name, first in self._first.items()}
