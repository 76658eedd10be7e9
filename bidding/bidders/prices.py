"""The law of the market price, from a history in which a lost auction hides it."""

import numpy as np

from bidding.bidders.history import Floats, History


def price_law(history: History, max_bid: int) -> Floats:
    """Return P(price = z) for z in 0..max_bid, with any dearer price counted as `max_bid`.

    This is Kaplan and Meier's maximum of the censored likelihood. Where few bids reached, the mass
    that is left spreads evenly up to `max_bid`. An uncensored log gives its plain histogram.
    """
    if history.bid is None and len(history):
        return _counts(history.price, max_bid) / len(history)
    bid = history.price if history.bid is None else history.bid
    # A tie is seen only if it was won, so every tie counts as "at least the bid", won or lost.
    below = history.price < bid
    sold = _counts(history.price[below], max_bid)
    hidden = _counts(bid[~below], max_bid)
    at_risk = np.cumsum((sold + hidden)[::-1])[::-1] - hidden
    even = 1 / np.arange(max_bid + 1, 0, -1)
    hazard = (sold + even) / (at_risk + 1)
    hazard[-1] = 1
    law: Floats = hazard * np.cumprod(np.append(1, 1 - hazard[:-1]))
    return law


def _counts(amounts: Floats, max_bid: int) -> Floats:
    whole = np.minimum(amounts, max_bid).astype(np.int64)
    return np.bincount(whole, minlength=max_bid + 1).astype(float)
