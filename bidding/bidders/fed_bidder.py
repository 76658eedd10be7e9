"""What the two forms of Fed-Bidder share (Tang and Yu 2023, after Zhang, Yuan and Wang 2014).

Each assumes a win curve W(b) with one constant c, and bids the optimum for a multiplier λ.
"""

from abc import ABC, abstractmethod

import numpy as np
from pydantic import PositiveFloat

from bidding.bidders.bidder import Request, Terms
from bidding.bidders.estimator import UtilityEstimator
from bidding.bidders.history import Floats, History
from bidding.bidders.prices import price_law
from bidding.bidders.tuning import Backtest, typical
from flowbid_core.plugins import Context


class FedBidder(ABC):
    """Unless they are given, `c` fits the observed win curve and `multiplier` (λ) is tuned."""

    def __init__(
        self, c: PositiveFloat | None = None, multiplier: PositiveFloat | None = None
    ) -> None:
        self._given = c, multiplier
        self._estimator = UtilityEstimator()

    @staticmethod
    @abstractmethod
    def win_rate(bid: Floats, c: Floats) -> Floats: ...

    @staticmethod
    @abstractmethod
    def optimal_bid[Amount: (float, Floats)](worth: Amount, c: float) -> Amount:
        """Return the bid for a request whose `worth` is s/λ."""

    @staticmethod
    @abstractmethod
    def worth_at[Amount: (float, Floats)](bid: Amount, c: float) -> Amount:
        """The inverse of `optimal_bid`."""

    def fit(self, history: History, terms: Terms, context: Context) -> None:
        self._estimator.fit(history)
        c, multiplier = self._given
        self.c = c or self._fit_curve(history, terms.max_bid)
        self.multiplier = multiplier or self._tune(history, terms, context)

    def bid(self, request: Request, context: Context) -> float:
        return self.optimal_bid(self._estimator.predict(request) / self.multiplier, self.c)

    def _fit_curve(self, history: History, max_bid: int) -> float:
        """Least squares, over the bids that the history says something about."""
        tried = max_bid if history.bid is None else int(history.bid.max(initial=1))
        observed = np.cumsum(price_law(history, max_bid))[: tried + 1]
        constants = np.geomspace(0.25, 4 * max_bid, 256)
        curves = self.win_rate(np.arange(len(observed), dtype=float), constants[:, None])
        return float(constants[np.argmin(((curves - observed) ** 2).sum(axis=1))])

    def _tune(self, history: History, terms: Terms, context: Context) -> float:
        backtest = Backtest(history, self._estimator.predict_all(history), terms, context)
        mean = typical(self._estimator.mean)
        relative = backtest.utility / mean
        level = backtest.best(
            lambda levels: self.optimal_bid(self.worth_at(levels, self.c) * relative, self.c)
        )
        return mean / self.worth_at(level, self.c)
