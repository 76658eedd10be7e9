"""Tuning a bidder's parameter by a backtest: episodes of its own history under the budget."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bidding.bidders.bidder import Terms
from bidding.bidders.estimator import UtilityEstimator
from bidding.bidders.history import Floats, History
from bidding.bidders.prices import price_law
from flowbid_core.plugins import Context

_FEWEST_ROWS = 20_000
_MOST_ROWS = 200_000
_LONGEST_EPISODE = 20_000
_CANDIDATES = 32
_PARTS = 5
_HALF_LIFE_EPISODES = 4
_HALF_LIFE_ROWS = 400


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


class Backtest:
    """Episodes of a history, with a price for every row.

    `estimates` has a value for each row of the history, and `utility` one for each row in use.
    """

    def __init__(self, history: History, estimates: Floats, terms: Terms, context: Context) -> None:
        if not len(history):  # as good as one auction that was lost without a bid
            history = History({}, np.array([np.nan]), np.array([np.nan]), bid=np.zeros(1))
            estimates = np.array([UtilityEstimator().mean])
        if terms.requests > _LONGEST_EPISODE:  # a shorter one, at the same rate of spending
            budget = terms.budget * _LONGEST_EPISODE // terms.requests
            terms = replace(terms, requests=_LONGEST_EPISODE, budget=budget)
        rows = _choose_rows(history, terms.requests)
        self._terms = terms
        self.utility = estimates[rows]
        price, ties_lost = history.price[rows], np.zeros(len(rows), np.int64)
        if history.bid is not None:
            rng = generator(context)
            # Prices fall as rivals run out of money, so each part of an episode has its own law.
            for part in np.array_split(np.arange(len(rows)), _PARTS):
                price[part] = _fill_in(price[part], history.bid[rows[part]], terms.max_bid, rng)
            # A market draws lots for a tie, but the reserve itself is no rival.
            ties_lost = np.where(price > terms.reserve, rng.integers(2, size=len(rows)), 0)
        self._price = np.maximum(price, terms.reserve)
        self._needed = self._price + ties_lost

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


def _choose_rows(history: History, requests: int) -> NDArray[np.int64]:
    """Return the first row of every episode to use, then the second, and so on.

    A short history is repeated. A censored one comes from a market whose rivals adapt, so its
    latest episodes are repeated most.
    """
    episodes = math.ceil(np.clip(len(history), _FEWEST_ROWS, _MOST_ROWS) / requests)
    age = np.arange(episodes)
    if history.bid is not None:
        half_life = max(_HALF_LIFE_EPISODES, _HALF_LIFE_ROWS / requests)
        age = (-half_life * np.log2(1 - age / episodes)).astype(np.int64)
    return np.ravel(np.arange(requests)[:, None] - (age + 1) * requests) % len(history)


def _fill_in(price: Floats, bid: Floats, max_bid: int, rng: np.random.Generator) -> Floats:
    """Draw each hidden price from the law of these auctions, no lower than the bid that lost."""
    below = np.append(0, np.cumsum(price_law(History({}, price, 0 * price, bid=bid), max_bid)))
    start = below[np.minimum(bid, max_bid).astype(np.int64)]
    drawn = np.searchsorted(below, start + rng.random(len(start)) * (1 - start), side="right") - 1
    return np.where(np.isnan(price), np.minimum(drawn, max_bid), price)
