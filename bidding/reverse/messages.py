"""The messages of the reverse market's auction, in the order in which they are sent."""

import math
from collections.abc import Mapping

from msgspec import Struct, field
from msgspec.structs import force_setattr

from flowbid_core.messages import Message, Task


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


class Outcome(Struct, frozen=True):
    """What came of a winning bid: the local model's quality, and whether it was accepted.

    A winner that has not `delivered` is never accepted, and has no quality. It is paid only if it
    was `late`, which means that the consumer stopped it. `seconds` run from sending it the model
    to the end of its work. The model had changed `staleness` times by then, for which the schedule
    gave its update this `weight`. Under the rule `report_loss`, `loss` is the root mean square of
    the losses that it claims the model had on its examples, before it trained.
    """

    bid: Bid
    quality: float | None
    accepted: bool
    caught: str | None = None
    delivered: bool = True
    late: bool = False
    seconds: float | None = None
    staleness: int = 0
    weight: float = 1.0
    loss: float | None = None


class Requirements(Message, frozen=True):
    """Consumer to auctioneer: stage I.

    The schedule asks for at least so many `owners`. If it has `slots`, it asks for just that many,
    and those who are `working` from earlier rounds are not called. An epoch takes an owner's CPU
    `cycles_per_sample` for each of its samples.
    """

    samples: int
    target_quality: float | None
    reject_below_sigma: float | None
    task: Task
    quality: float | None = None
    owners: int = 0
    slots: bool = False
    working: tuple[str, ...] = ()
    cycles_per_sample: float = 0.0

    @property
    def needs(self) -> tuple[int, int]:
        """The samples and the owners that the winners must come to."""
        return 0 if self.slots else self.samples, self.owners


class Call(Message, frozen=True):
    """Auctioneer to every owner: the task, and the rules that the mechanism announces."""

    consumer: str
    requirements: Requirements
    rules: dict[str, float]


class Answer(Message, frozen=True, omit_defaults=True):
    """Owner to auctioneer: a bid, or None to stay out, and its classes' shares if a rule asks."""

    bid: Bid | None
    label_mix: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if not all(0 <= share <= 1 for share in self.label_mix):
            raise ValueError("a label mix needs shares from 0 to 1")


class Winners(Message, frozen=True):
    """Auctioneer to consumer, once the overlay is up."""

    bids: tuple[Bid, ...]


class Outcomes(Message, frozen=True):
    """Consumer to auctioneer, after aggregating. `quality` is the new global model's.

    A winner with no outcome is still `working`, or never began. Where winners do not wait for each
    other, `uploading` has how long each that did not deliver had been sending its update.
    """

    outcomes: tuple[Outcome, ...]
    quality: float | None = None
    working: tuple[str, ...] = ()
    uploading: dict[str, float] | None = None
