"""Fed-Bidder with the simple win curve (Tang and Yu 2023; ORTB1 of Zhang, Yuan and Wang 2014)."""

import numpy as np

from bidding.bidders.fed_bidder import FedBidder
from bidding.bidders.history import Floats


class FbSimple(FedBidder):
    """Bids √(c·s/λ + c²) - c, the optimum for W(b) = b/(c + b)."""

    @staticmethod
    def win_rate(bid: Floats, c: Floats) -> Floats:
        return bid / (c + bid)

    @staticmethod
    def optimal_bid[Amount: (float, Floats)](worth: Amount, c: float) -> Amount:
        bid: Amount = np.sqrt(c * worth + c * c) - c
        return bid

    @staticmethod
    def worth_at[Amount: (float, Floats)](bid: Amount, c: float) -> Amount:
        return bid * (bid + 2 * c) / c
