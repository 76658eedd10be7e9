"""What the controller asks of an auctioneer of either market, and what it gets back."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Protocol

from flowbid_core.agents import Action, Received
from flowbid_core.messages import Task
from flowbid_core.replies import PendingReplies

MarginalBytes = Callable[[Sequence[str], int], Mapping[str, int]]
"""Given those hired and the model's bytes, the link bytes that each further owner would add.

After an auction's first call, it names only what the last hire has changed.
"""


@dataclass(frozen=True)
class Connect:
    """Asks for an overlay from each consumer to its owners, to be up before the next action."""

    round: int
    task: Task
    winners: Mapping[str, Collection[str]]


@dataclass(frozen=True)
class Closed:
    """Says that the round's last message has arrived, and who uploaded to each consumer."""

    round: int
    accepted: Mapping[str, Collection[str]]


@dataclass(frozen=True)
class Missed:
    """Names winners that did not deliver, so that nobody waits for them again."""

    owners: Collection[str]


AuctioneerAction = Action | Connect | Closed | Missed


class Auctioneer(Protocol):
    awaited: PendingReplies

    def enrol(self, greeting: Received) -> bool:
        """Take the first message of a host's agent, or return False."""

    def open(self) -> Iterator[AuctioneerAction]:
        """Every host has been enrolled."""

    def receive(self, received: Received) -> Iterator[AuctioneerAction]: ...

    def attend(self, absent: Set[str], left: Set[str]) -> Iterator[AuctioneerAction]:
        """Stop waiting for the `absent`. Those who have `left` only finish their round."""
