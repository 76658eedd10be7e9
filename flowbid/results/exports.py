"""Results as data: the rows of each CSV file, and the summary.

A figure that a backend cannot measure is None. docs/results.md says what each column means.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flowbid.results import (
    ConsumerRound,
    Results,
    forward_exports,
    slowest_part,
    targets,
    untrained,
    welfare,
)
from flowbid_core.events import FORMAT


class RoundRow(NamedTuple):
    round: int
    consumer: str
    session: int | None
    bids: int | None
    winners: int
    dropped: int
    accepted: int
    samples: int
    threshold: float | None
    quality: float | None
    accuracy: float | None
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


class AuctionRow(NamedTuple):
    round: int
    consumer: str
    owner: str
    samples: int
    price: float
    score: float | None
    won: bool
    quality: float | None
    delivered: bool | None
    accepted: bool | None
    caught: str | None
    payment: float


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
        for share in round.shares.values():
            score, cost = share.model.score, share.cost
            yield RoundRow(
                round=round.number,
                consumer=share.consumer,
                session=round.sold.session if round.sold else None,
                bids=len(share.auction.bids) if share.auction else None,
                winners=len(share.hired),
                dropped=len(share.dropped),
                accepted=share.accepted,
                samples=share.samples,
                threshold=share.judged.threshold if share.judged else None,
                quality=score.quality if score else None,
                accuracy=score.accuracy if score else None,
                expected_rounds=share.schedule.rounds if share.schedule else None,
                paid=share.paid,
                link_bytes=share.measured_link_bytes if measured else None,
                predicted_link_bytes=share.predicted_link_bytes,
                control_bytes=cost.control_bytes if measured else None,
                predicted_control_bytes=None if measured else cost.control_bytes,
                background_bytes=cost.background_bytes if measured else None,
                predicted_background_bytes=cost.predicted_background_bytes,
                flow_entries=share.overlay.flow_entries,
                group_entries=share.overlay.group_entries,
                flow_mods=share.flow_mods,
                reroutes=sum(install.cause in ("load", "failure") for install in share.installs),
                setup_seconds=share.setup_seconds,
                transfer_seconds=share.transfer_seconds if measured else None,
                limited_by=share.limited_by,
                predicted_transfer_seconds=cost.predicted_transfer_seconds,
                cpu_seconds=share.cpu_seconds,
                modelled_joules=share.joules,
                modelled_compute_seconds=share.compute_seconds,
                clock_seconds=share.clock,
                wall_seconds=round.wall_seconds,
            )


def bid_rows(share: ConsumerRound) -> Iterator[AuctionRow]:
    """Yield the bids of a reverse market's round."""
    assert share.auction
    assert share.judged
    outcomes = {outcome.bid.owner: outcome for outcome in share.judged.outcomes}
    for bid in share.auction.bids:
        outcome = outcomes.get(bid.owner)
        yield AuctionRow(
            share.auction.round,
            share.consumer,
            bid.owner,
            bid.samples,
            bid.price,
            score=share.auction.scores.get(bid.owner),
            won=outcome is not None,
            quality=outcome.quality if outcome and outcome.delivered else None,
            delivered=outcome.delivered if outcome else None,
            accepted=outcome.accepted if outcome else None,
            caught=outcome.caught if outcome else None,
            payment=share.booked.payments.get(bid.owner, 0.0),
        )


def owner_rows(results: Results) -> Iterator[OwnerRow]:
    for round in results.rounds:
        for b in round.owners:
            yield OwnerRow(
                b.round, b.owner, b.group, b.epochs, b.cost, b.price, b.won, b.payment, b.profit
            )


def link_rows(results: Results) -> Iterator[LinkRow]:
    for cost in (share.cost for share in results.shares):
        for link in cost.links:
            ends = link.source, link.target
            yield LinkRow(cost.round, cost.consumer, *ends, link.measured, link.predicted)


def incident_rows(results: Results) -> Iterator[IncidentRow]:
    for round in results.rounds:
        for i in round.incidents:
            yield IncidentRow(round.number, i.seconds, i.kind, i.subject, i.detail)


def tables(results: Results) -> dict[str, tuple[tuple[str, ...], Iterable[tuple[object, ...]]]]:
    """Return the columns and rows of each CSV file."""
    common = {
        "rounds.csv": (RoundRow._fields, round_rows(results)),
        "owners.csv": (OwnerRow._fields, owner_rows(results)),
        "links.csv": (LinkRow._fields, link_rows(results)),
        "incidents.csv": (IncidentRow._fields, incident_rows(results)),
        "targets.csv": (targets.TargetRow._fields, targets.target_rows(results)),
    }
    if not results.started.forward:
        bids = (row for share in results.shares for row in bid_rows(share))
        return {**common, "auctions.csv": (AuctionRow._fields, bids)}
    forward = forward_exports
    return {
        **common,
        "auctions.csv": (forward.BidRow._fields, forward.bid_rows(results)),
        "consumers.csv": (forward.ConsumerRow._fields, forward.consumer_rows(results)),
    }


def summary(results: Results) -> dict[str, object]:
    shares, ended, network = results.shares, results.ended, results.network
    link_bytes = sum(share.measured_link_bytes for share in shares)
    entries = (sum(s.overlay.flow_entries for s in r.shares.values()) for r in results.rounds)
    return {
        "format": FORMAT,
        "status": ended.status if ended else "stopped",
        "cause": ended and ended.cause,
        "backend": results.started.backend,
        "datapath": network and network.datapath,
        "controller": network and network.controller,
        "consumers": {name: _consumer(results, name) for name in results.started.consumers},
        "market": welfare.of_market(results),
        "groups": welfare.of_groups(results),
        "incidents": Counter(incident.kind for incident in results.incidents),
        "overlay": {
            "measured": results.measured,
            "link_bytes": link_bytes if results.measured else None,
            "predicted_link_bytes": sum(share.predicted_link_bytes for share in shares),
            "control_bytes": sum(share.cost.control_bytes for share in shares),
            "background_bytes": sum(share.cost.background_bytes for share in shares),
            "transfer_seconds": sum(share.transfer_seconds for share in shares),
            "limited_by": slowest_part(shares),
            "peak_flow_entries": max(entries, default=0),
            "flow_mods": sum(share.flow_mods for share in shares),
        },
        "seconds": {
            "startup": network and network.seconds,
            "rounds": [round.wall_seconds for round in results.rounds],
            "total": ended and ended.seconds,
        },
    }


def _consumer(results: Results, name: str) -> dict[str, object]:
    forward, score, totals = (
        results.started.forward,
        results.score_of(name),
        results.totals_of(name),
    )
    reached = any(share.model.target_reached for share in results.shares)
    return {
        "bidder": forward and forward.bidders[name],
        "rounds": len(results.scored),
        "accuracy": score and score.accuracy,
        "target_reached": reached if results.started.target_quality else None,
        "spent": sum((round.shares[name].paid for round in results.scored), 0.0),
        "revenue": totals and totals.revenue,
        "roi": totals and totals.roi,
        "model_sha256": score and score.model_sha256,
        "untrained": untrained.reason(results, name),
    }
