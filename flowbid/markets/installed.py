"""The markets that there are, by their `market.kind`."""

import importlib.metadata
from typing import TYPE_CHECKING

from bidding.forward.auctioneer import ForwardAuctioneer
from bidding.forward.settings import ForwardSettings
from bidding.reverse.auctioneer import ReverseAuctioneer
from bidding.reverse.seller import ReverseSeller
from bidding.reverse.settings import ReverseSettings
from flowbid.markets import MarketKind
from flowbid_core import wire
from flowbid_core.events import Event

DEFAULT = "reverse"
KINDS: dict[str, MarketKind] = {
    "reverse": MarketKind(
        settings=ReverseSettings,
        auctioneer=ReverseAuctioneer,
        consumer="fl_nodes.agents.reverse_consumer:ReverseConsumer",
        seller=ReverseSeller,
        results="flowbid.results.reverse:ReverseResults",
        terminal="flowbid.terminal.reverse:ReverseTerminal",
        report="flowbid.report.reverse:ReverseReport",
    ),
    "forward": MarketKind(
        settings=ForwardSettings,
        auctioneer=ForwardAuctioneer,
        consumer="fl_nodes.agents.forward_consumer:ForwardConsumer",
        results="flowbid.results.forward:ForwardResults",
        terminal="flowbid.terminal.forward:ForwardTerminal",
        report="flowbid.report.forward:ForwardReport",
    ),
}
for _point in importlib.metadata.entry_points(group="flowbid.markets"):
    KINDS[_point.name] = _point.load()

if TYPE_CHECKING:
    AnyEvent = Event
else:
    AnyEvent = wire.with_subclasses(Event)  # those of every market, now that all are imported
