"""The definitions from which BR-FedBidder is derived (Tang, Yu, Li and Li, §4.1 and §4.2).

The bidder itself needs only their slope, in `br_strategy`. An integral over utility is a sum over
the requests, whose estimated utilities are `s` and whose bids are `b`.
"""

import numpy as np

from bidding.bidders.br_strategy import Landscape, roi_shortfall
from bidding.bidders.history import Floats


def revenue(roi: float, cost: float) -> float:
    """Eq. 1."""
    return roi * cost


def request_roi(b: Floats, s: Floats, value: float, landscape: Landscape) -> Floats:
    """Eqs. 2 and 3: each request's expected revenue over its expected cost."""
    _, win, cost = landscape.at(b)
    return win * s * value / cost


def abridged(b: Floats, s: Floats, least: float) -> Floats:
    """Eq. 5: no bid on a request of less than the `least` utility."""
    return np.where(s >= least, b, 0.0)


def overall_cost(b: Floats, landscape: Landscape) -> float:
    """Eq. 6."""
    return float(landscape.at(b)[2].sum())


def overall_roi(b: Floats, s: Floats, value: float, landscape: Landscape) -> float:
    """Eq. 8."""
    return overall_revenue(b, s, value, landscape) / overall_cost(b, landscape)


def overall_revenue(b: Floats, s: Floats, value: float, landscape: Landscape) -> float:
    """Eq. 9."""
    return value * float(landscape.at(b)[1] @ s)


def loss(b: Floats, worth: Floats, landscape: Landscape, penalty: float) -> float:
    """Eq. 14: the problem of Eqs. 11 to 13, with its constraint as a penalty. `worth` is ζ·s/R."""
    _, win, cost = landscape.at(b)
    return -float((1 - penalty * roi_shortfall(worth, win, cost)) @ cost)


def bid_cost(b: float, price: Floats) -> Floats:
    """Eq. 16."""
    return np.where(b > price, price, 0.0)
