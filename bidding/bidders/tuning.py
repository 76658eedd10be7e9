"""Tuning a bidder's parameter by rehearsing episodes of its own history under the budget."""

import math
from collections.abc import Callable

import numpy as np

from bidding.bidders.estimator import UtilityEstimator
from bidding.bidders.prices import price_law
from bidding.forward.bidder import Terms
from bidding.forward.history import Floats, History
from flowbid_core.plugins import Context

_FEWEST_ROWS = 20_000
_MOST_ROWS = 200_000
_CANDIDATES = 32


def generator(context: Context) -> np.random.Generator:
    return np.random.default_rng(context.rng.getrandbits(64))


def typical(mean: float) -> float:
    """Return a mean utility that is safe to divide by, even if nothing was ever of use."""
    return mean if mean > 0 else 1.0


def estimate(history: History) -> Floats:
    """Return the shared estimate of each row's utility, for a bidder that keeps no estimator."""
    estimator = UtilityEstimator()
    estimator.fit(history)
    return estimator.predict_all(history)


class Rehearsal:
    """The latest episodes of a history, repeated if they are few.

    A lost row's price is drawn anew at each repeat, from the price law above the losing bid.
    `estimates` has a value for each row of the history, and `utility` one for each row rehearsed.
    """

    def __init__(self, history: History, estimates: Floats, terms: Terms, context: Context) -> None:
        if not len(history):  # as good as one auction that was lost without a bid
            history = History({}, np.array([np.nan]), np.array([np.nan]), bid=np.zeros(1))
            estimates = np.array([UtilityEstimator().mean])
        episodes = math.ceil(np.clip(len(history), _FEWEST_ROWS, _MOST_ROWS) / terms.requests)
        rows = np.arange(-episodes * terms.requests, 0) % len(history)
        # Request by request, so that one step of every episode lies together in memory.
        rows = rows.reshape(episodes, terms.requests).T.ravel()
        self._terms = terms
        self.utility = estimates[rows]
        self._price = self._needed = np.maximum(history.price[rows], terms.reserve)
        if history.bid is not None:
            rng = generator(context)
            drawn = _draw_from(history.bid[rows], price_law(history, terms.max_bid), rng)
            self._price = np.maximum(np.where(history.won[rows], self._price, drawn), terms.reserve)
            # A market draws lots for a tie, but the reserve itself is no rival.
            self._needed = self._price + rng.integers(2, size=len(rows)) * (
                self._price > terms.reserve
            )

    def best(self, bids: Callable[[Floats], Floats]) -> float:
        """Return the level that wins the most utility, searching coarsely and then finely.

        A level is a typical bid. `bids` turns a column of levels into a row of bids for each.
        """
        low, high = 0.25, 4.0 * self._terms.max_bid + 1
        for _ in range(2):
            levels = np.geomspace(low, high, _CANDIDATES)
            best = int(np.argmax(self._utility_won(bids(levels[:, None]))))
            low, high = levels[max(best - 1, 0)], levels[min(best + 1, _CANDIDATES - 1)]
        return float(levels[best])

    def _utility_won(self, bids: Floats) -> Floats:
        steps = self._terms.requests
        enough = (bids >= self._needed) & (self._needed <= self._terms.max_bid)
        enough = enough.reshape(len(bids), steps, -1)
        price, needed, utility = (
            column.reshape(steps, -1) for column in (self._price, self._needed, self.utility)
        )
        left = np.full(enough[:, 0].shape, float(self._terms.budget))
        total = np.zeros_like(left)
        for step in range(steps):
            won = enough[:, step] & (left >= needed[step])
            left -= won * price[step]
            total += won * utility[step]
        sums: Floats = total.sum(axis=1)
        return sums


def _draw_from(lowest: Floats, law: Floats, rng: np.random.Generator) -> Floats:
    """Draw a price from `law` for each of `lowest`, given that it is no lower."""
    below = np.append(0, np.cumsum(law))
    start = below[np.minimum(lowest, len(law) - 1).astype(np.int64)]
    drawn = np.searchsorted(below, start + rng.random(len(start)) * (1 - start), side="right") - 1
    return np.asarray(np.minimum(drawn, len(law) - 1), float)
