"""A reverse market in the terminal."""

from collections.abc import Iterator, Sequence

from rich.table import Table

from bidding.reverse.events import AuctionCleared, RoundsSet
from flowbid.results import ConsumerRound, Round
from flowbid.results.reverse import AuctionRow, bid_rows
from flowbid.terminal.market import MarketTerminal
from flowbid.terminal.tables import figure, table
from flowbid_core.events import MarketEvent

_NAMES_SHOWN = 10
_RESULTS = {None: "lost", True: "won, accepted", False: "won, rejected"}


class ReverseTerminal(MarketTerminal):
    def on_event(self, event: MarketEvent) -> Iterator[str]:
        if isinstance(event, AuctionCleared):
            counts = f"{len(event.bids)} bids, {len(event.winners)} winners"
            yield f"\nRound {event.round} of {self._rounds_expected()}"
            yield f"  auction   {counts}  {_first_of(event.winners, ' ')}".rstrip()

    def on_round(self, round: Round) -> Iterator[str]:
        (part,) = round.parts.values()
        held = part.hiring.samples or 0
        required = part.events.get(AuctionCleared).required_samples
        if part.booked.budget_spent:
            yield "  budget    what is left hires nobody, so the run ends"
        elif held < required and not part.has_slots:
            yield f"  short     the winners held {held:,} of {required:,} samples"
        if caught := [f"{owner} ({lie})" for owner, lie in part.hiring.caught.items()]:
            yield f"  caught    {_first_of(caught, ', ')}"
        if late := list(part.hiring.late):
            yield f"  late      {_first_of(late, ' ')}"
        if part.hiring.staleness:
            yield f"  stale     by {part.hiring.staleness:.1f} versions on average"
        yield from super().on_round(round)
        yield from (f"  target    {news}" for news in self._of_target(part))

    def auction(self) -> Table:
        """Winners in the mechanism's order, then the rest by score."""
        part = self.results.parts[-1]
        cleared = part.events.get(AuctionCleared)
        rank = {owner: place for place, owner in enumerate(cleared.winners)}
        bids = sorted(
            bid_rows(self.results, part),
            key=lambda b: (rank.get(b.owner, len(rank)), -(b.score or 0)),
        )
        rows = (
            (
                bid.owner,
                bid.samples,
                f"{bid.price:,.1f}",
                figure(bid.score, ",.1f"),
                figure(bid.quality, ".1%"),
                _result(bid),
                f"{bid.payment:,.1f}",
            )
            for bid in bids
        )
        title = f"Round {cleared.round}: {part.consumer} needs {cleared.required_samples:,} samples"
        if part.hiring.threshold is not None:
            title += f", and accepts a quality of {part.hiring.threshold:.1%}"
        return table(title, "owner|samples|price|score|quality|result|paid", rows, "owner|result")

    def _rounds_expected(self) -> int:
        limit = self.results.started.rounds
        expected = self.results.parts[-1].hiring.expected_rounds if self.results.rounds else None
        return min(expected or limit, limit)

    def _of_target(self, part: ConsumerRound) -> Iterator[str]:
        started, fit = self.results.started, part.events.find(RoundsSet)
        what = "" if started.metric.is_accuracy else "quality "
        if fit and fit.rounds:
            late = f", past the limit of {started.rounds}" if fit.rounds > started.rounds else ""
            yield f"{what}{fit.target:.1%} expected in round {fit.rounds}{late}"
        elif fit:
            levels = f"quality levels off near {fit.ceiling:.1%}"
            ending = "; giving up" if fit.given_up else ""
            yield f"{what}{fit.target:.1%} looks unreachable: {levels}{ending}"
        assert part.model.score
        quality = f"with a quality of {part.model.score.quality:.1%}"
        if part.model.target_reached:
            yield f"reached, {quality}"
        elif started.target_quality and self.results.complete:
            yield f"not reached, {quality}"


def _first_of(names: Sequence[str], between: str) -> str:
    shown = between.join(names[:_NAMES_SHOWN])
    return f"{shown} ..." if len(names) > _NAMES_SHOWN else shown


def _result(bid: AuctionRow) -> str:
    if bid.won and not bid.settled_in:
        return "won, at work"
    if bid.late:
        return "won, late"
    if bid.won and not bid.delivered:
        return "won, dropped"
    return f"won, caught ({bid.caught})" if bid.caught else _RESULTS[bid.accepted]
