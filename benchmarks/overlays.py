"""Runs one scenario in Mininet under several sets of changes, and prints their costs as Markdown.

python benchmarks/overlays.py [--repeats N] SCENARIO CASE...

A case is what --set takes, with `;` between changes: 'network.overlay=tree;training.bits=8'.
The cases take turns, and each figure is the median over the repeats of a run's mean round.
"""

import argparse
import csv
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

from timing import FLOWBID, sets

COLUMNS = {
    "link_bytes": ("Link MB", 1e6, ".1f"),
    "predicted_link_bytes": ("predicted", 1e6, ".1f"),
    "transfer_seconds": ("Transfers, s", 1, ".2f"),
    "predicted_transfer_seconds": ("predicted", 1, ".2f"),
    "wall_seconds": ("Round, s", 1, ".2f"),
    "paid": ("Paid", 1, ",.0f"),
}


def measure(scenario: str, case: str) -> tuple[list[float], str]:
    """Return the means of a run's rounds, its whole time, and its remaining cells."""
    with tempfile.TemporaryDirectory() as out:
        command = [str(FLOWBID), "run", scenario, "--out", out, *sets(*case.split(";"))]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        rows = list(csv.DictReader(Path(out, "rounds.csv").read_text().splitlines()))
        summary = json.loads(Path(out, "summary.json").read_text())
    model, limit = summary["consumers"]["c1"], summary["overlay"]["limited_by"]
    means = [statistics.fmean(float(row[column]) for row in rows) for column in COLUMNS]
    means.append(summary["seconds"]["total"])
    return means, f"{limit} | {model['accuracy']:.1%} | `{model['model_sha256'][:6]}`"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario")
    parser.add_argument("cases", nargs="+")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    turns = [
        [measure(arguments.scenario, case) for case in arguments.cases]
        for _ in range(arguments.repeats)
    ]
    columns = [*COLUMNS.values(), ("Run, s", 1, ".1f")]
    titles = " | ".join(title for title, _, _ in columns)
    print(f"| Case | {titles} | Limited by | Accuracy | Model |")
    print(f"|---|{'--:|' * len(columns)}---|--:|---|")
    for case, *runs in zip(arguments.cases, *turns, strict=True):
        medians = map(statistics.median, zip(*(means for means, _ in runs), strict=True))
        figures = zip(medians, columns, strict=True)
        cells = " | ".join(format(value / unit, style) for value, (_, unit, style) in figures)
        rest = " or ".join(sorted({rest for _, rest in runs}))
        print(f"| `{case}` | {cells} | {rest} |")


if __name__ == "__main__":
    main()
