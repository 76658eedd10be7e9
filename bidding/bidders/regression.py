"""Bayesian additive regression: a curve for each number, and an offset for each category's level.

Each line, bend and category has a prior variance of its own, set by maximising the evidence
(MacKay 1992). So a useless feature drops out, and a level seen once moves only part of the way.
"""

import bisect
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bidding.bidders.features import Features
from bidding.bidders.history import Floats

Columns = Mapping[str, NDArray[Any]]

_KNOTS = 9
_BENDS = 3
_LEVELS = 500
"""For all categories together, since fitting takes the cube of their number."""
_ROWS = 30_000
_STEPS = 12


class _Curve:
    """Straight between quantiles of the feature, and flat beyond them."""

    def __init__(self, column: Floats) -> None:
        knots = np.unique(np.quantile(column, np.linspace(0, 1, _KNOTS)))
        self._knots: list[float] = knots.tolist()
        line = (knots - column.mean()) / column.std()
        order = np.arange(1, _BENDS + 1)
        bends = np.sin(np.pi * np.outer(np.linspace(0, 1, len(knots)), order)) / order**2
        self._shapes = np.column_stack([line, bends])
        self.groups = [1, _BENDS]

    def basis(self, column: Floats) -> Floats:
        return np.column_stack([np.interp(column, self._knots, y) for y in self._shapes.T])

    def weigh(self, weights: Floats) -> None:
        self._heights: list[float] = (self._shapes @ weights).tolist()

    def at(self, value: float | str) -> float:
        if isinstance(value, str):
            return 0.0
        knots, heights = self._knots, self._heights
        right = bisect.bisect(knots, value)
        if right in (0, len(knots)):
            return heights[-1 if right else 0]
        share = (knots[right] - value) / (knots[right] - knots[right - 1])
        return heights[right] + share * (heights[right - 1] - heights[right])


class _Offsets:
    """The `most` commonest levels have an offset, and any other has none."""

    def __init__(self, column: NDArray[Any], most: int) -> None:
        levels, counts = np.unique(column, return_counts=True)
        self._levels = levels[np.argsort(-counts, kind="stable")[:most]]
        self.groups = [len(self._levels)]

    def basis(self, column: NDArray[Any]) -> Floats:
        return np.array(column[:, None] == self._levels, float)

    def weigh(self, weights: Floats) -> None:
        self._offsets = dict(zip(self._levels.tolist(), weights.tolist(), strict=True))

    def at(self, value: float | str) -> float:
        offset: float = self._offsets.get(value, 0.0)
        return offset


class Regression:
    """Fitted to the latest rows of `columns`. `target` may not be empty."""

    def __init__(self, columns: Columns, target: Floats) -> None:
        self._base = float(target.mean())
        target = target[-_ROWS:]
        columns = {name: column[-_ROWS:] for name, column in columns.items()}
        categories = {name for name, column in columns.items() if column.dtype.kind in "UO"}
        levels = _LEVELS // max(len(categories), 1) + 1
        self._terms = {
            name: _Offsets(column, levels) if name in categories else _Curve(column.astype(float))
            for name, column in columns.items()
            if np.ptp(target) and (column != column[0]).any()
        }
        if not self._terms:
            return
        bases = [term.basis(columns[name]) for name, term in self._terms.items()]
        design = np.hstack(bases)
        centre = design.mean(axis=0)
        design -= centre
        sizes = [size for term in self._terms.values() for size in term.groups]
        weights = target.std() * _posterior(design, (target - target.mean()) / target.std(), sizes)
        self._base -= float(centre @ weights)
        ends = np.cumsum([basis.shape[1] for basis in bases])
        for term, own in zip(self._terms.values(), np.split(weights, ends[:-1]), strict=True):
            term.weigh(own)

    def predict(self, features: Features) -> float:
        total = self._base
        for name, term in self._terms.items():
            if name in features:
                total += term.at(features[name])
        return total

    def predict_all(self, columns: Columns, rows: int) -> Floats:
        total = np.full(rows, self._base)
        for name, term in self._terms.items():
            if name in columns:
                values, where = np.unique(columns[name], return_inverse=True)
                total += np.array([term.at(value) for value in values.tolist()])[where]
        return total


def _posterior(design: Floats, target: Floats, sizes: list[int]) -> Floats:
    """Return the mean weights, for a standardised target and groups of columns of `sizes`."""
    group = np.repeat(np.arange(len(sizes)), sizes)
    gram, moment, rows = design.T @ design, design.T @ target, len(target)
    precision, noise = np.full(len(sizes), 10.0), 0.5
    for _ in range(_STEPS):
        covariance = np.linalg.inv(gram / noise + np.diag(precision[group]))
        weights: Floats = covariance @ moment / noise
        used = np.bincount(group, 1 - precision[group] * covariance.diagonal())
        # Among many features some fit by chance, so each group must earn a little evidence.
        precision = np.minimum((used + 0.5) / (np.bincount(group, weights**2) + 1e-9), 1e6)
        misfit = rows - 2 * weights @ moment + weights @ gram @ weights
        noise = (misfit + 0.5) / (rows - used.sum() + 0.5)
    # The last bits depend on how many threads the linear algebra used.
    return weights.round(8)
