"""Compares the bidders in the forward market, over seeds and budgets, and prints Markdown.

python benchmarks/forward.py --seeds 101 102 103 [--budgets 50 150 300] [--accuracy] [--jobs 2]
"""

import argparse
import functools
import itertools
import statistics
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np

from flowbid.market import Market


class Row(NamedTuple):
    seed: int
    budget: int
    bidder: str
    revenue: float
    spent: int
    accuracy: float | None


def run_seed(
    seed: int, budgets: Sequence[int], accuracy: bool, overrides: Sequence[str]
) -> list[Row]:
    rows = []
    for budget in budgets:
        market = Market("forward", f"seed={seed}", f"market.budget={budget}", *overrides)
        for name, totals in market.play().items():
            reached = market.accuracy(name) if accuracy else None
            rows.append(
                Row(seed, budget, market.labels[name], totals.revenue, totals.spent, reached)
            )
        if market.faults:
            raise SystemExit(f"a bidder faulted, so the comparison is unfair: {market.faults[0]}")
    return rows


def show(title: str, rows: Sequence[Row]) -> None:
    """Intervals are 95%, from a bootstrap over seeds that picks the best rival anew each time."""
    bidders = list(dict.fromkeys(row.bidder for row in rows))
    seeds = sorted({row.seed for row in rows})
    revenue = np.zeros((len(seeds), len(bidders)))
    for row in rows:
        revenue[seeds.index(row.seed), bidders.index(row.bidder)] += row.revenue
    revenue /= len({row.budget for row in rows})
    drawn = revenue[np.random.default_rng(0).integers(len(seeds), size=(10_000, len(seeds)))]
    means, resampled = revenue.mean(axis=0), np.asarray(drawn.mean(axis=1))
    print(
        f"\n{title}\n\n| Bidder | Revenue | 95% interval | ROI | Accuracy |\n|---|--:|--:|--:|--:|"
    )
    for column in np.argsort(-means):
        own = [row for row in rows if row.bidder == bidders[column]]
        low, high = np.percentile(resampled[:, column], [2.5, 97.5])
        roi = sum(row.revenue for row in own) / max(1, sum(row.spent for row in own))
        reached = [row.accuracy for row in own if row.accuracy is not None]
        accuracy = f"{statistics.mean(reached):.1%}" if reached else ""
        figures = f"{means[column]:.0f} | {low:.0f} to {high:.0f} | {roi:.2f} | {accuracy}"
        print(f"| `{bidders[column]}` | {figures} |")
    ours = bidders.index("paced")
    lead = means[ours] / np.delete(means, ours).max() - 1
    leads = resampled[:, ours] / np.delete(resampled, ours, axis=1).max(axis=1) - 1
    low, high = np.percentile(leads, [2.5, 97.5])
    print(f"\n`paced` against the best other bidder: {lead:+.1%} ({low:+.1%} to {high:+.1%})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", required=True)
    parser.add_argument("--budgets", type=int, nargs="+", default=[50, 150, 300])
    parser.add_argument("--accuracy", action="store_true", help="train the last session's models")
    parser.add_argument("--set", action="append", default=[], dest="overrides")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    one_seed = functools.partial(
        run_seed,
        budgets=arguments.budgets,
        accuracy=arguments.accuracy,
        overrides=arguments.overrides,
    )
    with ProcessPoolExecutor(arguments.jobs) as pool:
        rows = list(itertools.chain.from_iterable(pool.map(one_seed, arguments.seeds)))
    for budget in arguments.budgets:
        show(f"Budget {budget}", [row for row in rows if row.budget == budget])
    show("All budgets", rows)


if __name__ == "__main__":
    main()
