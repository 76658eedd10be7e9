"""The best use of a budget if supply came as forecast: buy everything up to one rate.

That rate is the multiplier of Balseiro and Gur (2019). Sums are lists, since a bid looks up only a
few entries, and numpy is slow at that.
"""

import bisect

from bidding.bidders.history import Floats


class SpendingPlan:
    """`spending` is what each of the rising `rates` adds to the mean cost of a request."""

    def __init__(self, rates: Floats, spending: Floats) -> None:
        spending = spending + 1e-12  # so that both sums rise strictly
        self._rates: list[float] = rates.tolist()
        self._spent: list[float] = [0.0, *spending.cumsum().tolist()]
        self._won: list[float] = [0.0, *(spending / rates).cumsum().tolist()]

    def worth(self, utility: float, budget: float, requests: float) -> float:
        """Return the part of `budget` without which `requests` auctions yield `utility` less."""
        rates, spent, won = self._rates, self._spent, self._won
        pace = min(budget / requests, spent[-1])
        at = bisect.bisect(spent, pace, hi=len(rates)) - 1
        less = won[at] + (pace - spent[at]) / rates[at] - utility / requests
        if less <= 0:
            return budget
        at = bisect.bisect(won, less, hi=len(rates)) - 1
        return budget - requests * (spent[at] + (less - won[at]) * rates[at])

    def highest_rate(self, allowed: float, credit: float) -> float:
        """Return how far to buy, to pay `allowed` a unit on average, plus `credit` a request.

        That is above `allowed`, since cheap wins pay for dear ones.
        """
        rates, spent, won = self._rates, self._spent, self._won
        start = bisect.bisect(rates, allowed)
        end = bisect.bisect(
            range(len(rates)),
            credit,
            lo=start,
            key=lambda at: spent[at + 1] - allowed * won[at + 1],
        )
        return rates[end - 1] if end > start else allowed
