"""Oort (Lai, Zhu, Madhyastha and Chowdhury 2021): owners with a high loss who finish in time.

docs/mechanisms.md says where this departs from the paper and from FedScale.
"""

import math
import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from bidding import (
    Auction,
    Bid,
    Clearing,
    InputError,
    Outcome,
    Payment,
    Requirements,
    Tender,
    hire_until,
)

_Share = Annotated[float, Field(ge=0, le=1)]
_Percent = Annotated[float, Field(ge=0, le=100)]

_UNCERTAINTY = 0.1
_CLIP_PERCENTILE = 90
_WINDOW = 5  # new owners are drawn from so many times as many as are wanted
_FLAT, _SHARP = 0.1, 5.0  # changes in utility at which the pacer acts


@dataclass(kw_only=True)
class Oort(Auction):
    """Prices play no part in who is hired, so everyone's critical price is the reserve."""

    payment: Payment = "bid"
    percentile: _Percent = 30.0
    penalty: NonNegativeFloat = 2.0
    pacer_rounds: PositiveInt = 20
    pacer_step: _Percent = 5.0
    exploration: _Share = 0.9
    exploration_decay: _Share = 0.98
    least_exploration: _Share = 0.3
    cutoff: _Share = 0.95
    durations: Literal["predicted", "measured"] = "predicted"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._utility: dict[str, float] = {}
        self._last_round: dict[str, int] = {}
        self._measured: dict[str, float] = {}
        self._exploited: list[float] = []  # each round's mean utility of owners that were known

    def check(self, context: Tender) -> None:
        if context.surcharges:
            raise InputError("it ranks no prices, so market.network_weight cannot apply")

    def announce(self, context: Tender) -> Mapping[str, float]:
        return {**super().announce(context), "report_loss": 1}

    def clear(self, bids: Sequence[Bid], requirements: Requirements, context: Tender) -> Clearing:
        if not bids:
            return Clearing([])
        self._pace(context.round)
        self.exploration = max(self.exploration * self.exploration_decay, self.least_exploration)
        scores = self._scores(bids, context)
        ranked = sorted(bids, key=lambda bid: scores[bid.owner], reverse=True)
        samples, owners = requirements.needs
        wanted = max(owners, math.ceil(samples / fmean(bid.samples for bid in bids)))
        drawn = self._select([bid.owner for bid in ranked], scores, wanted, context.rng)
        # The others stand by, in case the drawn hold too few samples or cost too much.
        place = {owner: place for place, owner in enumerate(drawn)}
        ranked.sort(key=lambda bid: place.get(bid.owner, len(place)))
        return Clearing(hire_until(requirements, filter(self.admission(context), ranked)), scores)

    def settle(self, outcomes: Sequence[Outcome], context: Tender) -> Mapping[str, float]:
        """One who reports no loss, as it came late, is given the mean utility of the others."""
        reported = {o.bid.owner: o.bid.samples * o.loss for o in outcomes if o.loss is not None}
        self._exploited.append(_mean([u for name, u in reported.items() if name in self._utility]))
        for outcome in outcomes:
            owner = outcome.bid.owner
            self._utility[owner] = reported.get(owner, _mean(list(reported.values())))
            self._last_round[owner] = context.round
            if self.durations == "measured" and outcome.delivered and outcome.seconds:
                self._measured[owner] = outcome.seconds
        return super().settle(outcomes, context)

    def _pace(self, round: int) -> None:
        """Allow slower owners once utility has gone flat, and fewer after a sharp change."""
        rounds = self.pacer_rounds
        if round % rounds or round < 2 * rounds:
            return
        before = sum(self._exploited[-2 * rounds : -rounds])
        change = abs(sum(self._exploited[-rounds:]) - before)
        if change <= _FLAT * before:
            self.percentile = min(self.percentile + self.pacer_step, 100)
        elif change >= _SHARP * before:
            self.percentile = max(self.percentile - self.pacer_step, self.pacer_step)

    def _scores(self, bids: Sequence[Bid], context: Tender) -> dict[str, float]:
        """An owner that was never hired has its samples as its utility."""
        utility = {bid.owner: self._utility.get(bid.owner, bid.samples) for bid in bids}
        seconds = {b.owner: self._measured.get(b.owner) or context.signals(b).seconds for b in bids}
        preferred = _percentile(seconds.values(), self.percentile)
        clip = _percentile(utility.values(), _CLIP_PERCENTILE)
        least = 0.999 * min(utility.values())  # so that the least is above zero
        spread = max(max(utility.values()) - least, 1e-4)
        scores = {}
        for owner, score in utility.items():
            if last := self._last_round.get(owner):
                uncertainty = math.sqrt(_UNCERTAINTY * math.log(context.round) / last)
                score = (min(score, clip) - least) / spread + uncertainty
            if seconds[owner] > preferred:
                score *= (preferred / seconds[owner]) ** self.penalty
            scores[owner] = score
        return scores

    def _select(
        self, ranked: Sequence[str], scores: Mapping[str, float], wanted: int, rng: random.Random
    ) -> list[str]:
        """Draw known owners from those near the best, and new ones from the most promising."""
        known = [owner for owner in ranked if owner in self._utility]
        new = [owner for owner in ranked if owner not in self._utility]
        exploit = min(wanted - min(int(wanted * self.exploration), len(new)), len(known))
        explore = wanted - exploit
        if exploit < len(known):
            known = [o for o in known if scores[o] >= self.cutoff * scores[known[exploit]]]
        drawn = _draw(known, scores, rng)[:exploit]
        drawn += _draw(new[: _WINDOW * explore], scores, rng)[:explore]
        return rng.sample(drawn, len(drawn))


def _draw(owners: Sequence[str], scores: Mapping[str, float], rng: random.Random) -> list[str]:
    """Order them as draws without replacement would, with chances in proportion to the scores."""
    return sorted(owners, key=lambda o: rng.expovariate(scores[o]) if scores[o] else math.inf)


def _percentile(values: Iterable[float], percent: float) -> float:
    ordered = sorted(values)
    return ordered[min(int(len(ordered) * percent / 100), len(ordered) - 1)]


def _mean(values: Sequence[float]) -> float:
    return fmean(values) if values else 0.0
