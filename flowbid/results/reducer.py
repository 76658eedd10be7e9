"""A run's events, folded into whole rounds."""

import itertools
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from bidding.forward.totals import Totals
from flowbid.results.rounds import ConsumerRound, Round
from flowbid_core.events import (
    AuctionCleared,
    BidderFaulted,
    CostCounted,
    Incident,
    Listed,
    ModelAggregated,
    ModelsJudged,
    NetworkUp,
    OverlayInstalled,
    OwnerSettled,
    PaymentsBooked,
    RoundEnded,
    RoundsSet,
    RunEnded,
    RunStarted,
    Score,
    SessionSold,
    UtilitiesMeasured,
    WorkBegun,
)

_OF_A_CONSUMER = (
    AuctionCleared,
    ModelsJudged,
    ModelAggregated,
    UtilitiesMeasured,
    RoundsSet,
    PaymentsBooked,
    CostCounted,
)
_REMEMBERED = 50  # rounds, so that a short run never has to be read back


@dataclass
class Results:
    """A round counts once it has ended; the events of a broken one stay in the record alone.

    While `forgetful`, it keeps only the latest rounds, so that a long run's memory stays flat.
    """

    started: RunStarted
    forgetful: bool = False
    network: NetworkUp | None = None
    listed: Listed | None = None
    rounds: list[Round] = field(default_factory=list)
    bidder_faults: list[BidderFaulted] = field(default_factory=list)
    ended: RunEnded | None = None
    _sold: SessionSold | None = None
    _incidents: list[Incident] = field(default_factory=list)
    _latest: dict[tuple[type, str], Any] = field(default_factory=dict)
    _installs: dict[str, list[OverlayInstalled]] = field(default_factory=dict)
    _owners: dict[str, OwnerSettled] = field(default_factory=dict)

    @property
    def measured(self) -> bool:
        return self.started.backend == "mininet"

    @property
    def played(self) -> int:
        return self.rounds[-1].number if self.rounds else 0

    @property
    def complete(self) -> bool:
        last = (share for round in self.rounds[-1:] for share in round.shares.values())
        return any(share.ends_run for share in last) or self.played >= self.started.rounds

    @property
    def scored(self) -> list[Round]:
        """The rounds after the warm-up."""
        return [round for round in self.rounds if not round.warmup]

    @property
    def shares(self) -> list[ConsumerRound]:
        return [share for round in self.rounds for share in round.shares.values()]

    @property
    def incidents(self) -> list[Incident]:
        return [incident for round in self.rounds for incident in round.incidents]

    def score_of(self, consumer: str) -> Score | None:
        return self.rounds[-1].shares[consumer].model.score if self.rounds else None

    def totals_of(self, consumer: str) -> Totals | None:
        """Return what a forward market's consumer bought after the warm-up."""
        if not self.started.forward:
            return None
        totals = Totals(self.started.forward.value)
        for _, session in itertools.groupby(self.scored, lambda r: r.sold and r.sold.session):
            first, *later = session
            prices = {sale.owner: sale.price for sale in first.sold.sales} if first.sold else {}
            booked = [round.shares[consumer].booked.payments for round in (first, *later)]
            for owner, utility in first.shares[consumer].utilities.items():
                # One that left early counts by the share of its price that it earned.
                paid = round(sum(payments.get(owner, 0.0) for payments in booked))
                totals.add(paid, utility * (paid / (prices[owner] or 1)), self.samples_of(owner))
        return totals

    def samples_of(self, owner: str) -> int:
        assert self.listed
        return self.listed.listings[owner].samples

    def add(self, event: object) -> None:
        match event:
            case NetworkUp():
                self.network = self.network or event
            case Listed():
                self.listed = event
            case SessionSold():
                self._sold = event
            case BidderFaulted():
                self.bidder_faults.append(event)
            case Incident():
                self._incidents.append(event)
            # Between rounds an overlay may be rerouted, and a straggler may hear of an old one.
            case OverlayInstalled(round) if round > self.played:
                self._installs.setdefault(event.consumer, []).append(event)
            case (OwnerSettled() as books) | WorkBegun(books) if books.round > self.played:
                self._owners[books.owner] = books
            case RoundEnded():
                self._end_round(event)
            case RunEnded():
                self.ended = event
            case _ if isinstance(event, _OF_A_CONSUMER):
                self._latest[type(event), event.consumer] = event

    def _end_round(self, ended: RoundEnded) -> None:
        for name in self.started.consumers:
            for owner, paid in self._latest[PaymentsBooked, name].payments.items():
                # The ledger counts, even if the owner died before it heard.
                if (books := self._owners.get(owner)) and books.payment != paid:
                    self._owners[owner] = replace(books, payment=paid, profit=books.profit + paid)
        shares = {name: self._share(name, ended.round) for name in self.started.consumers}
        owners = sorted(self._owners.values(), key=lambda books: int(books.owner[1:]))
        self.rounds.append(
            Round(ended.round, shares, owners, self._sold, ended.seconds, self._incidents)
        )
        self._latest, self._installs, self._owners, self._incidents = {}, {}, {}, []
        if self.forgetful:
            del self.rounds[:-_REMEMBERED]

    def _share(self, consumer: str, number: int) -> ConsumerRound:
        latest = self._latest
        installs, judged = self._installs[consumer], latest.get((ModelsJudged, consumer))
        hired = latest[PaymentsBooked, consumer].payments
        measured = latest.get((UtilitiesMeasured, consumer))
        if judged:
            samples = sum(outcome.bid.samples for outcome in judged.outcomes)
        else:
            samples = sum(map(self.samples_of, hired))
        fresh_model = number == (self._sold.round if self._sold else 1)
        return ConsumerRound(
            consumer,
            self.measured,
            installs,
            latest[ModelAggregated, consumer],
            latest[PaymentsBooked, consumer],
            latest[CostCounted, consumer],
            latest.get((AuctionCleared, consumer)),
            judged,
            latest.get((RoundsSet, consumer)),
            measured.utilities if measured else {},
            [self._owners[winner] for winner in hired if winner in self._owners],
            samples,
            clock_before=0.0 if fresh_model else self.rounds[-1].shares[consumer].clock,
            disturbed=any(i.kind not in ("leave", "join", "returned") for i in self._incidents),
        )
