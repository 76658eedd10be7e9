"""The default owner strategy: cost plus a margin that follows the owner's luck."""

from dataclasses import dataclass

from pydantic import NonNegativeFloat

from bidding.reverse.strategy import Position
from flowbid_core.messages import Bid, Call
from flowbid_core.plugins import Context


@dataclass
class AdaptiveMargin:
    """Asks more after a win and less after a loss, never under cost. So winners take turns."""

    margin: NonNegativeFloat = 0.2
    step: NonNegativeFloat = 0.05

    def bid(self, call: Call, position: Position, context: Context) -> Bid:
        if position.last is not None:
            self.margin = max(0.0, self.margin + (self.step if position.last.won else -self.step))
        return position.offer(position.cost * (1 + self.margin))
