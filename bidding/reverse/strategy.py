"""The owner strategy plug-in: whether to bid, and at what price."""

from dataclasses import dataclass
from typing import Protocol

from msgspec.structs import replace

from bidding.reverse.messages import Bid, Call
from flowbid_core.errors import RunError
from flowbid_core.messages import Result, Task
from flowbid_core.plugins import Context


@dataclass(frozen=True)
class Position:
    """What an owner knows of itself. `cost` is for this call's task; `last` is None in round 1.

    `quality` is that of its model in the last round, if it trained one.
    """

    owner: str
    samples: int
    frequency_ghz: float
    cost: float
    last: Result | None
    cost_per_epoch: float = 0.0
    quality: float | None = None

    def offer(self, price: float, **attributes: float) -> Bid:
        """Return a bid that states this owner's resources, and any further attributes.

        With `epochs`, the owner trains for that many in place of the task's.
        """
        return Bid(self.owner, price, self.samples, {"frequency": self.frequency_ghz, **attributes})


def task_of(bid: Bid, task: Task) -> Task:
    """Return the task as this bid offers to do it."""
    epochs = bid.attributes.get("epochs", task.epochs)
    if epochs % 1 or not 1 <= epochs <= 10**6:
        raise RunError(f"{bid.owner} bid {epochs:g} epochs, not a whole number from 1 to a million")
    return replace(task, epochs=int(epochs))


class Strategy(Protocol):
    """Each owner has an instance of its own for the whole run."""

    def bid(self, call: Call, position: Position, context: Context) -> Bid | None:
        """Return a bid, or None to stay out of this round."""
