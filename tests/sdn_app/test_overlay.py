"""Every overlay and planner on random networks, tried on a model of the flow tables."""

import itertools
from collections import Counter
from unittest import mock

import networkx as nx
from hypothesis import given, settings
from hypothesis import strategies as st

from bidding.market import Closed, Connect
from flowbid_core.agents import Wake
from flowbid_core.events import CostCounted, OverlayInstalled
from flowbid_core.messages import Regroup, Task
from sdn_app.fabric import Diff
from sdn_app.manager import OverlayManager
from sdn_app.metering import meter
from sdn_app.rule_sets import control_rules, standing_rules
from sdn_app.settings import NetworkSettings
from tests.harness import ROOT
from tests.sdn_app.pipeline import (
    CONSUMERS,
    DATAGRAM,
    OWNERS,
    PING,
    TO_CLIENT,
    TO_SERVER,
    Switches,
    networks,
)

RANDOM = f"{ROOT}/tests/sdn_app/random_planner.py:RandomPlanner"
sales = st.lists(st.sampled_from([*CONSUMERS, "c1", None]), min_size=6, max_size=6).map(
    lambda buyers: {
        c: [o for o, b in zip(OWNERS, buyers, strict=True) if b == c] for c in CONSUMERS
    }
)
kinds = st.sampled_from(["star", "multicast", "tree"])
planners = st.sampled_from(["shortest", "capacity", "rerouting", RANDOM])
cases = given(networks(), kinds, planners, sales)


class Bench:
    def __init__(self, network, kind, planner):
        self.network, self.round, self.installed = network, 0, {}
        self.switches = Switches(network)
        chosen = NetworkSettings(overlay=kind, planner=planner).resolve()
        self.overlays = OverlayManager(network, chosen, 0, self.switches)
        self.switches.apply(Diff(self.overlays.rules))

    def connect(self, winners):
        self.round += 1
        self.take(
            self.overlays.connect(
                Connect(self.round, Task("m", 10**6, 1, 1, 1), winners), self.round
            )
        )
        return self

    def take(self, actions):
        self.installed |= {a.consumer: a for a in actions if isinstance(a, OverlayInstalled)}

    def connections(self):
        """Return the pairs that must be joined, with the one that connects first."""
        pairs = {(c, owner) for c, overlay in self.installed.items() for owner in overlay.routes}
        ups = (route for overlay in self.installed.values() for route in overlay.uploads.values())
        return pairs | {(route[0], route[-1]) for route in ups if route[-1] in OWNERS}

    def assert_members_reach_each_other(self):
        for a, b in self.connections():
            assert self.switches.send(a, b, TO_SERVER) == self.switches.send(a, b, PING) == [b]
            assert self.switches.send(b, a, TO_CLIENT) == self.switches.send(b, a, PING) == [a]

    def assert_nobody_else_does(self):
        joined = set(map(frozenset, self.connections()))
        for a, b in itertools.permutations(self.network.hosts, 2):
            allowed = "auctioneer" in (a, b) or {a, b} in joined
            for fields in PING, TO_SERVER, TO_CLIENT:
                assert self.switches.send(a, b, fields) == ([b] if allowed else [])


@cases
def test_members_are_reached_and_nobody_else(network, kind, planner, winners):
    bench = Bench(network, kind, planner).connect(winners)
    bench.assert_members_reach_each_other()
    bench.assert_nobody_else_does()
    for a, b in bench.connections():
        assert any({a, b} <= {consumer, *own} for consumer, own in winners.items())


@cases
def test_a_multicast_reaches_each_winner_once_and_crosses_no_link_twice(
    network, kind, planner, winners
):
    switches = Bench(network, kind, planner).connect(winners).switches
    for host in network.hosts:
        switches.crossed.clear()
        reached = switches.send(host, None, DATAGRAM)
        assert reached == ([] if kind == "star" else winners.get(host, []))
        assert set(switches.crossed.values()) == {1}


@settings(max_examples=15)
@cases
def test_a_forged_address_goes_nowhere(network, kind, planner, winners):
    switches = Bench(network, kind, planner).connect(winners).switches
    for sender, other in itertools.permutations(network.hosts, 2):
        for target, fields in (
            ("c1", TO_CLIENT),
            ("auctioneer", PING),
            ("o1", TO_SERVER),
            (None, DATAGRAM),
        ):
            assert switches.send(sender, target, fields, claiming=other) == []


@given(networks(), planners, sales, st.sets(st.sampled_from(OWNERS)))
def test_a_tree_sums_each_accepted_update_once_and_leaves_the_rejected_out(
    network, planner, winners, rejected
):
    bench = Bench(network, "tree", planner).connect(winners)
    accepted = tuple(owner for owner in winners["c1"] if owner not in rejected)
    bench.take(bench.overlays.regroup("c1", Regroup(1, accepted, True, 1)))
    tree = nx.DiGraph((route[-1], route[0]) for route in bench.installed["c1"].uploads.values())
    tree.add_node("c1")
    assert nx.is_arborescence(tree)
    assert nx.descendants(tree, "c1") == set(accepted)
    assert max(children for _, children in tree.out_degree) <= 2
    bench.assert_members_reach_each_other()
    bench.assert_nobody_else_does()


class Chain:
    """Unlike any built-in scheme, it relays updates but does not multicast."""

    multicast = False
    relayed = True

    def parents(self, consumer, senders, network, paths):
        return {child: parent for parent, child in itertools.pairwise([consumer, *senders])}


@given(networks(), planners)
def test_rules_and_messages_follow_from_the_scheme_alone(network, planner):
    with mock.patch("sdn_app.overlays.create", return_value=Chain()):
        bench = Bench(network, "star", planner)
    wanted = Connect(1, Task("m", 10**6, 1, 1, 1), {"c1": ["o3", "o1", "o2"]})
    *installed, told = (a for a in bench.overlays.connect(wanted, 0) if not isinstance(a, Wake))
    bench.take(installed)
    assert not told.message.multicast
    assert {o: relay.parent for o, relay in told.message.relays.items()} == {"o1": "o3", "o2": "o1"}
    downloads = {("c1", "o1"), ("c1", "o2"), ("c1", "o3")}
    assert bench.connections() == downloads | {("o1", "o3"), ("o2", "o1")}
    bench.assert_members_reach_each_other()
    bench.assert_nobody_else_does()
    assert bench.switches.send("c1", None, DATAGRAM) == []


@given(networks(), kinds, st.sampled_from(["shortest", "capacity"]), sales, sales)
def test_a_diff_turns_the_old_rules_into_the_new_and_touches_no_others(
    network, kind, planner, before, after
):
    bench = Bench(network, kind, planner).connect(before)
    old = bench.switches.rules
    new = Bench(network, kind, planner).connect(after).switches.rules
    assert bench.connect(after).switches.rules == new
    assert sum(o.added + o.removed for o in bench.installed.values()) == len(old ^ new)


@given(networks(), kinds, sales, sales)
def test_rerouting_never_breaks_a_connection_and_leaves_no_rule_behind(
    network, kind, winners, next
):
    bench = Bench(network, kind, RANDOM).connect(winners)
    bench.switches.after_each_diff = bench.assert_members_reach_each_other
    for now in 2, 3, 4:
        bench.take(bench.overlays.poll(now))
    for overlay in bench.installed.values():
        for route in overlay.uploads.values():
            bench.switches.crossed.clear()
            bench.switches.send(route[0], route[-1], PING)
            assert list(bench.switches.crossed) == list(itertools.pairwise(route))
    bench.switches.after_each_diff = lambda: None
    bench.connect(next).assert_nobody_else_does()
    left = bench.connect({"c1": [], "c2": []}).switches.rules
    assert left == standing_rules(network) | control_rules(network)


@cases
def test_counters_give_the_bytes_that_crossed_each_link_and_leave_pings_out(
    network, kind, planner, winners
):
    bench = Bench(network, kind, planner)
    switches = bench.switches

    def crossing(packets):
        switches.crossed = Counter()
        for size, (a, b, fields) in enumerate(packets, start=100):
            switches.send(a, b, fields, size=size)
        return switches.crossed

    def model_traffic():
        pairs = sorted(bench.connections())
        copies = [(c, None, DATAGRAM) for c, own in winners.items() if own and kind != "star"]
        there, back = ([(a, b, TO_SERVER) for a, b in pairs], [(b, a, TO_CLIENT) for a, b in pairs])
        return crossing([*copies, *there, *back])

    for _ in range(2):
        bench.connect(winners)
        model = model_traffic()
        bench.take(bench.overlays.poll(bench.round + 0.5))
        model += model_traffic()
        control = crossing(
            [(o, "auctioneer", {"ip_proto": 6, "tcp_dst": 7101}) for o in OWNERS]
            + [("auctioneer", c, {"ip_proto": 6, "tcp_src": 7101}) for c in CONSUMERS]
        )
        background = crossing([("b1", "b2", {"ip_proto": 17, "udp_dst": 7102})])
        crossing((a, b, PING) for a, b in itertools.permutations(network.hosts, 2))
        closing = bench.overlays.close(Closed(bench.round, winners), bench.round + 0.9)
        costs = [cost for cost in closing if isinstance(cost, CostCounted)]
        measured = (Counter({(k.source, k.target): k.measured for k in c.links}) for c in costs)
        assert sum(measured, Counter()) == model
        assert sum(cost.control_bytes for cost in costs) == control.total()
        assert sum(cost.background_bytes for cost in costs) == background.total()


def test_growth_survives_new_and_restarted_counters():
    before, after = {"kept": 10, "restarted": 50, "gone": 7}, {"kept": 25, "restarted": 5, "new": 3}
    assert meter.growth(before, after) == {"kept": 15, "restarted": 5, "new": 3}
