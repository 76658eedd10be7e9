"""A model of OpenFlow's pipeline that knows nothing of overlays, and random networks for it."""

import itertools
from collections import Counter, defaultdict

from hypothesis import strategies as st

from sdn_app.rules import compile_rule
from topology.network import Conditions, Host, Link, Network, Stream, Switch

OWNERS = tuple(f"o{number}" for number in range(1, 7))
CONSUMERS = "c1", "c2"
PING = {"ip_proto": 1}
TO_SERVER = {"ip_proto": 6, "tcp_dst": 7100}
TO_CLIENT = {"ip_proto": 6, "tcp_src": 7100}
DATAGRAM = {"ip_proto": 17, "udp_dst": 7100, "ipv4_dst": "224.0.0.1"}


def network_of(trunks, homes, background=()):
    """`trunks` maps pairs of switches to bandwidths there and back, `homes` hosts to switches."""
    names = sorted({*itertools.chain(*trunks), *homes.values()})
    links = [Link(*ends, *map(Conditions, rates)) for ends, rates in trunks.items()]
    links += (Link(host, home, Conditions(1e8), Conditions(1e8)) for host, home in homes.items())
    return Network(
        "test",
        {name: Switch(int(name[1:]), "") for name in names},
        {host: Host(home, number) for number, (host, home) in enumerate(homes.items(), 1)},
        tuple(links),
        tuple(host for host in homes if host.startswith("c")),
        tuple(host for host in homes if host.startswith("o")),
        tuple(background),
    )


@st.composite
def networks(draw):
    """A random tree with random chords, and bandwidths that differ by direction."""
    size = draw(st.integers(1, 9))
    switch, rate = st.integers(1, size), st.sampled_from([1e7, 1e8, 1e9, None])
    edges = {(draw(st.integers(1, n - 1)), n) for n in range(2, size + 1)}
    edges |= {(a, b) for a, b in draw(st.lists(st.tuples(switch, switch), max_size=20)) if a < b}
    trunks = {(f"s{a}", f"s{b}"): (draw(rate), draw(rate)) for a, b in sorted(edges)}
    homes = {host: f"s{draw(switch)}" for host in (*CONSUMERS, *OWNERS, "auctioneer", "b1", "b2")}
    return network_of(trunks, homes, [Stream("b1", "b2", 0, 9e6, 1.0, 0)])


class Switches:
    """Holds what flow-mods would leave, by the rules of OpenFlow 1.3. It serves as a Fabric."""

    is_real = True

    def __init__(self, network):
        self.network = network
        self.tables = defaultdict(dict)
        self.counters, self.crossed = Counter(), Counter()
        self.peers = {(node, port): peer for (node, peer), port in network.ports.items()}
        self.after_each_diff = lambda: None

    @property
    def rules(self):
        return {rule for table in self.tables.values() for rule, _ in table.values()}

    def apply(self, diff):
        for rule in diff.removed:
            table, key, _ = self._place(rule)
            del table[key]
            self.counters.pop(rule, None)
        for rule in diff.added:
            table, key, entry = self._place(rule)
            assert key not in table, "an entry would replace another"
            table[key] = rule, entry
        self.after_each_diff()
        return 0.0

    def read(self, table=None):
        return {r: self.counters[r] for r in self.rules if table in (None, r.kind.table)}

    def send(self, sender, destination, fields, claiming=None, size=1):
        """Return the hosts that copies of the packet reach."""
        hosts = self.network.hosts
        packet = {
            "eth_type": 0x0800,
            "eth_src": hosts[sender].mac,
            "ipv4_src": hosts[claiming or sender].ip,
            "ipv4_dst": destination and hosts[destination].ip,
        }
        return sorted(self._forward([sender, hosts[sender].switch], packet | fields, size))

    def _forward(self, path, packet, size):
        before, node = path[-2:]
        assert node not in path[:-1], "a loop"
        self.crossed[before, node] += size
        if node in self.network.hosts:
            yield node
            return
        packet = packet | {"in_port": self.network.ports[node, before]}
        entry = self._look_up(node, 0, packet, size)
        while entry.goto:
            entry = self._look_up(node, entry.goto, packet, size)
        for port in entry.outputs:
            yield from self._forward([*path, self.peers[node, port]], packet, size)

    def _look_up(self, switch, table, packet, size):
        entries = self.tables[switch, table].values()
        hits = [hit for hit in entries if hit[1].match.items() <= packet.items()]
        top = max(entry.priority for _, entry in hits)
        ((rule, entry),) = [hit for hit in hits if hit[1].priority == top]  # a tie is undefined
        self.counters[rule] += size
        return entry

    def _place(self, rule):
        entry = compile_rule(rule, self.network)
        key = entry.priority, frozenset(entry.match.items())
        return self.tables[rule.switch, entry.table], key, entry
