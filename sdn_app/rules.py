"""Flow rules in the network's own names, and the OpenFlow entries that they become.

    table 0  admit    a host's packets pass only with that host's addresses
    table 1  count    what a round is charged for: model traffic, and auction traffic
    table 2  forward  the way to and from the auctioneer, and members' other traffic

Nothing is flooded or sent to the controller, and whatever no rule carries is dropped.
"""

import enum
from dataclasses import dataclass
from typing import NamedTuple

from flowbid_core.exchange import AUCTION_PORT, MODEL_PORT
from flowbid_core.messages import AUCTIONEER
from topology.network import Network

ADMIT, COUNT, FORWARD = 0, 1, 2
_IPV4, _TCP = 0x0800, 6


class Kind(enum.Enum):
    """A rule's table, its priority, the table that it goes on to, and its meaning."""

    HOST = ADMIT, 100, COUNT, "admit {source} on its own port, with its own addresses"
    TRUNK = ADMIT, 100, COUNT, "admit what comes from {ingress}"
    IMPOSTOR = ADMIT, 0, None, "drop forged addresses, and all that is not IPv4"
    MODEL = COUNT, 200, None, "send model traffic from {source} to {destination} on to {egress}"
    AUCTION = COUNT, 100, FORWARD, "count auction traffic from {source} to {destination}"
    UNCOUNTED = COUNT, 0, FORWARD, "pass the rest on, uncounted"
    MEMBER = FORWARD, 200, None, "send other traffic from {source} to {destination} on to {egress}"
    CONTROL = FORWARD, 100, None, "send traffic from {source} to {destination} on to {egress}"
    STRANGER = FORWARD, 0, None, "drop what no overlay carries"

    __hash__ = object.__hash__  # Enum's own is in Python, and rules are hashed all the time

    def __init__(self, table: int, priority: int, then: int | None, meaning: str) -> None:
        self.table = table
        self.priority = priority
        self.then = then
        self.meaning = meaning


class Rule(NamedTuple):
    """`source` and `destination` are hosts (None: any); `ingress` and `egress` are neighbours.

    `overlay` is the consumer whose overlay the rule belongs to.
    """

    switch: str
    kind: Kind
    source: str | None = None
    destination: str | None = None
    ingress: str | None = None
    egress: str | None = None
    overlay: str | None = None

    def explain(self, network: Network) -> str:
        return self.kind.meaning.format(
            source=self.source or "any host",
            destination=self.destination or "any host",
            ingress=self.ingress and network.title(self.ingress),
            egress=self.egress and network.title(self.egress),
        )


@dataclass(frozen=True)
class Entry:
    """With neither `output` nor `goto`, an entry drops."""

    table: int
    priority: int
    cookie: int
    match: dict[str, int | str]
    output: int | None
    goto: int | None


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
        if kind is Kind.HOST:
            match["eth_src"] = network.hosts[rule.source].mac
    if rule.destination:
        match |= {"eth_type": _IPV4, "ipv4_dst": network.addresses[rule.destination]}
    if kind is Kind.MODEL:  # the consumer dials its winners
        end = "tcp_dst" if rule.source == rule.overlay else "tcp_src"
        match |= {"ip_proto": _TCP, end: MODEL_PORT}
    if kind is Kind.AUCTION:
        end = "tcp_dst" if rule.destination == AUCTIONEER else "tcp_src"
        match |= {"ip_proto": _TCP, end: AUCTION_PORT}
    output = network.ports[rule.switch, rule.egress] if rule.egress else None
    return Entry(kind.table, kind.priority, cookie_of(rule.overlay), match, output, kind.then)
