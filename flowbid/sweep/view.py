"""A sweep's summary, as it is printed."""

import math
from collections.abc import Sequence

from rich.table import Table

from flowbid.results.rounds import EMULATOR_LIMITS
from flowbid.sweep.estimates import CONFIDENCE
from flowbid.sweep.table import Row, Tables
from flowbid.terminal import tables
from flowbid_core.errors import InputError, suggest

_REVERSE = "accuracy", "rounds", "spent", "overlay.predicted_link_bytes"
_FORWARD = "accuracy", "revenue", "roi", "spent"


def summary(results: Tables, show: Sequence[str]) -> Table:
    """Draw the metrics in `show`, or by default the usual ones of the sweep's market."""
    metrics = dict.fromkeys(row["metric"] for row in results.summary)
    for metric in show:
        if metric not in metrics:
            raise InputError(f"show: no run has a figure {metric}; {suggest(metric, metrics)}")
    forward = any(row["bidder"] for row in results.summary)
    show = show or [metric for metric in (_FORWARD if forward else _REVERSE) if metric in metrics]
    keys = (*results.axes, "consumer", "bidder") if forward else results.axes
    groups: dict[tuple[object, ...], dict[str, Row]] = {}
    for row in results.summary:
        groups.setdefault(tuple(row[key] for key in keys), {})[row["metric"]] = row
    rows = []
    for place, own in groups.items():
        runs = max(row["n"] for row in own.values())
        rows.append((*place, runs, *(_figure(own.get(metric), runs) for metric in show)))
    words = [key.replace("|", "/") for key in keys]
    title = f"Means over seeds, with {CONFIDENCE:.0%} intervals"
    return tables.table(title, "|".join([*words, "n", *show]), rows, "|".join(words))


def _figure(row: Row | None, runs: int) -> str | None:
    """Write `mean ± half-width` to four significant digits, and say if some runs lack it."""
    if not row:
        return None
    decimals = max(0, 3 - math.floor(math.log10(abs(row["mean"]) or 1000)))
    text = f"{row['mean']:,.{decimals}f}"
    if row["high"] is not None:
        text += f" ± {row['high'] - row['mean']:,.{decimals}f}"
    if row["limited_by"] in EMULATOR_LIMITS:
        text += f" ({row['limited_by']})"
    return text if row["n"] == runs else f"{text} (n = {row['n']})"
