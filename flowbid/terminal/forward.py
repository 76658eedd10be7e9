"""A forward market in the terminal."""

from collections.abc import Iterator

from rich.table import Table

from bidding.forward.events import BidderFaulted, SessionSold
from flowbid.results import Results, Round
from flowbid.results.forward import ForwardResults, auctions, utilities_of
from flowbid.results.metrics import spelled
from flowbid.terminal import views
from flowbid.terminal.market import MarketTerminal
from flowbid.terminal.tables import figure, table
from flowbid_core.events import MarketEvent, OverlayInstalled
from flowbid_core.units import format_bytes


class ForwardTerminal(MarketTerminal):
    def __init__(self, results: Results) -> None:
        super().__init__(results)
        assert isinstance(results.market, ForwardResults)
        self._market = results.market

    def on_event(self, event: MarketEvent) -> Iterator[str]:
        if isinstance(event, BidderFaulted):
            often = f" ({event.times} times)" if event.times > 1 else ""
            yield f"  fault     {event.consumer}'s bidder {event.bidder} {event.fault}{often}"

    def on_overlay(self, installed: OverlayInstalled) -> Iterator[str]:
        return iter(())  # one line for each consumer in each round would be too many

    def on_round(self, round: Round) -> Iterator[str]:
        terms, parts = self._market.terms, round.parts.values()
        links = views.link_bytes(parts)
        if sold := round.events.find(SessionSold):
            prices = [sale.price for sale in sold.sales if sale.price is not None]
            sales = f"{len(prices)} of {len(sold.sales)} owners sold for {sum(prices):,}"
            if sold.warmup:
                yield f"Warm-up {sold.session} of {terms.warmup_sessions}: {sales}; {links}"
                return
            yield f"\nSession {sold.session - terms.warmup_sessions} of {terms.sessions}: {sales}"
        metric = self.results.started.metric
        scores = (self.results.metric_of(part.model.score) for part in parts)
        values = sorted(value for value in scores if value is not None)
        ends = (values[0], values[-1]) if values else (None,)
        span = " to ".join(spelled(metric, end) for end in ends)
        yield f"  round {round.number}: {metric.name} {span}; {links}"

    def totals(self) -> list[Table]:
        source = "measured" if self.results.measured else "predicted"
        metric = self.results.started.metric
        rows = (
            (
                f"{row.consumer} {row.bidder}",
                f"{row.revenue:,.0f}",
                row.spent,
                figure(row.roi, ".2f"),
                f"{row.utility:.1f}",
                f"{row.samples:,}",
                figure(row.price_per_1000_samples, ".1f"),
                spelled(metric, row.metric),
                format_bytes(
                    row.predicted_link_bytes if row.link_bytes is None else row.link_bytes
                ),
            )
            for row in sorted(self._market.consumer_rows(), key=lambda row: -row.revenue)
        )
        columns = ["bidder", "revenue", "spent", "ROI", "utility", "samples", "per\n1,000"]
        columns += [metric.name, f"link bytes\n{source}"]
        return [table("After the warm-up", columns, rows, "bidder")]

    def auction(self) -> Table:
        round, sold = auctions(self.results.rounds)[-1]
        utilities: dict[str, float] = {}
        for part in round.parts.values():
            utilities |= utilities_of(part)
        rows = (
            (
                sale.owner,
                sale.winner,
                sale.bids[sale.winner] if sale.winner else None,
                sale.price,
                figure(utilities.get(sale.owner), ".3f"),
            )
            for sale in sold.sales
        )
        title = f"Session {sold.session}{' (warm-up)' if sold.warmup else ''}, in the order of sale"
        return table(title, "owner|winner|bid|price|utility", rows, "owner|winner")
