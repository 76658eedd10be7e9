"""The record of a run: each event is one line of `events.jsonl`, and all results derive from them.

Users keep these files, so a field may be added with a default but never renamed or removed
without raising FORMAT and migrating.
"""

import math
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import force_setattr

FORMAT = 1

BackendName = Literal["mininet", "simulator"]
OverlayKind = Literal["star", "multicast", "tree"]
OverlayCause = Literal["auction", "rejection", "load", "dropout", "failure", "slot"]
FaultKind = Literal[
    "link_down",
    "link_up",
    "link_slow",
    "switch_down",
    "switch_up",
    "crash",
    "straggle",
    "leave",
    "join",
    "restart",
]
Reaction = Literal["rerouted", "absent", "returned", "dropped", "no_quorum", "reconciled"]
Status = Literal["completed", "stopped", "failed"]


Figures = dict[str, float | None]
"""Named numbers. None stands for one that is not finite, which JSON cannot hold."""


def finite(figures: Mapping[str, float]) -> Figures:
    return {name: float(x) if math.isfinite(x) else None for name, x in figures.items()}


class Metric(Struct, frozen=True, omit_defaults=True):
    """The metric that a task is judged by, and which values of it are `better`.

    `best` is what no model can beat, if there is such a value. One that is called accuracy, and
    is better higher, is a share from 0 to 1.
    """

    name: str
    better: Literal["higher", "lower"]
    best: float | None = None

    @property
    def is_accuracy(self) -> bool:
        return (self.name, self.better) == ("accuracy", "higher")

    def reaches(self, value: float | None, target: float) -> bool:
        if value is None:
            return False
        return value >= target if self.better == "higher" else value <= target


ACCURACY = Metric("accuracy", better="higher")


class Event(Struct, frozen=True, tag=True, tag_field="event"):
    """Its subclasses are told apart by their names."""


class MarketEvent(Event, frozen=True):
    """The base of a market's own events. One with a `consumer` belongs to that consumer's round."""


class Forward(Struct, frozen=True):
    """What results need to know of a forward market. `bidders` has each consumer's label."""

    bidders: dict[str, str]
    value: float
    warmup_sessions: int
    sessions: int


class RunStarted(Event, frozen=True):
    """`market` is the scenario's `market.kind`. With `targets` None, the results choose some.

    With `real_time`, all modelled time really passes, and the clock is the time that has passed.
    """

    format: int
    version: str
    backend: BackendName
    consumers: tuple[str, ...]
    rounds: int
    forward: Forward | None = None
    targets: tuple[float, ...] | None = ()
    value: float = 0.0
    target_quality: float | None = None
    market: str = ""
    metric: Metric = ACCURACY
    real_time: bool = False

    def __post_init__(self) -> None:
        if not self.market:  # in a record of flowbid 0.1.0
            force_setattr(self, "market", "forward" if self.forward else "reverse")


class NetworkUp(Event, frozen=True):
    """Every host has reached the auctioneer. The simulator has no datapath or controller."""

    seconds: float
    datapath: str | None = None
    controller: str | None = None


class OwnerData(Struct, frozen=True):
    """`noise` is the share of wrong labels. `counts` are of the examples truly in `classes`."""

    group: str
    samples: int
    client: str | None = None
    noise: float | None = None
    classes: tuple[int, ...] = ()
    counts: tuple[int, ...] = ()


class DataDealt(Event, frozen=True):
    """What each owner really holds. Its classes are places in `class_names`."""

    class_names: tuple[str, ...]
    owners: dict[str, OwnerData]


class Resumed(Event, frozen=True):
    """The run goes on after this `round`, the last whole one, and `seconds` of wall time."""

    round: int
    seconds: float


class OverlayInstalled(Event, frozen=True):
    """An overlay as it stands after a round's auction, or after a change within the round.

    `routes` holds the path from the consumer to each winner, and `uploads` that from each winner
    to whoever adds up its update. If a `slot` was the cause, they hold only those who joined.
    """

    round: int
    consumer: str
    kind: OverlayKind
    cause: OverlayCause
    routes: dict[str, tuple[str, ...]]
    uploads: dict[str, tuple[str, ...]]
    added: int
    removed: int
    flow_entries: int
    group_entries: int
    setup_seconds: float | None


class Score(Struct, frozen=True, omit_defaults=True):
    """`quality` and `validation` are on the validation set, and `metrics` on the test set.

    `accuracy` repeats the metric of that name, if the task has one.
    """

    quality: float
    model_sha256: str
    metrics: Figures = {}
    validation: Figures = {}
    accuracy: float | None = None

    def __post_init__(self) -> None:
        if not self.metrics and self.accuracy is not None:  # in a record of flowbid 0.1.0
            force_setattr(self, "metrics", {"accuracy": self.accuracy})
            force_setattr(self, "validation", {"accuracy": self.quality})
        force_setattr(self, "accuracy", self.metrics.get("accuracy"))


class ModelAggregated(Event, frozen=True):
    """A warm-up's model is thrown away, and has no score.

    `seconds` run from sending the model to having the sum, whatever was waited for. `elapsed` runs
    from having the sum before, and so takes in the auction.
    """

    round: int
    consumer: str
    score: Score | None
    transfer_seconds: float
    cpu_seconds: float
    seconds: float
    delivered: tuple[str, ...]
    target_reached: bool = False
    elapsed: float = 0.0


class PaymentsBooked(Event, frozen=True):
    """`budget_spent` says that what is left of the run's budget could hire nobody."""

    round: int
    consumer: str
    payments: dict[str, float]
    budget_spent: bool = False


class OwnerSettled(Event, frozen=True):
    """An owner's private books. `cost` is what training costs it, whether or not it won."""

    round: int
    owner: str
    cost: float
    price: float | None
    won: bool
    payment: float
    profit: float
    joules: float
    compute_seconds: float
    cpu_seconds: float
    group: str
    epochs: int
    provider_utility: float


class WorkBegun(Event, frozen=True):
    """A winner's books as they stand if it never hears how the round ended."""

    books: OwnerSettled


class LinkBytes(Struct, frozen=True):
    source: str
    target: str
    measured: int | None
    predicted: int


class CostCounted(Event, frozen=True):
    """Each consumer is shown an equal part of the auctions' traffic, and of the background.

    `longest_transfer_seconds` is the most that the links can explain; None if they lose packets.
    """

    round: int
    consumer: str
    links: tuple[LinkBytes, ...]
    control_bytes: int
    background_bytes: int
    predicted_background_bytes: int
    predicted_transfer_seconds: float
    longest_transfer_seconds: float | None


class RoundEnded(Event, frozen=True):
    round: int
    seconds: float


class Logged(Event, frozen=True):
    """A plug-in's own figures."""

    round: int
    host: str
    figures: Figures


class Refused(Event, frozen=True):
    host: str
    sender: str
    reason: str


class Incident(Event, frozen=True):
    """A fault, or a reaction to one, so many `seconds` into its round.

    `subject` is a node's name, or those of a link's ends. The backend fills in the time.
    """

    kind: FaultKind | Reaction
    subject: str
    detail: str = ""
    round: int = 0
    seconds: float = 0.0


class RunEnded(Event, frozen=True):
    status: Status
    seconds: float
    cause: str | None = None
    trace: str | None = None
