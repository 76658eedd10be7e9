"""The kernel's side of the links: interfaces, queues, addresses and routes, in checked batches."""

import contextlib
import socket
import threading
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import msgspec

from flowbid_core import seeds
from flowbid_core.wire import Channel
from topology import traffic
from topology.emulation import addressing, capabilities, relay, shaper, shaping, system, tcp
from topology.emulation.needs import Needs
from topology.network import Conditions, Hop, Link, Network
from topology.routes import background_by_hop


class Wiring:
    """Hosts have `namespaces`, and switches share the calling thread's. `patched` is left out."""

    def __init__(
        self,
        network: Network,
        namespaces: Mapping[str, int],
        needs: Needs,
        patched: Collection[Link],
    ) -> None:
        self._network = network
        self._namespaces = namespaces
        self._links = [link for link in network.links if link not in patched]
        self._owners_meet = needs.owners_meet
        self._links_may_change = needs.links_may_fail
        self._mtu = traffic.multicast_mtu(network) if needs.multicast else traffic.MTU
        self._tcp = tcp.Tuning(network, needs.links_may_fail)
        self._background = background_by_hop(network)
        self._netem = any(map(shaping.is_impaired, network.links)) and capabilities.has_netem()
        self._queues = {hop: self._port(*hop) for hop in network.ports}
        self._changing = threading.Lock()

    def connect(self, seed: int) -> tuple[list[relay.Direction], shaper.Plan]:
        """Make every link, and return those that carry nothing until the relay and shaper run."""
        _turn_ipv6_off()
        for name in self._namespaces:
            with self._namespace_of(name):
                _turn_ipv6_off()
        relayed, ways = [], []
        for link in filter(self._has_taps, self._links):
            for hop, direction in self._open_taps(link, seed):
                if self._network.is_own_link(hop):
                    ways.append(shaper.Way(hop, direction, self._network.hosts[link.a].trace))
                else:
                    relayed.append(direction)
        system.run("ip", "-batch", "-", lines=[c for link in self._links for c in self._add(link)])
        shaping.shape(self._ports(*self._network.switches))
        for name in self._namespaces:
            with self._namespace_of(name):
                system.run("ip", "-batch", "-", lines=list(self._configure(name)))
                shaping.shape(self._ports(name))
                self._tcp.apply(name)
        ours, theirs = socket.socketpair()
        self._shaper = Channel[shaper.Order](ours, shaper.Order)
        return relayed, shaper.Plan(ways, self._network.traces, theirs.detach())

    def set_clock(self, origin: float) -> None:
        if self._network.traces:
            self._order(shaper.SetClock(origin))

    def verify(self) -> None:
        shaping.verify(self._ports(*self._network.switches))

    def copy_before_queues(self) -> None:
        """Do `shaping.copy_before_queue` for the switches' ports that have or may get a queue."""
        hops = (hop for link in self._links for hop in ((link.a, link.b), (link.b, link.a)))
        ports = [self._queues[hop] for hop in hops if hop[0] in self._network.switches]
        queued = [p.name for p in ports if self._links_may_change or p.conditions.bandwidth]
        shaping.copy_before_queue(queued)

    def set_link(self, a: str, b: str, up: bool) -> None:
        # A host's end only loses its carrier: set down, it would forget its routes and neighbours.
        ends = [hop for hop in ((a, b), (b, a)) if hop[0] in self._network.switches]
        state = "up" if up else "down"
        lines = [f"link set {self._network.interface(*end)} {state}" for end in ends]
        with self._changing:
            system.run("ip", "-batch", "-", lines=lines)

    def set_bandwidth(self, a: str, b: str, bandwidth: float | None) -> None:
        for hop in (a, b), (b, a):
            if self._network.is_own_link(hop):
                self._order(shaper.SetBandwidth(hop, bandwidth))
                continue
            with self._changing, self._namespace_of(hop[0]):
                old = self._queues[hop]
                conditions = msgspec.structs.replace(old.conditions, bandwidth=bandwidth)
                self._queues[hop] = replace(old, conditions=conditions)
                shaping.reshape(old, self._queues[hop])

    def _order(self, order: shaper.Order) -> None:
        with self._changing:
            self._shaper.send(order)
            self._shaper.receive()

    def _namespace_of(self, node: str) -> contextlib.AbstractContextManager[None]:
        namespace = self._namespaces.get(node)
        return system.network_of(namespace) if namespace else contextlib.nullcontext()

    def _has_taps(self, link: Link) -> bool:
        if self._network.is_own_link((link.a, link.b)):
            return True
        return shaping.is_impaired(link) and not self._netem

    def _open_taps(self, link: Link, seed: int) -> Iterator[tuple[Hop, relay.Direction]]:
        there, back = (link.a, link.b), (link.b, link.a)
        a = relay.open_tap(self._network.interface(*there), link.there)
        b = relay.open_tap(self._network.interface(*back), link.back)
        yield there, relay.Direction(a, b, link.there, seeds.derive(seed, "link", *there))
        yield back, relay.Direction(b, a, link.back, seeds.derive(seed, "link", *back))

    def _ports(self, *nodes: str) -> list[shaping.Port]:
        neighbours = self._network.neighbours
        return [self._queues[node, other] for node in nodes for other in neighbours[node]]

    def _port(self, node: str, neighbour: str) -> shaping.Port:
        link = self._network.neighbours[node][neighbour]
        if self._network.is_own_link((node, neighbour)):
            link = Conditions()  # the shaper does it all
        return shaping.Port(
            name=self._network.interface(node, neighbour),
            conditions=link if self._netem else Conditions(link.bandwidth),
            background=(node, neighbour) in self._background,
            mtu=self._mtu,
        )

    def _add(self, link: Link) -> Iterator[str]:
        """Yield the commands that make a link. A host is always end `a`."""
        network = self._network
        a, b = network.interface(link.a, link.b), network.interface(link.b, link.a)
        host = network.hosts.get(link.a)
        placed = ""
        if host:
            placed = f" address {host.mac} netns {system.path_of(self._namespaces[link.a])}"
        mtu = f"mtu {self._mtu}"
        if network.is_own_link((link.a, link.b)):  # or a slow link would move in long jumps
            mtu += f" gso_max_segs {traffic.frames_at(network.mean_rate((link.a, link.b)))}"
        if self._has_taps(link):
            yield f"link set {a} txqueuelen {relay.RING_FRAMES} {mtu}{placed}"
            yield f"link set {b} txqueuelen {relay.RING_FRAMES} {mtu}"
        else:
            yield f"link add {b} {mtu} type veth peer name {a} {mtu}{placed}"
        for interface in [b] if host else [a, b]:
            yield f"link set {interface} up"

    def _configure(self, name: str) -> Iterator[str]:
        network = self._network
        hop = name, network.hosts[name].switch
        # Netem would lose an offloaded segment whole, and the userspace datapath drops UDP's.
        if (self._netem and self._tcp.lossy) or hop in self._background:
            yield f"link set {network.interface(*hop)} gso_max_segs 1"
        yield from addressing.commands(
            network, name, self._tcp.route_options(name), self._owners_meet
        )


def _turn_ipv6_off() -> None:
    """Keep new interfaces of this namespace from sending packets, which would be counted."""
    with contextlib.suppress(FileNotFoundError):  # a kernel without IPv6
        Path("/proc/sys/net/ipv6/conf/default/disable_ipv6").write_text("1")
