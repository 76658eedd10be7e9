"""The bidding machine: models trained for profit, not for accuracy (Ren et al. 2017)."""

import itertools
import math
from typing import Annotated

import numpy as np
from pydantic import Field

from bidding.bidders.bidder import Request, Terms
from bidding.bidders.encoding import Encoding, trainable
from bidding.bidders.features import Features
from bidding.bidders.history import Floats, History
from bidding.bidders.tuning import Backtest, typical
from flowbid_core.plugins import Context

_ROUNDS = 3
_FIRST_STEPS = 4
_RIDGES = 0.03, 0.3, 3.0, 30.0, 300.0, 3000.0
_PRICE_RIDGE = 10.0


class BiddingMachine:
    """Bids v·s/(1 + μ), where v is the history's cost per unit of utility.

    `mu` is tuned unless it is given. A log's given estimate takes the place of the utility model.
    """

    def __init__(self, mu: Annotated[float, Field(gt=-1)] | None = None) -> None:
        self._tuned = mu is None
        self.mu = mu or 0.0

    def fit(self, history: History, terms: Terms, context: Context) -> None:
        history = trainable(history)
        won = history.won
        cost, utility = float(history.price[won].sum()), float(history.utility[won].sum())
        self.value = cost / utility if cost > 0 and utility > 0 else terms.value
        self._models = models = _Models(history)
        given = history.estimate
        for _ in range(_ROUNDS if given is None and history.features else 0):
            self._meet_budget(history, models.utilities(), terms, context)
            models.train_for_profit(self.value / (1 + self.mu))
        self._meet_budget(history, models.utilities() if given is None else given, terms, context)

    def bid(self, request: Request, context: Context) -> float:
        given = request.estimate
        utility = self._models.utility(request.features) if given is None else given
        return self.value * utility / (1 + self.mu)

    def _meet_budget(self, history: History, s: Floats, terms: Terms, context: Context) -> None:
        if self._tuned:
            backtest = Backtest(history, s, terms, context)
            mean = typical(float(backtest.utility.mean()))
            level = backtest.best(lambda levels: levels * (backtest.utility / mean))
            self.mu = self.value * mean / level - 1


class _Models:
    """A logistic model of utility, and an exponential price whose mean is log-linear."""

    def __init__(self, history: History) -> None:
        self._encoding = Encoding(history)
        vectors, self._which = self._encoding.of_all(history)
        self._x = np.column_stack([vectors, np.ones(len(vectors))])
        won = history.won
        y = history.utility[won]
        self._ceiling = float(y.max(initial=1))
        # Rows with one vector enter every sum together.
        self._wins = self._sum(won.astype(float))
        self._y = self._sum(np.where(won, history.utility, 0)) / self._ceiling
        known = history.price if history.bid is None else np.where(won, history.price, history.bid)
        self._exposure = self._sum(known)
        mean = np.clip(y.mean() / self._ceiling if len(y) else 0.5, 1e-9, 1 - 1e-9)
        self._slope = mean * (1 - mean)
        self._theta, self._phi = np.zeros((2, self._x.shape[1]))
        self._theta[-1] = math.log(mean / (1 - mean))
        self._phi[-1] = math.log((known.sum() + 1) / (len(y) + 1))
        self._ridge = self._choose_ridge(float(((y / self._ceiling - mean) ** 2).sum()), mean)
        for _ in range(_FIRST_STEPS):
            self._step_utility(np.ones(len(self._x)))

    def utility(self, features: Features) -> float:
        score = self._encoding.of(features) @ self._theta[:-1] + self._theta[-1]
        return self._ceiling * float(_logistic(score))

    def utilities(self) -> Floats:
        return self._ceiling * _logistic(self._x @ self._theta)[self._which]

    def train_for_profit(self, bid_per_utility: float) -> None:
        """Step both models. Profit changes with s as (y - s)·p(b), so errors count as p(b) does."""
        self._step_price()
        bids = bid_per_utility * self._ceiling * _logistic(self._x @ self._theta)
        log_mean = self._x @ self._phi
        log_density = -bids / np.exp(log_mean) - log_mean
        density = np.exp(log_density - log_density.max())
        self._step_utility(density / typical(density @ self._wins / max(self._wins.sum(), 1)))

    def _step_utility(self, weights: Floats) -> None:
        s = _logistic(self._x @ self._theta)
        slope = s * (1 - s) / self._slope
        pull = weights * slope * (self._y - self._wins * s) / self._slope
        self._theta = self._newton(self._theta, pull, weights * self._wins * slope**2, self._ridge)

    def _step_price(self) -> None:
        """By the censored likelihood: for profit alone, it would come to expect prices of zero."""
        expected = self._exposure / np.exp(self._x @ self._phi)
        ridge = self._penalties(_PRICE_RIDGE, _PRICE_RIDGE)
        self._phi = self._newton(self._phi, expected - self._wins, expected + self._wins, ridge)

    def _newton(self, weights: Floats, pull: Floats, curvature: Floats, ridge: Floats) -> Floats:
        hessian = self._x.T * curvature @ self._x + np.diag(ridge)
        step = np.linalg.solve(hessian, pull @ self._x - ridge * weights)
        # The last bits depend on how many threads the linear algebra used.
        stepped: Floats = (weights + step.clip(-2, 2)).round(8)
        return stepped

    def _choose_ridge(self, spread: float, mean: float) -> Floats:
        """Give numbers and flags the penalties under which a linear fit has the most evidence."""
        gram = self._x.T * self._wins @ self._x
        moment = (self._y - self._wins * mean) @ self._x

        def surprise(ridge: Floats) -> float:
            hessian = gram + np.diag(ridge)
            misfit = max(spread - moment @ np.linalg.solve(hessian, moment), 1e-12)
            volume = np.linalg.slogdet(hessian).logabsdet - np.log(ridge).sum()
            return float(self._wins.sum() * math.log(misfit) + volume)

        pairs = itertools.product(_RIDGES, repeat=2)
        return min(itertools.starmap(self._penalties, pairs), key=surprise)

    def _penalties(self, numbers: float, flags: float) -> Floats:
        counts = self._encoding.numbers, self._encoding.width - self._encoding.numbers, 1
        return np.repeat([numbers, flags, 1e-9], counts)

    def _sum(self, column: Floats) -> Floats:
        return np.bincount(self._which, column, len(self._x)).astype(float)


def _logistic(score: Floats) -> Floats:
    share: Floats = 1 / (1 + np.exp(-score))
    return share
