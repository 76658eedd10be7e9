"""flowbid's own mechanism for real devices: the most learning for each second and unit of money.

docs/contribution.md gives the reasons, and the measurements.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from bidding import Auction, Bid, Clearing, InputError, Outcome, Requirements, Tender, hire_until

_Weight = Annotated[float, Field(ge=0, le=100)]
_Array = NDArray[np.float64]

_SLACK = 1.2  # predicted times are too rough to tell owners apart more finely


class Worth:
    """What an owner's next update is expected to teach, in samples that the model has not seen."""

    def __init__(self, fatigue: float) -> None:
        self._fatigue = fatigue
        self._wear = defaultdict[str, float](float)

    def of(self, bid: Bid) -> float:
        return bid.samples / (1 + self._wear[bid.owner])

    def learn(self, outcomes: Sequence[Outcome]) -> None:
        """Data teaches less each time, and an owner whose work was of no use may fail again."""
        for outcome in outcomes:
            self._wear[outcome.bid.owner] += self._fatigue if outcome.accepted else 1.0


@dataclass(kw_only=True)
class Contribution(Auction):
    """Scores worth / (seconds^`haste` * price^`thrift`), less for a mix of classes that is skewed.

    A subclass may replace `worth` with any object that has the methods of `Worth`.
    """

    payment: Literal["bid", "reward"] = "bid"
    haste: _Weight = 4.0
    thrift: _Weight = 0.5
    balance: _Weight = 2.0
    fatigue: _Weight = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        self.worth = Worth(self.fatigue)
        self._skew_of_winner: dict[str, _Array] = {}

    def check(self, context: Tender) -> None:
        if context.surcharges:
            raise InputError("it weighs links by their time, so market.network_weight cannot apply")

    def announce(self, context: Tender) -> Mapping[str, float]:
        return {**super().announce(context), **({"report_labels": 1} if self.balance else {})}

    def clear(self, bids: Sequence[Bid], requirements: Requirements, context: Tender) -> Clearing:
        if not bids:
            return Clearing([])
        return Clearing(hire_until(requirements, self._in_turn(bids, requirements, context)))

    def settle(self, outcomes: Sequence[Outcome], context: Tender) -> Mapping[str, float]:
        self.worth.learn(outcomes)
        return super().settle(outcomes, context)

    def _in_turn(
        self, bids: Sequence[Bid], requirements: Requirements, context: Tender
    ) -> Iterator[Bid]:
        """Yield each next best bid, as if all before it were hired. Scores are logarithms."""
        signals = [context.signals(bid) for bid in bids]
        worths = [self.worth.of(bid) for bid in bids]
        waits = _waits(bids, [own.seconds for own in signals], requirements)
        prices = [bid.price for bid in bids]
        scores = _log(worths) - self.haste * _log(waits) - self.thrift * _log(prices)
        skews = _skews([bid.samples for bid in bids], [own.label_mix for own in signals])
        squares = (skews**2).sum(axis=1)
        at_work = (self._skew_of_winner[owner] for owner in requirements.working)
        skew = sum(at_work, np.zeros(skews.shape[1]))
        admit = self.admission(context)
        for _ in bids:
            added_skew = squares + 2 * skews @ skew  # to the squared length of the sum
            best = int(np.argmax(scores - self.balance * added_skew))
            scores[best] = -np.inf
            if admit(bid := bids[best]):
                skew += skews[best]
                self._skew_of_winner[bid.owner] = skews[best].copy()
                yield bid


def _waits(bids: Sequence[Bid], seconds: Sequence[float], requirements: Requirements) -> _Array:
    """Return each owner's time, but no less than about what the quickest possible group takes."""
    quickest = sorted((n for n, own in enumerate(seconds) if own < np.inf), key=seconds.__getitem__)
    needed = len(hire_until(requirements, (bids[n] for n in quickest)))
    pace = max((seconds[n] for n in quickest[:needed]), default=0.0)
    return np.maximum(seconds, _SLACK * pace)


def _skews(samples: Sequence[int], mixes: Sequence[Sequence[float]]) -> _Array:
    """Return what each owner has of each class beyond the market's mix, in average owners."""
    sizes = np.array(samples) / np.mean(samples)
    shares = np.array(mixes, dtype=float)
    return np.asarray(sizes[:, None] * (shares - np.average(shares, axis=0, weights=sizes)))


def _log(values: ArrayLike) -> _Array:
    """A price may be zero, and a time infinite."""
    return np.log(np.asarray(values, dtype=np.float64).clip(1e-12, 1e12))
