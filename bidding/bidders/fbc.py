"""Fed-Bidder with the complex win curve (Tang and Yu 2023; ORTB2 of Zhang, Yuan and Wang 2014)."""

import numpy as np

from bidding.bidders.fed_bidder import FedBidder
from bidding.bidders.history import Floats


class FbComplex(FedBidder):
    """Bids the root of b³ + 3c²b = 2c²s/λ, the optimum for W(b) = b²/(c² + b²)."""

    @staticmethod
    def win_rate(bid: Floats, c: Floats) -> Floats:
        return bid**2 / (c**2 + bid**2)

    @staticmethod
    def optimal_bid[Amount: (float, Floats)](worth: Amount, c: float) -> Amount:
        bid: Amount = 2 * c * np.sinh(np.arcsinh(worth / c) / 3)
        return bid

    @staticmethod
    def worth_at[Amount: (float, Floats)](bid: Amount, c: float) -> Amount:
        return bid * (bid * bid + 3 * c * c) / (2 * c * c)
