"""A network as plain data, which needs no root. Every process of a run holds the same one."""

import functools
from ipaddress import IPv4Network

from msgspec import Struct

SUBNET = IPv4Network("10.0.0.0/8")


class Switch(Struct, frozen=True):
    dpid: int
    label: str


class Host(Struct, frozen=True):
    switch: str
    number: int

    @property
    def ip(self) -> str:
        return str(SUBNET[self.number])

    @property
    def mac(self) -> str:
        return (b"\x02" + self.number.to_bytes(5)).hex(":")


class Link(Struct, frozen=True):
    """Both directions have `bandwidth` bits per second (None: unlimited) and `delay` seconds."""

    a: str
    b: str
    bandwidth: float | None
    delay: float


class Network(Struct, frozen=True, dict=True):
    name: str
    switches: dict[str, Switch]
    hosts: dict[str, Host]
    links: tuple[Link, ...]
    consumers: tuple[str, ...]
    owners: tuple[str, ...]

    @functools.cached_property
    def neighbours(self) -> dict[str, dict[str, Link]]:
        neighbours: dict[str, dict[str, Link]] = {
            node: {} for node in (*self.switches, *self.hosts)
        }
        for link in self.links:
            neighbours[link.a][link.b] = neighbours[link.b][link.a] = link
        return neighbours

    @functools.cached_property
    def ports(self) -> dict[tuple[str, str], int]:
        """The port of a node that faces a neighbour. As in Mininet, a switch counts from 1."""
        return {
            (node, neighbour): port
            for node, neighbours in self.neighbours.items()
            for port, neighbour in enumerate(neighbours, start=int(node in self.switches))
        }

    @functools.cached_property
    def addresses(self) -> dict[str, str]:
        return {name: host.ip for name, host in self.hosts.items()}

    def interface(self, node: str, neighbour: str) -> str:
        return f"{node}-eth{self.ports[node, neighbour]}"

    def title(self, node: str) -> str:
        """Return a node's name, with the topology's label beside it if it has one."""
        switch = self.switches.get(node)
        return f"{node} ({switch.label})" if switch and switch.label else node
