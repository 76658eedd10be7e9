"""A whole round, and each consumer's part of it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from flowbid_core.events import (
    CostCounted,
    Incident,
    MarketEvent,
    ModelAggregated,
    OverlayInstalled,
    OwnerSettled,
    PaymentsBooked,
)

# How far a transfer may overrun what its links explain, as a share and in seconds.
_SLACK, _SLACK_SECONDS = 0.2, 0.005
EMULATOR_LIMITS = "cpu", "cpu or loss"


@dataclass(frozen=True)
class Hiring:
    """A market's account of one consumer's round. What it has no use for stays None.

    `caught` has the lie of each winner that was caught. `given_up` ends the run. The `late` were
    stopped at work, and `staleness` is the mean of the updates that were delivered.
    """

    accepted: int
    samples: int | None = None
    bids: int | None = None
    threshold: float | None = None
    expected_rounds: int | None = None
    caught: Mapping[str, str] = field(default_factory=dict)
    given_up: bool = False
    rejected: Collection[str] = ()
    late: Collection[str] = ()
    staleness: float | None = None


@dataclass(frozen=True)
class Session:
    """Some rounds that train a fresh model, in a market that has several in a run."""

    number: int
    first_round: int
    warmup: bool


@dataclass(frozen=True)
class MarketEvents:
    """The market's own events of a round, or of one consumer's part of it."""

    events: Sequence[MarketEvent]

    def find[E: MarketEvent](self, kind: type[E]) -> E | None:
        return next((event for event in reversed(self.events) if isinstance(event, kind)), None)

    def get[E: MarketEvent](self, kind: type[E]) -> E:
        if event := self.find(kind):
            return event
        raise KeyError(kind.__name__)

    def of(self, consumer: str) -> MarketEvents:
        return MarketEvents([e for e in self.events if getattr(e, "consumer", None) == consumer])


@dataclass(frozen=True)
class ConsumerRound:
    """One consumer's part of a round.

    `installs` has the overlay after the auction, and after each later change. `winners` has the
    accounts of those that began to work, and `disturbed` says that the round had an incident.
    """

    consumer: str
    measured: bool
    real_time: bool
    installs: list[OverlayInstalled]
    model: ModelAggregated
    booked: PaymentsBooked
    cost: CostCounted
    events: MarketEvents
    hiring: Hiring
    winners: list[OwnerSettled]
    clock_before: float
    disturbed: bool
    quorate: bool

    @property
    def hired(self) -> list[str]:
        return list(self.booked.payments)

    @property
    def dropped(self) -> list[str]:
        """The winners that did not deliver, though they were waited for."""
        others = {*self.model.delivered, *self.hiring.late}
        return [owner for owner in self.hired if owner not in others]

    @property
    def wasted(self) -> list[OwnerSettled]:
        """The accounts of the work that did not reach the model."""
        used = set(self.model.delivered).difference(self.hiring.rejected) if self.quorate else ()
        return [books for books in self.winners if books.owner not in used]

    @property
    def has_slots(self) -> bool:
        return any(install.cause == "slot" for install in self.installs)

    @property
    def overlay(self) -> OverlayInstalled:
        """The last one, or where slots changed it, all who were ever in it at its largest."""
        if not self.has_slots:
            return self.installs[-1]
        return replace(
            self.installs[-1],
            routes={o: route for install in self.installs for o, route in install.routes.items()},
            uploads={o: route for install in self.installs for o, route in install.uploads.items()},
            flow_entries=max(install.flow_entries for install in self.installs),
        )

    @property
    def ends_run(self) -> bool:
        return self.model.target_reached or self.booked.budget_spent or self.hiring.given_up

    @property
    def accepted(self) -> int:
        return self.hiring.accepted

    @property
    def paid(self) -> float:
        return sum(self.booked.payments.values(), 0.0)

    @property
    def predicted_link_bytes(self) -> int:
        return sum(link.predicted for link in self.cost.links)

    @property
    def measured_link_bytes(self) -> int:
        return sum(link.measured or 0 for link in self.cost.links)

    @property
    def flow_mods(self) -> int:
        return sum(install.added + install.removed for install in self.installs)

    @property
    def setup_seconds(self) -> float | None:
        return sum(i.setup_seconds or 0.0 for i in self.installs) if self.measured else None

    @property
    def transfer_seconds(self) -> float:
        return self.model.transfer_seconds if self.measured else self.predicted_transfer_seconds

    @property
    def predicted_transfer_seconds(self) -> float:
        """Where time matters, the simulator knows when each transfer ran, and the formula not."""
        if self.real_time and not self.measured:
            return self.model.transfer_seconds
        return self.cost.predicted_transfer_seconds

    @property
    def limited_by(self) -> str | None:
        """What set a measured transfer's time: the links, the emulator's CPU, or a fault."""
        if not self.measured or not self.winners:
            return None
        if self.disturbed:
            return "faults"
        if self.cost.background_bytes < (1 - _SLACK) * self.cost.predicted_background_bytes:
            return "cpu"  # the links were emptier than the scenario asked
        longest = self.cost.longest_transfer_seconds
        explained = self.cost.predicted_transfer_seconds if longest is None else longest
        if self.transfer_seconds <= (1 + _SLACK) * explained + _SLACK_SECONDS:
            return "links"
        return "cpu or loss" if longest is None else "cpu"

    @property
    def joules(self) -> float:
        return sum((owner.joules for owner in self.winners), 0.0)

    @property
    def cpu_seconds(self) -> float:
        return self.model.cpu_seconds + sum(owner.cpu_seconds for owner in self.winners)

    @property
    def compute_seconds(self) -> float:
        """Winners train side by side, so the slowest that was waited for sets the time."""
        delivered = set(self.model.delivered)
        return max((o.compute_seconds for o in self.winners if o.owner in delivered), default=0.0)

    @property
    def clock(self) -> float:
        """The experiment clock at the end of this round. It starts with the consumer's model."""
        if self.real_time:
            return self.clock_before + self.model.elapsed
        waited = self.model.seconds if self.disturbed else 0.0
        return self.clock_before + max(self.transfer_seconds + self.compute_seconds, waited)


def slowest_part(parts: Iterable[ConsumerRound]) -> str | None:
    """Return what limited a sum of transfers, which is the links only if they limited each."""
    return worst_of({part.limited_by for part in parts})


def worst_of(limits: Collection[str | None]) -> str | None:
    return next((x for x in (*EMULATOR_LIMITS, "faults", "links") if x in limits), None)


@dataclass(frozen=True)
class Round:
    number: int
    parts: dict[str, ConsumerRound]
    owners: list[OwnerSettled]
    events: MarketEvents
    session: Session | None
    wall_seconds: float
    incidents: list[Incident]

    @property
    def warmup(self) -> bool:
        return bool(self.session and self.session.warmup)

    @property
    def session_number(self) -> int | None:
        return self.session.number if self.session else None
