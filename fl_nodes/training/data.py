"""A run's examples: each owner's shard, the public validation set and the test set."""

import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fl_nodes.datasets.bins import Bins
from fl_nodes.datasets.dataset import Dataset, Selection
from fl_nodes.datasets.splitting import split
from fl_nodes.settings import DataSettings, Holding
from fl_nodes.training.inputs import Preprocessor
from flowbid_core.messages import Listing


class PartitionedData:
    def __init__(
        self,
        dataset: Dataset,
        settings: DataSettings,
        seed: int,
        owners: Sequence[str],
        holdings: Mapping[str, Holding],
        preprocessor: Preprocessor,
    ) -> None:
        validation, self.shards = split(dataset, settings, seed, owners, holdings)
        self._bins = Bins(dataset)
        self._true_labels = dataset.train.labels if dataset.coding.classes else None
        # Only what some owner holds is kept, and that once, however many owners hold it.
        is_held = np.bincount(np.concatenate([s.indices for s in self.shards.values()])) > 0
        self._inputs = dataset.train.read(np.flatnonzero(is_held))
        self._rows = is_held.cumsum() - 1
        self._validation_inputs = dataset.train.read(validation.indices)
        self._validation_labels = validation.labels
        self.validation = preprocessor.evaluation_set(self._validation_inputs, validation.labels)
        test_inputs = dataset.test.read()
        self.test = preprocessor.evaluation_set(test_inputs, dataset.test.labels)
        self._test_checksum = _checksum([test_inputs, dataset.test.labels])

    def shard(self, owner: str) -> Selection:
        shard = self.shards[owner]
        return Selection(self._inputs, self._rows[shard.indices], shard.labels)

    def listing(self, owner: str) -> Listing:
        labels = self.shards[owner].labels
        return Listing(0, len(labels), self._bins.mix(labels))

    def true_classes(self, owner: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Return the classes of its examples before any noise, and how many it has of each."""
        if self._true_labels is None:
            return (), ()
        labels = self._true_labels[self.shards[owner].indices]
        classes, counts = np.unique(labels, return_counts=True)
        return tuple(classes.tolist()), tuple(counts.tolist())

    def validation_sample(self, size: int, seed: int) -> Selection:
        """Return that many validation examples, which repeat if there are fewer."""
        labels = self._validation_labels
        picked = np.resize(np.random.default_rng(seed).permutation(len(labels)), size)
        return Selection(self._validation_inputs, picked, labels[picked])

    @cached_property
    def checksum(self) -> int:
        """A quick check of all the data, the test set included."""
        return _checksum(self.arrays(), self._test_checksum)

    def arrays(self) -> Iterator[NDArray[Any]]:
        """Yield all the data but the test set."""
        yield self._inputs
        yield from (piece.inputs.cpu().numpy() for piece in self.validation)
        yield self._validation_labels
        for shard in self.shards.values():
            yield shard.indices
            yield shard.labels


def _checksum(arrays: Iterable[NDArray[Any]], checksum: int = 0) -> int:
    for array in arrays:
        checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
    return checksum
