"""BR-FedBidder's bidding functions and their training (Tang, Yu, Li and Li, §4.2 and §4.4).

Bids and parameters are arrays, so that Algorithm 1 runs for many ROI targets at once.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from bidding.bidders.history import Floats

_LEARNING_RATE = 0.1
_LEAST = 0.01
"""The share of its first value below which no parameter falls."""


class Landscape:
    """A request's price law, with price k spread evenly over [k, k + 1) to give it derivatives."""

    def __init__(self, law: Floats) -> None:
        self._law = np.append(law, 0)
        self._wins = np.append(0, np.cumsum(law))
        self._costs = np.append(0, np.cumsum(law * (np.arange(len(law)) + 0.5)))

    def at(self, b: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the density p(b), the win rate W(b) (Eq. 18) and the expected cost (Eq. 17)."""
        k = np.minimum(b, len(self._law) - 1).astype(np.int64)
        p = self._law[k]
        rise = p * (b - k)
        return p, self._wins[k] + rise, self._costs[k] + rise * (b + k) / 2


def roi_shortfall(worth: Floats, win: Floats, cost: Floats) -> Floats:
    """Eq. 15: ε, for a request whose `worth` is ζ·s/R."""
    return np.maximum(0, cost - worth * win) / np.maximum(cost, 1e-300)


def loss_slope(b: Floats, worth: Floats, landscape: Landscape, penalty: float) -> Floats:
    """Eq. 24: one request's ∂L/∂b, for the L of Eq. 14. Its terms in W/E[Cost] cancel."""
    p, win, cost = landscape.at(b)
    short = roi_shortfall(worth, win, cost) > 0
    return np.asarray(-p * (b + short * penalty * (worth - b)))


class BiddingFunction(Protocol):
    """ω has a row for each parameter."""

    def bid(self, omega: Floats, s: Floats | float) -> Floats: ...

    def slope(self, omega: Floats, s: float) -> Floats:
        """Return ∂b/∂ω."""

    def through(self, s: float, b: Floats) -> Floats:
        """Return an ω that bids `b` at `s`."""


class Linear:
    def bid(self, omega: Floats, s: Floats | float) -> Floats:
        """Eq. 25."""
        b: Floats = omega[0] * s
        return b

    def slope(self, omega: Floats, s: float) -> Floats:
        return np.full_like(omega, s)

    def through(self, s: float, b: Floats) -> Floats:
        return np.array([b / s])


class Concave:
    def bid(self, omega: Floats, s: Floats | float) -> Floats:
        """Eq. 26, bracketed so that b(0) = 0."""
        b: Floats = omega[0] * (np.sqrt(s + omega[1] ** 2) - omega[1])
        return b

    def slope(self, omega: Floats, s: float) -> Floats:
        root = np.sqrt(s + omega[1] ** 2)
        return np.array([root - omega[1], omega[0] * (omega[1] / root - 1)])

    def through(self, s: float, b: Floats) -> Floats:
        bend = np.full_like(b, np.sqrt(s))
        return np.array([b / (np.sqrt(s + bend**2) - bend), bend])


def learn(
    function: BiddingFunction,
    samples: Sequence[tuple[float, Landscape]],
    mean: float,
    worths: Floats,
    penalty: float,
) -> Floats:
    """Algorithm 1: return ω for each of `worths`, which is ζ/R, after a step on every sample.

    It starts from the bid that breaks even at the `mean` utility. Each parameter's learning rate
    is in proportion to its scale, since utilities range from 0.0001 to 1.
    """
    omega = start = function.through(mean, worths * mean)
    rate = _LEARNING_RATE * start**2 / (worths * mean)
    least = _LEAST * start
    for step, (s, landscape) in enumerate(samples):
        slope = loss_slope(function.bid(omega, s), worths * s, landscape, penalty)
        change = rate * (1 - step / len(samples)) * slope * function.slope(omega, s)
        # One rare request of great utility may not undo all the others.
        omega = np.maximum(omega - change.clip(-start / 4, start / 4), least)
    return omega
