"""A random bid, whatever the request (a baseline of Zhang, Yuan and Wang 2014)."""

from pydantic import NonNegativeFloat

from bidding.bidders.bidder import Request, Terms
from bidding.bidders.history import History
from bidding.bidders.tuning import Backtest, estimate, generator
from flowbid_core.plugins import Context


class Rand:
    """Bids uniformly up to `upper`, which is tuned unless it is given."""

    def __init__(self, upper: NonNegativeFloat | None = None) -> None:
        self._tuned = upper is None
        self.upper = upper or 0.0

    def fit(self, history: History, terms: Terms, context: Context) -> None:
        if self._tuned:
            backtest = Backtest(history, estimate(history), terms, context)
            shares = generator(context).random(len(backtest.utility))
            self.upper = backtest.best(lambda upper: upper * shares)

    def bid(self, request: Request, context: Context) -> float:
        return self.upper * context.rng.random()
