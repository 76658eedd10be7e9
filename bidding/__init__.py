"""Economics, with no I/O: the auctioneer, mechanisms, reward rules, costs and owner strategies.

Equation numbers are those of Seo, Niyato and Elmroth, "Auction-based Federated Learning using
Software-defined Networking for resource efficiency". The names here are all that a plug-in needs.
"""

from bidding.margin import AdaptiveMargin
from bidding.mechanism import Clearing, Mechanism
from bidding.score_auction import ScoreAuction, hire_until
from bidding.strategy import Position, Strategy
from flowbid_core.messages import Bid, Call, Outcome, Requirements, Result
from flowbid_core.plugins import Context

__all__ = [
    "AdaptiveMargin",
    "Bid",
    "Call",
    "Clearing",
    "Context",
    "Mechanism",
    "Outcome",
    "Position",
    "Requirements",
    "Result",
    "ScoreAuction",
    "Strategy",
    "hire_until",
]
