"""The rules of the forward market: the order of lots, what is told of each, and who gets it."""

import random
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from bidding.forward.events import Listed, Sale
from bidding.forward.settings import ForwardSettings
from bidding.forward.stage import Stage
from flowbid_core import seeds


def second_price(
    bids: Mapping[str, int], reserve: int, rng: random.Random
) -> tuple[str, int] | None:
    """Return the winner and its price: the next bid or the reserve. A tie is drawn by lot."""
    best, runner_up, *_ = sorted([*bids.values(), reserve, reserve], reverse=True)
    tied = [consumer for consumer, bid in bids.items() if bid == best]
    return (rng.choice(tied), runner_up) if tied else None


def first_price(
    bids: Mapping[str, int], reserve: int, rng: random.Random
) -> tuple[str, int] | None:
    """Return the same winner, and its own bid."""
    cleared = second_price(bids, reserve, rng)
    return (cleared[0], bids[cleared[0]]) if cleared else None


def features_of(listed: Listed) -> dict[str, dict[str, dict[str, float | str]]]:
    """Return all that each consumer is told of each owner. Label noise stays hidden."""

    def told(owner: str, distance: int) -> dict[str, float | str]:
        listing = listed.listings[owner]
        sizes = {"samples": float(listing.samples), "distance": float(distance)}
        mix = {f"label_{label}": share for label, share in enumerate(listing.label_mix)}
        return {"owner": owner, **sizes, **mix}

    return {
        consumer: {owner: told(owner, distance) for owner, distance in distances.items()}
        for consumer, distances in listed.distances.items()
    }


class ForwardAuction:
    """Each session: `open`, `sell` while there is a `lot`, then `pay` after each of its rounds.

    It keeps every consumer's money, so that a budget holds whatever a consumer sends. `held` has
    each consumer's owners in this session, with their prices.
    """

    REBUILT = ("_settings", "_owners")

    def __init__(self, settings: ForwardSettings, seed: int, owners: Sequence[str]) -> None:
        self._settings = settings
        self._seed = seed
        self._owners = owners
        self._money = dict.fromkeys(settings.consumers, 0)
        self._session = 0
        self._lots: list[str] = []
        self._rounds_delivered = Counter[str]()
        self.sales: list[Sale] = []
        self.held: dict[str, dict[str, int]] = {}

    @property
    def lot(self) -> str | None:
        """The owner that is up for sale, until all have been."""
        return self._lots[len(self.sales)] if len(self.sales) < len(self._lots) else None

    def open(self, stage: Stage, away: Collection[str] = ()) -> None:
        """Start a session, in which the owners are put up in a random order."""
        self._session = stage.session
        for consumer, left in self._money.items():
            self._money[consumer] = self._settings.allowance(consumer, stage, left)
        rng = seeds.stream(self._seed, "lots", stage.session)
        order = rng.sample(self._owners, len(self._owners))
        self._lots = [owner for owner in order if owner not in away]
        self._rounds_delivered.clear()
        self.sales = []
        self.held = {consumer: {} for consumer in self._money}

    def sell(self, bids: Mapping[str, int | None]) -> Sale:
        """Clear the lot. A bid over its consumer's money, or over the most allowed, is void."""
        owner = self._lots[len(self.sales)]
        standing = {
            consumer: bid
            for consumer, money in self._money.items()
            if (bid := bids.get(consumer)) is not None
            and 0 <= bid <= min(money, self._settings.max_bid)
        }
        rng = seeds.stream(self._seed, "tie", self._session, owner)
        clear = first_price if self._settings.pricing == "first" else second_price
        sale = Sale(owner, standing, winner=None, price=None)
        if cleared := clear(standing, self._settings.reserve, rng):
            winner, price = cleared
            self._money[winner] -= price
            self.held[winner][owner] = price
            sale = Sale(owner, standing, winner, price)
        self.sales.append(sale)
        return sale

    def last_paid(self, consumer: str) -> int | None:
        """Return the price of the lot before, if this consumer won it."""
        return self.sales[-1].price if self.sales and self.sales[-1].winner == consumer else None

    def pay(self, stage: Stage, consumer: str, delivered: Iterable[str]) -> dict[str, float]:
        """Return this round's instalments: a price buys the session, and is paid as it is earned.

        What will not be earned goes back. A sale is void if its first round is not delivered.
        """
        held, rounds = self.held[consumer], self._rounds_delivered
        payments = {}
        for owner in delivered:
            before = stage.earned(held[owner], rounds[owner])
            rounds[owner] += 1
            payments[owner] = float(stage.earned(held[owner], rounds[owner]) - before)
        for owner in list(held):
            if stage.closes_session or not rounds[owner]:
                price = held.pop(owner)
                self._money[consumer] += price - stage.earned(price, rounds[owner])
        return payments
