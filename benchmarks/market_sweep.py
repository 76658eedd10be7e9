"""Runs a forward market's sweep on cached utilities, with no network, and prints it as CSV.

python benchmarks/market_sweep.py SWEEP [--seeds 1-3] [--vary KEY=[A,B]] [--set KEY=VALUE]

Its columns are among those of the sweep's runs.csv, and hold the same values. Cells with the same
seed and data share each owner's training, which is most of a run's time.
"""

import argparse
import csv
import sys

from flowbid.market import Market
from flowbid.sweep import definition


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep")
    parser.add_argument("--seeds")
    parser.add_argument("--vary", action="append", default=[])
    parser.add_argument("--set", action="append", default=[], dest="overrides")
    arguments = parser.parse_args()
    sweep = definition.load(arguments.sweep, arguments.overrides, arguments.vary, arguments.seeds)
    if not sweep.seeds:
        parser.error("the sweep has no seeds; give --seeds")
    out = csv.writer(sys.stdout, lineterminator="\n")
    out.writerow((*sweep.axes, "seed", "consumer", "bidder", "revenue", "spent", "roi", "accuracy"))
    for cell in sweep.cells():
        market = Market(sweep.scenario, *cell.overrides)
        totals = market.play()
        if market.faults:
            raise SystemExit(f"a bidder faulted, so the comparison is unfair: {market.faults[0]}")
        for name, own in totals.items():
            figures = own.revenue, own.spent, own.roi, market.accuracy(name)
            out.writerow((*cell.labels.values(), cell.seed, name, market.labels[name], *figures))
        sys.stdout.flush()


if __name__ == "__main__":
    main()
