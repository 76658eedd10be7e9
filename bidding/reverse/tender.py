"""What a mechanism is given beside the bids: its budget, signals, and what owners cost to reach."""

import heapq
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from bidding.reverse.messages import Bid
from bidding.reverse.signals import Signals
from flowbid_core.plugins import Context

Score = Callable[[Bid], float]
Surcharges = Callable[[Sequence[str]], Mapping[str, float]]
"""Given those hired so far, the price of the link bytes that each further owner would add.

It is asked with nobody hired, and again after each hire. Then it need name only what has changed.
"""


def _before_bids(bid: Bid) -> Signals:
    raise ValueError("context.signals is for the bids that clear() is given")


@dataclass
class Tender(Context):
    """`surcharges` is None unless the scenario sets `market.network_weight`.

    `budget` is the most that this round's payments may come to. `signals` works out those of a
    bid, when it is asked.
    """

    surcharges: Surcharges | None = None
    budget: float = math.inf
    signals: Callable[[Bid], Signals] = _before_bids

    def best_first(
        self,
        bids: Iterable[Bid],
        score: Score,
        admit: Callable[[Bid], bool] = lambda bid: True,
    ) -> Iterator[Bid]:
        """Yield bids from the highest score down; a tie goes to the earlier.

        A bid ranks by its price with its surcharge, as if every bid yielded so far were hired.
        So `score` is also asked at other prices. It is asked less often if it has a true attribute
        `falls_with_price`, which promises that no higher price scores better.
        `admit` is asked of each bid as its turn comes, and may pass it over.
        """
        if not self.surcharges:
            return filter(admit, sorted(bids, key=score, reverse=True))
        return _surcharged(list(bids), score, admit, self.surcharges)


def _surcharged(
    bids: Sequence[Bid],
    score: Score,
    admit: Callable[[Bid], bool],
    surcharges: Surcharges,
) -> Iterator[Bid]:
    """A bid joins the queue anew with each change, and only its latest entry counts.

    Where a surcharge can only set a bid back, it is not charged until it leads without one.
    """

    def charge(place: int) -> None:
        bid = bids[place]
        latest[bid.owner] = -score(replace(bid, price=bid.price + extras[bid.owner])), place
        heapq.heappush(queue, latest[bid.owner])

    hired: list[str] = []
    extras = dict(surcharges(hired))
    is_lazy = getattr(score, "falls_with_price", False)
    ranks = [-score(bid) if is_lazy else -math.inf for bid in bids]
    uncharged = sorted(range(len(bids)), key=ranks.__getitem__)[::-1]
    queue: list[tuple[float, int]] = []
    latest: dict[str, tuple[float, int]] = {}
    while uncharged or latest:
        if uncharged and (not queue or (ranks[uncharged[-1]], uncharged[-1]) < queue[0]):
            charge(uncharged.pop())
            continue
        _, place = best = heapq.heappop(queue)
        bid = bids[place]
        if latest.get(bid.owner) is not best:
            continue
        del latest[bid.owner]
        if admit(bid):
            yield bid
            hired.append(bid.owner)
            changed = surcharges(hired)
            extras.update(changed)
            for _, place in filter(None, map(latest.get, changed)):
                charge(place)
