"""The report that compares cases: their curves, their totals, and how their settings differ."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from flowbid.experiments.compare.cases import Case, RoundFigures
from flowbid.report import plots
from flowbid.report.document import Chart, Document, Interval, Section, Table, data
from flowbid.report.forward import REVENUE, ROI
from flowbid.report.learning import CLOCK
from flowbid.report.plots import ACCURACY, ROUND, Measure, layer, tips
from flowbid.results.rounds import EMULATOR_LIMITS
from flowbid.sweep.estimates import CONFIDENCE, Estimate, estimate


class _Metric(NamedTuple):
    """`unit` of the figure under `key` make one of `measure`."""

    key: str
    name: str
    measure: Measure
    style: str = ""
    unit: float = 1


_TOTALS = (
    _Metric("accuracy", "accuracy", ACCURACY, ".2%"),
    _Metric("paid", "paid", Measure("Paid")),
    _Metric("link_bytes", "link-bytes", Measure("Model traffic (MB)"), unit=1e6),
    _Metric("overlay.transfer_seconds", "transfer-time", Measure("Transfer time (s)")),
    _Metric("overlay.peak_flow_entries", "flow-entries", Measure("Peak flow entries"), ",.0f"),
    _Metric("market.social_welfare", "welfare", Measure("Social welfare", zero=False)),
)
_OF_A_BIDDER = (
    _Metric("revenue", "revenue", REVENUE),
    _Metric("roi", "roi", ROI, ".2f"),
    _Metric("accuracy", "bidders-accuracy", ACCURACY, ".2%"),
)
_OF_A_STEP = {
    "round": ("round", ROUND),
    "accuracy": ("accuracy", ACCURACY),
    "clock": ("time", CLOCK),
    "paid": ("payment", Measure("Paid so far")),
    "link_bytes": ("traffic", plots.size("Model traffic so far")),
}
_CURVES = (
    *(("accuracy", across) for across in ("round", "clock", "paid", "link_bytes")),
    *((up, "round") for up in ("paid", "link_bytes")),
)
_LONGEST_SETTING, _LONGEST_IN_A_COLUMN = 120, 30


def document(cases: Sequence[Case]) -> Document:
    runs = sum(len(case.runs) for case in cases)
    subtitle = f"{runs:,} run{'' if runs == 1 else 's'}"
    if any(len(case.runs) > 1 for case in cases):
        subtitle += f" · means over seeds, with Student's {CONFIDENCE:.0%} intervals"
    sections = (
        Section("Round by round", *_curves(cases)),
        Section("Bidders", *_bidders(cases)),
        Section("Totals", *_totals(cases), totals(cases)),
        Section("Settings", *_differences(cases)),
    )
    return Document("Comparison", subtitle, sections, notes=[*_notes(cases)])


def totals(cases: Sequence[Case]) -> Table:
    rows = [
        (
            case.label,
            len(case.runs),
            *(_cell(_estimate(m, (run.figures for run in case.runs))) for m in _TOTALS),
            "measured" if case.runs[0].figures["overlay.measured"] else "predicted",
        )
        for case in cases
        if case.runs
    ]
    columns = [("Name", ""), ("Runs", ""), *_columns(_TOTALS), ("Network", "")]
    caption = "Accuracy is the last model's, and in a forward market the mean over consumers."
    return Table("totals", "Totals", caption, columns, rows)


def _notes(cases: Sequence[Case]) -> Iterator[str]:
    figures = [run.figures for case in cases for run in case.runs]
    if len({own["backend"] for own in figures}) > 1:
        yield "Some of these networks were measured and others predicted; the totals say which."
    for case in cases:
        if case.failed:
            yield f"{case.label}: {case.failed} of its runs failed, and are in no mean."
        for status in {run.figures["status"] for run in case.runs} - {"completed"}:
            yield f"{case.label}: the run {status} early."
        if any(run.figures["overlay.limited_by"] in EMULATOR_LIMITS for run in case.runs):
            yield f"{case.label}: loss or the emulator's CPU set some of its transfer times."


def _curves(cases: Sequence[Case]) -> Iterator[Chart]:
    rounds: dict[str, dict[int, list[RoundFigures]]] = {case.label: {} for case in cases}
    for case in cases:
        for step in (step for run in case.runs for step in run.steps):
            if step.accuracy is not None:
                rounds[case.label].setdefault(step.round, []).append(step)
    if not any(rounds.values()):
        return

    def point(steps: list[RoundFigures], across: str, up: str) -> tuple[float | None, ...]:
        x, y = (estimate([getattr(step, field) for step in steps]) for field in (across, up))
        return (x.mean, y.mean) if y.low is None else (x.mean, y.mean, y.low, y.high)

    for up, across in _CURVES:
        (y_word, y), (x_word, x) = _OF_A_STEP[up], _OF_A_STEP[across]
        series = {k: [point(s, across, up) for s in own.values()] for k, own in rounds.items()}
        title = f"{y_word} by {x_word}"
        yield plots.lines(title.replace(" ", "-"), title.capitalize(), "", x, y, series)


def _totals(cases: Sequence[Case]) -> Iterator[Chart]:
    groups = {(case.label, case.label): [run.figures for run in case.runs] for case in cases}
    return (_dots(metric, groups, cases) for metric in _TOTALS)


def _bidders(cases: Sequence[Case]) -> Iterator[Chart | Table]:
    groups: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for case in cases:
        for run in case.runs:
            for bidder, figures in run.bidders.items():
                groups.setdefault((bidder, case.label), []).append(figures)
    if groups:
        yield from (_dots(metric, groups, cases) for metric in _OF_A_BIDDER)
        rows = [
            (label, bidder, *(_cell(_estimate(metric, own)) for metric in _OF_A_BIDDER))
            for (bidder, label), own in groups.items()
        ]
        columns = [("Name", ""), ("Consumer", ""), *_columns(_OF_A_BIDDER)]
        yield Table("bidders", "Bidders", "After the warm-up.", columns, rows)


def _dots(
    metric: _Metric,
    groups: Mapping[tuple[str, str], list[dict[str, Any]]],
    cases: Sequence[Case],
) -> Chart:
    """Draw each mean and its interval, given figures by (line of the chart, case)."""
    rows = [
        (*key, found.mean, found.low, found.high)
        for key, figures in groups.items()
        if (found := _estimate(metric, figures))
    ]
    measure, shared = metric.measure, any(line != label for line, label in groups)
    names = list(dict.fromkeys(line for line, _ in groups))
    everyone = [case.label for case in cases]
    colour = plots.colours("name", everyone)
    place = {
        "y": plots.categories("line", names),
        "color": colour | ({} if shared else {"legend": None}),
    }
    span = 3 if max(map(len, names)) > _LONGEST_IN_A_COLUMN else 1
    place["y"]["axis"] |= {"grid": True, "tickBand": "extent", "labelLimit": 190 * span}
    if shared:
        place["yOffset"] = {"field": "name", "sort": "ascending", "scale": {"domain": everyone}}
        place["y"]["scale"] |= {"paddingOuter": 0.1, "paddingInner": 0.2}
    x = measure._replace(axis={"tickCount": 4, **measure.axis}).on("mean", padding=8, nice=False)
    dot = {"type": "circle", "size": 45, "opacity": 1}
    layers = [layer("rows", dot, x=x, tooltip=tips(name="Name", mean=measure), **place)]
    if any(row[-1] is not None for row in rows):
        interval = {"x": x | {"field": "low"}, "x2": {"field": "high"}}
        layers.append(layer("rows", {"type": "rule", "strokeWidth": 1.6}, **interval, **place))
    height = max(11 * len(rows), plots.height_of(len(names)))
    spec = plots.frame(*layers, span=span, height=height)
    sets = {"rows": data("line name mean low high", rows)}
    return Chart(metric.name, measure.title, "", spec, sets, span=span)


def _differences(cases: Sequence[Case]) -> Iterator[Table]:
    known = [case for case in cases if case.settings]
    keys = dict.fromkeys(key for case in known for key in case.settings)
    values = {key: [case.settings.get(key) for case in known] for key in keys}
    rows = [
        (key, *map(_spelled, own))
        for key, own in values.items()
        if any(value != own[0] for value in own)
    ]
    if rows:
        grid = [("", *(case.label for case in known)), *rows]
        head, *body = grid if len(rows) >= len(known) else zip(*grid, strict=True)
        columns = [(heading or "", "") for heading in head]
        yield Table("settings", "What differs", "All other keys are the same.", columns, body)


def _spelled(value: object) -> str | None:
    if value is None:
        return None
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= _LONGEST_SETTING else f"{text[: _LONGEST_SETTING - 1]}…"


def _estimate(metric: _Metric, figures: Iterable[dict[str, Any]]) -> Estimate | None:
    values = [own[metric.key] / metric.unit for own in figures if own[metric.key] is not None]
    return estimate(values) if values else None


def _cell(found: Estimate | None) -> Interval | float | None:
    if found and found.high is not None:
        return Interval(found.mean, found.high - found.mean)
    return found.mean if found else None


def _columns(metrics: Iterable[_Metric]) -> list[tuple[str, str]]:
    return [(metric.measure.title, metric.style) for metric in metrics]
