"""Working out the conditions of every link.

Each of these layers overrides those before it: `network.core` or `network.access`, published
speeds, what the topology itself states, an owner's own in the population, and `network.links`
in order.
"""

from collections.abc import Mapping

from flowbid_core.errors import InputError, suggest
from flowbid_core.units import format_duration
from topology import geography
from topology.graph import Graph, Place
from topology.link_settings import GEOGRAPHIC, Layer, NamedLink
from topology.network import Conditions, Hop, Link
from topology.settings import Layout


def build_links(
    settings: Layout, graph: Graph, hosts: Mapping[str, Place], own: Mapping[str, Layer]
) -> tuple[tuple[Link, ...], tuple[str, ...]]:
    """Return the links between switches and then those of `hosts`, and notes on assumptions."""
    hops: dict[Hop, Layer] = {}

    def apply(a: str, b: str, layers: tuple[Layer, Layer]) -> None:
        for hop, layer in zip(((a, b), (b, a)), layers, strict=True):
            hops[hop] = hops.get(hop, {}) | layer

    core = settings.core.layers
    access = settings.access.layers
    for a, b in graph.links:
        apply(a, b, core)
        if settings.published_speeds and (a, b) in graph.speeds:
            apply(a, b, ({"bandwidth": graph.speeds[a, b]}, {"bandwidth": graph.speeds[b, a]}))
        apply(a, b, (graph.stated.get((a, b), {}), graph.stated.get((b, a), {})))
    for host, place in hosts.items():
        apply(host, place.switch, access)
        apply(host, place.switch, (place.up, place.down))
        if host in own:
            apply(host, place.switch, (own[host], own[host]))
    for named in settings.links:
        apply(*_ends_of(named, graph, hosts), named.layers)

    notes = _note_speeds(graph) if settings.published_speeds else ()
    notes += _fill_geographic_delays(graph, hops)
    ends = *graph.links, *((host, place.switch) for host, place in hosts.items())
    links = (
        Link(a, b, _conditions(a, b, hops[a, b]), _conditions(b, a, hops[b, a])) for a, b in ends
    )
    return tuple(links), notes


def _ends_of(link: NamedLink, graph: Graph, hosts: Mapping[str, Place]) -> Hop:
    if link.between is None:
        host = str(link.host)
        if host not in hosts:
            raise InputError(f"network.links: there is no host {host!r}; {suggest(host, hosts)}")
        return host, hosts[host].switch
    for end in link.between:
        if end in graph.edge and end not in graph.switches:
            raise InputError(f"network.links: {end!r} is no switch; name a host as `host: o1`")
    a, b = (graph.find(end, "network.links").switch for end in link.between)
    if b not in graph.neighbours[a]:
        near = ", ".join(graph.switches[other].label or other for other in graph.neighbours[a])
        raise InputError(
            f"network.links: no link joins {link.between[0]!r} to {link.between[1]!r}; "
            f"its neighbours are {near or 'none'}"
        )
    return a, b


def _note_speeds(graph: Graph) -> tuple[str, ...]:
    if not graph.speeds:
        raise InputError(f"network.published_speeds: {graph.name} publishes none")
    missing = sum(link not in graph.speeds for link in graph.links)
    note = f"{missing} of {len(graph.links)} links publish no speed, and take network.core's"
    return (note,) if missing else ()


def _fill_geographic_delays(graph: Graph, hops: Mapping[Hop, Layer]) -> tuple[str, ...]:
    """Replace each geographic delay by a time, and return a note if positions were estimated."""
    asked = [hop for hop, layer in hops.items() if layer["delay"] == GEOGRAPHIC]
    if not asked:
        return ()
    ends = {end for hop in asked for end in hop}
    if not ends <= graph.switches.keys():
        raise InputError("network: a host's link has no length, so its delay cannot be geographic")
    positions = geography.locate(graph)
    if not positions:
        raise InputError(f"network: {graph.name} has no coordinates, so no delay is geographic")
    for a, b in asked:
        hops[a, b]["delay"] = geography.delay(positions[a], positions[b])
    guessed = sum(graph.switches[end].position is None for end in ends)
    note = (
        f"{guessed} of {len(graph.switches)} switches have no coordinates; "
        "for delay, they lie among their neighbours"
    )
    return (note,) if guessed else ()


def _conditions(sender: str, receiver: str, layer: Layer) -> Conditions:
    conditions = Conditions(**layer)
    if conditions.jitter > conditions.delay:
        raise InputError(
            f"network: from {sender} to {receiver}, the jitter of "
            f"{format_duration(conditions.jitter)} is above the delay of "
            f"{format_duration(conditions.delay)}"
        )
    return conditions
