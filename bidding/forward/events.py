"""The forward market's lines in `events.jsonl`."""

from msgspec import Struct

from flowbid_core.events import MarketEvent
from flowbid_core.messages import Listing


class Listed(MarketEvent, frozen=True):
    """What owners declared, and the links from each consumer to each of them."""

    listings: dict[str, Listing]
    distances: dict[str, dict[str, int]]


class Sale(Struct, frozen=True):
    """One lot. `bids` has only the consumers that made one."""

    owner: str
    bids: dict[str, int]
    winner: str | None
    price: int | None


class SessionSold(MarketEvent, frozen=True):
    round: int
    session: int
    warmup: bool
    sales: tuple[Sale, ...]


class UtilitiesMeasured(MarketEvent, frozen=True):
    round: int
    consumer: str
    utilities: dict[str, float]


class BidderFaulted(MarketEvent, frozen=True):
    round: int
    consumer: str
    bidder: str
    fault: str
    times: int
