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

    A winner that has not `delivered` is never accepted or paid, and has no quality.
    """

    bid: Bid
    quality: float | None
    accepted: bool
    caught: str | None = None
    delivered: bool = True


class Requirements(Message, frozen=True):
    """Consumer to auctioneer: stage I."""

    samples: int
    target_quality: float | None
    reject_below_sigma: float | None
    task: Task
    quality: float | None = None


class Call(Message, frozen=True):
    """Auctioneer to every owner: the task, and the rules that the mechanism announces."""

    consumer: str
    requirements: Requirements
    rules: dict[str, float]


class Answer(Message, frozen=True):
    """Owner to auctioneer: a bid, or None to stay out."""

    bid: Bid | None


class Winners(Message, frozen=True):
    """Auctioneer to consumer, once the overlay is up."""

    bids: tuple[Bid, ...]


class Outcomes(Message, frozen=True):
    """Consumer to auctioneer, after aggregating. `quality` is the new global model's."""

    outcomes: tuple[Outcome, ...]
    quality: float | None = None
