"""A bid in proportion to the estimated utility (Perlich et al. 2012)."""

from pydantic import NonNegativeFloat

from bidding.bidders.bidder import Request, Terms
from bidding.bidders.estimator import UtilityEstimator
from bidding.bidders.history import History
from bidding.bidders.tuning import Backtest, typical
from flowbid_core.plugins import Context


class Lin:
    """Bids b0·s/s̄. `b0` is tuned unless it is given."""

    def __init__(self, b0: NonNegativeFloat | None = None) -> None:
        self._tuned = b0 is None
        self.b0 = b0 or 0.0
        self._estimator = UtilityEstimator()

    def fit(self, history: History, terms: Terms, context: Context) -> None:
        self._estimator.fit(history)
        self._mean = typical(self._estimator.mean)
        if self._tuned:
            backtest = Backtest(history, self._estimator.predict_all(history), terms, context)
            self.b0 = backtest.best(lambda b0: b0 * (backtest.utility / self._mean))

    def bid(self, request: Request, context: Context) -> float:
        return self.b0 * self._estimator.predict(request) / self._mean
