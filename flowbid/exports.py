"""Results as data: the rows of each CSV file, and the summary.

A figure that a backend cannot measure is None. docs/results.md says what each column means.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from flowbid.results import Results, Round
from flowbid_core.events import FORMAT


class RoundRow(NamedTuple):
    round: int
    consumer: str
    bids: int
    winners: int
    accepted: int
    samples: int
    threshold: float | None
    quality: float
    accuracy: float
    paid: float
    link_bytes: int | None
    predicted_link_bytes: int
    control_bytes: int | None
    predicted_control_bytes: int | None
    flow_entries: int
    group_entries: int
    flow_mods: int
    setup_seconds: float | None
    transfer_seconds: float | None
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
    accepted: bool | None
    payment: float


class OwnerRow(NamedTuple):
    round: int
    owner: str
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


def round_rows(results: Results) -> Iterator[RoundRow]:
    measured = results.measured
    for round in results.rounds:
        yield RoundRow(
            round=round.number,
            consumer=round.auction.consumer,
            bids=len(round.auction.bids),
            winners=len(round.auction.winners),
            accepted=round.accepted,
            samples=round.samples,
            threshold=round.model.threshold,
            quality=round.model.quality,
            accuracy=round.model.accuracy,
            paid=round.paid,
            link_bytes=round.measured_link_bytes if measured else None,
            predicted_link_bytes=round.predicted_link_bytes,
            control_bytes=round.cost.control_bytes if measured else None,
            predicted_control_bytes=None if measured else round.cost.control_bytes,
            flow_entries=round.overlay.flow_entries,
            group_entries=round.overlay.group_entries,
            flow_mods=round.flow_mods,
            setup_seconds=round.overlay.setup_seconds,
            transfer_seconds=round.model.transfer_seconds if measured else None,
            predicted_transfer_seconds=round.cost.predicted_transfer_seconds,
            cpu_seconds=round.cpu_seconds,
            modelled_joules=round.joules,
            modelled_compute_seconds=round.compute_seconds,
            clock_seconds=round.clock,
            wall_seconds=round.wall_seconds,
        )


def bid_rows(round: Round) -> Iterator[AuctionRow]:
    outcomes = {outcome.bid.owner: outcome for outcome in round.model.outcomes}
    for bid in round.auction.bids:
        outcome = outcomes.get(bid.owner)
        yield AuctionRow(
            round.number,
            round.auction.consumer,
            bid.owner,
            bid.samples,
            bid.price,
            score=round.auction.scores.get(bid.owner),
            won=outcome is not None,
            quality=outcome.quality if outcome else None,
            accepted=outcome.accepted if outcome else None,
            payment=round.booked.payments.get(bid.owner, 0.0),
        )


def auction_rows(results: Results) -> Iterator[AuctionRow]:
    for round in results.rounds:
        yield from bid_rows(round)


def owner_rows(results: Results) -> Iterator[OwnerRow]:
    for round in results.rounds:
        for b in round.owners:
            yield OwnerRow(b.round, b.owner, b.cost, b.price, b.won, b.payment, b.profit)


def link_rows(results: Results) -> Iterator[LinkRow]:
    for round in results.rounds:
        for link in round.cost.links:
            ends = link.source, link.target
            yield LinkRow(round.number, round.cost.consumer, *ends, link.measured, link.predicted)


CSV_FILES: dict[str, tuple[tuple[str, ...], Callable[[Results], Iterator[tuple[object, ...]]]]] = {
    "rounds.csv": (RoundRow._fields, round_rows),
    "auctions.csv": (AuctionRow._fields, auction_rows),
    "owners.csv": (OwnerRow._fields, owner_rows),
    "links.csv": (LinkRow._fields, link_rows),
}


def summary(results: Results) -> dict[str, object]:
    rounds, ended, network = results.rounds, results.ended, results.network
    last = rounds[-1].model if rounds else None
    link_bytes = sum(round.measured_link_bytes for round in rounds)
    consumer = {
        "bidder": None,
        "rounds": len(rounds),
        "accuracy": last and last.accuracy,
        "spent": sum((round.paid for round in rounds), 0.0),
        "revenue": None,
        "model_sha256": last and last.model_sha256,
    }
    return {
        "format": FORMAT,
        "status": ended.status if ended else "stopped",
        "cause": ended and ended.cause,
        "backend": results.started.backend,
        "datapath": network and network.datapath,
        "controller": network and network.controller,
        "consumers": dict.fromkeys(results.started.consumers, consumer),
        "overlay": {
            "measured": results.measured,
            "link_bytes": link_bytes if results.measured else None,
            "predicted_link_bytes": sum(round.predicted_link_bytes for round in rounds),
            "control_bytes": sum(round.cost.control_bytes for round in rounds),
            "peak_flow_entries": max((round.overlay.flow_entries for round in rounds), default=0),
            "flow_mods": sum(round.flow_mods for round in rounds),
        },
        "clock_seconds": rounds[-1].clock if rounds else 0.0,
        "seconds": {
            "startup": network and network.seconds,
            "rounds": [round.wall_seconds for round in rounds],
            "total": ended and ended.seconds,
        },
    }
