"""Runs each schedule on both backends with a population's first owners, and compares them.

python benchmarks/schedules.py SCENARIO [--owners 30] [--target 0.7] [--seeds 3]

The scenario's population is a CSV file. Mininet runs in real time, so this takes over half an hour.
"""

import argparse
import statistics
import tempfile
from pathlib import Path
from typing import NamedTuple

import flowbid
from fl_nodes.population.groups_csv import read_groups
from flowbid.scenario import loader

SCHEDULES: dict[str, tuple[dict[str, object], int]] = {  # with enough rounds for the target
    "sync": ({"use": "sync"}, 16),
    "first-k": ({"use": "first-k", "k": 5}, 20),
    "fedbuff": ({"use": "fedbuff", "buffer": 5, "concurrency": 10}, 30),
}


class Figures(NamedTuple):
    to_target: float
    clock: float
    link_bytes: float


def measure(scenario: str, settings: dict[str, object], simulate: bool) -> Figures:
    with tempfile.TemporaryDirectory() as out:
        run = flowbid.run(scenario, settings, simulate=simulate, out=out, report=False, quiet=True)
        moved = run.rounds.predicted_link_bytes if simulate else run.rounds.link_bytes
        to_target = run.table("targets").clock_seconds.iloc[0]
        return Figures(float(to_target), float(run.rounds.clock_seconds.iloc[-1]), moved.sum())


def row(name: str, simulated: list[Figures], real: list[Figures]) -> str:
    cells = [name]
    for field, unit in ("to_target", 1), ("clock", 1), ("link_bytes", 1e6):
        ours, theirs = ([getattr(run, field) / unit for run in runs] for runs in (simulated, real))
        gaps = [100 * (b / a - 1) for a, b in zip(ours, theirs, strict=True)]
        a, b = statistics.fmean(ours), statistics.fmean(theirs)
        cells.append(f"{a:.1f}, {b:.1f}: {b / a - 1:+.1%} ({min(gaps):+.0f} to {max(gaps):+.0f})")
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario")
    parser.add_argument("--owners", type=int, default=30)
    parser.add_argument("--target", type=float, default=0.7)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--schedules", nargs="+", default=list(SCHEDULES))
    given = parser.parse_args()
    file = loader.load(given.scenario, ()).population
    assert isinstance(file, Path)
    groups = list(read_groups(file).items())[: given.owners]
    population = {name: group.model_dump(mode="json") for name, group in groups}
    print("Each cell: simulator, Mininet: the gap of their means (of single seeds, in %)\n")
    print("| Schedule | To the target, s | Whole run, s | Link bytes, MB |\n|---|--:|--:|--:|")
    for name in given.schedules:
        schedule, rounds = SCHEDULES[name]
        common = {"population": population, "targets": [given.target]}
        training = {"training.schedule": schedule, "training.rounds": rounds}
        seeds = [{**common, **training, "seed": seed} for seed in range(given.seeds)]
        simulated = [measure(given.scenario, settings, simulate=True) for settings in seeds]
        real = [measure(given.scenario, settings, simulate=False) for settings in seeds]
        print(row(name, simulated, real), flush=True)


if __name__ == "__main__":
    main()
