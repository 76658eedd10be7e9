"""A run's events, folded into whole rounds."""

from dataclasses import dataclass, field
from typing import Any, TypeVar

from flowbid_core.events import (
    AuctionCleared,
    CostCounted,
    ModelAggregated,
    NetworkUp,
    OverlayInstalled,
    OwnerSettled,
    PaymentsBooked,
    RoundEnded,
    RunEnded,
    RunStarted,
)

E = TypeVar("E")


@dataclass(frozen=True)
class Round:
    auction: AuctionCleared
    overlay: OverlayInstalled
    model: ModelAggregated
    booked: PaymentsBooked
    cost: CostCounted
    owners: list[OwnerSettled]
    wall_seconds: float
    clock_before: float

    @property
    def number(self) -> int:
        return self.auction.round

    @property
    def accepted(self) -> int:
        return sum(outcome.accepted for outcome in self.model.outcomes)

    @property
    def samples(self) -> int:
        return sum(outcome.bid.samples for outcome in self.model.outcomes)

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
        return self.overlay.added + self.overlay.removed

    @property
    def joules(self) -> float:
        return sum(owner.joules for owner in self.owners)

    @property
    def cpu_seconds(self) -> float:
        return self.model.cpu_seconds + sum(owner.cpu_seconds for owner in self.owners)

    @property
    def compute_seconds(self) -> float:
        """Winners train side by side, so the slowest sets the time."""
        return max(owner.compute_seconds for owner in self.owners)

    @property
    def clock(self) -> float:
        """The experiment clock at the end of this round."""
        return self.clock_before + self.model.transfer_seconds + self.compute_seconds


@dataclass
class Results:
    """A round counts once it has ended; the events of a broken one stay in the record alone."""

    started: RunStarted
    network: NetworkUp | None = None
    rounds: list[Round] = field(default_factory=list)
    ended: RunEnded | None = None
    _latest: dict[type, Any] = field(default_factory=dict)
    _owners: list[OwnerSettled] = field(default_factory=list)

    @property
    def measured(self) -> bool:
        return self.started.backend == "mininet"

    @property
    def complete(self) -> bool:
        reached = any(round.model.target_reached for round in self.rounds[-1:])
        return reached or len(self.rounds) >= self.started.rounds

    def add(self, event: object) -> None:
        match event:
            case NetworkUp():
                self.network = event
            case RunEnded():
                self.ended = event
            case OwnerSettled():
                self._owners.append(event)
            case RoundEnded():
                self.rounds.append(self._close(event))
            case _:
                self._latest[type(event)] = event

    def _close(self, ended: RoundEnded) -> Round:
        owners, self._owners = self._owners, []
        return Round(
            self._take(AuctionCleared),
            self._take(OverlayInstalled),
            self._take(ModelAggregated),
            self._take(PaymentsBooked),
            self._take(CostCounted),
            sorted(owners, key=lambda books: int(books.owner[1:])),
            ended.seconds,
            clock_before=self.rounds[-1].clock if self.rounds else 0.0,
        )

    def _take(self, kind: type[E]) -> E:
        event: E = self._latest.pop(kind)
        return event
