"""The messages of the forward market's auction, in the order in which they are sent."""

from flowbid_core.messages import Message, Task


class Ready(Message, frozen=True):
    """Consumer to auctioneer, as each round begins."""

    task: Task


class Lot(Message, frozen=True):
    """Auctioneer to consumer. `paid` is the price of the lot before, if this consumer won it."""

    number: int
    features: dict[str, float | str]
    paid: int | None


class Sealed(Message, frozen=True):
    """Consumer to auctioneer: a bid, or None for no bid."""

    lot: int
    amount: int | None


class Hired(Message, frozen=True):
    """Auctioneer to consumer, once the overlay is up: its owners' samples. `paid` is as in Lot."""

    samples: dict[str, int]
    paid: int | None


class Delivered(Message, frozen=True):
    """Consumer to auctioneer, after aggregating: the owners whose updates arrived."""

    owners: tuple[str, ...]
