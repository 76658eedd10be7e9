"""The market seam: what any market gives the controller, the owners and the scenario.

A market decides who is hired and what is paid. `flowbid.markets.installed` lists the parts of each.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self

from bidding.costs import Costs, CostSettings
from flowbid_core.agents import Action, Received
from flowbid_core.errors import InputError
from flowbid_core.events import RunStarted
from flowbid_core.messages import Listing, Message, Result, Task
from flowbid_core.plugins import PluginSpec
from flowbid_core.replies import PendingReplies
from flowbid_core.settings import Section

MarginalBytes = Callable[[Sequence[str], int], Mapping[str, int]]
"""Given those hired and the model's bytes, the link bytes that each further owner would add.

After an auction's first call, it names only what the last hire has changed.
"""


class MarketSettings(Section):
    """The scenario's `market` section. A subclass fixes `kind`, and adds its own keys.

    It also has `value`, the money that a unit of quality is worth, and the owners' `costs`.
    """

    owners_report_quality: ClassVar[bool] = False

    kind: str

    if TYPE_CHECKING:  # each market declares these itself, with its own defaults and meanings
        value: float
        costs: CostSettings

    @property
    def consumers(self) -> tuple[str, ...]:
        return ("c1",)

    @property
    def needs_updates_apart(self) -> str | None:
        """Why a consumer must see each update by itself, if it must."""
        return None

    def resolve(self, samples_on_offer: int) -> Self:
        """Return these settings with nothing left implicit, or raise InputError."""
        return self

    def resolve_strategy(self, strategy: PluginSpec, group: str) -> PluginSpec:
        """Do the same for the strategy of a group of owners."""
        raise InputError(
            f"{group}: no strategy applies in a {self.kind} market, where owners make no bids"
        )

    def require_schedule(self, name: str, slots: bool) -> None:
        """Refuse a schedule that is not in lockstep, unless this market can follow it."""
        raise InputError(f"training.schedule: a {self.kind} market cannot follow {name}; use sync")

    def rounds(self, training_rounds: int) -> int:
        """Return the most rounds that the whole run takes."""
        return training_rounds

    def plugins_on(self, host: str, strategy: PluginSpec | None) -> list[PluginSpec]:
        """Return the market's plug-ins that run on a host. `strategy` is that of its group."""
        return []

    def describe(self, started: RunStarted) -> RunStarted:
        """Add to a run's first event what the market's results need to know."""
        return started


class Reach(NamedTuple):
    """What the controller knows of an owner's host and its path. See `bidding.Signals`."""

    place: str
    cores: float
    rate: float
    mean_rate: float
    download: float
    upload: float


@dataclass(frozen=True)
class AuctionSetup:
    """What an auctioneer knows of the run. `distances` gives a consumer's links to each owner.

    `reach` is given a consumer, an owner and a task, and answers for the present moment.
    """

    seed: int
    training_rounds: int
    owners: Sequence[str]
    distances: Callable[[str], dict[str, int]]
    marginal_bytes: MarginalBytes
    reach: Callable[[str, str, Task], Reach]


@dataclass(frozen=True)
class Connect:
    """Asks for an overlay from each consumer to its owners, to be up before the next action.

    With `slots`, the overlay stays as it is, and the consumer says when each winner is to join.
    """

    round: int
    task: Task
    winners: Mapping[str, Collection[str]]
    slots: bool = False


@dataclass(frozen=True)
class Closed:
    """Says that the round's last message has arrived, and who uploaded to each consumer.

    Where winners do not wait for each other, `cut_short` has those that ended without delivering:
    how long each had worked, and how long of that it had uploaded.
    """

    round: int
    accepted: Mapping[str, Collection[str]]
    cut_short: Mapping[str, tuple[float, float]] | None = None


@dataclass(frozen=True)
class Missed:
    """Names winners that did not deliver, so that nobody waits for them again."""

    owners: Collection[str]


AuctioneerAction = Action | Connect | Closed | Missed


class Auctioneer(Protocol):
    """The market's part of the controller.

    In each round it yields Connect, a PaymentsBooked for each consumer, a Result for each owner,
    and then Closed. The owners that `awaited` still lacks at the deadline are absent.
    """

    awaited: PendingReplies

    def __init__(self, settings: Any, setup: AuctionSetup) -> None: ...

    def enrol(self, greeting: Received) -> bool:
        """Take the first message of a host's agent, or return False."""

    def open(self) -> Iterator[AuctioneerAction]:
        """Every host has been enrolled."""

    def receive(self, received: Received) -> Iterator[AuctioneerAction]: ...

    def attend(self, absent: Set[str], left: Set[str]) -> Iterator[AuctioneerAction]:
        """Stop waiting for the `absent`. Those who have `left` only finish their round."""


@dataclass(frozen=True)
class OwnerProfile:
    """What an owner knows of itself. `strategy` is that of its group, if it has one."""

    name: str
    seed: int
    listing: Listing
    costs: Costs
    task: Task
    strategy: PluginSpec | None


@dataclass(frozen=True)
class Offer:
    """The work that an owner does if it is hired, and its bid's price and attributes, if any."""

    task: Task
    price: float | None = None
    attributes: Mapping[str, float] = field(default_factory=dict)
    reports_loss: bool = False


class Seller:
    """The market's part of an owner. This one lists its data, and trains for whoever hires it."""

    REBUILT: tuple[str, ...] = ("owner",)

    def __init__(self, settings: MarketSettings, owner: OwnerProfile) -> None:
        self.owner = owner
        self.reports_quality = settings.owners_report_quality

    def greeting(self) -> Message:
        """Return the first message to the auctioneer: a Listing, or a Join."""
        return self.owner.listing

    def receive(self, received: Received) -> Iterator[Action]:
        """Answer a message of the auction."""
        yield received.refused_by(self.owner.name)

    def offer(self, round: int) -> Offer | None:
        """Return None if the owner cannot have been hired in this round."""
        return Offer(self.owner.task)

    def settle(self, result: Result, quality: float | None) -> None:
        """Learn how a round ended, and the quality that the owner reported in it."""
