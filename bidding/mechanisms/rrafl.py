"""RRAFL (Zhang, Wu and Pan 2021): a reverse auction for reputation, within a budget.

docs/mechanisms.md says what could not be checked against the paper.
"""

import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import Field

from bidding import Bid, Clearing, InputError, Outcome, Requirements, Tender

_PASS_WEIGHT = 0.4
_STEEPNESS = 5.5
_LEAST = 1e-6
"""A price is divided by the reputation, which so stays above zero."""


def trust(passed: int, failed: int) -> float:
    """A Gompertz curve over an owner's record, in which a failure weighs more than a pass."""
    good, bad = _PASS_WEIGHT * passed, (1 - _PASS_WEIGHT) * failed
    return math.exp(-math.exp(-_STEEPNESS * (good - bad) / (good + bad)))


class Rrafl:
    """Hires the cheapest reputation that the budget covers at the first loser's unit price.

    A round stands for one of the paper's tasks, and its result has the weight `recency`.
    """

    def __init__(
        self,
        initial: Annotated[float, Field(gt=0, le=1)] = 1.0,
        recency: Annotated[float, Field(ge=0, le=1)] = 0.2,
    ) -> None:
        self.initial = initial
        self.recency = recency
        self._reputations: dict[str, float] = {}
        self._record = Counter[tuple[str, bool]]()
        self._unit_price = 0.0

    def reputation(self, owner: str) -> float:
        return self._reputations.get(owner, self.initial)

    def check(self, context: Tender) -> None:
        if math.isinf(context.budget):
            raise InputError("it hires until its budget is spent, so set market.budget")
        if context.surcharges:
            raise InputError("its prices are not truthful under market.network_weight")

    def announce(self, context: Tender) -> Mapping[str, float]:
        return {"pays_rejected": 1}

    def clear(self, bids: Sequence[Bid], requirements: Requirements, context: Tender) -> Clearing:
        scores = {bid.owner: -bid.price / self.reputation(bid.owner) for bid in bids}
        ranked = [bid.owner for bid in context.best_first(bids, lambda bid: scores[bid.owner])]
        count = 0
        held = itertools.accumulate(map(self.reputation, ranked))
        for reputation, first_loser in zip(held, ranked[1:], strict=False):
            if -scores[first_loser] * reputation > context.budget:
                break
            count += 1
            self._unit_price = -scores[first_loser]
        return Clearing(ranked[:count], scores)

    def settle(self, outcomes: Sequence[Outcome], context: Tender) -> Mapping[str, float]:
        """A model that Eq. 7 rejects costs its owner reputation, but not this round's pay."""
        qualities = {o.bid.owner: o.quality for o in outcomes if o.quality is not None}
        judged = [outcome for outcome in outcomes if outcome.delivered]
        payments = {
            o.bid.owner: self._unit_price * self.reputation(o.bid.owner)
            for o in judged
            if not o.caught
        }
        best = max(qualities.values(), default=0.0) or 1.0
        for outcome in judged:
            owner, record = outcome.bid.owner, self._record
            record[owner, outcome.accepted] += 1
            earned = trust(record[owner, True], record[owner, False]) * qualities[owner] / best
            mixed = self.recency * earned + (1 - self.recency) * self.reputation(owner)
            self._reputations[owner] = max(mixed, _LEAST)
        return payments
