"""What crosses an emulated link in any market, in the order in which it is sent.

No message names its own sender in a way that is believed: the sender is the source address,
which the switches bind to a port.
"""

from msgspec import Struct

AUCTIONEER = "auctioneer"
"""The name of the controller's own host on the emulated network."""


class Task(Struct, frozen=True):
    """`model_bytes` is the model's size as it travels.

    `scale_bytes` is the size of a number for each of its blocks, which share a scale. `ints` says
    that the model goes down as integers, which need those scales, and not as floats.
    """

    model: str
    model_bytes: int
    epochs: int
    batch_size: int
    learning_rate: float
    ints: bool = False
    scale_bytes: int = 0

    @property
    def download_bytes(self) -> int:
        return self.model_bytes + self.scale_bytes if self.ints else self.model_bytes


class Message(Struct, frozen=True, tag=True):
    """Its subclasses are told apart by their names. A market adds those of its auction."""

    round: int


class Join(Message, frozen=True):
    """Host to auctioneer, as round 0, when its agent starts."""


class Rejoin(Message, frozen=True):
    """Host to auctioneer on a new connection, and back: how many messages each has `received`.

    A host also says when its agent started, as one that has crashed comes back as another.
    """

    received: int
    started_at: float = 0.0


class Listing(Message, frozen=True):
    """Owner to auctioneer, in place of Join: its samples, and each class's share of them."""

    samples: int
    label_mix: tuple[float, ...]

    def __post_init__(self) -> None:
        if not 1 <= self.samples < 2**31 or not all(0 <= part <= 1 for part in self.label_mix):
            raise ValueError("a listing needs at least one sample, and shares from 0 to 1")


# Training, and the end of a round.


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


class Overlay(Message, frozen=True):
    """Controller to consumer, once the rules are up, and again in answer to each Regroup or Rewire.

    An owner without a relay sends its update to the consumer.
    """

    multicast: bool
    relays: dict[str, Relay]
    attempt: int = 0


class Gone(Message, frozen=True):
    """Controller to consumer: winners that are out of this round, and why."""

    reasons: dict[str, str]


class GlobalModel(Message, frozen=True, eq=False, weakref=True):
    """Consumer to winner: the weights, as fl_nodes.aggregation.codec packs them."""

    task: Task
    weights: bytes
    scales: bytes
    sent_at: float


class Busy(Message, frozen=True):
    """Winner to consumer: by its modelled speed it has finished, but the emulator has not."""


class Trained(Message, frozen=True, omit_defaults=True):
    """Winner to consumer: its update's largest changes, and its quality and loss if asked.

    With `samples`, the update is weighted by those, and not by the ones that were hired.
    """

    quality: float | None
    peaks: bytes
    download_seconds: float
    training_seconds: float = 0.0
    loss: float | None = None
    samples: int | None = None


class Regroup(Message, frozen=True):
    """Consumer to controller, if a tree loses a winner: join these, through relays or not."""

    owners: tuple[str, ...]
    relayed: bool
    attempt: int


class Rewire(Message, frozen=True):
    """Consumer to controller, as slots come free: these winners begin, and those have ended."""

    joining: tuple[str, ...]
    leaving: tuple[str, ...]


class Verdict(Message, frozen=True):
    """Consumer to winner: what to multiply the update by, or None if it is rejected.

    The winner adds its `children`'s updates, and sends the sum by `relay` or to the consumer.
    A later `attempt` starts the upload over.
    """

    factors: bytes | None
    relay: Relay | None
    children: tuple[str, ...]
    attempt: int = 1


class Update(Message, frozen=True):
    """Accepted winner to its parent: a piece of a weighted update, from weight `start` on."""

    start: int
    integers: memoryview  # which spares a copy at each end
    attempt: int = 1


class Stuck(Message, frozen=True):
    """Winner to consumer: a relay or a child has failed this attempt."""

    attempt: int


class Result(Message, frozen=True):
    """Auctioneer to every owner: how the round ended for that owner alone.

    One that is still at work hears nothing. Its Result comes later, with the round `hired_in`.
    """

    won: bool
    accepted: bool
    payment: float
    hired_in: int | None = None


class Receipt(Message, frozen=True):
    """Owner to auctioneer. The last one closes the round, so nothing spills into the next."""


# A multicast's repair, which no agent sees.


class Sent(Message, frozen=True):
    """Sender to member: of `count` datagrams, those from `start` to before `stop` have left."""

    start: int
    stop: int
    count: int


class Missing(Message, frozen=True):
    """Member to sender, in answer to Sent."""

    indexes: tuple[int, ...]


class Repair(Message, frozen=True):
    pieces: dict[int, bytes]
