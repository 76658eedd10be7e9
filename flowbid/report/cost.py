"""Cost by kind, with where each figure comes from. docs/cost.md defines them."""

import operator
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from flowbid.report import plots
from flowbid.report.document import Chart, Table
from flowbid.report.plots import ROUND, Measure, lines
from flowbid.report.subject import Subject


class _CostKind(NamedTuple):
    """`columns` has the column of rounds.csv for each source; `unit` of them make one shown."""

    title: str
    columns: Mapping[str, str]
    basis: str
    unit: float = 1


def _both(column: str) -> dict[str, str]:
    return {"measured": column, "predicted": f"predicted_{column}"}


_SOURCES = "measured", "predicted", "modelled"
_KINDS = (
    _CostKind(
        "Model traffic (MB)", _both("link_bytes"), "Flow counters; routes and model size", 1e6
    ),
    _CostKind(
        "Auction traffic (MB)", _both("control_bytes"), "Flow counters; messages' sizes", 1e6
    ),
    _CostKind(
        "Background traffic (MB)", _both("background_bytes"), "Flow counters; its rates", 1e6
    ),
    _CostKind("Transfer time (s)", _both("transfer_seconds"), "Hosts' clock; bandwidth and delay"),
    _CostKind("Overlay set-up (ms)", {"measured": "setup_seconds"}, "Controller's clock", 1e-3),
    _CostKind("CPU time (s)", {"measured": "cpu_seconds"}, "Threads' CPU clocks"),
    _CostKind(
        "Training time (s)", {"modelled": "modelled_compute_seconds"}, "Slowest winner's cycles"
    ),
    _CostKind("Energy (J)", {"modelled": "modelled_joules"}, "Winners' cycles and frequencies"),
)
_CHARTS = (
    (
        *("link-bytes", "Model traffic", "Summed over every directed link that it crossed."),
        *(plots.size("Link bytes"), _both("link_bytes")),
    ),
    (
        *("control-bytes", "Auction traffic", "Calls, bids and results, summed likewise."),
        *(plots.size("Control bytes"), _both("control_bytes")),
    ),
    (
        *("rules", "Switch state", "The overlays' entries, and the rules added and removed."),
        plots.count("Rules"),
        {"flow entries": "flow_entries", "flow-mods": "flow_mods"},
    ),
    (
        *("transfer-time", "Transfer time", "The slowest download, and then the uploads."),
        *(Measure("Seconds"), _both("transfer_seconds")),
    ),
    (
        *("compute-time", "Computing", "All hosts' CPU time, and the slowest winner's training."),
        Measure("Seconds"),
        {"CPU, measured": "cpu_seconds", "training, modelled": "modelled_compute_seconds"},
    ),
    (
        *("energy", "Energy", "Of the winners' training."),
        *(Measure("Joules, modelled"), {"modelled": "modelled_joules"}),
    ),
)


def parts(subject: Subject) -> Iterator[Chart | Table]:
    summed = " Of all consumers." if len(subject.labels) > 1 else ""
    for name, title, caption, measure, columns in _CHARTS:
        series = {label: subject.by_round(operator.attrgetter(c)) for label, c in columns.items()}
        yield lines(name, title, caption + summed, ROUND, measure, series)

    rows = []
    for kind in _KINDS:
        totals = [_total(subject, kind, source) for source in _SOURCES]
        if any(totals):
            rows.append((kind.title, *totals, kind.basis))
    yield Table(
        "cost",
        "What was measured, predicted or modelled",
        "Totals of the whole run. Predictions come from the overlay's plan, and models from each "
        "owner's parameters.",
        [("Cost", ""), *((source.capitalize(), "") for source in _SOURCES), ("From", "")],
        rows,
    )


def _total(subject: Subject, kind: _CostKind, source: str) -> float | None:
    column = kind.columns.get(source)
    values = [getattr(row, column) for row in subject.rows] if column else []
    known: list[float] = [value for value in values if value is not None]
    return sum(known) / kind.unit if known else None
