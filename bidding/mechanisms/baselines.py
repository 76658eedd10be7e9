"""Two ways to hire with no auction, against which every mechanism is measured."""

import math
from collections.abc import Sequence

from bidding import Auction, Bid, Clearing, InputError, Requirements, Tender, hire_until


class RandomSelection(Auction):
    """No price moves a bid up or down, so everyone's critical price is the reserve."""

    def check(self, context: Tender) -> None:
        if context.surcharges:
            raise InputError("it ranks no bids, so market.network_weight cannot apply")

    def clear(self, bids: Sequence[Bid], requirements: Requirements, context: Tender) -> Clearing:
        drawn = filter(self.admission(context), context.rng.sample(bids, len(bids)))
        return Clearing(hire_until(self.wanted(requirements), drawn))

    def wanted(self, requirements: Requirements) -> Requirements | float:
        return requirements


class HireEveryone(RandomSelection):
    """Plain federated learning. If the budget is short, chance decides who is left out."""

    def wanted(self, requirements: Requirements) -> float:
        return math.inf
