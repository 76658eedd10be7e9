"""A random bid below the request's worth (a baseline of Tang, Yu, Li and Li)."""

from bidding.bidders.bidder import Request, Terms
from bidding.bidders.estimator import UtilityEstimator
from bidding.bidders.history import History
from flowbid_core.plugins import Context


class Bmub:
    """Bids uniformly up to ζ·s. It has no parameter, so it takes no account of the budget."""

    def __init__(self) -> None:
        self._estimator = UtilityEstimator()

    def fit(self, history: History, terms: Terms, context: Context) -> None:
        self._estimator.fit(history)

    def bid(self, request: Request, context: Context) -> float:
        return request.terms.value * self._estimator.predict(request) * context.rng.random()
