"""How soon, and for how much, `contribution` and its rivals reach a scenario's highest target.

python benchmarks/devices.py SCENARIO STEP [--seeds 100 101] [--set data.partition=iid]

  tune     every trial, on the seeds for tuning, and with --chart FILE.svg their curves
  best     each method's best trial, on other seeds
  untuned  each method with the scenario's own training
  final    the accuracy of the best trials after a fixed number of updates

It prints Markdown. Finished runs are kept in --store, and a stopped benchmark goes on from there.
Delete that file when the code or the scenario has changed.
"""

import argparse
import itertools
import statistics
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from devices_runs import Job, Run, complete
from devices_trials import FEDBUFF, OORT, OURS, TRIALS, Trial
from timing import print_table

from flowbid.report.export import picture
from flowbid.sweep.estimates import estimate

TUNING_SEEDS, SEEDS = range(3), range(100, 110)
FINAL_UPDATES = 200

Measured = Mapping[Trial, Sequence[Run]]
Rows = Iterator[Sequence[str]]


def seconds(runs: Sequence[Run]) -> list[float]:
    return [run.seconds[run.at_target] for run in runs]


def paid(runs: Sequence[Run]) -> list[float]:
    return [run.paid[run.at_target] for run in runs]


def with_interval(values: Sequence[float], digits: str = ",.0f") -> str:
    found = estimate(values)
    return f"{found.mean:{digits}} ± {(found.high or found.mean) - found.mean:{digits}}"


def ratio(own: Sequence[float], rival: Sequence[float]) -> str:
    """The interval is 95%, from a bootstrap over seeds. The highest is that of a single seed."""
    pairs = np.array([own, rival])
    drawn = pairs[:, np.random.default_rng(0).integers(len(own), size=(10_000, len(own)))]
    low, high = np.percentile(drawn[0].mean(axis=1) / drawn[1].mean(axis=1), [2.5, 97.5])
    worst = max(pairs[0] / pairs[1])
    return f"{sum(own) / sum(rival):.2f} ({low:.2f} to {high:.2f}) | {worst:.2f}"


def choose(tuned: Measured) -> list[Trial]:
    """Return each method's soonest trial, and ours that pays no more than FedBuff's and Oort's."""

    def soonest(trials: Sequence[Trial]) -> Trial:
        return min(trials, key=lambda trial: sum(seconds(tuned[trial])))

    best = {method: soonest(trials) for method, trials in TRIALS.items()}
    most = min(sum(paid(tuned[best[method]])) for method in (FEDBUFF, OORT))
    thrifty = [trial for trial in TRIALS[OURS] if sum(paid(tuned[trial])) <= most]
    return list(dict.fromkeys([*best.values(), soonest(thrifty or TRIALS[OURS])]))


def trial_rows(measured: Measured) -> Rows:
    yield "Method", "Setting", "Seconds", "Paid", "Owners hired", "Reached"
    for trial in (trial for trials in TRIALS.values() for trial in trials if trial in measured):
        runs = measured[trial]
        hired = statistics.fmean(run.hired[run.at_target] for run in runs)
        reached = f"{sum(run.reached for run in runs)} of {len(runs)}"
        figures = with_interval(seconds(runs)), with_interval(paid(runs)), f"{hired:.0%}", reached
        yield trial.method, trial.title, *figures


def lead_rows(measured: Measured) -> Rows:
    yield OURS, "Over", "Time", "Worst seed", "Payment", "Worst seed"
    for (ours, own), (rival, other) in itertools.permutations(measured.items(), 2):
        if ours.method == OURS != rival.method:
            ratios = ratio(seconds(own), seconds(other)), ratio(paid(own), paid(other))
            yield ours.title, rival.method, *ratios


def final_rows(measured: Measured) -> Rows:
    yield "Method", "Setting", f"Accuracy after {FINAL_UPDATES} updates", "Owners hired by then"
    for trial, runs in measured.items():
        accuracy, hired = zip(*(run.final(FINAL_UPDATES) for run in runs), strict=True)
        figures = with_interval(accuracy, ".1%"), f"{statistics.fmean(hired):.0%}"
        yield trial.method, trial.title, *figures


def draw(tuned: Measured, path: Path) -> None:
    """Draw each trial, and join those that no other of the same method beats in both respects."""
    means = {t: (statistics.fmean(paid(r)), statistics.fmean(seconds(r))) for t, r in tuned.items()}
    points = [
        {"method": trial.method, "paid": x, "seconds": y}
        | {"beaten": any(means[o][0] < x and means[o][1] < y for o in TRIALS[trial.method])}
        for trial, (x, y) in means.items()
    ]
    logarithmic = {"type": "quantitative", "scale": {"type": "log", "nice": False, "padding": 15}}
    method = {"field": "method", "type": "nominal", "sort": list(TRIALS), "title": None}
    chart = {
        "data": {"values": points},
        "encoding": {
            "x": {"field": "paid", "title": "Paid", **logarithmic},
            "y": {"field": "seconds", "title": "Seconds to the target", **logarithmic},
            "color": method,
        },
        "layer": [
            {"mark": "line", "transform": [{"filter": "!datum.beaten"}]},
            {"mark": {"type": "circle", "size": 70, "opacity": 1}},
        ],
        "width": 420,
        "height": 280,
    }
    path.write_bytes(picture(chart, path.suffix))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario", type=Path)
    parser.add_argument("step", choices=["tune", "best", "untuned", "final"])
    parser.add_argument("--set", action="append", default=[], help="a change after the tuning")
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    parser.add_argument("--store", type=Path, default=Path("devices.jsonl"))
    parser.add_argument("--chart", type=Path)
    given = parser.parse_args()

    def measure(
        trials: Sequence[Trial], seeds: Sequence[int], changes: Sequence[str] = (), updates: int = 0
    ) -> dict[Trial, list[Run]]:
        scenario = str(given.scenario.resolve())
        jobs = {
            trial: [Job(scenario, (*trial.changes, *changes), seed, updates) for seed in seeds]
            for trial in trials
        }
        runs = complete([job for own in jobs.values() for job in own], given.store)
        return {trial: [runs[job] for job in own] for trial, own in jobs.items()}

    tuned = measure([trial for trials in TRIALS.values() for trial in trials], TUNING_SEEDS)
    if given.step == "tune":
        print_table(trial_rows(tuned))
        if given.chart:
            draw(tuned, given.chart)
    elif given.step == "final":
        print_table(final_rows(measure(choose(tuned), given.seeds, given.set, FINAL_UPDATES)))
    else:
        untuned = [trials[0] for trials in TRIALS.values()]
        trials = choose(tuned) if given.step == "best" else untuned
        measured = measure(trials, given.seeds, given.set)
        print_table(trial_rows(measured))
        print_table(lead_rows(measured))


if __name__ == "__main__":
    main()
