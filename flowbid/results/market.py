"""A market's part of a run's results."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from bidding.welfare import consumer_utility
from flowbid.results.rounds import Hiring, MarketEvents, Session
from flowbid_core.events import MarketEvent, ModelAggregated, PaymentsBooked

if TYPE_CHECKING:
    from flowbid.results.reducer import Results

Table = tuple[tuple[str, ...], Iterable[tuple[object, ...]]]
"""Columns and rows."""
Tables = dict[str, Table]
"""CSV files, by their names."""


class MarketResults:
    """The defaults suit a market with one model in a run, and no tables of its own.

    `session` is that of the round that is going on. `bidders` has consumers' labels.
    """

    def __init__(self, results: Results) -> None:
        self.results = results
        self.session: Session | None = None
        self.bidders: dict[str, str] = {}

    def add(self, event: MarketEvent) -> None:
        """Keep what outlasts its round. Each round holds its own events anyway."""

    def hiring(
        self, events: MarketEvents, booked: PaymentsBooked, model: ModelAggregated
    ) -> Hiring:
        """Sum up a consumer's round, as it ends."""
        return Hiring(accepted=len(model.delivered))

    def tables(self) -> Tables:
        """Return every table, even before the first round: a run refuses a folder that has one."""
        return {}

    def files(self) -> dict[str, str]:
        """Return the text of any other files for the run folder, by their names. As `tables`."""
        return {}

    def summary_of(self, consumer: str) -> dict[str, object]:
        """Return the market's figures for a consumer's entry in summary.json."""
        return {}

    def utility_of(self, consumer: str) -> float:
        results = self.results
        score = results.score_of(consumer)
        paid = sum(round.parts[consumer].paid for round in results.rounds)
        return consumer_utility(results.started.value, score.quality if score else 0.0, paid)

    def why_none_hired(self, consumer: str) -> str:
        return "it hired no owner"
