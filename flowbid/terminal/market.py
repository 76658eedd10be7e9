"""What a market shows in the terminal."""

from collections.abc import Iterator

from rich.console import Group
from rich.table import Table

from flowbid.results import ConsumerRound, Results, Round
from flowbid.results.metrics import spelled
from flowbid.terminal import views
from flowbid.terminal.tables import table
from flowbid_core.events import MarketEvent, OverlayInstalled

_CAUSES = {
    "auction": "overlay",
    "rejection": "regrouped",
    "dropout": "regrouped",
    "load": "rerouted",
    "failure": "rerouted",
}


class MarketTerminal:
    """The defaults suit a market with one consumer. The `on_` methods yield lines."""

    def __init__(self, results: Results) -> None:
        self.results = results

    def on_event(self, event: MarketEvent) -> Iterator[str]:
        return iter(())

    def on_overlay(self, installed: OverlayInstalled) -> Iterator[str]:
        if installed.cause == "slot":  # the round's end sums these up
            return
        seconds, step = installed.setup_seconds, _CAUSES[installed.cause]
        took = "" if seconds is None else f", in {seconds * 1000:.0f} ms"
        yield f"  {step:9} {installed.added} rules added and {installed.removed} removed{took}"

    def on_round(self, round: Round) -> Iterator[str]:
        for part in round.parts.values():
            if slots := [install for install in part.installs if install.cause == "slot"]:
                added, removed = sum(i.added for i in slots), sum(i.removed for i in slots)
                yield f"  slots     {added} rules added and {removed} removed"
            yield from _training(part, self.results)

    def totals(self) -> list[Table]:
        return [views.totals(self.results), views.targets(self.results)]

    def auction(self) -> Table:
        """Return the last auction."""
        last = self.results.rounds[-1]
        rows = (
            (owner, consumer, f"{paid:,.1f}")
            for consumer, part in last.parts.items()
            for owner, paid in part.booked.payments.items()
        )
        return table(f"Round {last.number}", "owner|hired by|paid", rows, "owner|hired by")

    def closing(self) -> Group:
        """Return the whole run, once it has a round after any warm-up."""
        tables = self.totals()
        by_group = views.groups(self.results)
        if len(by_group.rows) > 1:
            tables.append(by_group)
        first, *others = (shown for shown in tables if shown.rows)
        return Group(first, *(part for shown in others for part in ("", shown)))


def terminal_of(results: Results) -> MarketTerminal:
    terminal: MarketTerminal = results.kind.load("terminal")(results)
    return terminal


def _training(part: ConsumerRound, results: Results) -> Iterator[str]:
    metric = results.started.metric
    yield (
        f"  training  {part.accepted} models accepted for {part.paid:,.1f}; "
        f"{metric.name} {spelled(metric, results.metric_of(part.model.score))}"
    )
    yield f"  links     {views.link_bytes([part])}"
    source = views.timing([part], "measured" if part.measured else "predicted")
    yield f"  transfers {part.transfer_seconds:.2f} s {source}"
