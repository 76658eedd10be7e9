"""Compares what mechanisms pay to reach a scenario's target quality, and prints Markdown.

python benchmarks/mechanisms.py --seeds 101 102 103 [--payment bid] [--random 1 200 1000]
    [--rival 'mechanism=rrafl budget=150']... [--scenario mixed]

`bargain` meets random selection at each of its `--random` required samples, under one payment rule.
A rival is further settings of the `market` section.
"""

import argparse
import contextlib
import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flowbid.backends.driver import Driver
from flowbid.backends.simulator import Simulator
from flowbid.results import Results
from flowbid.scenario import loader
from flowbid.scenario.model import resolve


class Trial(NamedTuple):
    paid: float
    rounds: int
    reached: bool
    accuracy: float
    profits: dict[str, float]


def simulate(scenario: str, overrides: Sequence[str]) -> Results:
    """Do a run in this process, and write nothing."""
    experiment = resolve(loader.load(scenario, overrides))
    results = Results(experiment.opening("simulator"))
    with contextlib.closing(Simulator(experiment, results.add, {})) as simulator:
        Driver(experiment, simulator, results).finish()
    return results


def run_trial(scenario: str, overrides: Sequence[str]) -> Trial:
    results = simulate(scenario, overrides)
    profits = defaultdict[str, float](float)
    for books in (books for round in results.rounds for books in round.owners):
        profits[books.owner] += books.profit
    last = results.parts[-1].model
    assert last.score
    assert last.score.accuracy is not None
    paid = sum(part.paid for part in results.parts)
    return Trial(paid, len(results.rounds), last.target_reached, last.score.accuracy, profits)


def saving(own: Sequence[Trial], rivals: Sequence[Sequence[Trial]]) -> str:
    """The interval is 95%, from a bootstrap over seeds that picks the best rival anew each time.

    A run that misses the target counts for what it paid, which flatters it.
    """
    paid = np.array([[trial.paid for trial in trials] for trials in (own, *rivals)])
    drawn = np.random.default_rng(0).integers(len(own), size=(10_000, len(own)))
    means, resampled = paid.mean(axis=1), paid[:, drawn].mean(axis=2)
    low, high = np.percentile(1 - resampled[0] / resampled[1:].min(axis=0), [2.5, 97.5])
    return f"{1 - means[0] / means[1:].min():.1%} ({low:.1%} to {high:.1%})"


def row(title: str, trials: Sequence[Trial]) -> str:
    paid, rounds, reached, accuracy, profits = zip(*trials, strict=True)
    losers = sum(statistics.mean(run[owner] for run in profits) < 0 for owner in profits[0])
    return (
        f"| {title} | {statistics.mean(paid):,.0f} | {statistics.mean(rounds):.1f} "
        f"| {sum(reached)} of {len(trials)} | {statistics.mean(accuracy):.1%} | {losers} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", required=True)
    parser.add_argument("--scenario", default="mixed")
    parser.add_argument("--payment", default="bid", choices=["reward", "bid", "critical"])
    parser.add_argument("--random", type=int, nargs="+", default=[1, 100, 200, 400, 1000])
    parser.add_argument("--rival", action="append", default=[])
    arguments = parser.parse_args()

    def enter(title: str, *settings: str) -> list[Trial]:
        overrides = [f"market.{setting}" for setting in settings]
        trials = [run_trial(arguments.scenario, [f"seed={s}", *overrides]) for s in arguments.seeds]
        print(row(title, trials), flush=True)
        return trials

    def hire(mechanism: str, samples: int) -> list[Trial]:
        spec = f"mechanism={{use: {mechanism}, payment: {arguments.payment}}}"
        return enter(f"`{mechanism}`, {samples:,}", spec, f"required_samples={samples}")

    print("| Mechanism, samples | Paid | Rounds | Reached | Test accuracy | Owners at a loss |")
    print("|---|--:|--:|--:|--:|--:|")
    ours, rivals = hire("bargain", 1), [hire("random", samples) for samples in arguments.random]
    for rival in arguments.rival:
        enter(f"`{rival}`", *rival.split())
    print(f"\n`bargain` pays {saving(ours, rivals)} less than the best `random`")


if __name__ == "__main__":
    main()
