"""Reinforcement learning to bid: dynamic programming over time and budget (Cai et al. 2017)."""

import itertools
import math

import numpy as np

from bidding.bidders.bidder import Request, Terms
from bidding.bidders.estimator import UtilityEstimator
from bidding.bidders.history import Floats, History
from bidding.bidders.prices import price_law
from flowbid_core.plugins import Context

_MOST_STATES = 40_000_000
_MOST_TERMS = 300 * _MOST_STATES


def value_table(law: Floats, mean: float, requests: int, budget: int) -> Floats:
    """V[t, B]: the utility expected from t more requests of utility `mean`, with B to spend."""
    values = np.zeros((requests, budget + 1))
    for before, after in itertools.pairwise(values):
        after[:] = _one_more_request(before, law, mean)
    return values


def _one_more_request(before: Floats, law: Floats, mean: float) -> Floats:
    """V(t,B) = V(t-1,B) + Σ m(z)·max(0, s̄ + V(t-1,B-z) - V(t-1,B)).

    V rises with B, so the terms that count are those up to some price. Over a run of budgets that
    share that price, the sum is one convolution.
    """
    budgets = np.arange(len(before))
    dearest = np.minimum(budgets - np.searchsorted(before, before - mean), len(law) - 1)
    after = before + np.cumsum(law)[dearest] * (mean - before)
    edges = [0, *(np.flatnonzero(np.diff(dearest)) + 1).tolist(), len(before)]
    backwards = law[::-1].copy()
    for (start, end), top in zip(
        itertools.pairwise(edges), dearest[edges[:-1]].tolist(), strict=True
    ):
        after[start:end] += np.correlate(before[start - top : end], backwards[-top - 1 :])
    # Rounding can leave a dip where V is flat, and the searches need it sorted.
    return np.maximum.accumulate(after)


class Rlb:
    """Bids the largest a for which s + V(t-1, B-a) ≥ V(t-1, B).

    Where the table would be too large, a state maps to that of a shorter episode with the same
    budget per request, as the paper does at large scale.
    """

    def __init__(self) -> None:
        self._estimator = UtilityEstimator()

    def fit(self, history: History, terms: Terms, context: Context) -> None:
        self._estimator.fit(history)
        counts = price_law(history, terms.max_bid) * len(history) + 1
        requests, budget = terms.requests, min(terms.budget, terms.requests * terms.max_bid)
        states = min(_MOST_STATES, _MOST_TERMS / len(counts))
        if requests * budget > states:
            # Half of the table is room for an episode that falls behind in its spending.
            shrink = math.sqrt(states / (2 * requests * budget))
            requests, budget = math.ceil(requests * shrink), math.ceil(2 * budget * shrink)
        mean = max(self._estimator.mean, 0.0)
        self._values = value_table(counts / counts.sum(), mean, requests, budget)

    def bid(self, request: Request, context: Context) -> float:
        requests = min(request.requests_left, len(self._values))
        values = self._values[requests - 1]
        budget = min(request.budget_left * requests // request.requests_left, len(values) - 1)
        return budget - int(values.searchsorted(values[budget] - self._estimator.predict(request)))
