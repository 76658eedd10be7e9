"""The bidder plug-in, which is the same in Mininet, the simulator and a replay."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from bidding.bidders.features import Features
from flowbid_core.plugins import Context

if TYPE_CHECKING:  # the controller reads this module too, and has no use for numpy
    from bidding.bidders.history import History


@dataclass(frozen=True)
class Terms:
    """A consumer's lot: `budget` to spend over `requests` auctions, an episode.

    Revenue is `value` (the paper's ζ) times utility, and ROI is revenue over spending. A floor of
    zero is none. Bids are rounded down, and count from `reserve` up to `max_bid`. A winner pays
    the next bid, or under `first_price` its own.
    """

    budget: int
    requests: int
    value: float
    roi_floor: float
    reserve: int
    max_bid: int
    first_price: bool = False


@dataclass(frozen=True, slots=True)
class Request:
    """One auction. `requests_left` includes it, so it equals `terms.requests` as an episode opens.

    `estimate` is a given estimate of the utility, which only some replayed logs have.
    """

    features: Features
    estimate: float | None
    budget_left: int
    requests_left: int
    terms: Terms


@dataclass(frozen=True, slots=True)
class Observation:
    """How an auction ended. A loser learns nothing but that: its `price` is None."""

    request: Request
    bid: int
    price: int | None

    @property
    def won(self) -> bool:
        return self.price is not None


class Bidder(Protocol):
    """One instance serves one consumer for a whole run. Only `bid` is required."""

    def fit(self, history: History, terms: Terms, context: Context) -> None:
        """Learn from all auctions so far: before the first bid, and between sessions."""

    def bid(self, request: Request, context: Context) -> float:
        """Return a bid. It is capped at the budget left and `max_bid`, then rounded down."""

    def observe(self, observation: Observation, context: Context) -> None:
        """Hear how the auction ended. A win's utility comes later, in the next history."""
