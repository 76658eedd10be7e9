"""A forward market's own results: its bids, each consumer's totals, and each one's history."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from bidding.bidders.history import History, Record
from bidding.forward import log
from bidding.forward.auction import features_of
from bidding.forward.events import BidderFaulted, Listed, SessionSold, UtilitiesMeasured
from bidding.forward.totals import Totals
from flowbid.results.columns import with_metric
from flowbid.results.market import MarketResults, Tables
from flowbid.results.reducer import Results
from flowbid.results.rounds import ConsumerRound, Hiring, MarketEvents, Round, Session
from flowbid_core.events import MarketEvent, ModelAggregated, PaymentsBooked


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
    metric: float | None
    link_bytes: int | None
    predicted_link_bytes: int
    flow_mods: int
    faults: int


class ForwardResults(MarketResults):
    def __init__(self, results: Results) -> None:
        super().__init__(results)
        assert results.started.forward
        self.terms = results.started.forward
        self.bidders = self.terms.bidders
        self.faults: list[BidderFaulted] = []
        self._listed = Listed({}, {})

    def add(self, event: MarketEvent) -> None:
        match event:
            case Listed():
                self._listed = event
            case SessionSold():
                self.session = Session(event.session, event.round, event.warmup)
            case BidderFaulted():
                self.faults.append(event)

    def hiring(
        self, events: MarketEvents, booked: PaymentsBooked, model: ModelAggregated
    ) -> Hiring:
        samples = sum(self._listed.listings[owner].samples for owner in booked.payments)
        return Hiring(accepted=len(model.delivered), samples=samples)

    def tables(self) -> Tables:
        columns = with_metric(ConsumerRow._fields, self.results.started.metric)
        return {
            "auctions.csv": (BidRow._fields, self._bid_rows()),
            "consumers.csv": (columns, self.consumer_rows()),
        }

    def files(self) -> dict[str, str]:
        """Each consumer's history, which has what it saw and no more."""
        records: dict[str, list[Record]] = {}
        features = features_of(self._listed)
        for row in self._bid_rows():
            if row.won and row.utility is None:  # a void sale
                continue
            record = Record(features[row.consumer][row.owner], row.bid or 0, row.price, row.utility)
            records.setdefault(row.consumer, []).append(record)
        return {f"{name}.history.csv": log.to_csv(History.of(own)) for name, own in records.items()}

    def summary_of(self, consumer: str) -> dict[str, object]:
        totals = self.totals_of(consumer)
        return {"revenue": totals.revenue, "roi": totals.roi}

    def utility_of(self, consumer: str) -> float:
        totals = self.totals_of(consumer)
        return totals.revenue - totals.spent

    def why_none_hired(self, consumer: str) -> str:
        sales = [sale for _, sold in auctions(self.results.scored) for sale in sold.sales]
        if bids := [sale.bids[consumer] for sale in sales if consumer in sale.bids]:
            return (
                f"it won no owner, with bids of at most {max(bids):,}; "
                "check market.budget and market.reserve"
            )
        faults = [fault.fault for fault in self.faults if fault.consumer == consumer]
        return f"it made no bid, as its bidder {faults[0]}" if faults else "no owner was put up"

    def totals_of(self, consumer: str) -> Totals:
        """Return what a consumer bought after the warm-up."""
        totals = Totals(self.terms.value)
        for _, session in itertools.groupby(self.results.scored, lambda round: round.session):
            rounds = list(session)
            prices = {sale.owner: sale.price for sale in rounds[0].events.get(SessionSold).sales}
            booked = [own.parts[consumer].booked.payments for own in rounds]
            for owner, utility in utilities_of(rounds[0].parts[consumer]).items():
                # One that left early counts by the share of its price that it earned.
                paid = round(sum(payments.get(owner, 0.0) for payments in booked))
                earned = paid / (prices[owner] or 1)
                totals.add(paid, utility * earned, self._listed.listings[owner].samples)
        return totals

    def consumer_rows(self) -> Iterator[ConsumerRow]:
        results = self.results
        for consumer, label in self.bidders.items():
            totals, score = self.totals_of(consumer), results.score_of(consumer)
            parts = [round.parts[consumer] for round in results.scored]
            measured = sum(part.measured_link_bytes for part in parts)
            yield ConsumerRow(
                consumer=consumer,
                bidder=label,
                wins=totals.wins,
                spent=totals.spent,
                revenue=totals.revenue,
                roi=totals.roi,
                utility=totals.utility,
                samples=totals.samples,
                price_per_1000_samples=totals.price_per_1000_samples,
                metric=results.metric_of(score),
                link_bytes=measured if results.measured else None,
                predicted_link_bytes=sum(part.predicted_link_bytes for part in parts),
                flow_mods=sum(part.flow_mods for part in parts),
                faults=sum(fault.times for fault in self.faults if fault.consumer == consumer),
            )

    def _bid_rows(self) -> Iterator[BidRow]:
        for round, sold in auctions(self.results.rounds):
            for lot, sale in enumerate(sold.sales, start=1):
                for consumer, part in round.parts.items():
                    won = sale.winner == consumer
                    yield BidRow(
                        session=sold.session,
                        warmup=sold.warmup,
                        lot=lot,
                        owner=sale.owner,
                        consumer=consumer,
                        bid=sale.bids.get(consumer),
                        won=won,
                        price=sale.price if won else None,
                        utility=utilities_of(part).get(sale.owner) if won else None,
                    )


def auctions(rounds: list[Round]) -> list[tuple[Round, SessionSold]]:
    """Return the rounds that opened a session, each with its sales."""
    return [(round, sold) for round in rounds if (sold := round.events.find(SessionSold))]


def utilities_of(part: ConsumerRound) -> dict[str, float]:
    measured = part.events.find(UtilitiesMeasured)
    return measured.utilities if measured else {}
