"""One bidder against a log's recorded prices: second price, and a tie wins.

The bidder is fitted once. Each episode has a fresh budget, and so has a last one that the log
cuts short, of which the bidder is not warned.
"""

import copy
import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bidding.bidders.bidder import Bidder, Observation, Request, Terms
from bidding.bidders.features import Features
from bidding.bidders.history import History
from bidding.forward import protocol
from bidding.forward.guard import BidderGuard
from flowbid_core import randomness
from flowbid_core.plugins import Context

_HOST = "c1"


@dataclass(frozen=True)
class Outcome:
    """Sums over the requests won. `estimate` is None if the log has none."""

    wins: int
    spent: int
    utility: float
    estimate: float | None
    fit_seconds: float
    replay_seconds: float
    faults: int
    first_fault: str | None


def default_terms(history: History, requests: History, budget: int, episode: int) -> Terms:
    """Return the terms that a log implies, with no reserve and no ROI floor.

    `max_bid` is the history's highest amount, rounded up to one significant figure. `value` is
    what the history paid for a unit of utility. The requests stand in for a history with no wins.
    """
    log = history if history.won.any() else requests
    highest = max(int(np.nanmax(log.price if log.bid is None else log.bid)), 1)
    unit = 10 ** (len(str(highest)) - 1)
    paid, utility = float(np.nansum(log.price)), float(np.nansum(log.utility))
    value = paid / utility if paid and utility else protocol.VALUE
    return Terms(budget, episode, value, 0.0, 0, -(-highest // unit) * unit)


def replay(
    bidder: Bidder,
    history: History,
    requests: History,
    terms: Terms,
    seed: int = 0,
    timeout: float = 1.0,
) -> Outcome:
    """Fit `bidder` to `history`, then put up `requests` in order. Each must have its price."""
    faults: list[str] = []
    guard = BidderGuard(bidder, timeout, faults.append)
    own = copy.deepcopy(history)  # so that a bidder which edits it misleads no other
    began = time.perf_counter()
    fitting = Context(seed, _HOST, 0)
    with randomness.preserved(), fitting.seeded("fit"):
        guard.fit(own, terms, fitting)
    fitted = time.perf_counter()
    with randomness.preserved(), fitting.seeded("bids"), guard.watched():
        won = np.fromiter(_auctions(guard, requests, terms, seed), bool)
    return Outcome(
        wins=int(won.sum()),
        spent=int(np.maximum(requests.price[won], terms.reserve).sum()),
        utility=float(requests.utility[won].sum()),
        estimate=None if requests.estimate is None else float(requests.estimate[won].sum()),
        fit_seconds=fitted - began,
        replay_seconds=time.perf_counter() - fitted,
        faults=len(faults),
        first_fault=faults[0] if faults else None,
    )


def _auctions(guard: BidderGuard, requests: History, terms: Terms, seed: int) -> Iterator[bool]:
    """Yield whether each request was won."""
    rows = _rows(requests, terms.reserve)
    for episode, _ in enumerate(range(0, len(requests), terms.requests), 1):
        context, budget = Context(seed, _HOST, episode), terms.budget
        countdown = range(terms.requests, 0, -1)
        for left, (features, estimate, price) in zip(countdown, rows, strict=False):
            request = Request(features, estimate, budget, left, terms)
            bid = guard.bid(request, context)
            won = bid is not None and bid >= price
            if won:
                budget -= price
            if bid is not None:
                guard.observe(Observation(request, bid, price if won else None), context)
            yield won


def _rows(requests: History, reserve: int) -> Iterator[tuple[Features, float | None, int]]:
    columns = {name: column.tolist() for name, column in requests.features.items()}
    features = ({name: c[row] for name, c in columns.items()} for row in range(len(requests)))
    estimates = itertools.repeat(None) if requests.estimate is None else requests.estimate.tolist()
    prices = np.maximum(requests.price, reserve).astype(int).tolist()
    return zip(features, estimates, prices, strict=False)
