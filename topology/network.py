"""A network as plain data, which needs no root. Every process of a run holds the same one."""

import functools
import math
from collections.abc import Collection, Mapping
from ipaddress import IPv4Network
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from flowbid_core import seeds
from topology.availability import Availability
from topology.trace import Trace

SUBNET = IPv4Network("10.0.0.0/8")
BACKGROUND_PORT = 7102

Hop = tuple[str, str]
"""One direction of a link: the node that sends, and the one that receives."""

Position = tuple[float, float]
"""Longitude and latitude, in degrees."""


class Switch(Struct, frozen=True):
    dpid: int
    label: str
    position: Position | None = None


class Host(Struct, frozen=True):
    """`cpu` is the most that the host may use, in cores (None: unlimited).

    A device has an `own_link` if the population gives it a bandwidth or a trace, which holds both
    ways. `trace` and `online` are places in the network's `traces` and `availabilities`.
    """

    switch: str
    number: int
    cpu: float | None = None
    own_link: bool = False
    trace: int | None = None
    online: int | None = None

    @property
    def ip(self) -> str:
        return str(SUBNET[self.number])

    @property
    def mac(self) -> str:
        return (b"\x02" + self.number.to_bytes(5)).hex(":")


class Conditions(Struct, frozen=True):
    """What one direction of a link does to a packet.

    `bandwidth` is in bits per second (None: unlimited). Each packet takes `delay` seconds, plus or
    minus up to `jitter`, and is lost with the probability `loss`. Under a trace, `bandwidth` is
    the most that the link reaches.
    """

    bandwidth: float | None = None
    delay: float = 0.0
    jitter: float = 0.0
    loss: float = 0.0


class Link(Struct, frozen=True):
    """`there` is the direction from `a` to `b`. A host is always end `a`."""

    a: str
    b: str
    there: Conditions
    back: Conditions


class Stream(Struct, frozen=True):
    """Background traffic between two hosts of its own, which every link serves first.

    Each `period` seconds it draws a new rate from `low` to `high` bits per second, frames included.
    """

    source: str
    sink: str
    low: float
    high: float
    period: float
    seed: int

    def rate_at(self, seconds: float) -> float:
        step = int(seconds // self.period)
        return seeds.stream(self.seed, "background", self.source, step).uniform(self.low, self.high)


class Network(Struct, frozen=True, dict=True):
    name: str
    switches: dict[str, Switch]
    hosts: dict[str, Host]
    links: tuple[Link, ...]
    consumers: tuple[str, ...]
    owners: tuple[str, ...]
    background: tuple[Stream, ...] = ()
    notes: tuple[str, ...] = ()  # where this differs from its source, which a run must say
    edge: tuple[str, ...] = ()  # the switches that the topology means for owners, if not all
    traces: tuple[Trace, ...] = ()
    availabilities: tuple[Availability, ...] = ()

    @property
    def varies(self) -> bool:
        """Whether it matters to any owner what time it is."""
        return bool(self.traces or self.availabilities)

    @functools.cached_property
    def neighbours(self) -> dict[str, dict[str, Conditions]]:
        """The conditions under which each node sends to each of its neighbours."""
        neighbours: dict[str, dict[str, Conditions]] = {
            node: {} for node in (*self.switches, *self.hosts)
        }
        for link in self.links:
            neighbours[link.a][link.b] = link.there
            neighbours[link.b][link.a] = link.back
        return neighbours

    @functools.cached_property
    def ports(self) -> dict[tuple[str, str], int]:
        """The port of a node that faces a neighbour. As in Mininet, a switch counts from 1."""
        return {
            (node, neighbour): port
            for node, neighbours in self.neighbours.items()
            for port, neighbour in enumerate(neighbours, start=1 if node in self.switches else 0)
        }

    @functools.cached_property
    def addresses(self) -> dict[str, str]:
        return {name: host.ip for name, host in self.hosts.items()}

    def is_own_link(self, hop: Hop) -> bool:
        host = self.hosts.get(hop[0]) or self.hosts.get(hop[1])
        return host is not None and host.own_link

    def trace_of(self, hop: Hop) -> Trace | None:
        """Return the rate over time of a link that follows a trace, held to its bandwidth."""
        host = self.hosts.get(hop[0]) or self.hosts.get(hop[1])
        if not host or host.trace is None:
            return None
        return self.traces[host.trace].under(self.neighbours[hop[0]][hop[1]].bandwidth)

    def rate_at(self, hop: Hop, seconds: float) -> float:
        """Return a link's bits per second, at this time since the network came up."""
        trace = self.trace_of(hop)
        return trace.rate_at(seconds) if trace else self.mean_rate(hop)

    def mean_rate(self, hop: Hop) -> float:
        """Return a link's bits per second in the long run, which may be infinite."""
        trace = self.trace_of(hop)
        return trace.mean if trace else self.neighbours[hop[0]][hop[1]].bandwidth or math.inf

    def without(self, failed: Collection[Hop]) -> Self:
        """Return the links that are left. Their ports are no longer those of the switches."""
        left = (link for link in self.links if (link.a, link.b) not in failed)
        return replace(self, links=tuple(left))

    def slowed(self, bandwidths: Mapping[Hop, float | None]) -> Self:
        """Return this network with new bandwidths, each for both directions of a link."""

        def changed(link: Link) -> Link:
            rate = bandwidths[link.a, link.b]
            there, back = (replace(way, bandwidth=rate) for way in (link.there, link.back))
            return Link(link.a, link.b, there, back)

        links = (changed(link) if (link.a, link.b) in bandwidths else link for link in self.links)
        return replace(self, links=tuple(links))

    def link_between(self, node: str, other: str) -> Hop:
        """Return the `a` and `b` of the link between two neighbours."""
        return next((link.a, link.b) for link in self.links if {link.a, link.b} == {node, other})

    def interface(self, node: str, neighbour: str) -> str:
        return f"{node}-eth{self.ports[node, neighbour]}"

    def title(self, node: str) -> str:
        """Return a node's name, with the topology's label beside it if it has one."""
        switch = self.switches.get(node)
        return f"{node} ({switch.label})" if switch and switch.label else node
