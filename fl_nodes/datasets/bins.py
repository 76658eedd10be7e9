"""Classes for labels of any kind, by which partitions skew and listings describe the data."""

import numpy as np

from fl_nodes.datasets.dataset import Dataset, Labels

_QUANTILES = 10


class Bins:
    """A class is its own bin. Numbers fall into the deciles of the first training target."""

    def __init__(self, dataset: Dataset) -> None:
        self._edges = None
        if dataset.coding.kind in ("scaled", "numbers"):
            shares = np.arange(1, _QUANTILES) / _QUANTILES
            self._edges = np.quantile(dataset.train.labels[:, 0], shares, method="lower")
        self._count = dataset.classes if self._edges is None else _QUANTILES

    def of(self, labels: Labels) -> Labels:
        """Return each example's bin. Rows of tokens have none, and are returned as they are."""
        return labels if self._edges is None else np.searchsorted(self._edges, labels[:, 0])

    def mix(self, labels: Labels) -> tuple[float, ...]:
        """Return each bin's share of these labels."""
        bins = self.of(labels)
        if bins.ndim > 1:
            return (1.0,)
        return tuple((np.bincount(bins, minlength=self._count) / len(bins)).round(4).tolist())
