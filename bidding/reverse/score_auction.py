"""The mechanism of Seo et al.: rank by score, hire until there is enough data, pay by quality."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bidding.reverse.auction import Auction
from bidding.reverse.critical import Merit
from bidding.reverse.messages import Bid
from bidding.reverse.tender import Tender


def winning_score(weights: Sequence[float], resources: Sequence[float], price: float) -> float:
    """Eq. 1: the weighted resources, less the claimed price."""
    total: float = sum(map(operator.mul, weights, resources, strict=False))
    return total - price


@dataclass(kw_only=True)
class ScoreAuction(Auction):
    """By default a price only ranks its bid, and Eq. 6 pays. A tie goes to the lower number.

    The paper's weight of 0.3 is taken for each 10 MHz. The frequency's term is then about half of
    a price, as in the paper's example. For each GHz, it would decide nothing.
    """

    samples_weight: float = 0.7
    frequency_weight: float = 30.0

    def announce(self, context: Tender) -> Mapping[str, float]:
        weights = {"samples_weight": self.samples_weight, "frequency_weight": self.frequency_weight}
        return {**weights, **super().announce(context)}

    def merit(self, bid: Bid) -> Merit:
        resources = bid.samples, bid.attributes.get("frequency", 0.0)
        return Merit(winning_score((self.samples_weight, self.frequency_weight), resources, 0.0))
