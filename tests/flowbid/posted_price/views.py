"""The toy market's own table, line in the terminal and part of the report."""

from flowbid.report.document import Table
from flowbid.report.market import MarketReport
from flowbid.results.market import MarketResults
from flowbid.terminal.market import MarketTerminal
from posted_price import PriceTaken


def takers(results):
    return [(r.number, " ".join(r.events.get(PriceTaken).takers)) for r in results.rounds]


class Results(MarketResults):
    def tables(self):
        return {"takers.csv": (("round", "takers"), takers(self.results))}


class Terminal(MarketTerminal):
    def on_event(self, event):
        yield f"{len(event.takers)} owners take the price"


class Report(MarketReport):
    def auctions(self):
        columns = [("Round", ""), ("Takers", "")]
        yield Table("takers", "Who took the price", "", columns, takers(self.subject.results))
