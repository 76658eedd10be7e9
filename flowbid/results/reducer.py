"""A run's events, reduced to whole rounds."""

import functools
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from flowbid.markets import MarketKind
from flowbid.markets.installed import KINDS
from flowbid.results.market import MarketResults
from flowbid.results.rounds import ConsumerRound, MarketEvents, Round
from flowbid_core.events import (
    CostCounted,
    DataDealt,
    Incident,
    MarketEvent,
    ModelAggregated,
    NetworkUp,
    OverlayInstalled,
    OwnerSettled,
    PaymentsBooked,
    RoundEnded,
    RunEnded,
    RunStarted,
    Score,
    WorkBegun,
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
    dealt: DataDealt | None = None
    rounds: list[Round] = field(default_factory=list)
    ended: RunEnded | None = None
    _market_events: list[MarketEvent] = field(default_factory=list)
    _incidents: list[Incident] = field(default_factory=list)
    _latest: dict[tuple[type, str], Any] = field(default_factory=dict)
    _installs: dict[str, list[OverlayInstalled]] = field(default_factory=dict)
    _owners: dict[str, OwnerSettled] = field(default_factory=dict)
    _at_work: dict[str, OwnerSettled] = field(default_factory=dict)
    _paid_in: dict[str, int] = field(default_factory=dict)

    @property
    def kind(self) -> MarketKind:
        return KINDS[self.started.market]

    @functools.cached_property
    def market(self) -> MarketResults:
        market: MarketResults = self.kind.load("results")(self)
        return market

    @property
    def measured(self) -> bool:
        return self.started.backend == "mininet"

    @property
    def last_round(self) -> int:
        return self.rounds[-1].number if self.rounds else 0

    @property
    def complete(self) -> bool:
        last = (part for round in self.rounds[-1:] for part in round.parts.values())
        return any(part.ends_run for part in last) or self.last_round >= self.started.rounds

    @property
    def scored(self) -> list[Round]:
        """The rounds after the warm-up."""
        return [round for round in self.rounds if not round.warmup]

    @property
    def parts(self) -> list[ConsumerRound]:
        return [part for round in self.rounds for part in round.parts.values()]

    @property
    def incidents(self) -> list[Incident]:
        return [incident for round in self.rounds for incident in round.incidents]

    def score_of(self, consumer: str) -> Score | None:
        return self.rounds[-1].parts[consumer].model.score if self.rounds else None

    def metric_of(self, score: Score | None) -> float | None:
        """Return the task's own metric, on the test set."""
        return score.metrics.get(self.started.metric.name) if score else None

    def add(self, event: object) -> None:
        match event:
            case NetworkUp():
                self.network = self.network or event
            case DataDealt():
                self.dealt = event
            case MarketEvent():
                self._market_events.append(event)
                self.market.add(event)
            case Incident():
                self._incidents.append(event)
            # Between rounds an overlay may be rerouted, and a straggler may hear of an old one.
            case OverlayInstalled(round) if round > self.last_round:
                self._installs.setdefault(event.consumer, []).append(event)
            case OwnerSettled(round) if round > self.last_round:
                self._owners[event.owner] = event
            case WorkBegun(books) if books.round > self._paid_in.get(books.owner, 0):
                self._at_work[books.owner] = books
            case RoundEnded():
                self._end_round(event)
            case RunEnded():
                self.ended = event
            case ModelAggregated() | PaymentsBooked() | CostCounted():
                self._latest[type(event), event.consumer] = event

    def _end_round(self, ended: RoundEnded) -> None:
        for name in self.started.consumers:
            for owner, paid in self._latest[PaymentsBooked, name].payments.items():
                self._paid_in[owner] = ended.round
                if begun := self._at_work.pop(owner, None):
                    self._owners.setdefault(owner, replace(begun, round=ended.round))
                # The ledger counts, even if the owner died before it heard.
                if (books := self._owners.get(owner)) and books.payment != paid:
                    self._owners[owner] = replace(books, payment=paid, profit=books.profit + paid)
        events = MarketEvents(self._market_events)
        round = Round(
            number=ended.round,
            parts={c: self._part_of(c, ended.round, events.of(c)) for c in self.started.consumers},
            owners=sorted(self._owners.values(), key=lambda books: int(books.owner[1:])),
            events=events,
            session=self.market.session,
            wall_seconds=ended.seconds,
            incidents=self._incidents,
        )
        self.rounds.append(round)
        self._latest = {}
        self._installs = {}
        self._owners = {}
        self._incidents = []
        self._market_events = []
        if self.forgetful:
            del self.rounds[:-_REMEMBERED]

    def _part_of(self, consumer: str, number: int, events: MarketEvents) -> ConsumerRound:
        booked = self._latest[PaymentsBooked, consumer]
        model = self._latest[ModelAggregated, consumer]
        session = self.market.session
        fresh_model = number == (session.first_round if session else 1)
        return ConsumerRound(
            consumer=consumer,
            measured=self.measured,
            real_time=self.started.real_time,
            installs=self._installs[consumer],
            model=model,
            booked=booked,
            cost=self._latest[CostCounted, consumer],
            events=events,
            hiring=self.market.hiring(events, booked, model),
            winners=[self._owners[owner] for owner in booked.payments if owner in self._owners],
            clock_before=0.0 if fresh_model else self.rounds[-1].parts[consumer].clock,
            disturbed=any(i.kind not in ("leave", "join", "returned") for i in self._incidents),
            quorate=all((i.kind, i.subject) != ("no_quorum", consumer) for i in self._incidents),
        )
