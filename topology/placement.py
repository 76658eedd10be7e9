"""Putting the consumers, the owners and the auctioneer on a graph of switches."""

import itertools
from collections.abc import Mapping

from flowbid_core import seeds
from flowbid_core.errors import InputError, suggest
from flowbid_core.messages import AUCTIONEER
from topology import catalog
from topology.conditions import build_links
from topology.devices import Device, Devices
from topology.graph import Graph, Place
from topology.network import Host, Network
from topology.settings import Layout
from topology.streams import add_streams

# Owner n is 10.0.0.n, so that addresses in a flow table are easy to read.
_FIRST_CONSUMER = 1 << 16 | 1
_AUCTIONEER_NUMBER = 2 << 16 | 1


def place(
    settings: Layout,
    consumers: tuple[str, ...],
    owner_count: int,
    seed: int,
    owner_places: Mapping[str, str] | None = None,
    devices: Mapping[str, Device] | None = None,
) -> Network:
    """Spread owners evenly over shuffled places, except those that `owner_places` names.

    Other hosts default to the best connected switches.
    """
    if len(settings.consumers_at) > len(consumers):
        raise InputError(
            f"network.consumers_at: {len(settings.consumers_at)} places are more than "
            f"this market's consumers, {' '.join(consumers)}"
        )
    graph = catalog.load(settings.topology).largest_part()
    by_degree = sorted(graph.switches, key=lambda switch: -len(graph.neighbours[switch]))
    hubs = [graph.centre] if graph.centre else by_degree
    consumer_places = [graph.find(at, "network.consumers_at") for at in settings.consumers_at]
    owners = _place_owners(settings, graph, owner_count, seed, owner_places or {})
    places = {
        **dict(zip(consumers, itertools.cycle(consumer_places or map(Place, hubs)))),
        **owners,
        AUCTIONEER: graph.find(settings.auctioneer_at or hubs[0], "network.auctioneer_at"),
    }

    own = Devices(devices or {}, seed)
    hosts = {}
    for number, name in enumerate(consumers, _FIRST_CONSUMER):
        hosts[name] = Host(places[name].switch, number, settings.cpu.consumers or places[name].cpu)
    for number, name in enumerate(owners, 1):
        cpu = places[name].cpu
        if settings.cpu.owners:
            cpu = round(seeds.stream(seed, "cpu", name).uniform(*settings.cpu.owners), 4)
        hosts[name] = own.host(name, Host(places[name].switch, number, cpu))
    hosts[AUCTIONEER] = Host(places[AUCTIONEER].switch, _AUCTIONEER_NUMBER)

    links, notes = build_links(settings, graph, places, own.layers)
    edge = tuple(dict.fromkeys(place.switch for place in graph.edge.values()))
    network = Network(
        name=graph.name,
        switches=graph.switches,
        hosts=hosts,
        links=links,
        consumers=consumers,
        owners=tuple(owners),
        notes=graph.notes + notes,
        edge=edge,
        traces=tuple(own.traces.values),
        availabilities=tuple(own.online.values),
    )
    return add_streams(network, graph, settings.background, seed)


def _place_owners(
    settings: Layout, graph: Graph, count: int, seed: int, given: Mapping[str, str]
) -> dict[str, Place]:
    owners = [f"o{number}" for number in range(1, count + 1)]
    if unknown := sorted(given.keys() - owners):
        raise InputError(f"there is no owner {unknown[0]!r}; {suggest(unknown[0], owners)}")
    chosen = [graph.find(name, "network.owners_at") for name in settings.owners_at]
    places = chosen or list(graph.edge.values()) or [Place(switch) for switch in graph.switches]
    turns = itertools.cycle(seeds.stream(seed, "placement").sample(places, len(places)))
    return {
        owner: graph.find(given[owner], f"the place of {owner}") if owner in given else next(turns)
        for owner in owners
    }
