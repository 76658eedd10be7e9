"""Flow rules in the network's own names, and the OpenFlow entries that they become.

    table 0  admit    a host's packets pass only with that host's addresses
    table 1  user     left to the user's own applications
    table 2  count    what a round is charged for: model, auction and background traffic
    table 3  forward  the routes to and from the auctioneer, and members' other traffic

Nothing is flooded or sent to the controller, and whatever no rule carries is dropped.
"""

import enum
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from flowbid_core.messages import AUCTIONEER
from flowbid_core.transport.multicast import ALL_HOSTS
from flowbid_core.transport.peers import AUCTION_PORT, MODEL_PORT
from topology.network import BACKGROUND_PORT, Network

ADMIT, USER, COUNT, FORWARD = range(4)
_IPV4, _TCP, _UDP = 0x0800, 6, 17
_ONWARDS = "from {source} to {destination} on to {egress}"


class RuleKind(enum.Enum):
    """A rule's table, its priority, the table that it goes on to, and its meaning."""

    HOST = ADMIT, 100, USER, "admit {source} on its own port, with its own addresses"
    TRUNK = ADMIT, 100, USER, "admit what comes from {ingress}"
    SPOOFED = ADMIT, 0, None, "drop forged addresses, and all that is not IPv4"
    UNCLAIMED = USER, 0, COUNT, "pass on what no application of yours takes"
    # Out from the host that opened the connection, and back to it.
    MODEL_OUT = COUNT, 200, None, f"send model traffic {_ONWARDS}"
    MODEL_BACK = COUNT, 200, None, f"return model traffic {_ONWARDS}"
    MODEL_COPY = COUNT, 200, None, "copy the model of {source} to {egress}"
    BACKGROUND = COUNT, 150, None, f"send background traffic {_ONWARDS}"
    AUCTION = COUNT, 100, FORWARD, "count auction traffic from {source} to {destination}"
    UNCOUNTED = COUNT, 0, FORWARD, "pass the rest on, uncounted"
    MEMBER = FORWARD, 200, None, f"send other traffic {_ONWARDS}"
    CONTROL = FORWARD, 100, None, f"send traffic {_ONWARDS}"
    UNMATCHED = FORWARD, 0, None, "drop what no overlay carries"

    __hash__ = object.__hash__  # Enum's own is in Python, and rules are hashed all the time

    def __init__(self, table: int, priority: int, then: int | None, meaning: str) -> None:
        self.table = table
        self.priority = priority
        self.then = then
        self.meaning = meaning


MODEL_KINDS = frozenset({RuleKind.MODEL_OUT, RuleKind.MODEL_BACK, RuleKind.MODEL_COPY})
_TRANSPORTS: dict[RuleKind, dict[str, int | str]] = {
    RuleKind.MODEL_OUT: {"ip_proto": _TCP, "tcp_dst": MODEL_PORT},
    RuleKind.MODEL_BACK: {"ip_proto": _TCP, "tcp_src": MODEL_PORT},
    RuleKind.MODEL_COPY: {"ipv4_dst": ALL_HOSTS, "ip_proto": _UDP, "udp_dst": MODEL_PORT},
    RuleKind.BACKGROUND: {"ip_proto": _UDP, "udp_dst": BACKGROUND_PORT},
}


class Rule(NamedTuple):
    """`source` and `destination` are hosts (None: any); `ingress` and `egress` are neighbours.

    `overlay` is the consumer whose overlay the rule belongs to. A later `generation` of a route
    takes precedence.
    """

    switch: str
    kind: RuleKind
    source: str | None = None
    destination: str | None = None
    ingress: str | None = None
    egress: tuple[str, ...] = ()
    overlay: str | None = None
    generation: int = 0

    def explain(self, network: Network) -> str:
        meaning = self.kind.meaning.format(
            source=self.source or "any host",
            destination=self.destination or "any host",
            ingress=self.ingress and network.title(self.ingress),
            egress=", ".join(map(network.title, self.egress)),
        )
        return f"{meaning} (move {self.generation})" if self.generation else meaning


@dataclass(frozen=True)
class Entry:
    """With neither `outputs` nor `goto`, an entry drops. With `group`, that holds the outputs."""

    table: int
    priority: int
    cookie: int
    match: dict[str, int | str]
    outputs: tuple[int, ...]
    group: int | None
    goto: int | None


def in_reading_order(names: Iterable[str | None]) -> list[tuple[str, int, str]]:
    """A key that sorts names as people do: o2 before o10."""
    return [(name[:1], len(name), name) for name in (name or "" for name in names)]


def cookie_of(overlay: str | None) -> int:
    """Return the consumer's name read as hexadecimal, so that c1's rules show as 0xc1."""
    return int(overlay, 16) if overlay else 0


def compile_rule(rule: Rule, network: Network) -> Entry:
    kind = rule.kind
    match: dict[str, int | str] = {}
    if rule.ingress:
        match["in_port"] = network.ports[rule.switch, rule.ingress]
    if rule.source:
        match |= {"eth_type": _IPV4, "ipv4_src": network.addresses[rule.source]}
        if kind is RuleKind.HOST:
            match["eth_src"] = network.hosts[rule.source].mac
    if rule.destination:
        match |= {"eth_type": _IPV4, "ipv4_dst": network.addresses[rule.destination]}
    if kind in _TRANSPORTS:
        match |= _TRANSPORTS[kind]
    if kind is RuleKind.AUCTION:
        end = "tcp_dst" if rule.destination == AUCTIONEER else "tcp_src"
        match |= {"ip_proto": _TCP, end: AUCTION_PORT}
    cookie = cookie_of(rule.overlay)
    outputs = tuple(network.ports[rule.switch, neighbour] for neighbour in rule.egress)
    group = cookie if kind is RuleKind.MODEL_COPY else None
    priority = kind.priority + rule.generation
    return Entry(kind.table, priority, cookie, match, outputs, group, kind.then)
