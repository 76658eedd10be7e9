"""A forward market's own results: its bids, each consumer's totals, and each one's history."""

from collections.abc import Iterator
from typing import NamedTuple

from bidding.bidders.history import History, Record
from bidding.forward.auction import features_of
from flowbid.results import Results


class BidRow(NamedTuple):
    session: int
    warmup: bool
    lot: int
    owner: str
    consumer: str
    bid: int | None
    won: bool
    price: int | None
    utility: float | None


class ConsumerRow(NamedTuple):
    consumer: str
    bidder: str
    wins: int
    spent: int
    revenue: float
    roi: float | None
    utility: float
    samples: int
    price_per_1000_samples: float | None
    accuracy: float | None
    link_bytes: int | None
    predicted_link_bytes: int
    flow_mods: int
    faults: int


def bid_rows(results: Results) -> Iterator[BidRow]:
    for round in results.rounds:
        if not (sold := round.opened):
            continue
        for lot, sale in enumerate(sold.sales, start=1):
            for consumer, share in round.shares.items():
                won = sale.winner == consumer
                yield BidRow(
                    sold.session,
                    sold.warmup,
                    lot,
                    sale.owner,
                    consumer,
                    sale.bids.get(consumer),
                    won,
                    price=sale.price if won else None,
                    utility=share.utilities.get(sale.owner) if won else None,
                )


def consumer_rows(results: Results) -> Iterator[ConsumerRow]:
    forward = results.started.forward
    for consumer, label in forward.bidders.items() if forward else ():
        totals, score = results.totals_of(consumer), results.score_of(consumer)
        assert totals
        shares = [round.shares[consumer] for round in results.scored]
        yield ConsumerRow(
            consumer,
            label,
            totals.wins,
            totals.spent,
            totals.revenue,
            totals.roi,
            totals.utility,
            totals.samples,
            totals.price_per_1000_samples,
            accuracy=score.accuracy if score else None,
            link_bytes=sum(s.measured_link_bytes for s in shares) if results.measured else None,
            predicted_link_bytes=sum(share.predicted_link_bytes for share in shares),
            flow_mods=sum(share.flow_mods for share in shares),
            faults=sum(f.times for f in results.bidder_faults if f.consumer == consumer),
        )


def histories(results: Results) -> dict[str, History]:
    """Return what each consumer saw, and no more."""
    records: dict[str, list[Record]] = {}
    features = features_of(results.listed) if results.listed else {}
    for row in bid_rows(results):
        if row.won and row.utility is None:  # a void sale
            continue
        record = Record(features[row.consumer][row.owner], row.bid or 0, row.price, row.utility)
        records.setdefault(row.consumer, []).append(record)
    return {consumer: History.of(own) for consumer, own in records.items()}
