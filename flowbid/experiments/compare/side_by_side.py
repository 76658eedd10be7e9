"""The report that compares cases: their curves, their totals, and how their settings differ."""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from flowbid.experiments.compare.cases import Case, RoundFigures
from flowbid.report import plots
from flowbid.report.document import Chart, Document, Interval, Section, Table, data
from flowbid.report.forward import REVENUE, ROI
from flowbid.report.learning import CLOCK
from flowbid.report.metric import ShownMetric
from flowbid.report.plots import ROUND, Measure, layer, tips
from flowbid.results.rounds import EMULATOR_LIMITS
from flowbid.sweep.estimates import CONFIDENCE, Estimate, estimate


class _Figure(NamedTuple):
    """`unit` of the figure under `key` make one of `measure`."""

    key: str
    name: str
    measure: Measure
    style: str = ""
    unit: float = 1

    @property
    def title(self) -> str:
        return str(self.measure.axis.get("title", self.measure.title))


class _Axis(NamedTuple):
    """What a curve shows: its words for a title and for a file's name, and its value at a round."""

    word: str
    slug: str
    measure: Measure
    value: Callable[[RoundFigures], float | None]


_TOTALS = (
    _Figure("paid", "paid", Measure("Paid")),
    _Figure("link_bytes", "link-bytes", Measure("Model traffic (MB)"), unit=1e6),
    _Figure("overlay.transfer_seconds", "transfer-time", Measure("Transfer time (s)")),
    _Figure("overlay.peak_flow_entries", "flow-entries", Measure("Peak flow entries"), ",.0f"),
    _Figure("market.social_welfare", "welfare", Measure("Social welfare", zero=False)),
)
_OF_A_BIDDER = _Figure("revenue", "revenue", REVENUE), _Figure("roi", "roi", ROI, ".2f")
_ROUND = _Axis("Round", "round", ROUND, lambda step: step.round)
_TIME = _Axis("Time", "time", CLOCK, lambda step: step.clock)
_PAYMENT = _Axis("Payment", "payment", Measure("Paid so far"), lambda step: step.paid)
_TRAFFIC = _Axis("Traffic", "traffic", plots.size("Model traffic so far"), lambda s: s.link_bytes)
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
    shown = *_metric_figures(cases), *_TOTALS
    rows = [
        (
            case.label,
            len(case.runs),
            *(_cell(_estimate(m, (run.figures for run in case.runs))) for m in shown),
            "measured" if case.runs[0].figures["overlay.measured"] else "predicted",
        )
        for case in cases
        if case.runs
    ]
    columns = [("Name", ""), ("Runs", ""), *_columns(shown), ("Network", "")]
    caption = "A test figure is the last model's, and in a forward market the mean over consumers."
    return Table("totals", "Totals", caption, columns, rows)


def _notes(cases: Sequence[Case]) -> Iterator[str]:
    figures = [run.figures for case in cases for run in case.runs]
    if len({own["backend"] for own in figures}) > 1:
        yield "Some of these networks were measured and others predicted; the totals say which."
    if len(metrics := _metrics(cases)) > 1:
        yield (
            f"These runs are judged by different metrics: {', '.join(metrics)}. Each is shown "
            "for the runs that have it."
        )
    for case in cases:
        if case.failed:
            yield f"{case.label}: {case.failed} of its runs failed, and are in no mean."
        for status in {run.figures["status"] for run in case.runs} - {"completed"}:
            yield f"{case.label}: the run {status} early."
        if any(run.figures["overlay.limited_by"] in EMULATOR_LIMITS for run in case.runs):
            yield f"{case.label}: loss or the emulator's CPU set some of its transfer times."


def _metrics(cases: Sequence[Case]) -> dict[str, ShownMetric]:
    """Return each metric that some run is judged by, by its name."""
    shown: dict[str, ShownMetric] = {}
    for metric in (run.metric for case in cases for run in case.runs):
        if metric.name not in shown:
            own = ShownMetric.of(metric)
            if any(own.slug.lower() == other.slug.lower() for other in shown.values()):
                own = own._replace(slug=f"{own.slug}-{len(shown) + 1}")
            shown[metric.name] = own
    return shown


def _metric_figures(cases: Sequence[Case], prefix: str = "") -> list[_Figure]:
    return [
        _Figure(f"metrics.{name}", prefix + own.slug, own.on_test_set, own.style and ".2%")
        for name, own in _metrics(cases).items()
    ]


def _curves(cases: Sequence[Case]) -> Iterator[Chart]:
    rounds: dict[str, dict[int, list[RoundFigures]]] = {case.label: {} for case in cases}
    for case in cases:
        for step in (step for run in case.runs for step in run.steps):
            rounds[case.label].setdefault(step.round, []).append(step)
    if not any(rounds.values()):
        return
    learnt = [_metric_axis(name, shown) for name, shown in _metrics(cases).items()]
    curves = itertools.product(learnt, (_ROUND, _TIME, _PAYMENT, _TRAFFIC))
    for y, x in *curves, (_PAYMENT, _ROUND), (_TRAFFIC, _ROUND):
        series = {k: [_point(s, x, y) for s in own.values()] for k, own in rounds.items()}
        name, title = f"{y.slug}-by-{x.slug}", f"{y.word} by {x.word.lower()}"
        yield plots.lines(name, title, "", x.measure, y.measure, series)


def _metric_axis(name: str, shown: ShownMetric) -> _Axis:
    return _Axis(shown.title, shown.slug, shown.on_test_set, lambda step: step.metrics.get(name))


def _point(steps: Sequence[RoundFigures], across: _Axis, up: _Axis) -> tuple[float | None, ...]:
    pairs = [(across.value(step), up.value(step)) for step in steps]
    known = [(x, y) for x, y in pairs if x is not None and y is not None]
    if not known:
        return None, None
    x, y = map(estimate, zip(*known, strict=True))
    return (x.mean, y.mean) if y.low is None else (x.mean, y.mean, y.low, y.high)


def _totals(cases: Sequence[Case]) -> Iterator[Chart]:
    groups = {(case.label, case.label): [run.figures for run in case.runs] for case in cases}
    return (_dots(figure, groups, cases) for figure in (*_metric_figures(cases), *_TOTALS))


def _bidders(cases: Sequence[Case]) -> Iterator[Chart | Table]:
    groups: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for case in cases:
        for run in case.runs:
            for bidder, figures in run.bidders.items():
                groups.setdefault((bidder, case.label), []).append(figures)
    if groups:
        shown = *_OF_A_BIDDER, *_metric_figures(cases, prefix="bidders-")
        yield from (_dots(figure, groups, cases) for figure in shown)
        rows = [
            (label, bidder, *(_cell(_estimate(figure, own)) for figure in shown))
            for (bidder, label), own in groups.items()
        ]
        columns = [("Name", ""), ("Consumer", ""), *_columns(shown)]
        yield Table("bidders", "Bidders", "After the warm-up.", columns, rows)


def _dots(
    figure: _Figure,
    groups: Mapping[tuple[str, str], list[dict[str, Any]]],
    cases: Sequence[Case],
) -> Chart:
    """Draw each mean and its interval, given figures by (line of the chart, case)."""
    rows = [
        (*key, found.mean, found.low, found.high)
        for key, figures in groups.items()
        if (found := _estimate(figure, figures))
    ]
    measure, shared = figure.measure, any(line != label for line, label in groups)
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
    return Chart(figure.name, figure.title, "", spec, sets, span=span)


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


def _estimate(figure: _Figure, figures: Iterable[dict[str, Any]]) -> Estimate | None:
    values = [x / figure.unit for own in figures if (x := own.get(figure.key)) is not None]
    return estimate(values) if values else None


def _cell(found: Estimate | None) -> Interval | float | None:
    if found and found.high is not None:
        return Interval(found.mean, found.high - found.mean)
    return found.mean if found else None


def _columns(figures: Iterable[_Figure]) -> list[tuple[str, str]]:
    return [(figure.title, figure.style) for figure in figures]
