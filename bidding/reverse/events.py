"""The reverse market's lines in `events.jsonl`."""

from bidding.reverse.messages import Bid, Outcome
from flowbid_core.events import MarketEvent


class AuctionCleared(MarketEvent, frozen=True):
    round: int
    consumer: str
    required_samples: int
    bids: tuple[Bid, ...]
    scores: dict[str, float]
    winners: tuple[str, ...]


class ModelsJudged(MarketEvent, frozen=True):
    round: int
    consumer: str
    threshold: float | None
    outcomes: tuple[Outcome, ...]


class RoundsSet(MarketEvent, frozen=True):
    """A refit of Eq. 20 while the target is unmet. `rounds` is None if it is unreachable."""

    round: int
    consumer: str
    target: float
    rounds: int | None
    ceiling: float
    given_up: bool
