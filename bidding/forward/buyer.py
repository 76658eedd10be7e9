"""A consumer's side of the forward market: its money, its bidder and its censored history."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from bidding.bidders.bidder import Bidder, Observation, Request
from bidding.bidders.features import Features
from bidding.bidders.history import History, Records
from bidding.forward import protocol
from bidding.forward.events import BidderFaulted
from bidding.forward.guard import BidderGuard
from bidding.forward.settings import ForwardSettings
from bidding.forward.stage import Stage
from flowbid_core.events import Logged
from flowbid_core.plugins import Context


class Buyer:
    """Each session: `open`, `fit`, then `bid` and `hear` for each lot, `learn`, and
    `end_round` after each of its rounds.
    """

    REBUILT = ("_settings",)

    _stage: Stage
    _context: Context
    _placed: tuple[Request, int | None]

    def __init__(
        self, name: str, settings: ForwardSettings, bidder: Bidder, seed: int, owners: int
    ) -> None:
        self._name = name
        self._settings = settings
        self._seed = seed
        self._owners = owners
        self._terms = settings.terms_of(name, owners)
        self._faults: list[str] = []
        self._guard = BidderGuard(bidder, settings.bid_timeout, self._faults.append)
        self._records = Records()
        self._rounds_delivered = Counter[str]()
        self._budget_left = 0
        self._requests_left = 0
        self._warmup_ceiling = 0
        self._opened_at = 0  # where the session's records begin

    @property
    def history(self) -> History:
        return History.of(self._records)

    @property
    def lots_seen(self) -> int:
        """How many owners have been put up in this session."""
        return len(self._records) - self._opened_at

    def open(self, stage: Stage) -> None:
        settings = self._settings
        self._stage = stage
        self._context = Context(self._seed, self._name, stage.round)
        self._rounds_delivered.clear()
        self._opened_at = len(self._records)
        self._budget_left = settings.allowance(self._name, stage, self._budget_left)
        self._requests_left = self._owners * settings.sessions_left(stage)
        fair_price = self._budget_left * len(settings.bidders) / self._owners
        self._warmup_ceiling = max(math.ceil(protocol.WARMUP_SPREAD * fair_price), settings.reserve)

    def fit(self) -> None:
        if not self._stage.warmup:
            with self._context.seeded("fit"):
                self._guard.fit(self.history, self._terms, self._context)

    def request(self, features: Features) -> Request:
        return Request(features, None, self._budget_left, self._requests_left, self._terms)

    def bid(self, features: Features) -> int | None:
        request = self.request(dict(features))  # the history keeps its own, whatever a bidder does
        bid: int | None
        if self._stage.warmup:
            drawn = self._context.rng.randint(0, min(self._warmup_ceiling, self._terms.max_bid))
            bid = min(drawn, self._budget_left)
        else:
            with self._context.seeded("bid", self.lots_seen):
                bid = self._guard.bid(request, self._context)
        self._placed = request, bid
        self._records.add(features, bid or 0)
        return bid

    def hear(self, price: int | None) -> Observation:
        """Take in what was paid for the last lot, or None if it was lost."""
        request, bid = self._placed
        self._budget_left -= price or 0
        self._requests_left -= 1
        self._records[-1] = self._records[-1]._replace(price=price)
        observation = Observation(request, bid or 0, price)
        if not self._stage.warmup:
            with self._context.seeded("observe", self.lots_seen):
                self._guard.observe(observation, self._context)
        return observation

    def learn(self, utilities: Mapping[str, float]) -> None:
        """Complete the session's records with the measured utility of each owner won.

        One that has none never delivered. That sale is void, and is taken out of the history.
        """
        session = self._records[self._opened_at :]
        del self._records[self._opened_at :]
        for record in session:
            owner = str(record.features["owner"])
            if record.price is None:
                self._records.append(record)
            elif owner in utilities:
                self._records.append(record._replace(utility=utilities[owner]))
            else:
                self._budget_left += record.price

    def end_round(self, stage: Stage, delivered: Iterable[str]) -> None:
        """As the session closes, take back what its owners have not earned."""
        for owner in delivered:
            self._rounds_delivered[owner] += 1
        if not stage.closes_session:
            return
        for record in self._records[self._opened_at :]:
            if record.price is not None:
                rounds = self._rounds_delivered[str(record.features["owner"])]
                self._budget_left += record.price - self._stage.earned(record.price, rounds)

    def take_events(self) -> Iterator[Logged | BidderFaulted]:
        yield from self._context.take_logged()
        label = self._settings.label_of(self._name)
        for fault, count in Counter(self._faults).items():
            yield BidderFaulted(self._stage.round, self._name, label, fault, count)
        self._faults.clear()
