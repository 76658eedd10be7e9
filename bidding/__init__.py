"""Economics, with no I/O: both markets' auctioneers, mechanisms, costs, strategies and bidders.

The names here are all that a plug-in needs, but for `bidding.bidders.history.History`.
"""

from bidding.bidders.bidder import Bidder, Observation, Request, Terms
from bidding.reverse.auction import Auction, Payment, hire_until
from bidding.reverse.critical import Merit
from bidding.reverse.mechanism import Clearing, Mechanism
from bidding.reverse.messages import Bid, Call, Outcome, Requirements
from bidding.reverse.outlook import Outlook
from bidding.reverse.score_auction import ScoreAuction
from bidding.reverse.signals import Signals
from bidding.reverse.strategies import AdaptiveMargin
from bidding.reverse.strategy import Position, Strategy
from bidding.reverse.tender import Tender
from flowbid_core.errors import InputError
from flowbid_core.messages import Result
from flowbid_core.plugins import Context

__all__ = [
    "AdaptiveMargin",
    "Auction",
    "Bid",
    "Bidder",
    "Call",
    "Clearing",
    "Context",
    "InputError",
    "Mechanism",
    "Merit",
    "Observation",
    "Outcome",
    "Outlook",
    "Payment",
    "Position",
    "Request",
    "Requirements",
    "Result",
    "ScoreAuction",
    "Signals",
    "Strategy",
    "Tender",
    "Terms",
    "hire_until",
]
