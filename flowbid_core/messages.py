"""Everything that crosses an emulated link, by market, in the order in which it is sent.

No message names its own sender in a way that is believed: the sender is the source address,
which the switches bind to a port.
"""

import math
from collections.abc import Mapping

from msgspec import Struct, field
from msgspec.structs import force_setattr

AUCTIONEER = "auctioneer"
"""The name of the controller's own host on the emulated network."""


class Bid(Struct, frozen=True):
    """An offer to train on `samples` examples for one round, with further named attributes."""

    owner: str
    price: float
    samples: int
    attributes: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not 0 <= self.price < math.inf:
            raise ValueError(f"a price must be finite and not negative, got {self.price}")
        if not 1 <= self.samples < 2**31:
            raise ValueError(f"a bid needs at least one sample, got {self.samples}")
        if not all(map(math.isfinite, self.attributes.values())):
            raise ValueError(f"a bid's attributes must be finite, got {self.attributes}")
        # Strategies compute with numpy and torch, whose scalars cannot be sent.
        force_setattr(self, "price", float(self.price))
        force_setattr(self, "samples", int(self.samples))
        force_setattr(self, "attributes", {k: float(v) for k, v in self.attributes.items()})


class Task(Struct, frozen=True):
    """`model_bytes` is the model's size as it travels, at `bits` to a weight.

    `scale_bytes` is the size of a number for each of its blocks, which share a scale.
    """

    model: str
    model_bytes: int
    epochs: int
    batch_size: int
    learning_rate: float
    bits: int = 32
    scale_bytes: int = 0

    @property
    def download_bytes(self) -> int:
        """At 32 bits the model goes down as floats, and needs no scales."""
        return self.model_bytes if self.bits == 32 else self.model_bytes + self.scale_bytes


class Outcome(Struct, frozen=True):
    """What came of a winning bid: the local model's quality, and whether it was accepted.

    A winner that has not `delivered` is never accepted or paid, and has no quality.
    """

    bid: Bid
    quality: float | None
    accepted: bool
    caught: str | None = None
    delivered: bool = True


class _Message(Struct, frozen=True, tag=True):
    round: int


class Join(_Message, frozen=True):
    """Host to auctioneer, as round 0, when its agent starts."""


class Rejoin(_Message, frozen=True):
    """Host to auctioneer on a new connection, and back: how many messages each has `heard`.

    A host also says when its agent was `born`, as one that has crashed comes back as another.
    """

    heard: int
    born: float = 0.0


# The reverse market's auction.


class Requirements(_Message, frozen=True):
    """Consumer to auctioneer: stage I."""

    samples: int
    target_quality: float | None
    reject_below_sigma: float | None
    task: Task
    quality: float | None = None


class Call(_Message, frozen=True):
    """Auctioneer to every owner: the task, and the rules that the mechanism announces."""

    consumer: str
    requirements: Requirements
    rules: dict[str, float]


class Answer(_Message, frozen=True):
    """Owner to auctioneer: a bid, or None to stay out."""

    bid: Bid | None


class Winners(_Message, frozen=True):
    """Auctioneer to consumer, once the overlay is up."""

    bids: tuple[Bid, ...]


class Outcomes(_Message, frozen=True):
    """Consumer to auctioneer, after aggregating. `quality` is the new global model's."""

    outcomes: tuple[Outcome, ...]
    quality: float | None = None


# The forward market's auction.


class Listing(_Message, frozen=True):
    """Owner to auctioneer, in place of Join: its samples, and each class's share of them."""

    samples: int
    label_mix: tuple[float, ...]

    def __post_init__(self) -> None:
        if not 1 <= self.samples < 2**31 or not all(0 <= part <= 1 for part in self.label_mix):
            raise ValueError("a listing needs at least one sample, and shares from 0 to 1")


class Ready(_Message, frozen=True):
    """Consumer to auctioneer, as each round begins."""

    task: Task


class Lot(_Message, frozen=True):
    """Auctioneer to consumer. `paid` is the price of the lot before, if this consumer won it."""

    number: int
    features: dict[str, float | str]
    paid: int | None


class Sealed(_Message, frozen=True):
    """Consumer to auctioneer: a bid, or None to sit the lot out."""

    lot: int
    amount: int | None


class Hired(_Message, frozen=True):
    """Auctioneer to consumer, once the overlay is up: its owners' samples. `paid` is as in Lot."""

    samples: dict[str, int]
    paid: int | None


class Delivered(_Message, frozen=True):
    """Consumer to auctioneer, after aggregating: the owners whose updates arrived."""

    owners: tuple[str, ...]


# Training, and the end of a round, in both markets.


class Relay(Struct, frozen=True):
    """How an owner sends to the `parent` that adds up its update.

    The parent passes the sum on in pieces of `piece_bytes`. Children keep to `pace` bytes a second
    (None: any), or their queue would hold up the acknowledgements of their parent's own upload.
    """

    parent: str
    piece_bytes: int
    pace: int | None

    def __post_init__(self) -> None:
        if self.piece_bytes < 2**10 or (self.pace is not None and self.pace < 1):
            raise ValueError("a relay needs pieces of 1 kB or more, and a pace above zero")


class Overlay(_Message, frozen=True):
    """Controller to consumer, once the rules are up, and again in answer to each Regroup.

    An owner without a relay sends its update to the consumer.
    """

    multicast: bool
    relays: dict[str, Relay]
    attempt: int = 0


class Gone(_Message, frozen=True):
    """Controller to consumer: winners that are out of this round, and why."""

    reasons: dict[str, str]


class GlobalModel(_Message, frozen=True, eq=False, weakref=True):
    """Consumer to winner: the weights, as fl_nodes.aggregation.codec packs them."""

    task: Task
    weights: bytes
    scales: bytes
    sent_at: float


class Busy(_Message, frozen=True):
    """Winner to consumer: by its modelled speed it has finished, but the emulator has not."""


class Trained(_Message, frozen=True):
    """Winner to consumer: its update's largest changes, and in a reverse market its quality."""

    quality: float | None
    peaks: bytes
    download_seconds: float


class Regroup(_Message, frozen=True):
    """Consumer to controller, if a tree loses a winner: join these, through relays or not."""

    owners: tuple[str, ...]
    relayed: bool
    attempt: int


class Verdict(_Message, frozen=True):
    """Consumer to winner: what to multiply the update by, or None if it is rejected.

    The winner adds its `children`'s updates, and sends the sum by `relay` or to the consumer.
    A later `attempt` starts the upload over.
    """

    factors: bytes | None
    relay: Relay | None
    children: tuple[str, ...]
    attempt: int = 1


class Update(_Message, frozen=True):
    """Accepted winner to its parent: a piece of a weighted update, from weight `start` on."""

    start: int
    integers: memoryview  # which spares a copy at each end
    attempt: int = 1


class Stuck(_Message, frozen=True):
    """Winner to consumer: a relay or a child has failed this attempt."""

    attempt: int


class Result(_Message, frozen=True):
    """Auctioneer to every owner: how the round ended for that owner alone."""

    won: bool
    accepted: bool
    payment: float


class Receipt(_Message, frozen=True):
    """Owner to auctioneer. The last one closes the round, so nothing spills into the next."""


# A multicast's repair, which no agent sees.


class Sent(_Message, frozen=True):
    """Sender to member: of `count` datagrams, those from `start` to before `stop` have left."""

    start: int
    stop: int
    count: int


class Missing(_Message, frozen=True):
    """Member to sender, in answer to Sent."""

    indexes: tuple[int, ...]


class Repair(_Message, frozen=True):
    pieces: dict[int, bytes]


Message = (
    Join
    | Rejoin
    | Requirements
    | Call
    | Answer
    | Winners
    | Listing
    | Ready
    | Lot
    | Sealed
    | Hired
    | Delivered
    | Overlay
    | Gone
    | GlobalModel
    | Busy
    | Trained
    | Regroup
    | Verdict
    | Update
    | Stuck
    | Outcomes
    | Result
    | Receipt
    | Sent
    | Missing
    | Repair
)
