"""Replays bidders on the iPinYou campaigns: their share of the hindsight optimum, and their speed.

python benchmarks/replay.py FOLDER [--bidders NAME...] [--campaigns N...] [--fractions 32 8 2]
"""

import argparse
import itertools
import time
from pathlib import Path
from statistics import fmean

from ipinyou import CAMPAIGNS, load

from bidding.bidders import BIDDER
from bidding.bidders.bidder import Bidder, Request, Terms
from bidding.bidders.history import History
from bidding.forward.hindsight import optimum
from bidding.forward.replay import Outcome, default_terms, replay
from flowbid_core.plugins import Context

EPISODE = 1000
TIMED_REQUESTS = 150_000
TIMED_BIDS = 2000


def bid_seconds(bidder: Bidder, requests: History, terms: Terms) -> float:
    """Return the mean time of a fitted bidder's `bid` alone, at the start of an episode."""
    assert requests.estimate is not None
    estimates = requests.estimate[:TIMED_BIDS].tolist()
    asked = [Request({}, estimate, terms.budget, EPISODE, terms) for estimate in estimates]
    context = Context(0, "c1", 1)
    began = time.perf_counter()
    for request in asked:
        bidder.bid(request, context)
    return (time.perf_counter() - began) / len(asked)


def measure(name: str, cases: list[tuple[History, History, Terms]], optima: list[float]) -> str:
    """Return a bidder's row. Each time is its worst over the cases."""
    outcomes: list[Outcome] = []
    replays, bids = [], []
    for history, requests, terms in cases:
        bidder = BIDDER.create({"use": name})
        outcomes.append(outcome := replay(bidder, history, requests, terms))
        if outcome.faults:
            raise SystemExit(f"{name} {outcome.first_fault}")
        replays.append(outcome.replay_seconds / len(requests) * TIMED_REQUESTS)
        bids.append(bid_seconds(bidder, requests, terms))
    shares = [(o.estimate or 0) / best for o, best in zip(outcomes, optima, strict=True)]
    return " | ".join(
        [
            f"`{name}`",
            *(f"{share:.1%}" for share in [*shares, fmean(shares)]),
            f"{max(outcome.fit_seconds for outcome in outcomes):.2f}",
            f"{max(replays):.1f}",
            f"{max(bids) * 1e6:.1f}",
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the ipinyou-* files")
    parser.add_argument("--bidders", nargs="+", default=list(BIDDER.builtins))
    parser.add_argument("--campaigns", nargs="+", type=int, default=CAMPAIGNS)
    parser.add_argument(
        "--fractions",
        nargs="+",
        type=int,
        default=[32, 8, 2],
        help="N stands for a budget of 1/N of the history's spending rate",
    )
    options = parser.parse_args()
    cases, optima = [], []
    for campaign in options.campaigns:
        history, requests = load(options.folder, campaign)
        assert requests.estimate is not None
        for fraction in options.fractions:
            budget = int(history.price.mean() * EPISODE / fraction)
            terms = default_terms(history, requests, budget, EPISODE)
            cases.append((history, requests, terms))
            optima.append(optimum(requests.estimate, requests.price, terms))
    columns = [
        *(f"{c}, 1/{n}" for c, n in itertools.product(options.campaigns, options.fractions)),
        *("Mean", "Fit, s", f"{TIMED_REQUESTS:,} requests, s", "A bid, µs"),
    ]
    print(f"| Bidder | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name in options.bidders:
        print(f"| {measure(name, cases, optima)} |", flush=True)


if __name__ == "__main__":
    main()
