"""The default terms of the forward market, which were fixed before any bidder was tuned."""

from typing import Final

VALUE = 100.0
"""ζ: the revenue from one unit of utility. Utility lies in [0, 1]."""

RESERVE = 1
MAX_BID = 100
ROI_FLOOR = 1.0

UTILITY: Final = "gain"
"""How much an owner's first local model beats the session's fresh one on the validation set."""

WARMUP_SPREAD = 2
"""Warm-up bids are uniform up to this many times the price at which the budgets buy every owner."""
