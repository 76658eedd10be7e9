"""A reverse market's own results: its bids, and what came of each."""

import statistics
from collections.abc import Iterator
from typing import NamedTuple

from bidding.reverse.events import AuctionCleared, ModelsJudged, RoundsSet
from bidding.reverse.messages import Outcome
from flowbid.results.columns import column_names
from flowbid.results.market import MarketResults, Tables
from flowbid.results.reducer import Results
from flowbid.results.rounds import ConsumerRound, Hiring, MarketEvents
from flowbid_core.events import ModelAggregated, PaymentsBooked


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
    settled_in: int | None
    late: bool | None
    staleness: int | None


class ReverseResults(MarketResults):
    def hiring(
        self, events: MarketEvents, booked: PaymentsBooked, model: ModelAggregated
    ) -> Hiring:
        judged, schedule = events.get(ModelsJudged), events.find(RoundsSet)
        stalenesses = [outcome.staleness for outcome in judged.outcomes if outcome.delivered]
        return Hiring(
            accepted=sum(outcome.accepted for outcome in judged.outcomes),
            samples=sum(outcome.bid.samples for outcome in judged.outcomes),
            bids=len(events.get(AuctionCleared).bids),
            threshold=judged.threshold,
            expected_rounds=schedule.rounds if schedule else None,
            caught={o.bid.owner: o.caught for o in judged.outcomes if o.caught},
            given_up=schedule is not None and schedule.given_up,
            rejected=[o.bid.owner for o in judged.outcomes if o.delivered and not o.accepted],
            late=[o.bid.owner for o in judged.outcomes if o.late],
            staleness=statistics.fmean(stalenesses) if stalenesses else None,
        )

    def tables(self) -> Tables:
        """Each attribute that any bid had is a column, after those that all bids have."""
        parts = self.results.parts
        bids = [bid for part in parts for bid in part.events.get(AuctionCleared).bids]
        names = dict.fromkeys(name for bid in bids for name in bid.attributes)
        columns = *AuctionRow._fields, *column_names(names, AuctionRow._fields, "attributes")
        pairs = zip(
            (row for part in parts for row in bid_rows(self.results, part)), bids, strict=True
        )
        rows = ((*row, *map(bid.attributes.get, names)) for row, bid in pairs)
        return {"auctions.csv": (columns, rows)}

    def why_none_hired(self, consumer: str) -> str:
        auctions = (part.events.get(AuctionCleared) for part in self.results.parts)
        if prices := [bid.price for auction in auctions for bid in auction.bids]:
            return (
                "the mechanism hired none of the bids, of which the lowest was "
                f"{min(prices):,.2f}; check market.budget, and the mechanism's reserve"
            )
        costs = [books.cost for round in self.results.rounds for books in round.owners]
        if not costs:
            return "every owner was absent"
        return (
            f"no owner bid. A round costs them {min(costs):,.2f} to {max(costs):,.2f}, and the "
            "built-in strategies stay out if they expect a loss; raise the mechanism's "
            "reward_per_sample or reserve, or lower market.costs"
        )


def bid_rows(results: Results, part: ConsumerRound) -> Iterator[AuctionRow]:
    auction = part.events.get(AuctionCleared)
    winners = set(auction.winners)
    settled = _settlements(results, auction)
    for bid in auction.bids:
        outcome, booked = settled.get(bid.owner, (None, None))
        yield AuctionRow(
            round=auction.round,
            consumer=part.consumer,
            owner=bid.owner,
            samples=bid.samples,
            price=bid.price,
            score=auction.scores.get(bid.owner),
            won=bid.owner in winners,
            quality=outcome.quality if outcome and outcome.delivered else None,
            delivered=outcome.delivered if outcome else None,
            accepted=outcome.accepted if outcome else None,
            caught=outcome.caught if outcome else None,
            payment=booked.payments[bid.owner] if booked else 0.0,
            settled_in=booked.round if booked else None,
            late=outcome.late if outcome else None,
            staleness=outcome.staleness if outcome and outcome.delivered else None,
        )


def _settlements(
    results: Results, auction: AuctionCleared
) -> dict[str, tuple[Outcome, PaymentsBooked]]:
    """Find each winner's next outcome. One that is still at work has none."""
    found: dict[str, tuple[Outcome, PaymentsBooked]] = {}
    missing = set(auction.winners)
    for index in range(auction.round - results.rounds[0].number, len(results.rounds)):
        if not missing:
            break
        part = results.rounds[index].parts[auction.consumer]
        outcomes = part.events.get(ModelsJudged).outcomes
        found |= {o.bid.owner: (o, part.booked) for o in outcomes if o.bid.owner in missing}
        missing -= found.keys()
    return found
