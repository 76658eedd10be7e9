"""Critical prices: each winner is paid the most that it could have asked and still won.

Asking more never helps a bid to win, and a winner's own price does not set its payment. So its
true cost is an owner's best price (Myerson's condition for a truthful auction).
"""

import bisect
import itertools
import math
from collections.abc import Mapping, Sequence

from msgspec import Struct

from bidding.reverse.messages import Bid


class Merit(Struct, frozen=True, gc=False):
    """How a bid is scored, whatever its price: (value - price) / units. `units` is positive."""

    value: float = 0.0
    units: float = 1.0

    def score(self, price: float) -> float:
        return (self.value - price) / self.units

    def price(self, score: float) -> float:
        """Return the price at which the bid would have this score."""
        return self.value - score * self.units


class ByMerit:
    """Scores each owner's bid by its merit."""

    def __init__(self, merits: Mapping[str, Merit]) -> None:
        self._merits = merits

    def __call__(self, bid: Bid) -> float:
        return self._merits[bid.owner].score(bid.price)

    @property
    def falls_with_price(self) -> bool:
        return all(merit.units > 0 for merit in self._merits.values())


def critical_prices(
    ranked: Sequence[Bid],
    merits: Sequence[Merit],
    required_samples: int,
    budget: float,
    required_owners: int = 0,
) -> dict[str, float]:
    """Hire bids in order until they are enough, and return each winner's critical price.

    The price is infinite for one who would win at any price. A budget may leave samples unmet.
    """
    scores = [merit.score(bid.price) for bid, merit in zip(ranked, merits, strict=True)]
    count, floor = _within_budget(merits, scores, budget)
    held = list(itertools.accumulate(bid.samples for bid in ranked[:count]))
    for_samples = bisect.bisect_left(held, required_samples) + 1 if required_samples else 0
    prices = {}
    for place in range(min(max(for_samples, required_owners), count)):
        bid = ranked[place]
        # The rival with whom the others alone would be enough is the one to stay ahead of.
        needed = required_samples + bid.samples if place < for_samples else 0
        rival = max(bisect.bisect_left(held, needed), required_owners)
        least = scores[rival] if rival < count else floor
        prices[bid.owner] = max(merits[place].price(least), bid.price)  # whatever the rounding
    return prices


def _within_budget(
    merits: Sequence[Merit], scores: Sequence[float], budget: float
) -> tuple[int, float]:
    """Raise a score floor until all who meet it could be paid up to it; return them and it.

    Those who stay have no say in where it stops, so the auction stays truthful.
    """
    values = units = 0.0
    floor = -math.inf
    for count, (merit, score) in enumerate(zip(merits, scores, strict=True)):
        values, units = values + merit.value, units + merit.units
        needed = (values - budget) / units
        if needed > score:
            return count, max(floor, score)
        floor = needed
    return len(scores), floor
