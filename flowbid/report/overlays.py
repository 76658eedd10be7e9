"""The map: each round's overlay, and the load that it put on the links."""

from collections import Counter
from collections.abc import Iterator, Mapping

from flowbid.faults.damage import Damage
from flowbid.report import plots
from flowbid.report.document import Chart, Data, data
from flowbid.report.map_layers import map_spec
from flowbid.report.map_layout import MOST_OWNERS, layout
from flowbid.report.market import report_of
from flowbid.report.plots import INK, layer, tips
from flowbid.report.subject import Subject
from flowbid.results import Round
from flowbid_core.units import format_bandwidth
from topology.network import Hop, Link, Network

_BUSIEST = 12


def parts(subject: Subject) -> Iterator[Chart]:
    if network := subject.network:
        yield _map(subject, network)
        if subject.stops:
            yield _busiest(subject, network)


def _map(subject: Subject, network: Network) -> Chart:
    drawn = layout(network, plots.width_of(2))
    at = drawn.points
    links = [link for link in network.links if link.a in at]
    numbers = {hop: n for n, k in enumerate(links) for hop in ((k.a, k.b), (k.b, k.a))}
    fixed = {
        "links": data(
            "link name speed x y x2 y2",
            ((n, *_described(network, k), *at[k.a], *at[k.b]) for n, k in enumerate(links)),
        ),
        "nodes": data(
            "node name role x y",
            (
                (name, subject.labels.get(name) or network.title(name), _role(network, name), *xy)
                for name, xy in at.items()
            ),
        ),
        "labels": data("x y text", drawn.labels),
        "loads": data("link consumer bytes", ()),
        "winners": data("node consumer kind count", ()),
        "failed": data("link", ()),
        "gone": data("node state", ()),
    }
    frames, heaviest, broken = {}, 1000, dict(_damage(subject, network))
    for round in subject.stops:
        failed, gone = broken[round.number]
        loads, totals = Counter[tuple[int, str]](), Counter[int]()
        for consumer, hop, load in _loads(round):
            if hop in numbers:
                loads[numbers[hop], consumer] += load
                totals[numbers[hop]] += load
        heaviest = max(heaviest, *totals.values(), 1)
        frames[round.number] = {
            "loads": Data(fixed["loads"].columns, [(*key, load) for key, load in loads.items()]),
            "winners": Data(fixed["winners"].columns, list(_winners(subject, round, at))),
            "failed": data("link", ((numbers[hop],) for hop in failed if hop in numbers)),
            "gone": data("node state", (row for row in gone.items() if row[0] in at)),
        }
    caption = (
        f"{network.name}, drawn {drawn.method}. A link's load is its {subject.source} model "
        "traffic in both directions. Squares are switches and diamonds consumers; "
    ) + (
        "dots are owners, and coloured ones won."
        if len(network.owners) <= MOST_OWNERS
        else "a dot's area is the number of winners at its switch."
    )
    if any(failed or gone for failed, gone in broken.values()):
        caption += " Red dashes and crosses mark what was down or gone at the round's end."
    spec = map_spec(subject, drawn, heaviest, crowded=len(network.owners) > MOST_OWNERS)
    return Chart("map", "Overlay and link load", caption, spec, fixed, frames, span=2)


def _busiest(subject: Subject, network: Network) -> Chart:
    frames, heaviest = {}, 1
    for round in subject.stops:
        totals = Counter[Hop]()
        for _, hop, carried in _loads(round):
            totals[hop] += carried
        heaviest = max(heaviest, *totals.values(), 1)
        rows = ((_title(network, hop, "→"), total) for hop, total in totals.most_common(_BUSIEST))
        frames[round.number] = {"rows": data("link bytes", rows)}
    load = plots.size(f"Model traffic, {subject.source}")
    names = plots.categories("link", "bytes")
    names["axis"] = None
    place = {"y": names, "tooltip": tips(link="Link", bytes=load)}
    spec = plots.frame(
        layer(
            "rows",
            {"type": "bar", "color": plots.BLUE, "height": 10, "yOffset": 6},
            x=load.on("bytes", domain=[0, heaviest]),
            **place,
        ),
        layer(
            "rows",
            {"type": "text", "align": "left", "x": 3, "dy": -7, "color": INK, "limit": 340},
            text={"field": "link"},
            **place,
        ),
        height=32 * _BUSIEST,
    )
    caption = "The directions of links that carried the most in this round."
    return Chart("busiest-links", "Busiest links", caption, spec, {}, frames)


def _damage(
    subject: Subject, network: Network
) -> Iterator[tuple[int, tuple[list[Hop], dict[str, str]]]]:
    """Yield each stop, with the links that were down at its end and the owners that were gone."""
    damage, stops = Damage(network), {round.number for round in subject.stops}
    for round in subject.results.rounds:
        for incident in round.incidents:
            damage.add(incident)
        if round.number in stops:
            gone = dict.fromkeys(sorted(damage.left), "left")
            gone |= dict.fromkeys(sorted(damage.crashed), "crashed")
            yield round.number, (sorted(damage.failed), gone)


def _loads(round: Round) -> Iterator[tuple[str, Hop, int]]:
    for part in round.parts.values():
        for link in part.cost.links:
            if load := link.measured if part.measured else link.predicted:
                yield part.consumer, (link.source, link.target), load


def _winners(
    subject: Subject, round: Round, placed: Mapping[str, object]
) -> Iterator[tuple[str, str, str, int]]:
    """Count a winner that has no place of its own at its switch."""
    assert subject.network
    hosts = subject.network.hosts
    market = report_of(subject)
    for consumer, part in round.parts.items():
        kinds = market.winners(part)
        counts = Counter((o if o in placed else hosts[o].switch, kind) for o, kind in kinds.items())
        yield from ((node, consumer, kind, count) for (node, kind), count in counts.most_common())


def _role(network: Network, name: str) -> str:
    if name in network.switches:
        return "switch"
    return "consumer" if name in network.consumers else "owner"


def _title(network: Network, hop: Hop, between: str) -> str:
    return f" {between} ".join(map(network.title, hop))


def _described(network: Network, link: Link) -> tuple[str, str]:
    speeds = dict.fromkeys(format_bandwidth(way.bandwidth) for way in (link.there, link.back))
    return _title(network, (link.a, link.b), "\N{EN DASH}"), ", and back ".join(speeds)
