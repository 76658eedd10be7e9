"""A mean over seeds, and how far to trust it."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from scipy.special import stdtrit

CONFIDENCE = 0.95


class Estimate(NamedTuple):
    """`low` to `high` is Student's interval for the mean. One value gives none, and no `sd`."""

    n: int
    mean: float
    sd: float | None
    low: float | None
    high: float | None


def estimate(values: Sequence[float]) -> Estimate:
    n = len(values)
    # About the first value, so that equal values have exactly that mean, and no spread.
    mean = values[0] + statistics.fmean(value - values[0] for value in values)
    if n == 1:
        return Estimate(n, mean, None, None, None)
    sd = math.dist(values, [mean] * n) / math.sqrt(n - 1)
    half_width = float(stdtrit(n - 1, (1 + CONFIDENCE) / 2)) * sd / math.sqrt(n)
    return Estimate(n, mean, sd, mean - half_width, mean + half_width)
