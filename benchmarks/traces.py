"""Measures the simulator with many owners that follow traces, and prints a Markdown table.

python benchmarks/traces.py [--owners N...] [--repeats N]

Each owner is a row of a CSV file, follows one of 200 made-up traces, and is online 80% of the time.
"""

import argparse
import random
import resource
from collections.abc import Iterator
from pathlib import Path

from timing import flowbid, medians, print_table, scratch_folder, sets

TRACES, ROWS = 200, 300


def population(folder: Path, owners: int) -> Path:
    draws = random.Random(0)
    for number in range(TRACES):
        rates = (max(draws.gauss(3, 2), 0) for _ in range(ROWS))
        rows = (f"{second} {rate:.3f}\n" for second, rate in enumerate(rates))
        (folder / f"{number}.txt").write_text("".join(rows))
    rows = (f"{draws.uniform(0.2, 3):.2f},{n % TRACES}.txt,80%\n" for n in range(owners))
    (folder / "owners.csv").write_text("speed,trace,online\n" + "".join(rows))
    return folder / "owners.csv"


def measure(file: Path) -> tuple[float, float, float]:
    def cpu_seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    changes = sets(
        f"population={file}",
        "data={samples: 50, overlap: true}",
        "market={mechanism: random, required_samples: 1000}",
        "training.rounds=5",
    )
    before = cpu_seconds()
    seconds, megabytes = flowbid("run", "small", "--simulate", *changes)
    return seconds, cpu_seconds() - before, megabytes


def table(counts: list[int], repeats: int) -> Iterator[list[str]]:
    yield ["Owners", "Seconds", "CPU seconds", "Peak MB"]
    for owners in counts:
        with scratch_folder() as folder:
            seconds, cpu, megabytes = medians(repeats, measure, population(folder, owners))
        yield [f"{owners:,}", f"{seconds:.1f}", f"{cpu:.1f}", f"{megabytes:.0f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--owners", type=int, nargs="+", default=[1_000, 10_000])
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    print_table(table(given.owners, given.repeats))
