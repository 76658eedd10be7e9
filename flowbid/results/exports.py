"""Results as data: the rows of each CSV file, and the summary.

A figure that a backend cannot measure is None. docs/results.md says what each column means.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from flowbid.results import (
    Results,
    slowest_part,
    targets,
    untrained,
    welfare,
)
from flowbid.results.columns import column_names, with_metric
from flowbid.results.holdings import HoldingRow, holding_rows
from flowbid.results.market import Table, Tables
from flowbid_core.events import FORMAT


class RoundRow(NamedTuple):
    """`metric` is the task's own, on the test set."""

    round: int
    consumer: str
    session: int | None
    bids: int | None
    winners: int
    dropped: int
    accepted: int
    samples: int | None
    threshold: float | None
    quality: float | None
    metric: float | None
    expected_rounds: int | None
    paid: float
    link_bytes: int | None
    predicted_link_bytes: int
    control_bytes: int | None
    predicted_control_bytes: int | None
    background_bytes: int | None
    predicted_background_bytes: int
    flow_entries: int
    group_entries: int
    flow_mods: int
    reroutes: int
    setup_seconds: float | None
    transfer_seconds: float | None
    limited_by: str | None
    predicted_transfer_seconds: float
    cpu_seconds: float
    modelled_joules: float
    modelled_compute_seconds: float
    clock_seconds: float
    wall_seconds: float
    late: int
    staleness: float | None
    wasted_compute_seconds: float
    wasted_paid: float


class OwnerRow(NamedTuple):
    round: int
    owner: str
    group: str
    epochs: int
    cost: float
    bid: float | None
    won: bool
    payment: float
    profit: float


class LinkRow(NamedTuple):
    round: int
    consumer: str
    source: str
    target: str
    bytes: int | None
    predicted_bytes: int


class IncidentRow(NamedTuple):
    round: int
    seconds: float
    kind: str
    subject: str
    detail: str


def round_rows(results: Results) -> Iterator[RoundRow]:
    measured = results.measured
    for round in results.rounds:
        for part in round.parts.values():
            score, cost = part.model.score, part.cost
            yield RoundRow(
                round=round.number,
                consumer=part.consumer,
                session=round.session_number,
                bids=part.hiring.bids,
                winners=len(part.hired),
                dropped=len(part.dropped),
                accepted=part.accepted,
                samples=part.hiring.samples,
                threshold=part.hiring.threshold,
                quality=score.quality if score else None,
                metric=results.metric_of(score),
                expected_rounds=part.hiring.expected_rounds,
                paid=part.paid,
                link_bytes=part.measured_link_bytes if measured else None,
                predicted_link_bytes=part.predicted_link_bytes,
                control_bytes=cost.control_bytes if measured else None,
                predicted_control_bytes=None if measured else cost.control_bytes,
                background_bytes=cost.background_bytes if measured else None,
                predicted_background_bytes=cost.predicted_background_bytes,
                flow_entries=part.overlay.flow_entries,
                group_entries=part.overlay.group_entries,
                flow_mods=part.flow_mods,
                reroutes=sum(install.cause in ("load", "failure") for install in part.installs),
                setup_seconds=part.setup_seconds,
                transfer_seconds=part.transfer_seconds if measured else None,
                limited_by=part.limited_by,
                predicted_transfer_seconds=part.predicted_transfer_seconds,
                cpu_seconds=part.cpu_seconds,
                modelled_joules=part.joules,
                modelled_compute_seconds=part.compute_seconds,
                clock_seconds=part.clock,
                wall_seconds=round.wall_seconds,
                late=len(part.hiring.late),
                staleness=part.hiring.staleness,
                wasted_compute_seconds=sum((b.compute_seconds for b in part.wasted), 0.0),
                wasted_paid=sum((books.payment for books in part.wasted), 0.0),
            )


def _rounds(results: Results) -> Table:
    """The task's other metrics come last."""
    metric = results.started.metric
    scores = [part.model.score.metrics if part.model.score else {} for part in results.parts]
    others = dict.fromkeys(name for own in scores for name in own if name != metric.name)
    columns = with_metric(RoundRow._fields, metric)
    rows = (
        (*row, *map(own.get, others)) for row, own in zip(round_rows(results), scores, strict=True)
    )
    return (*columns, *column_names(others, columns, "metrics")), rows


def owner_rows(results: Results) -> Iterator[OwnerRow]:
    for round in results.rounds:
        for b in round.owners:
            yield OwnerRow(
                b.round, b.owner, b.group, b.epochs, b.cost, b.price, b.won, b.payment, b.profit
            )


def link_rows(results: Results) -> Iterator[LinkRow]:
    for cost in (part.cost for part in results.parts):
        for link in cost.links:
            yield LinkRow(
                cost.round, cost.consumer, link.source, link.target, link.measured, link.predicted
            )


def incident_rows(results: Results) -> Iterator[IncidentRow]:
    for round in results.rounds:
        for i in round.incidents:
            yield IncidentRow(round.number, i.seconds, i.kind, i.subject, i.detail)


def tables(results: Results) -> Tables:
    target_columns = with_metric(targets.TargetRow._fields, results.started.metric)
    common: Tables = {
        "rounds.csv": _rounds(results),
        "owners.csv": (OwnerRow._fields, owner_rows(results)),
        "links.csv": (LinkRow._fields, link_rows(results)),
        "incidents.csv": (IncidentRow._fields, incident_rows(results)),
        "targets.csv": (target_columns, targets.target_rows(results)),
    }
    if results.dealt:  # an earlier release's record has none
        common["holdings.csv"] = HoldingRow._fields, holding_rows(results.dealt)
    return common | results.market.tables()


def summary(results: Results) -> dict[str, object]:
    parts, ended, network = results.parts, results.ended, results.network
    link_bytes = sum(part.measured_link_bytes for part in parts)
    metric = results.started.metric
    wasted = [books for part in parts for books in part.wasted]
    entries = (sum(s.overlay.flow_entries for s in r.parts.values()) for r in results.rounds)
    return {
        "format": FORMAT,
        "status": ended.status if ended else "stopped",
        "cause": ended and ended.cause,
        "backend": results.started.backend,
        "datapath": network and network.datapath,
        "controller": network and network.controller,
        "metric": {"name": metric.name, "better": metric.better},
        "consumers": {name: _consumer(results, name) for name in results.started.consumers},
        "market": welfare.of_market(results),
        "groups": welfare.of_groups(results),
        "wasted": {
            "jobs": len(wasted),
            "compute_seconds": sum((books.compute_seconds for books in wasted), 0.0),
            "joules": sum((books.joules for books in wasted), 0.0),
            "paid": sum((books.payment for books in wasted), 0.0),
        },
        "incidents": Counter(incident.kind for incident in results.incidents),
        "overlay": {
            "measured": results.measured,
            "link_bytes": link_bytes if results.measured else None,
            "predicted_link_bytes": sum(part.predicted_link_bytes for part in parts),
            "control_bytes": sum(part.cost.control_bytes for part in parts),
            "background_bytes": sum(part.cost.background_bytes for part in parts),
            "transfer_seconds": sum(part.transfer_seconds for part in parts),
            "limited_by": slowest_part(parts),
            "peak_flow_entries": max(entries, default=0),
            "flow_mods": sum(part.flow_mods for part in parts),
        },
        "seconds": {
            "startup": network and network.seconds,
            "rounds": [round.wall_seconds for round in results.rounds],
            "total": ended and ended.seconds,
        },
    }


def _consumer(results: Results, name: str) -> dict[str, object]:
    score = results.score_of(name)
    figures = score.metrics if score else {results.started.metric.name: None}
    reached = any(part.model.target_reached for part in results.parts)
    return {
        "bidder": results.market.bidders.get(name),
        "rounds": len(results.scored),
        **({"accuracy": figures["accuracy"]} if "accuracy" in figures else {}),
        "metrics": figures,
        "target_reached": reached if results.started.target_quality else None,
        "spent": sum((round.parts[name].paid for round in results.scored), 0.0),
        "revenue": None,
        "roi": None,
        "model_sha256": score and score.model_sha256,
        "untrained": untrained.reason(results, name),
    } | results.market.summary_of(name)
