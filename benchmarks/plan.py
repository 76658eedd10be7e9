"""Sets what `flowbid plan` predicts beside fresh runs of the settings that it gives, as Markdown.

python benchmarks/plan.py OUT [--mnist PATH] [--seeds 6-25] [--case DATASET TARGET]...

The targets below were fixed before their results were known. The same command resumes.
"""

import argparse
import statistics
from pathlib import Path

from flowbid.experiments.plan import planner
from flowbid.sweep import definition, run

TARGETS = {"fashion-mnist": (0.80, 0.82, 0.84), "mnist": (0.92, 0.94, 0.96)}
SEEDS = "6-25"
TOLERANCE = 0.2


def check(dataset: str, target: float, path: Path | None, seeds: str, out: Path) -> str:
    overrides = [f"data.dataset={dataset}", *([f"data.path={path}"] if path else [])]
    plan = planner.make(planner.Request("demo", target, overrides, out=out / dataset))
    choice, predicted = plan.findings.chosen, plan.prediction
    fresh = definition.load("demo", plan.overrides, seeds=seeds)
    options = run.Options(simulate=True, out=out / f"{dataset}-{target}")
    runs = run.run(fresh, options, say=lambda _: None).runs

    def versus(prediction: float, column: str, form: str) -> str:
        actual = statistics.fmean(row[column] for row in runs)
        return f"{prediction:{form}} / {actual:{form}} ({prediction / actual - 1:+.0%})"

    near = sum(abs(predicted.payments / row["spent"] - 1) <= TOLERANCE for row in runs)
    lengths = sorted(row["rounds"] for row in runs)
    cells = (
        dataset,
        f"{target:.0%}" + ("" if plan.reachable else f", so {plan.goal.target:.1%}"),
        f"{choice.size:,} / {choice.spread.shard:,} / {choice.epochs}",
        versus(predicted.rounds, "rounds", ".1f") + "*" * predicted.extrapolated,
        versus(predicted.payments, "spent", ",.0f"),
        f"{lengths[0]} to {lengths[-1]}",
        f"{near} of {len(runs)}",
        f"{statistics.fmean(row['accuracy'] for row in runs):.1%}",
    )
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--mnist", type=Path, help="a local copy")
    parser.add_argument("--seeds", default=SEEDS)
    parser.add_argument("--case", nargs=2, action="append", metavar=("DATASET", "TARGET"))
    given = parser.parse_args()
    print("| Data | Target | Samples / shard / epochs | Rounds | Payments ", end="")
    print("| The runs' rounds | Runs paid within 20% | Accuracy |\n|---|---|---|" + "--:|" * 5)
    cases = [(dataset, target) for dataset, targets in TARGETS.items() for target in targets]
    for dataset, target in given.case or cases:
        path = given.mnist if dataset == "mnist" else None
        print(check(dataset, float(target), path, given.seeds, given.out), flush=True)


if __name__ == "__main__":
    main()
