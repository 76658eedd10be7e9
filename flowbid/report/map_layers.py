"""How the map looks. overlays.py fills the data sets that its layers name."""

from flowbid.report import plots
from flowbid.report.document import Spec
from flowbid.report.map_layout import MapLayout
from flowbid.report.market import report_of
from flowbid.report.plots import INK, RED, SOFT, layer, tips
from flowbid.report.subject import Subject
from topology.drawing.chart import AT, FONT_SIZE, TO

_LOADS = ["#a6cee8", "#3d8fc6", "#14467f", "#0a1a3c"]
_EVERY = "all"


def map_spec(subject: Subject, drawn: MapLayout, heaviest: int, crowded: bool) -> Spec:
    def role(name: str) -> Spec:
        return {"filter": {"field": "role", "equal": name}}

    def found(key: str, source: str, *fields: str) -> Spec:
        return {"lookup": key, "from": {"data": {"name": source}, "key": key, "fields": fields}}

    market = report_of(subject)
    dot, load = (0.8 * drawn.gap) ** 2, plots.size(f"Link load, {subject.source}")
    chosen = {"filter": f"overlay == '{_EVERY}' || datum.consumer == overlay"}
    scale = {"type": "sqrt", "domain": [0, heaviest]}
    ramp = {"title": load.title, "symbolType": "stroke", "symbolSize": 300, "tickCount": 3}
    by_load = load.tip("bytes") | {"legend": ramp | dict(load.axis) if subject.stops else None}
    kinds, consumers = market.winner_colours("kind"), market.consumer_colours("name")
    kinds["legend"] |= {"title": market.legend, "symbolSize": 70}
    kinds["legend"]["columns"] += 1
    node = {**AT, "tooltip": tips(name="Node")}
    text = {"type": "text", "fontSize": FONT_SIZE, "tooltip": False}
    winner: Spec = {"size": {"value": 1.4 * dot}}
    if crowded:
        counted = plots.count("Winners").tip("count")
        winner = {"size": counted | {"scale": {"range": [0, 500]}, "legend": None}}
    layers = (
        layer("links", {"type": "rule", "color": "#ccd2d9"}, **AT, **TO),
        layer(
            "loads",
            {"type": "rule", "strokeCap": "round"},
            chosen,
            {"aggregate": [{"op": "sum", "field": "bytes", "as": "bytes"}], "groupby": ["link"]},
            found("link", "links", "name", "speed", "x", "y", "x2", "y2"),
            **AT,
            **TO,
            stroke=by_load | {"scale": scale | {"range": _LOADS}},
            strokeWidth=by_load | {"scale": scale | {"range": [0.4, 2 + drawn.gap / 3]}},
            tooltip=tips(name="Link", speed="Bandwidth", bytes=load),
        ),
        layer(
            "failed",
            {"type": "rule", "color": RED, "strokeWidth": 2.5, "strokeDash": [5, 4]},
            found("link", "links", "name", "x", "y", "x2", "y2"),
            **AT,
            **TO,
            tooltip=tips(name="Down"),
        ),
        layer("nodes", _dot("circle", dot, "white", "#8a939e"), role("owner"), **node),
        layer("nodes", _dot("square", min(60, 1.3 * dot), SOFT, "white"), role("switch"), **node),
        layer(
            "winners",
            _dot("circle", dot, None, "white"),
            chosen,
            found("node", "nodes", "name", "x", "y"),
            **AT,
            **winner,
            fill=kinds,
            tooltip=tips(name="At", kind=kinds["legend"]["title"]),
        ),
        layer(
            "nodes",
            _dot("diamond", 190, INK, "white"),
            role("consumer"),
            **node,
            **({"fill": consumers | {"legend": None}} if consumers else {}),
        ),
        layer(
            "gone",
            _dot("cross", max(50, 1.6 * dot), RED, "white") | {"angle": 45},
            found("node", "nodes", "name", "x", "y"),
            **AT,
            tooltip=tips(name="Node", state="State"),
        ),
        layer("labels", text | {"stroke": "white", "strokeWidth": 3}, **AT, text={"field": "text"}),
        layer("labels", text | {"color": INK}, **AT, text={"field": "text"}),
    )
    choice: Spec = {"name": "overlay", "value": _EVERY}
    if len(subject.labels) > 1:
        options, labels = [_EVERY, *subject.labels], ["all consumers", *subject.labels.values()]
        select = {"input": "select", "name": "Overlay of", "options": options, "labels": labels}
        choice["bind"] = select
    spec = plots.frame(*layers, span=2, height=drawn.height)
    return spec | {"params": [choice], "autosize": "pad", "padding": {"bottom": 2}}


def _dot(shape: str, area: float, fill: str | None, stroke: str) -> Spec:
    mark = {"type": "point", "shape": shape, "size": area, "stroke": stroke, "strokeWidth": 0.8}
    return mark | {"opacity": 1} | ({"fill": fill} if fill else {})
