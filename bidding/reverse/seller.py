"""An owner's side of the reverse market: it answers each call as its strategy says."""

import functools
from collections.abc import Iterator

from bidding.market import Offer, OwnerProfile, Seller
from bidding.reverse.messages import Answer, Bid, Call
from bidding.reverse.settings import STRATEGY, ReverseSettings
from bidding.reverse.strategy import Position, task_of
from flowbid_core import seeds
from flowbid_core.agents import Action, Received, Send
from flowbid_core.errors import RunError
from flowbid_core.messages import AUCTIONEER, Join, Message, Result
from flowbid_core.plugins import Context


class ReverseSeller(Seller):
    REBUILT = ("owner", "_effort", "_offer")

    def __init__(self, settings: ReverseSettings, owner: OwnerProfile) -> None:
        super().__init__(settings, owner)
        seed = seeds.derive(owner.seed, "strategy", owner.name)
        self._strategy = STRATEGY.create(owner.strategy or settings.strategy, seed)
        self._effort = functools.lru_cache(4)(owner.costs.effort)  # by epochs
        self._answered = 0  # the round of the last call
        self._offer: Offer | None = None
        self._last: Result | None = None
        self._last_quality: float | None = None

    def greeting(self) -> Message:
        return Join(0)

    def receive(self, received: Received) -> Iterator[Action]:
        call = received.message
        if not isinstance(call, Call) or call.round == self._answered:
            yield received.refused_by(self.owner.name)
            return
        context = Context(self.owner.seed, self.owner.name, call.round)
        bid = self._bid(call, context)
        self._answered = call.round
        task = call.requirements.task
        asks_loss = bool(call.rules.get("report_loss"))
        self._offer = (
            Offer(task_of(bid, task), bid.price, bid.attributes, asks_loss) if bid else None
        )
        mix = self.owner.listing.label_mix if bid and call.rules.get("report_labels") else ()
        yield from context.take_logged()
        yield Send(AUCTIONEER, Answer(call.round, bid, mix))

    def offer(self, round: int) -> Offer | None:
        return self._offer if round == self._answered else None

    def settle(self, result: Result, quality: float | None) -> None:
        self._last = result
        self._last_quality = quality

    def _bid(self, call: Call, context: Context) -> Bid | None:
        name, epochs = self.owner.name, call.requirements.task.epochs
        cost = self._effort(epochs).cost
        position = Position(
            owner=name,
            samples=self.owner.listing.samples,
            frequency_ghz=self.owner.costs.frequency_ghz,
            cost=cost,
            last=self._last,
            cost_per_epoch=self._effort(epochs + 1).cost - cost,
            quality=self._last_quality,
        )
        with context.seeded("bid"):
            bid = self._strategy.bid(call, position, context)
        if bid is not None and not (isinstance(bid, Bid) and bid.owner == name):
            raise RunError(
                f"{name}'s strategy {type(self._strategy).__name__} returned {bid!r}, "
                "not position.offer(price) or None"
            )
        return bid
