"""The auctioneer of the forward market. A session's first round sells every owner in turn.

A loser is told nothing of a lot but that it lost: not the price, nor who won, nor if anyone did.
"""

import functools
from collections.abc import Iterator, Set

from bidding.forward.auction import ForwardAuction, features_of
from bidding.forward.events import Listed, SessionSold
from bidding.forward.messages import Delivered, Hired, Lot, Ready, Sealed
from bidding.forward.settings import ForwardSettings
from bidding.forward.stage import Stage
from bidding.market import AuctioneerAction, AuctionSetup, Closed, Connect, Missed
from flowbid_core.agents import Received, Send
from flowbid_core.events import PaymentsBooked
from flowbid_core.messages import AUCTIONEER, Join, Listing, Receipt, Result, Task
from flowbid_core.replies import PendingReplies


class ForwardAuctioneer:
    """Carries a ForwardAuction's lots, bids and payments as messages."""

    REBUILT = ("_stages", "_owners", "_distances", "_features")

    _stage: Stage
    _task: Task

    def __init__(self, settings: ForwardSettings, setup: AuctionSetup) -> None:
        self._auction = ForwardAuction(settings, setup.seed, setup.owners)
        self._stages = settings.stages(setup.training_rounds)
        self._consumers = settings.consumers
        self._owners = setup.owners
        self._distances = {consumer: setup.distances(consumer) for consumer in self._consumers}
        self.awaited = PendingReplies(Ready, 1, self._consumers)
        self._absent: Set[str] = frozenset()
        self._away: Set[str] = frozenset()  # also those that have left
        self._listings: dict[str, Listing] = {}
        self._bids: dict[str, int | None] = {}
        self._hired: dict[str, list[str]] = {}  # each consumer's owners that are here this round
        self._delivered: dict[str, list[str]] = {}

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
        stale = isinstance(message, Sealed) and message.lot != len(self._auction.sales)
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
                if self._stage.opens_session:
                    self._auction.open(self._stage, self._away)
                    yield from self._put_up()
                else:
                    yield from self._connect()
            case Sealed():
                self._auction.sell(self._bids)
                yield from self._put_up()
            case Delivered():
                yield from self._settle()
            case Receipt():
                yield self._close()

    def attend(self, absent: Set[str], left: Set[str]) -> Iterator[AuctioneerAction]:
        self._absent = absent
        self._away = {*absent, *left}
        if self.awaited.excuse(absent):
            yield self._close()

    @functools.cached_property
    def _features(self) -> dict[str, dict[str, dict[str, float | str]]]:
        return features_of(Listed(self._listings, self._distances))

    def _put_up(self) -> Iterator[AuctioneerAction]:
        stage, auction = self._stage, self._auction
        if not auction.lot:
            yield SessionSold(stage.round, stage.session, stage.warmup, tuple(auction.sales))
            yield from self._connect()
            return
        self.awaited = PendingReplies(Sealed, stage.round, self._consumers)
        for consumer in self._consumers:
            features = self._features[consumer][auction.lot]
            lot = Lot(stage.round, len(auction.sales), features, auction.last_paid(consumer))
            yield Send(consumer, lot)

    def _connect(self) -> Iterator[AuctioneerAction]:
        round = self._stage.round
        self._hired = {
            consumer: [owner for owner in held if owner not in self._away]
            for consumer, held in self._auction.held.items()
        }
        self.awaited = PendingReplies(Delivered, round, self._consumers)
        yield Connect(round, self._task, self._hired)
        for consumer, owners in self._hired.items():
            samples = {owner: self._listings[owner].samples for owner in owners}
            yield Send(consumer, Hired(round, samples, self._auction.last_paid(consumer)))

    def _settle(self) -> Iterator[AuctioneerAction]:
        round = self._stage.round
        paid: dict[str, float] = {}
        for consumer, owners in self._hired.items():
            payments = dict.fromkeys(owners, 0.0)
            payments |= self._auction.pay(self._stage, consumer, self._delivered[consumer])
            paid |= payments
            yield PaymentsBooked(round, consumer, payments)
        delivered = {owner for owners in self._delivered.values() for owner in owners}
        told = [owner for owner in self._owners if owner in paid or owner not in self._away]
        self.awaited = PendingReplies(Receipt, round, told)
        self.awaited.excuse(self._absent)
        for owner in told:
            result = Result(round, owner in paid, owner in delivered, paid.get(owner, 0.0))
            yield Send(owner, result)
        yield Missed(paid.keys() - delivered)
        if self.awaited.complete:
            yield self._close()

    def _close(self) -> Closed:
        self.awaited = PendingReplies(Ready, self._stage.round + 1, self._consumers)
        return Closed(self._stage.round, self._delivered)
