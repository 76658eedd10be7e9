"""Simulated switches behind the Fabric protocol. A message goes where the installed rules say."""

from collections import defaultdict, deque
from collections.abc import Mapping, Set
from dataclasses import dataclass, field

from flowbid_core.messages import AUCTIONEER
from sdn_app.fabric import Diff, Reconciled
from sdn_app.metering.prediction import datagram_bytes
from sdn_app.overlays.plan import Pair
from sdn_app.rules import MODEL_KINDS, Rule, RuleKind
from topology import traffic
from topology.capacity import Capacity, bits_sent
from topology.network import Hop, Network
from topology.routes import Route
from topology.transfers import Transfer, Transfers

_FORWARDING = {*MODEL_KINDS, RuleKind.CONTROL}
_COUNTING = {*_FORWARDING, RuleKind.AUCTION, RuleKind.BACKGROUND}


@dataclass
class _Path:
    """Where the rules take a host's packets, and the delay to each host that they reach."""

    rules: list[Rule] = field(default_factory=list)
    hops: list[Hop] = field(default_factory=list)
    delays: dict[str, float] = field(default_factory=dict)
    uncounted: int = 0


@dataclass
class _Message:
    """One on its way to a host, which it reaches `delay` after its transfer and `not_before`."""

    transfer: Transfer
    delay: float
    rules: list[Rule]
    counted: int
    not_before: float = 0.0

    @property
    def arrival(self) -> float:
        return max(self.transfer.sent, self.not_before) + self.delay


class SimulatedFabric:
    """Only the rules that carry or count simulated traffic have counters. `now` is the clock."""

    is_real = False

    def __init__(self, network: Network) -> None:
        self.now = 0.0
        self.is_instant = False
        self._network = network
        self._capacity = Capacity(network)
        self._traffic = Transfers(self._capacity.finish)
        self._on_way: defaultdict[Pair, deque[_Message]] = defaultdict(deque)
        self._failed: frozenset[Hop] = frozenset()
        self._rules: set[Rule] = set()
        self._mtu = traffic.multicast_mtu(network)
        self._frames = traffic.frames_per_segment(network)
        self._forwarding: dict[tuple[str, str | None, str | None], dict[int, Rule]] = {}
        self._counters: dict[Rule, int] = {}
        self._paths: dict[tuple[str, str | None], _Path] = {}
        self._read_at = 0.0

    def fail(self, links: Set[Hop]) -> None:
        self._count()
        self._failed = frozenset(links)
        self._paths.clear()

    def slow_down(self, bandwidths: Mapping[Hop, float | None]) -> None:
        self._capacity = Capacity(self._network.slowed(bandwidths))
        self._traffic.finish = self._capacity.finish

    def failed_links(self) -> frozenset[Hop]:
        return self._failed

    def reconcile(self, rules: Set[Rule]) -> Reconciled:
        diff = Diff(rules - self._rules, self._rules - rules)
        self.apply(diff)
        return Reconciled(len(rules) - len(diff.added), len(diff.added), len(diff.removed))

    def apply(self, diff: Diff) -> None:
        self._count()
        self._rules -= diff.removed
        self._rules |= diff.added
        changed = {(rule.source, rule.destination) for rule in (*diff.added, *diff.removed)}
        if (None, AUCTIONEER) in changed:  # a rule that every host's path may use
            self._paths.clear()
        self._paths = {ends: path for ends, path in self._paths.items() if ends not in changed}
        for rule in diff.removed:
            self._counters.pop(rule, None)
            if rule.kind in _FORWARDING:
                del self._forwarding[rule.switch, rule.source, rule.destination][rule.generation]
        for rule in diff.added:
            if rule.kind in _COUNTING:
                self._counters[rule] = 0
            if rule.kind in _FORWARDING:
                key = rule.switch, rule.source, rule.destination
                self._forwarding.setdefault(key, {})[rule.generation] = rule

    def read(self, table: int | None = None) -> dict[Rule, int]:
        self._count()
        since = self._read_at
        self._read_at = self.now
        sent = {
            s.source: round(bits_sent(s, since, self.now) / 8) for s in self._network.background
        }
        for rule in self._counters:
            if rule.kind is RuleKind.BACKGROUND and rule.source:
                self._counters[rule] += sent[rule.source]
        return {r: count for r, count in self._counters.items() if table in (None, r.kind.table)}

    def carry(self, source: str, destination: str, payload: int) -> float | None:
        """Send a message from switch to switch, and return when it arrives, if it can."""
        path = self._path(source, destination)
        if destination not in path.delays:
            return None
        counted, delay = sum(traffic.counted_bytes(payload, self._frames)), path.delays[destination]
        path.uncounted += counted
        framed = traffic.framed_bytes(payload)
        if self.is_instant:
            return self.now
        if AUCTIONEER in (source, destination):
            return self._traffic.carry(path.hops, framed, self.now) + delay
        transfer = self._traffic.begin(path.hops, framed, self.now)
        return self._note((source, destination), _Message(transfer, delay, path.rules, counted))

    def stop(self, host: str, other: str) -> dict[tuple[Pair, float], float]:
        """Stop all that is on its way between two hosts.

        Return the new arrival of each message that has moved up, by its hosts and its former one.
        """
        pairs = (host, other), (other, host)
        stopped = [message for pair in pairs for message in self._on_way.pop(pair, ())]
        self._count()
        for message in stopped:
            spans = message.transfer.spans.items()
            left = max((self._capacity.share_left(*span, self.now) for span in spans), default=0)
            for rule in self._counters.keys() & message.rules:
                self._counters[rule] = max(self._counters[rule] - round(left * message.counted), 0)
        for pair in list(self._on_way):
            self._forget_arrived(pair)
        before = {(pair, m.arrival): m for pair, own in self._on_way.items() for m in own}
        self._traffic.stop({message.transfer for message in stopped}, self.now)
        return {was: m.arrival for was, m in before.items() if m.arrival < was[1]}

    def joins(self, source: str, destination: str) -> bool:
        return destination in self._path(source, destination).delays

    def spread(self, source: str, payload: int) -> dict[str, float]:
        """Multicast a message, and return when it arrives at each host that it reaches."""
        path = self._path(source, None)
        size = datagram_bytes(payload, self._mtu)
        path.uncounted += size
        # A device's own link holds up nobody else.
        own = {hop[1]: hop for hop in path.hops if self._network.is_own_link(hop)}
        sent = self._traffic.carry((h for h in path.hops if h[1] not in own), size, self.now)
        arrivals = {}
        for host, delay in path.delays.items():
            last = self._traffic.begin([own[host]] if host in own else [], size, self.now)
            arrivals[host] = self._note((source, host), _Message(last, delay, [], 0, sent))
        return arrivals

    def _note(self, pair: Pair, message: _Message) -> float:
        self._forget_arrived(pair)
        self._on_way[pair].append(message)
        return message.arrival

    def _forget_arrived(self, pair: Pair) -> None:
        messages = self._on_way[pair]
        while messages and messages[0].arrival < self.now:
            messages.popleft()
        if not messages:
            del self._on_way[pair]

    def _count(self) -> None:
        for path in self._paths.values():
            if path.uncounted:
                for rule in path.rules:
                    self._counters[rule] += path.uncounted
                path.uncounted = 0

    def _path(self, source: str, destination: str | None) -> _Path:
        path = self._paths.get((source, destination))
        if not path:
            path = _Path()
            self._follow((source, self._network.hosts[source].switch), destination, path)
            self._paths[source, destination] = path
        return path

    def _follow(self, route: Route, destination: str | None, path: _Path) -> None:
        """Note in `path` where every copy goes of a packet that has come by `route`."""
        source, node = route[0], route[-1]
        if (route[-2], node) in self._failed or (node, route[-2]) in self._failed:
            return
        hop = route[-2], node
        # A device's own link neither slows the auction's messages nor queues them behind a model.
        if AUCTIONEER not in (source, destination) or not self._network.is_own_link(hop):
            path.hops.append(hop)
        if node in self._network.hosts:
            path.delays[node] = traffic.delay_of(self._network, route)
            return
        matched_source = None if destination == AUCTIONEER else source
        rules = self._forwarding.get((node, matched_source, destination))
        if not rules:
            return
        rule = rules[max(rules)]  # the latest generation
        path.rules.append(rule)
        if rule.kind is RuleKind.CONTROL:
            if source == AUCTIONEER:
                path.rules.append(Rule(node, RuleKind.AUCTION, source=AUCTIONEER))
            else:
                path.rules.append(Rule(node, RuleKind.AUCTION, destination=AUCTIONEER))
        for neighbour in rule.egress:
            self._follow((*route, neighbour), destination, path)
