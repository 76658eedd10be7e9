"""`Disconnect` in the simulator, with two owners on links of 1 Mbit/s."""

import pytest

from flowbid.backends.simulator.world import World
from flowbid_core.agents import Disconnect, Multicast, Received, Send, Start, Wake, Woken
from flowbid_core.messages import Repair
from sdn_app.overlays.plan import OverlayPlan
from sdn_app.rule_sets import overlay_rules
from sdn_app.rules import RuleKind
from sdn_app.simulated import SimulatedFabric
from topology.devices import Device
from topology.placement import place
from topology.routes import ShortestPaths
from topology.settings import Layout

TEN_SECONDS = Repair(1, {0: bytes(1_195_500)})  # with its headers, 10 Mbit


class Script:
    """Takes each action at its time, and notes when messages come."""

    def __init__(self, *timed):
        self.timed = timed
        self.heard = []

    def handle(self, happened, now):
        match happened:
            case Start():
                yield from (Wake(at, action) for at, action in self.timed)
            case Woken(action):
                yield action
            case Received():
                self.heard.append(round(now, 1))


def run(consumer_link="1Gbit", **scripts):
    layout = Layout(links=[{"host": "c1", "bandwidth": consumer_link}])
    network = place(layout, ("c1",), 2, 0, devices={"o1": Device(1e6), "o2": Device(1e6)})
    paths, owners = ShortestPaths(network), network.owners
    routes = {pair: paths.route(*pair) for o in owners for pair in (("c1", o), (o, "c1"))}
    fabric = SimulatedFabric(network)
    plan = OverlayPlan("c1", owners, True, dict.fromkeys(owners, "c1"))
    fabric.reconcile(overlay_rules(plan.along(routes, {})))
    world = World(fabric)
    for name in "c1", *owners:
        world.start(name, Script(*scripts.get(name, ())))
    while world.next_at < 1000:
        list(world.step())
    world.close()
    counted = [n for rule, n in fabric.read().items() if rule.kind is RuleKind.MODEL_OUT]
    return {name: agent.heard for name, agent in world.agents.items()}, max(counted)


def test_a_stopped_download_never_arrives_and_frees_its_link():
    sending = Send("o1", TEN_SECONDS)
    heard, counted = run(c1=[(0, sending), (2, Disconnect("o1")), (3, sending)])
    assert heard["o1"] == [13]
    assert counted == pytest.approx(12e6 / 8, rel=0.01)


def test_the_receiver_stops_an_upload():
    sending = Send("c1", TEN_SECONDS)
    heard, _ = run(c1=[(2, Disconnect("o1"))], o1=[(0, sending), (0, sending), (3, sending)])
    assert heard["c1"] == [13]


def test_what_waited_behind_on_a_shared_link_moves_up():
    both = [(0, Send("o1", TEN_SECONDS)), (0, Send("o2", TEN_SECONDS))]
    assert run("1Mbit", c1=both)[0] == {"c1": [], "o1": [10], "o2": [20]}
    assert run("1Mbit", c1=[*both, (2, Disconnect("o1"))])[0] == {"c1": [], "o1": [], "o2": [12]}


def test_a_busy_device_holds_up_no_other_member_of_a_multicast():
    heard, _ = run(c1=[(0, Send("o1", TEN_SECONDS)), (0, Multicast(("o1", "o2"), TEN_SECONDS))])
    assert heard == {"c1": [], "o1": [10, 19.9], "o2": [9.9]}
