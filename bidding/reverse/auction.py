"""A mechanism in two halves: a merit that ranks bids, and one of three payment rules."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import NonNegativeFloat

from bidding.reverse.critical import ByMerit, Merit, critical_prices
from bidding.reverse.mechanism import Clearing
from bidding.reverse.messages import Bid, Outcome, Requirements
from bidding.reverse.reward import reward
from bidding.reverse.tender import Score, Tender
from flowbid_core.errors import InputError

Payment = Literal["reward", "bid", "critical"]


def hire_until(required: Requirements | float, ranked: Iterable[Bid]) -> list[str]:
    """Take bids in order until they meet the requirements or hold so many samples, or run out."""
    samples, owners = required.needs if isinstance(required, Requirements) else (required, 0)
    winners: list[str] = []
    for bid in ranked:
        if samples <= 0 and len(winners) >= owners:
            break
        winners.append(bid.owner)
        samples -= bid.samples
    return winners


@dataclass(kw_only=True)
class Auction:
    """Hires the cheapest samples, unless a subclass has another `merit`. Only the accepted earn.

    `reserve` is the most that a bid may ask for one sample.
    """

    payment: Payment = "reward"
    reward_per_sample: NonNegativeFloat = 1.0
    reserve: NonNegativeFloat | None = None

    def __post_init__(self) -> None:
        self._critical: dict[str, float] = {}
        if self.payment == "critical" and self.reserve is None:
            # An owner who cannot be done without has no other limit.
            self.reserve = self.reward_per_sample

    def merit(self, bid: Bid) -> Merit:
        return Merit(units=bid.samples)

    def check(self, context: Tender) -> None:
        if self.payment == "critical" and context.surcharges:
            raise InputError(
                "critical prices are not truthful under market.network_weight, where a bid's "
                "rank depends on who was hired before it; pay by bid or reward"
            )

    def announce(self, context: Tender) -> Mapping[str, float]:
        rules = {"reward_per_sample": self.reward_per_sample} if self.payment == "reward" else {}
        return rules if self.reserve is None else rules | {"reserve": self.reserve}

    def clear(self, bids: Sequence[Bid], requirements: Requirements, context: Tender) -> Clearing:
        merits = {bid.owner: self.merit(bid) for bid in bids}
        score = ByMerit(merits)
        scores = {bid.owner: score(bid) for bid in bids}
        if self.payment != "critical":
            return Clearing(self.hire(bids, score, requirements, context), scores)
        if not score.falls_with_price:
            raise ValueError("critical prices need a merit whose units are above zero")
        able = [bid for bid in bids if bid.price <= min(self._limit(bid), context.budget)]
        order = list(context.best_first(able, score))
        samples, owners = requirements.needs
        ordered_merits = [merits[bid.owner] for bid in order]
        prices = critical_prices(order, ordered_merits, samples, context.budget, owners)
        self._critical |= prices  # earlier winners may still be at work
        return Clearing(list(prices), scores)

    def hire(
        self, bids: Sequence[Bid], score: Score, requirements: Requirements, context: Tender
    ) -> list[str]:
        """Return the winners, best first. Critical prices have a rule of their own."""
        ranked = context.best_first(bids, score, self.admission(context))
        return hire_until(requirements, ranked)

    def settle(self, outcomes: Sequence[Outcome], context: Tender) -> Mapping[str, float]:
        return {
            o.bid.owner: self.due(o.bid, o.quality) if o.accepted and o.quality is not None else 0.0
            for o in outcomes
        }

    def due(self, bid: Bid, quality: float) -> float:
        """Return what an accepted model earns."""
        match self.payment:
            case "reward":
                return reward(self.reward_per_sample * bid.samples, quality, accepted=True)
            case "bid":
                return bid.price
            case "critical":
                return min(self._critical.get(bid.owner, math.inf), self._limit(bid))

    def highest_payment(self, bid: Bid) -> float:
        return self.due(bid, quality=1.0)

    def admission(self, context: Tender) -> Callable[[Bid], bool]:
        """Return a test for each bid in turn, which sets aside the most that it could earn."""
        left = context.budget

        def admit(bid: Bid) -> bool:
            nonlocal left
            most = self.highest_payment(bid)
            if bid.price > self._limit(bid) or most > left:
                return False
            left -= most
            return True

        return admit

    def _limit(self, bid: Bid) -> float:
        return math.inf if self.reserve is None else self.reserve * bid.samples
