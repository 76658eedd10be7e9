"""A plan as it is printed, for people or as JSON."""

from collections.abc import Iterator
from typing import Any

from rich.table import Table

from flowbid.experiments.plan.choices import Choice
from flowbid.experiments.plan.curves import Prediction
from flowbid.experiments.plan.planner import TrainingPlan
from flowbid.results.metrics import spelled, spelled_target
from flowbid.terminal import tables
from flowbid_core.units import format_bytes


def document(plan: TrainingPlan) -> dict[str, Any]:
    realised = {"target": plan.target, "settings": plan.settings, "command": plan.command}
    return {
        "target": plan.request.target,
        "metric": plan.scale.metric.name,
        "reachable": plan.reachable,
        "best_reachable": None if plan.reachable else plan.target,
        "plan": _described(plan.findings.chosen) | _predicted(plan, plan.prediction) | realised,
        "tried": list(_tried(plan)),
        "pilots": {"seeds": list(plan.seeds), "folder": str(plan.folder)},
    }


def table(plan: TrainingPlan) -> Table:
    metric = plan.scale.metric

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
            yield from (f"tops at {spelled(metric, row['best_reachable'])}", None, None, None, None)

    columns = "samples|shard|epochs|pilots|rounds|payments|with margin|link bytes|clock"
    title = (
        f"Predicted for {spelled_target(metric, plan.request.target)}, best first (* extrapolated)"
    )
    return tables.table(title, columns, (list(cells(row)) for row in _tried(plan)))


def verdict(plan: TrainingPlan) -> Iterator[str]:
    choice, predicted, metric = plan.findings.chosen, plan.prediction, plan.scale.metric
    target = spelled_target(metric, plan.target)
    if plan.reachable:
        yield f"The cheapest way found to {target}:"
    else:
        yield (
            f"{spelled_target(metric, plan.request.target)} is unreachable in "
            f"{plan.goal.limit:,} rounds, by these pilots. The best reachable is {target}:"
        )
    low, high = predicted.rounds_range
    source = "extrapolated" if predicted.extrapolated else "the pilots took"
    yield f"  data      {choice.size:,} samples a round, in shards of {choice.spread.shard:,}"
    yield f"  epochs    {choice.epochs}"
    yield f"  rounds    {predicted.rounds:.1f} on average ({source} {low} to {high})"
    yield f"  payments  {predicted.payments:,.0f}"
    yield f"  links     {format_bytes(round(predicted.link_bytes))}"
    yield f"  clock     {predicted.clock_seconds:,.1f} s"
    yield f"  {metric.name:9} {spelled(metric, predicted.metric)} on the test set"
    if not plan.scale.is_accuracy:
        yield f"  ends at   a quality of {plan.goal.target:.2%}, where the pilots had {target}"
    yield f"\n{plan.command}"


def _predicted(plan: TrainingPlan, prediction: Prediction) -> dict[str, Any]:
    figures, metric = prediction._asdict(), plan.scale.metric
    metrics = {metric.name: figures.pop("metric")}
    return figures | (metrics if metric.is_accuracy else {}) | {"metrics": metrics}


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
    findings, target = plan.findings, plan.scale.quality_of(plan.request.target)
    for choice in sorted(findings.evidence, key=lambda choice: choice != findings.chosen):
        evidence = findings.evidence[choice]
        paid = evidence.cautious_payments(target)
        row = _described(choice) | {"pilots": len(evidence.curves), "reachable": bool(paid)}
        if paid:
            yield (
                row | _predicted(plan, evidence.predict(target)) | {"cautious_payments": sum(paid)}
            )
        else:
            yield row | {"best_reachable": plan.scale.value_of(evidence.best_target())}
