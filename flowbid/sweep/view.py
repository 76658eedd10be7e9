"""A sweep's summary, as it is printed."""

from collections.abc import Sequence

from rich.table import Table

from flowbid.results.metrics import four_digits
from flowbid.results.rounds import EMULATOR_LIMITS
from flowbid.sweep.estimates import CONFIDENCE
from flowbid.sweep.table import Row, Tables
from flowbid.terminal import tables
from flowbid_core.errors import InputError, suggest

_REVERSE = "rounds", "spent", "overlay.predicted_link_bytes"
_FORWARD = "revenue", "roi", "spent"


def summary(results: Tables, show: Sequence[str]) -> Table:
    """Draw the metrics in `show`, or by default the usual ones of the sweep's market."""
    metrics = dict.fromkeys(row["metric"] for row in results.summary)

    def column(name: str) -> str | None:
        """A task's metric may go by its own name."""
        return next((own for own in (name, f"metrics.{name}") if own in metrics), None)

    for name in show:
        if not column(name):
            names = [own.removeprefix("metrics.") for own in metrics]
            raise InputError(f"show: no run has a figure {name}; {suggest(name, names)}")
    forward = any(row["bidder"] for row in results.summary)
    judged_by = {row["metric.name"]: None for row in results.runs if not row["cause"]}
    usual = [(name, f"metrics.{name}") for name in judged_by]
    usual += ((name, name) for name in (_FORWARD if forward else _REVERSE))
    shown = [(name, column(name)) for name in show] or [own for own in usual if own[1] in metrics]
    keys = (*results.axes, "consumer", "bidder") if forward else results.axes
    groups: dict[tuple[object, ...], dict[str | None, Row]] = {}
    for row in results.summary:
        groups.setdefault(tuple(row[key] for key in keys), {})[row["metric"]] = row
    rows = []
    for place, own in groups.items():
        runs = max(row["n"] for row in own.values())
        rows.append((*place, runs, *(_figure(own.get(key), runs) for _, key in shown)))
    words = [key.replace("|", "/") for key in keys]
    title = f"Means over seeds, with {CONFIDENCE:.0%} intervals"
    return tables.table(title, [*words, "n", *(name for name, _ in shown)], rows, "|".join(words))


def _figure(row: Row | None, runs: int) -> str | None:
    """Write `mean ± half-width` to four significant digits, and say if some runs lack it."""
    if not row:
        return None
    style = four_digits(row["mean"])
    text = format(row["mean"], style)
    if row["high"] is not None:
        text += f" ± {row['high'] - row['mean']:{style}}"
    if row["limited_by"] in EMULATOR_LIMITS:
        text += f" ({row['limited_by']})"
    return text if row["n"] == runs else f"{text} (n = {row['n']})"
