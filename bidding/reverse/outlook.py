"""What an owner expects of a round, from the announced rules and its own past."""

import math
from dataclasses import dataclass

from bidding.costs import profit
from bidding.reverse.messages import Call
from bidding.reverse.reward import reward
from bidding.reverse.strategy import Position

_BENEFIT_OF_DOUBT = 2.0
"""An owner starts out as if it had been accepted this many times."""
_MEMORY = 0.95
"""What is left of the past after each round, so that one who has left may try again."""


def owner_utility(acceptance: float, size: float, quality: float, cost: float) -> float:
    """Eq. 18, with the chance of acceptance in the place of the verdict, which is not yet known."""
    return profit(True, acceptance * reward(size, quality, accepted=True), cost)


@dataclass
class Outlook:
    """Give it each round's position once, with `update`."""

    accepted: float = 0.0
    hired: float = 0.0
    quality: float = 1.0
    paid: float = 0.0

    def update(self, position: Position) -> None:
        if last := position.last:
            self.accepted = _MEMORY * self.accepted + last.accepted
            self.paid = _MEMORY * self.paid + (1 if last.accepted or last.payment > 0 else 0)
            self.hired = _MEMORY * self.hired + last.won
        # What it last reached fades too, towards the hope with which it began.
        fresh = position.quality
        self.quality = 1 - _MEMORY * (1 - self.quality) if fresh is None else fresh

    @property
    def acceptance(self) -> float:
        return (self.accepted + _BENEFIT_OF_DOUBT) / (self.hired + _BENEFIT_OF_DOUBT)

    def chance_of_pay(self, call: Call) -> float:
        """Under the rule `pays_rejected`, only a win that was dropped or caught goes unpaid."""
        if not call.rules.get("pays_rejected"):
            return self.acceptance
        return (self.paid + _BENEFIT_OF_DOUBT) / (self.hired + _BENEFIT_OF_DOUBT)

    def utility(self, call: Call, samples: int, cost: float, quality: float) -> float:
        """Return what a win is expected to bring, at the best price that the rules allow."""
        if (rate := call.rules.get("reward_per_sample")) is not None:
            return owner_utility(self.chance_of_pay(call), rate * samples, quality, cost)
        return self.chance_of_pay(call) * call.rules.get("reserve", math.inf) * samples - cost

    def price(self, call: Call, samples: int, cost: float, margin: float) -> float | None:
        """Return the break-even price plus a margin, or None if a win would bring a loss."""
        if self.utility(call, samples, cost, self.quality) < 0:
            return None
        # A price that is paid must also cover the rounds of training for nothing.
        least = cost if "reward_per_sample" in call.rules else cost / self.chance_of_pay(call)
        most = call.rules.get("reserve", math.inf) * samples
        return min(least * (1 + margin), most) if least <= most else None
