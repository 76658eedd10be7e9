"""Requests as vectors, for the bidders that train a model of their own."""

import numpy as np
from numpy.typing import NDArray

from bidding.bidders.features import Features
from bidding.bidders.history import Floats, History

_LEVELS = 400
_DEVIATIONS = 4.0
_ROWS = 30_000


def trainable(history: History) -> History:
    """Return the latest rows only, if their vectors could fill the memory."""
    if not history.features:
        return history
    latest = slice(-_ROWS, None)
    return History(
        {name: column[latest] for name, column in history.features.items()},
        history.price[latest],
        history.utility[latest],
        bid=None if history.bid is None else history.bid[latest],
        estimate=None if history.estimate is None else history.estimate[latest],
    )


class Encoding:
    """Numbers come first, standardised and clipped. Each common level of a category is a flag."""

    def __init__(self, history: History) -> None:
        self._scales: dict[str, tuple[float, float]] = {}
        levels: list[tuple[str, float | str]] = []
        for name, column in history.features.items():
            if column.dtype.kind in "UO":
                values, counts = np.unique(column, return_counts=True)
                common = values[np.argsort(-counts, kind="stable")[:_LEVELS]]
                levels += [(name, level) for level in common.tolist()]
            elif len(column) and np.ptp(column):
                self._scales[name] = float(column.mean()), float(column.std())
        self.numbers = len(self._scales)
        self._flags = {level: place for place, level in enumerate(levels, self.numbers)}
        self.width = self.numbers + len(levels)

    def of(self, features: Features) -> Floats:
        vector = np.zeros(self.width)
        for place, (name, (mean, deviation)) in enumerate(self._scales.items()):
            value = features.get(name, mean)
            if not isinstance(value, str):
                vector[place] = min(max((value - mean) / deviation, -_DEVIATIONS), _DEVIATIONS)
        for level in features.items():
            if level in self._flags:
                vector[self._flags[level]] = 1
        return vector

    def of_all(self, history: History) -> tuple[Floats, NDArray[np.int64]]:
        """Return the distinct vectors, and which is each row's. A market has one for each owner."""
        columns = [column.tolist() for column in history.features.values()]
        rows = zip(*columns, strict=True) if columns else [()] * len(history)
        places: dict[tuple[float | str, ...], int] = {}
        which = np.array([places.setdefault(row, len(places)) for row in rows], np.int64)
        vectors = [self.of(dict(zip(history.features, row, strict=True))) for row in places]
        return np.reshape(vectors, (len(places), self.width)), which
