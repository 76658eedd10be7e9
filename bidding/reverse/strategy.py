"""The owner strategy plug-in: whether to bid, and at what price."""

from dataclasses import dataclass
from typing import Protocol

from flowbid_core.messages import Bid, Call, Result
from flowbid_core.plugins import Context


@dataclass(frozen=True)
class Position:
    """What an owner knows of itself. `cost` is for this call's task; `last` is None in round 1."""

    owner: str
    samples: int
    frequency_ghz: float
    cost: float
    last: Result | None

    def offer(self, price: float, **attributes: float) -> Bid:
        """Return a bid that states this owner's true resources, and any further attributes."""
        return Bid(self.owner, price, self.samples, {"frequency": self.frequency_ghz, **attributes})


class Strategy(Protocol):
    """Each owner has an instance of its own for the whole run."""

    def bid(self, call: Call, position: Position, context: Context) -> Bid | None:
        """Return a bid, or None to stay out of this round."""
