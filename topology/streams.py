"""Adding background traffic to a network."""

import random
from collections.abc import Sequence

from msgspec.structs import replace

from flowbid_core import seeds
from flowbid_core.errors import InputError
from flowbid_core.units import format_bandwidth
from topology.graph import Graph
from topology.network import Conditions, Host, Link, Network, Stream
from topology.routes import background_by_hop
from topology.settings import Streams

_KEY = "network.background"
_FIRST_NUMBER = 3 << 16
_MOST_LOAD = 0.98  # links serve background first, so the rest is all that a run is sure of


def add_streams(network: Network, graph: Graph, wanted: Sequence[Streams], seed: int) -> Network:
    """Give each stream two hosts of its own, whose links change nothing."""
    hosts: dict[str, Host] = {}
    streams: list[Stream] = []
    for index, entry in enumerate(wanted):
        rng = seeds.stream(seed, "background", "ends", index)
        for _ in range(entry.count):
            for switch in _choose_ends(graph, entry, rng):
                hosts[f"b{len(hosts) + 1}"] = Host(switch, _FIRST_NUMBER + len(hosts) + 1)
            source, sink = list(hosts)[-2:]
            low, high = entry.rate
            streams.append(Stream(source, sink, low=low, high=high, period=entry.period, seed=seed))
    links = (Link(name, host.switch, Conditions(), Conditions()) for name, host in hosts.items())
    network = replace(
        network,
        hosts=network.hosts | hosts,
        links=(*network.links, *links),
        background=tuple(streams),
    )
    _check_capacity(network)
    return network


def _choose_ends(graph: Graph, streams: Streams, rng: random.Random) -> tuple[str, str]:
    given = [place and graph.find(place, _KEY).switch for place in (streams.from_, streams.to)]
    others = [switch for switch in graph.switches if switch not in given]
    drawn = iter(rng.sample(others, min(2, len(others))))
    source, sink = (switch or next(drawn, "") for switch in given)
    if not source or not sink or source == sink:
        raise InputError(f"{_KEY}: a stream needs two different switches, or it shares no link")
    return source, sink


def _check_capacity(network: Network) -> None:
    for (a, b), streams in background_by_hop(network).items():
        peak = sum(stream.high for stream in streams)
        bandwidth = network.neighbours[a][b].bandwidth
        if bandwidth and peak > _MOST_LOAD * bandwidth:
            raise InputError(
                f"{_KEY}: streams may reach {format_bandwidth(peak)} from {network.title(a)} to "
                f"{network.title(b)}, over {_MOST_LOAD:.0%} of its {format_bandwidth(bandwidth)}"
            )
