"""A plan as it is printed, for people or as JSON."""

from collections.abc import Iterator
from typing import Any

from rich.table import Table

from flowbid.experiments.plan.choices import Choice
from flowbid.experiments.plan.planner import TrainingPlan
from flowbid.terminal import tables
from flowbid_core.units import format_bytes


def document(plan: TrainingPlan) -> dict[str, Any]:
    realised = {"target": plan.goal.target, "settings": plan.settings, "command": plan.command}
    return {
        "target": plan.request.target,
        "reachable": plan.reachable,
        "best_reachable": None if plan.reachable else plan.goal.target,
        "plan": _described(plan.findings.chosen) | plan.prediction._asdict() | realised,
        "tried": list(_tried(plan)),
        "pilots": {"seeds": list(plan.seeds), "folder": str(plan.folder)},
    }


def table(plan: TrainingPlan) -> Table:
    def cells(row: dict[str, Any]) -> Iterator[object]:
        yield from (f"{row['required_samples']:,}", f"{row['shard']:,}", row["epochs"])
        yield row["pilots"]
        if row["reachable"]:
            yield f"{row['rounds']:.1f}{'*' if row['extrapolated'] else ''}"
            yield f"{row['payments']:,.0f}"
            yield f"{row['cautious_payments']:,.0f}"
            yield format_bytes(round(row["link_bytes"]))
            yield f"{row['clock_seconds']:,.1f} s"
        else:
            yield from (f"tops at {row['best_reachable']:.1%}", None, None, None, None)

    columns = "samples|shard|epochs|pilots|rounds|payments|with margin|link bytes|clock"
    title = f"Predicted for {_percent(plan.request.target)}, best first (* extrapolated)"
    return tables.table(title, columns, (list(cells(row)) for row in _tried(plan)))


def verdict(plan: TrainingPlan) -> Iterator[str]:
    choice, predicted, target = plan.findings.chosen, plan.prediction, _percent(plan.goal.target)
    if plan.reachable:
        yield f"The cheapest way found to {target}:"
    else:
        yield (
            f"{_percent(plan.request.target)} is unreachable in {plan.goal.limit:,} rounds, "
            f"by these pilots. The best reachable is {target}:"
        )
    low, high = predicted.rounds_range
    source = "extrapolated" if predicted.extrapolated else "the pilots took"
    yield f"  data      {choice.size:,} samples a round, in shards of {choice.spread.shard:,}"
    yield f"  epochs    {choice.epochs}"
    yield f"  rounds    {predicted.rounds:.1f} on average ({source} {low} to {high})"
    yield f"  payments  {predicted.payments:,.0f}"
    yield f"  links     {format_bytes(round(predicted.link_bytes))}"
    yield f"  clock     {predicted.clock_seconds:,.1f} s"
    yield f"  accuracy  {predicted.accuracy:.1%} on the test set"
    yield f"\n{plan.command}"


def _percent(quality: float) -> str:
    return f"{100 * quality:.6g}%"


def _described(choice: Choice) -> dict[str, Any]:
    return {
        "required_samples": choice.size,
        "shard": choice.spread.shard,
        "owners": choice.spread.owners,
        "share": choice.share,
        "epochs": choice.epochs,
    }


def _tried(plan: TrainingPlan) -> Iterator[dict[str, Any]]:
    """Yield the chosen one first, though one that had a single pilot may seem cheaper."""
    findings, target = plan.findings, plan.request.target
    for choice in sorted(findings.evidence, key=lambda choice: choice != findings.chosen):
        evidence = findings.evidence[choice]
        paid = evidence.cautious_payments(target)
        row = _described(choice) | {"pilots": len(evidence.curves), "reachable": bool(paid)}
        if paid:
            yield row | evidence.predict(target)._asdict() | {"cautious_payments": sum(paid)}
        else:
            yield row | {"best_reachable": evidence.best_target()}
