"""Least-squares fits of Eqs. 2 to 5. Each returns its equation's parameters, in their order.

Every one of them is `ceiling - gap * decay(x, rate)`. At a given rate that is a straight line, so
only the rate is searched for. This cannot fail to converge, and the controller needs no scipy.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

_STEPS = 16
_PASSES = 5


class _Line(NamedTuple):
    error: float
    ceiling: float
    gap: float
    rate: float

    @property
    def parameters(self) -> tuple[float, float, float]:
        return self.ceiling, self.gap / self.ceiling if self.ceiling else 0.0, self.rate


def fit_data_quality(samples: Sequence[float], qualities: Sequence[float]) -> tuple[float, float]:
    """Return α₁ and α₂ of Eq. 2."""
    return _fit(_hyperbola, samples, qualities, ceiling=1.0).parameters[1:]


def fit_local_quality(
    epochs: Sequence[float], qualities: Sequence[float]
) -> tuple[float, float, float]:
    """Return δ, α₁ and α₂ of Eq. 3."""
    return _fit(_hyperbola, epochs, qualities).parameters


def fit_global_quality(
    rounds: Sequence[float], qualities: Sequence[float], weights: Sequence[float] | None = None
) -> tuple[float, float, float]:
    """Return δ, β₁ and β₂ of Eq. 4."""
    return _fit(lambda x, rate: math.exp(-rate * x), rounds, qualities, weights).parameters


def fit_highest_quality(
    samples: Sequence[float], shares: Sequence[float], ceilings: Sequence[float]
) -> tuple[float, float, float]:
    """Return α₁, α₂ and k of Eq. 5."""

    def line(k: float) -> _Line:
        worth = [size * share**k for size, share in zip(samples, shares, strict=True)]
        return _fit(_hyperbola, worth, ceilings, ceiling=1.0)

    k = _least(lambda k: line(k).error, 1e-6, 1.0)  # at 0, the points of one size would coincide
    return *line(k).parameters[1:], k


def _hyperbola(x: float, rate: float) -> float:
    return 1 / (1 + rate * x)


def _fit(
    decay: Callable[[float, float], float],
    xs: Sequence[float],
    ys: Sequence[float],
    weights: Sequence[float] | None = None,
    ceiling: float | None = None,
) -> _Line:
    """Return the best curve that does not fall, and that levels off at a quality of 1 or less."""
    if len(xs) != len(ys) or len(set(xs)) < (2 if ceiling else 3):
        raise ValueError("a fit needs a quality for each point, and a point for each parameter")
    weights = weights or [1.0] * len(xs)
    total = sum(weights)

    def mean(a: Sequence[float], b: Sequence[float] | None = None) -> float:
        terms = a if b is None else map(operator.mul, a, b, strict=False)
        weighted: float = sum(map(operator.mul, terms, weights, strict=False))
        return weighted / total

    def line(log_rate: float) -> _Line:
        rate = math.exp(log_rate)
        left = [decay(x, rate) for x in xs]
        top, middle = ceiling, mean(left)
        if top is None:
            spread = [share - middle for share in left]
            slope = mean(spread, ys) / (mean(spread, spread) or math.inf)
            top = min(mean(ys) - min(slope, 0.0) * middle, 1.0)
        gap = max(mean(left, [top - y for y in ys]) / (mean(left, left) or math.inf), 0.0)
        misses = [top - gap * share - y for share, y in zip(left, ys, strict=True)]
        return _Line(mean(misses, misses), top, gap, rate)

    # From a curve that is straight over the points to one that has all but ended by the first.
    slowest, fastest = 0.01 / max(xs), 20 / min(x for x in xs if x > 0)
    return line(_least(lambda at: line(at).error, math.log(slowest), math.log(fastest)))


def _least(error: Callable[[float], float], low: float, high: float) -> float:
    """Search a grid, and then ever finer ones about its best point."""
    for _ in range(_PASSES):
        step = (high - low) / _STEPS
        best = min((low + step * n for n in range(_STEPS + 1)), key=error)
        low, high = max(low, best - step), min(high, best + step)
    return best
