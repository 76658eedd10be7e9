"""The auctioneer of the forward market. A session's first round sells every owner in turn.

A loser is told nothing of a lot but that it lost: not the price, nor who won, nor if anyone did.
"""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence, Set

from bidding.auctioneer import AuctioneerAction, Closed, Connect, Missed
from bidding.forward.auction import ForwardAuction, features_of
from bidding.forward.settings import ForwardSettings, Stage
from flowbid_core.agents import Received, Send
from flowbid_core.events import Listed, PaymentsBooked, Sale, SessionSold
from flowbid_core.messages import (
    AUCTIONEER,
    Delivered,
    Hired,
    Join,
    Listing,
    Lot,
    Ready,
    Receipt,
    Result,
    Sealed,
    Task,
)
from flowbid_core.replies import PendingReplies


class ForwardAuctioneer:
    """`distances` has the links from each consumer to each owner."""

    REBUILT = ("_stages", "_owners", "_distances", "_features")

    _stage: Stage
    _task: Task

    def __init__(
        self,
        settings: ForwardSettings,
        stages: Sequence[Stage],
        seed: int,
        owners: Sequence[str],
        distances: dict[str, dict[str, int]],
    ) -> None:
        self._house = ForwardAuction(settings, seed, owners)
        self._stages = stages
        self._consumers = settings.consumers
        self._owners = owners
        self._distances = distances
        self.awaited = PendingReplies(Ready, 1, self._consumers)
        self._absent: Set[str] = frozenset()
        self._left: Set[str] = frozenset()
        self._listings: dict[str, Listing] = {}
        self._lots: list[str] = []
        self._bids: dict[str, int | None] = {}
        self._sales: list[Sale] = []
        self._held: dict[str, dict[str, int]] = {}  # each consumer's owners, and their prices
        self._hired: dict[str, dict[str, int]] = {}  # those of them that are here for this round
        self._delivered: dict[str, list[str]] = {}
        self._rounds_delivered = Counter[str]()  # of this session

    def enrol(self, greeting: Received) -> bool:
        sender, message = greeting.sender, greeting.message
        if isinstance(message, Listing) and sender not in self._consumers:
            self._listings.setdefault(sender, message)
            return True
        return isinstance(message, Join) and sender in self._consumers

    def open(self) -> Iterator[AuctioneerAction]:
        yield Listed({owner: self._listings[owner] for owner in self._owners}, self._distances)

    def receive(self, received: Received) -> Iterator[AuctioneerAction]:
        sender, message = received.sender, received.message
        stale = isinstance(message, Sealed) and message.lot != len(self._sales)
        if stale or message.round > len(self._stages) or not self.awaited.admit(received):
            yield received.refused_by(AUCTIONEER)
            return
        if isinstance(message, Sealed):
            self._bids[sender] = message.amount
        if isinstance(message, Delivered):
            self._delivered[sender] = [o for o in self._hired[sender] if o in message.owners]
        if not self.awaited.complete:
            return
        match message:
            case Ready():
                self._stage = self._stages[message.round - 1]
                self._task = message.task
                yield from self._open_session() if self._stage.opens_session else self._hand_over()
            case Sealed():
                self._sell(self._lots[message.lot])
                yield from self._put_up()
            case Delivered():
                yield from self._settle()
            case Receipt():
                yield self._close()

    def attend(self, absent: Set[str], left: Set[str]) -> Iterator[AuctioneerAction]:
        self._absent, self._left = absent, left
        if self.awaited.excuse(absent):
            yield self._close()

    @functools.cached_property
    def _features(self) -> dict[str, dict[str, dict[str, float | str]]]:
        return features_of(Listed(self._listings, self._distances))

    def _is_here(self, owner: str) -> bool:
        return owner not in self._absent and owner not in self._left

    def _open_session(self) -> Iterator[AuctioneerAction]:
        self._lots, self._sales = list(filter(self._is_here, self._house.open(self._stage))), []
        self._held = {consumer: {} for consumer in self._consumers}
        self._rounds_delivered.clear()
        yield from self._put_up()

    def _put_up(self) -> Iterator[AuctioneerAction]:
        stage, number = self._stage, len(self._sales)
        if number == len(self._lots):
            yield SessionSold(stage.round, stage.session, stage.warmup, tuple(self._sales))
            yield from self._hand_over()
            return
        self.awaited = PendingReplies(Sealed, stage.round, self._consumers)
        for consumer in self._consumers:
            features = self._features[consumer][self._lots[number]]
            yield Send(consumer, Lot(stage.round, number, features, self._last_paid(consumer)))

    def _sell(self, owner: str) -> None:
        self._sales.append(sale := self._house.sell(owner, self._bids))
        if sale.winner and sale.price is not None:
            self._held[sale.winner][owner] = sale.price

    def _hand_over(self) -> Iterator[AuctioneerAction]:
        round = self._stage.round
        self._hired = {
            consumer: {owner: price for owner, price in prices.items() if self._is_here(owner)}
            for consumer, prices in self._held.items()
        }
        self.awaited = PendingReplies(Delivered, round, self._consumers)
        yield Connect(round, self._task, self._hired)
        for consumer, prices in self._hired.items():
            samples = {owner: self._listings[owner].samples for owner in prices}
            yield Send(consumer, Hired(round, samples, self._last_paid(consumer)))

    def _settle(self) -> Iterator[AuctioneerAction]:
        """An owner's price buys the whole session, and is paid in parts, as it delivers."""
        round = self._stage.round
        paid: dict[str, float] = {}
        for consumer, prices in self._hired.items():
            payments = dict.fromkeys(prices, 0.0)
            payments |= {o: self._instalment(o, prices[o]) for o in self._delivered[consumer]}
            paid |= payments
            self._refund(consumer)
            yield PaymentsBooked(round, consumer, payments)
        delivered = {owner for owners in self._delivered.values() for owner in owners}
        told = [owner for owner in self._owners if owner in paid or self._is_here(owner)]
        self.awaited = PendingReplies(Receipt, round, told)
        self.awaited.excuse(self._absent)
        for owner in told:
            result = Result(round, owner in paid, owner in delivered, paid.get(owner, 0.0))
            yield Send(owner, result)
        yield Missed(paid.keys() - delivered)
        if self.awaited.complete:
            yield self._close()

    def _instalment(self, owner: str, price: int) -> float:
        before = self._stage.earned(price, self._rounds_delivered[owner])
        self._rounds_delivered[owner] += 1
        return float(self._stage.earned(price, self._rounds_delivered[owner]) - before)

    def _refund(self, consumer: str) -> None:
        """Give back what will not be earned. A sale is void if its first round is not delivered."""
        held = self._held[consumer]
        for owner in list(held):
            delivered = self._rounds_delivered[owner]
            if self._stage.closes_session or not delivered:
                price = held.pop(owner)
                self._house.refund(consumer, price - self._stage.earned(price, delivered))

    def _close(self) -> Closed:
        self.awaited = PendingReplies(Ready, self._stage.round + 1, self._consumers)
        return Closed(self._stage.round, self._delivered)

    def _last_paid(self, consumer: str) -> int | None:
        return self._sales[-1].price if self._sales and self._sales[-1].winner == consumer else None
