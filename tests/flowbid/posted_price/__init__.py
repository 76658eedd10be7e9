"""A toy market that flowbid does not know: a price is posted, and those who take it take turns."""

from typing import Literal

from bidding.costs import CostSettings
from bidding.market import Closed, Connect, MarketSettings, Offer, Seller
from flowbid.markets import MarketKind
from flowbid_core.agents import Send
from flowbid_core.events import MarketEvent, PaymentsBooked
from flowbid_core.messages import AUCTIONEER, Listing, Message, Receipt, Result, Task
from flowbid_core.replies import PendingReplies


class Settings(MarketSettings):
    kind: Literal["posted"] = "posted"
    price: float = 100.0
    places: int = 2
    value: float = 1000.0
    costs: CostSettings = CostSettings()


class Wanted(Message, frozen=True):
    task: Task


class Posted(Message, frozen=True):
    price: float


class Reply(Message, frozen=True):
    takes: bool


class Chosen(Message, frozen=True):
    samples: dict[str, int]


class Done(Message, frozen=True):
    delivered: tuple[str, ...]


class PriceTaken(MarketEvent, frozen=True):
    round: int
    takers: tuple[str, ...]


class PriceTaker(Seller):
    def receive(self, received):
        posted, owner = received.message, self.owner
        takes = posted.price >= owner.costs.effort(owner.task.epochs).cost
        self._price = posted.price if takes else None
        yield Send(AUCTIONEER, Reply(posted.round, takes))

    def offer(self, round):
        return Offer(self.owner.task, self._price) if self._price else None


class Auctioneer:
    REBUILT = ("_settings", "_owners")

    def __init__(self, settings, setup):
        self._settings = settings
        self._owners = setup.owners
        self._samples = {}
        self._takes = {}
        self._turns = dict.fromkeys(setup.owners, 0)
        self.awaited = PendingReplies(Wanted, 1, ["c1"])

    def enrol(self, greeting):
        if isinstance(greeting.message, Listing):
            self._samples[greeting.sender] = greeting.message.samples
        return True

    def open(self):
        return ()

    def attend(self, absent, left):
        return ()

    def receive(self, received):
        assert self.awaited.admit(received)
        round = received.message.round
        match received.message:
            case Wanted(_, task):
                self._task = task
                self.awaited = PendingReplies(Reply, round, self._owners)
                yield from (Send(o, Posted(round, self._settings.price)) for o in self._owners)
            case Reply(_, takes):
                self._takes[received.sender] = takes
                if self.awaited.complete:
                    yield from self._hire(round)
            case Done(_, delivered):
                self._paid = dict.fromkeys(delivered, self._settings.price)
                self.awaited = PendingReplies(Receipt, round, self._owners)
                yield PaymentsBooked(round, "c1", self._paid)
                for owner in self._owners:
                    won = owner in self._paid
                    yield Send(owner, Result(round, won, won, self._paid.get(owner, 0.0)))
            case Receipt() if self.awaited.complete:
                self.awaited = PendingReplies(Wanted, round + 1, ["c1"])
                yield Closed(round, {"c1": list(self._paid)})

    def _hire(self, round):
        takers = tuple(owner for owner in self._owners if self._takes[owner])
        hired = sorted(takers, key=self._turns.get)[: self._settings.places]
        for owner in hired:
            self._turns[owner] += 1
        self.awaited = PendingReplies(Done, round, ["c1"])
        yield PriceTaken(round, takers)
        yield Connect(round, self._task, {"c1": hired})
        yield Send("c1", Chosen(round, {owner: self._samples[owner] for owner in hired}))


KIND = MarketKind(
    settings=Settings,
    auctioneer=Auctioneer,
    seller=PriceTaker,
    consumer="posted_price.consumer:Consumer",
    results="posted_price.views:Results",
    terminal="posted_price.views:Terminal",
    report="posted_price.views:Report",
)
