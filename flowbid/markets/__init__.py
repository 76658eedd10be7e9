"""The parts of a market. No code outside them asks which market a run has.

Another package adds a market by an entry point in the group `flowbid.markets`, which names a
MarketKind.
"""

import pkgutil
from dataclasses import dataclass
from typing import Any, Literal

from bidding.market import Auctioneer, MarketSettings, Seller


@dataclass(frozen=True)
class MarketKind:
    """The parts that are given as `module:Class` are imported on first use.

    So a report loads no torch, and a host no report. The defaults suit one consumer with one model.
    """

    settings: type[MarketSettings]
    auctioneer: type[Auctioneer]
    consumer: str
    seller: type[Seller] = Seller
    results: str = "flowbid.results.market:MarketResults"
    terminal: str = "flowbid.terminal.market:MarketTerminal"
    report: str = "flowbid.report.market:MarketReport"

    def load(self, part: Literal["consumer", "results", "terminal", "report"]) -> Any:
        return pkgutil.resolve_name(getattr(self, part))
