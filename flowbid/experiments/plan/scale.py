"""Turning a value of the task's metric into a quality and back, by what pilots saw of both.

A task gives its quality from all of its metrics, so there is no formula to invert.
"""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from flowbid_core.events import Metric

_LEAST_QUALITY = 1e-9  # market.target_quality must be over 0

Pairs = Sequence[tuple[float, float]]
"""The quality and the metric of some models, on one validation set."""


@dataclass(frozen=True)
class Scale:
    """Each seed has a validation set of its own, and a conversion is the mean over `seeds`."""

    metric: Metric
    seeds: Sequence[Pairs]

    @property
    def is_accuracy(self) -> bool:
        """Whether the quality is simply the accuracy."""
        return self.metric.is_accuracy and all(q == x for own in self.seeds for q, x in own)

    def quality_of(self, value: float) -> float:
        if self.is_accuracy:
            return value
        # Pilots that never improved show no way to a better value, which is then out of reach.
        found = (_along(self._sign * value, xs, qs, math.inf) for qs, xs in self._rising())
        return min(max(_rounded(statistics.fmean(found)), _LEAST_QUALITY), 1.0)

    def value_of(self, quality: float) -> float:
        if self.is_accuracy:
            return quality
        found = (_along(quality, qs, xs, 0.0) for qs, xs in self._rising())
        return self.bounded(_rounded(self._sign * statistics.fmean(found)))

    def bounded(self, value: float) -> float:
        best = 1.0 if self.metric.is_accuracy else self.metric.best
        return best if best is not None and self.metric.reaches(value, best) else value

    @property
    def _sign(self) -> int:
        return 1 if self.metric.better == "higher" else -1

    def _rising(self) -> Iterator[tuple[list[float], list[float]]]:
        """Match them by rank, since a quality need not follow the metric exactly."""
        for pairs in self.seeds:
            yield sorted(q for q, _ in pairs), sorted(self._sign * x for _, x in pairs)


def _along(x: float, xs: Sequence[float], ys: Sequence[float], slope: float) -> float:
    """Interpolate, and past the best point go on with the slope of the better half, if any."""
    if x <= xs[-1]:
        return float(np.interp(x, xs, ys))
    middle = (len(xs) - 1) // 2
    if xs[middle] < xs[-1] and ys[middle] < ys[-1]:
        slope = (ys[-1] - ys[middle]) / (xs[-1] - xs[middle])
    return ys[-1] + slope * (x - xs[-1])


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")
