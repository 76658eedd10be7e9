"""A host's address, routes and neighbours, as commands for `ip -batch`."""

from collections.abc import Iterator

from flowbid_core.messages import AUCTIONEER
from topology.network import SUBNET, Network
from topology.traffic import MTU


def commands(network: Network, name: str, route_options: str, owners_meet: bool) -> Iterator[str]:
    host = network.hosts[name]
    interface = network.interface(name, host.switch)
    yield "link set lo up"
    yield f"address add {host.ip}/{SUBNET.prefixlen} dev {interface} noprefixroute"
    yield f"link set {interface} up"
    yield f"route add {SUBNET} dev {interface} mtu {MTU} {route_options}"
    yield f"route add 224.0.0.0/4 dev {interface}"
    for other in _peers(network, name, owners_meet):
        peer = network.hosts[other]
        yield f"neighbour add {peer.ip} lladdr {peer.mac} dev {interface} nud permanent"


def _peers(network: Network, name: str, owners_meet: bool) -> list[str]:
    """Not even ARP is flooded, so each host is told the neighbours that it may reach."""
    servers = *network.consumers, AUCTIONEER
    if name in servers or owners_meet:
        return list(network.hosts)
    return [*servers, *(stream.sink for stream in network.background if stream.source == name)]
