"""The rules of the forward market: the order of lots, what is told of each, and who gets it."""

import random
from collections.abc import Mapping, Sequence

from bidding.forward.settings import ForwardSettings, Stage
from flowbid_core import seeds
from flowbid_core.events import Listed, Sale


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
    """Keeps every consumer's purse, so that a budget holds whatever a consumer sends."""

    REBUILT = ("_settings", "_owners")

    def __init__(self, settings: ForwardSettings, seed: int, owners: Sequence[str]) -> None:
        self._settings = settings
        self._seed = seed
        self._owners = owners
        self._purses = dict.fromkeys(settings.consumers, 0)
        self._session = 0

    def open(self, stage: Stage) -> list[str]:
        """Start a session, and return the owners in the order in which they are put up."""
        self._session = stage.session
        for consumer, left in self._purses.items():
            self._purses[consumer] = self._settings.allowance(consumer, stage, left)
        rng = seeds.stream(self._seed, "lots", stage.session)
        return rng.sample(self._owners, len(self._owners))

    def sell(self, owner: str, bids: Mapping[str, int | None]) -> Sale:
        """Clear one lot. A bid over its purse, or over the most allowed, is void."""
        standing = {
            consumer: bid
            for consumer, purse in self._purses.items()
            if (bid := bids.get(consumer)) is not None
            and 0 <= bid <= min(purse, self._settings.max_bid)
        }
        rng = seeds.stream(self._seed, "tie", self._session, owner)
        clear = first_price if self._settings.pricing == "first" else second_price
        cleared = clear(standing, self._settings.reserve, rng)
        if not cleared:
            return Sale(owner, standing, None, None)
        winner, price = cleared
        self._purses[winner] -= price
        return Sale(owner, standing, winner, price)

    def refund(self, consumer: str, price: int) -> None:
        self._purses[consumer] += price
