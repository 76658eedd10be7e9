"""A market of a few owners, whose times, losses and classes a test chooses."""

import math

from bidding import Bid, Outcome, Requirements, Signals, Tender
from bidding.reverse.settings import MECHANISM


class Market:
    """Each of `owners` may give its `price`, `samples`, `seconds`, `loss` and `mix`."""

    def __init__(self, spec, **owners):
        self.mechanism = MECHANISM.create(spec)
        self.owners = owners
        self.bids = {
            name: Bid(name, own.get("price", 10), own.get("samples", 100))
            for name, own in owners.items()
        }

    def signals(self, bid):
        own = self.owners[bid.owner]
        return Signals("here", 1e6, 1e6, 0.0, own.get("seconds", 1.0), 0.0, own.get("mix", (1.0,)))

    def clear(self, round=1, owners=1, samples=0, working=(), seed=0, budget=math.inf, **tender):
        context = Tender(seed, "auctioneer", round, budget=budget, signals=self.signals, **tender)
        needs = Requirements(round, samples, None, None, None, owners=owners, working=working)
        bids = [bid for name, bid in self.bids.items() if name not in working]
        return self.mechanism.clear(bids, needs, context)

    def settle(self, round, delivered, late=(), rejected=(), seconds=1.0):
        outcomes = [
            Outcome(
                self.bids[name],
                0.5,
                accepted=name not in rejected,
                seconds=seconds,
                loss=self.owners[name].get("loss", 1.0),
            )
            for name in delivered
        ]
        outcomes += [Outcome(self.bids[n], None, False, delivered=False, late=True) for n in late]
        return self.mechanism.settle(outcomes, Tender(0, "auctioneer", round))
