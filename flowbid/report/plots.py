"""The kinds of chart that reports are made of, in one style that also reads well in print."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from flowbid.report.document import Chart, Spec, data

INK, SOFT, GREY, FAINT = "#1c2127", "#5b6470", "#a9b1bb", "#e6e9ed"
BLUE, ORANGE, GREEN, RED = "#0b6aa8", "#e69f00", "#009e73", "#d1352b"
# The first seven are, or are near to, Okabe and Ito's, which most colour-blind readers tell apart.
PALETTE = (
    *(BLUE, ORANGE, GREEN, "#cc79a7", "#d55e00", "#56b4e9", INK),
    *("#7b4fb5", "#8c6239", "#9bb52a", "#8a939e", "#8f1d4e"),
)
_DASHES = [1, 0], [5, 3], [1.5, 2.5], [8, 3, 2, 3]
_CHANNELS = "fill", "stroke", "strokeWidth", "size"
_COLUMN, _GAP, _HEIGHT = 360, 28, 190
_MOST_POINTS, _MOST_MARKED = 1000, 40

_TEXT = {"labelFontSize": 11, "labelColor": INK, "titleFontSize": 12, "titleFontWeight": "normal"}
_STYLE = {
    "font": "Helvetica, Arial, sans-serif",
    "view": {"stroke": None},
    "axis": _TEXT | {"gridColor": FAINT, "domainColor": SOFT, "tickColor": SOFT, "titlePadding": 6},
    "legend": _TEXT
    | {
        "layout": {"margin": 24, "offset": 8},
        "orient": "bottom",
        "symbolOpacity": 1,
        "columnPadding": 8,
    },
}


class Measure(NamedTuple):
    """What an axis shows. `format` is d3's, for a single value."""

    title: str
    format: str = ",.5~r"
    zero: bool = True
    axis: Mapping[str, object] = {}

    def on(self, field: str, **scale: object) -> Spec:
        axis = {"tickCount": 5, **self.axis}
        scale = scale if "domain" in scale else {"zero": self.zero, "nice": 5, **scale}
        return self.tip(field) | {"axis": axis, "scale": scale}

    def across(self, field: str, **scale: object) -> Spec:
        """As `on`, for a horizontal axis whose marks must not be cut at its ends."""
        own = self._replace(axis={"grid": False, "tickCount": 7, **self.axis})
        return own.on(field, nice=False, padding=8, **scale)

    def tip(self, field: str) -> Spec:
        return {"field": field, "type": "quantitative", "title": self.title}


def count(title: str, zero: bool = True) -> Measure:
    between = "datum.value % 1"
    whole = {
        "labelExpr": f"{between} ? '' : format(datum.value, ',d')",
        "tickOpacity": {"condition": {"test": between, "value": 0}, "value": 1},
    }
    return Measure(title, ",d", zero, {"tickMinStep": 1, **whole})


def share(title: str) -> Measure:
    return Measure(title, ".2%", False, {"format": ".1~%"})


def size(title: str) -> Measure:
    in_units = "datum.value ? replace(format(datum.value, '.3~s'), /([kMGT]?)$/, ' $1B') : '0'"
    return Measure(title, ",d", axis={"labelExpr": in_units})


ROUND = count("Round", zero=False)


def tips(**fields: Measure | str) -> list[Spec]:
    return [
        {"field": field, "type": "nominal", "title": shown}
        if isinstance(shown, str)
        else shown.tip(field) | {"format": shown.format}
        for field, shown in fields.items()
    ]


def colours(
    field: str, names: Iterable[str], palette: Sequence[str] = PALETTE, span: int = 1
) -> Spec:
    """Give each name the colour of its place, under a legend that fits the chart's width."""
    domain = list(names)
    widest = 5.4 * max(map(len, domain), default=0) + 32
    columns = max(1, int((width_of(span) - 35) / widest))
    return {
        "field": field,
        "type": "nominal",
        "scale": {"domain": domain, "range": list(palette)},
        "legend": {"title": None, "columns": columns, "labelLimit": 300},
    }


def layer(source: str, mark: Spec, *transform: Spec, **encoding: object) -> Spec:
    return {"data": {"name": source}, "transform": transform, "mark": mark, "encoding": encoding}


def frame(*layers: Spec, span: int = 1, height: int = _HEIGHT) -> Spec:
    return {
        "layer": layers,
        "width": width_of(span),
        "height": height,
        "padding": {"left": 2, "top": 4, "right": 4, "bottom": 2},
        "autosize": {"type": "fit-x", "contains": "padding"},
        "resolve": {"legend": dict.fromkeys(_CHANNELS, "independent")},
        "config": _STYLE,
    }


def width_of(span: int) -> int:
    return span * (_COLUMN + _GAP) - _GAP


def with_cursor(spec: Spec) -> Spec:
    """Mark the slider's round on the horizontal axis. Only a page sets it, so paper has no mark."""
    under = {
        "data": {"values": [{}]},
        "transform": [{"filter": "cursor"}],
        "mark": {"type": "rule", "color": GREY, "opacity": 0.35, "strokeWidth": 5, "clip": True},
        "encoding": {"x": {"value": {"expr": "scale('x', cursor)"}}},
    }
    return spec | {"params": [{"name": "cursor", "value": 0}], "layer": [under, *spec["layer"]]}


def thinned[T](items: Sequence[T], most: int = _MOST_POINTS) -> Sequence[T]:
    """Return at most so many items, evenly spaced, and ending with the last."""
    step = math.ceil(len(items) / most)
    return items[(len(items) - 1) % step :: step] if step > 1 else items


Points = Iterable[Sequence[float | None]]


def lines(
    name: str,
    title: str,
    caption: str,
    x: Measure,
    y: Measure,
    series: Mapping[str, Points],
) -> Chart:
    """Draw series of (x, y), or of (x, y, low, high) with a band. Empty series are left out."""
    known = {label: [p for p in points if p[1] is not None] for label, points in series.items()}
    drawn = {label: thinned(points) for label, points in known.items() if points}
    rows = [(label, *point) for label, points in drawn.items() for point in points]
    if banded := any(len(row) > 3 for row in rows):
        rows = [(*row, None, None)[:5] for row in rows]
    if any(len(points) > _MOST_POINTS for points in known.values()):
        caption += f" At most {_MOST_POINTS:,} evenly spaced points of each line are drawn."

    # A series keeps its colour and dashes when one before it is left out.
    places = [place for place, label in enumerate(series) if label in drawn]
    colour = colours("series", drawn, [PALETTE[place % len(PALETTE)] for place in places])
    colour["legend"] |= {"symbolType": "stroke", "symbolSize": 300, "symbolStrokeWidth": 2}
    if len(series) == 1:
        colour["legend"] = None
    # Dashes tell a few series apart in grey, and many once the colours repeat.
    alike = 1 if len(series) <= len(_DASHES) else len(PALETTE)
    dashes = [_DASHES[place // alike % len(_DASHES)] for place in places]
    stroke = {
        "color": colour,
        "strokeDash": colour | {"scale": colour["scale"] | {"range": dashes}},
    }
    marked = max(map(len, drawn.values()), default=0) <= _MOST_MARKED
    at, fill = {"x": x.across("x"), "y": y.on("y")}, colour | {"legend": None}
    dot = {"type": "circle", "size": 22, "opacity": int(marked), "aria": False}
    layers = [
        layer("rows", {"type": "line", "strokeWidth": 1.6 if marked else 1}, **at, **stroke),
        layer("rows", dot, **at, fill=fill, tooltip=tips(series="Series", x=x, y=y)),
    ]
    if banded:
        band = at | {"y": y.on("low"), "y2": {"field": "high"}}
        layers.insert(0, layer("rows", {"type": "area", "opacity": 0.15}, **band, fill=fill))
    sets = {"rows": data("series x y low high" if banded else "series x y", rows)}
    spec = frame(*layers)
    return Chart(name, title, caption, with_cursor(spec) if x is ROUND else spec, sets)


def bars(
    name: str, title: str, caption: str, measure: Measure, values: Mapping[str, float | None]
) -> Chart:
    """Draw a bar for each label, the largest first, in the colour of its place in `values`."""
    rows = [(label, value) for label, value in values.items() if value is not None]
    # Stacking would have Vega-Lite write the labels into an expression.
    encoding = {"x": measure.on("value") | {"stack": None}, "y": categories("label", "value")}
    colour = colours("label", values) | {"legend": None}
    tooltip = tips(label="Name", value=measure)
    spec = frame(
        layer("rows", {"type": "bar"}, **encoding, color=colour, tooltip=tooltip),
        height=height_of(len(rows)),
    )
    return Chart(name, title, caption, spec, {"rows": data("label value", rows)})


def categories(field: str, order: list[str] | str) -> Spec:
    """A vertical axis of names, in a given order or by a field from the largest down."""
    sort = {"field": order, "op": "max", "order": "descending"} if isinstance(order, str) else None
    scale = {} if sort else {"domain": order}
    axis = {"title": None, "ticks": False, "labelPadding": 6, "labelLimit": 170}
    return {"field": field, "type": "nominal", "sort": sort, "scale": scale, "axis": axis}


def height_of(rows: int) -> int:
    return max(18 * rows, min(_HEIGHT, 36 * max(rows, 1)))
