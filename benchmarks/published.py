"""Replays `lin` and `rlb` on iPinYou campaign 2997, beside the rows that Cai et al. 2017 published.

python benchmarks/published.py FOLDER
"""

import argparse
import sys
from pathlib import Path

from ipinyou import load

from bidding.bidders import BIDDER
from bidding.forward.replay import default_terms, replay
from flowbid_core.plugins import PluginSpec

BUDGET = 1969
EPISODE = 1000
PUBLISHED: list[tuple[PluginSpec, tuple[int, int, int]]] = [
    ({"use": "lin", "b0": 10}, (32_208, 71, 203_610)),
    ({"use": "rlb"}, (39_680, 78, 304_375)),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the ipinyou-2997-* files")
    history, requests = load(parser.parse_args().folder, 2997)
    terms = default_terms(history, requests, BUDGET, EPISODE)
    print("| Bidder | Source | Wins | Clicks | Spent |")
    print("|---|---|--:|--:|--:|")
    differing = []
    for spec, published in PUBLISHED:
        name = spec["use"]
        outcome = replay(BIDDER.create(spec), history, requests, terms)
        replayed = outcome.wins, int(outcome.utility), outcome.spent
        for source, (wins, clicks, spent) in ("published", published), ("replayed", replayed):
            print(f"| `{name}` | {source} | {wins:,} | {clicks:,} | {spent:,} |")
        if replayed != published:
            differing.append(name)
    if differing:
        sys.exit(f"not as published: {', '.join(differing)}")


if __name__ == "__main__":
    main()
