"""The same bid for every request (a baseline of Zhang, Yuan and Wang 2014)."""

from pydantic import NonNegativeFloat

from bidding.bidders.bidder import Request, Terms
from bidding.bidders.history import History
from bidding.bidders.tuning import Backtest, estimate
from flowbid_core.plugins import Context


class Const:
    """Bids `b0`, which is tuned unless it is given."""

    def __init__(self, b0: NonNegativeFloat | None = None) -> None:
        self._tuned = b0 is None
        self.b0 = b0 or 0.0

    def fit(self, history: History, terms: Terms, context: Context) -> None:
        if self._tuned:
            backtest = Backtest(history, estimate(history), terms, context)
            self.b0 = backtest.best(lambda b0: b0)

    def bid(self, request: Request, context: Context) -> float:
        return self.b0
