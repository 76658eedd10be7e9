"""Overlays, planners and users' applications on real switches."""

import re

import pytest

from tests.harness import ROOT, SMALL_FORWARD, Flowbid

pytestmark = pytest.mark.mininet

TEN_WINNERS = "data={owners: 12, samples: 200}", "market.required_samples=2000", "training.rounds=2"
MONITOR = f"network.apps={ROOT}/examples/traffic_monitor.py"

# Sends uploads the long way round, once they have begun.
MOVING = """
import networkx as nx
class Mover:
    poll = 0.05
    def route(self, demands, survey, context):
        def way(demand):
            ways = list(nx.shortest_simple_paths(survey.graph, demand.source, demand.target))
            return ways[-1] if 0 < demand.bytes < 600_000 else demand.route or ways[0]
        return [way(demand) for demand in demands]
"""

WIDE = """
from torch import nn
class Wide(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Flatten(), nn.Linear(784, 1500), nn.Linear(1500, 10))
"""

APP = """
from sdn_app.openflow.framework import RyuApp, handler, ofp_event, parser
class Mine(RyuApp):
    @handler.set_ev_cls(ofp_event.EventOFPStateChange, handler.MAIN_DISPATCHER)
    def on_switch(self, event):
        {}
"""


def assert_bytes_as_predicted(run):
    for row in run.rows("rounds"):
        predicted = int(row["predicted_link_bytes"])
        assert int(row["link_bytes"]) == pytest.approx(predicted, rel=0.1, abs=5000)


@pytest.fixture(scope="module")
def simulated_star(tmp_path_factory):
    return Flowbid(tmp_path_factory.mktemp("star")).run("--simulate", *TEN_WINNERS).ok()


@pytest.mark.parametrize("overlay", ["star", "multicast", "tree"])
@pytest.mark.parametrize("loss", ["0%", "1%"])
def test_every_overlay_gives_the_same_model_even_under_loss(flowbid, simulated_star, overlay, loss):
    if (overlay, loss) == ("star", "0%"):
        loss = "0.1%"  # the other tests have the clean star
    lossy = f"network.access.loss={loss}", f"network.core.loss={loss}"
    run = flowbid.run(*TEN_WINNERS, f"network.overlay={overlay}", *lossy).ok()
    assert run.consumers == simulated_star.consumers
    assert any(row["accepted"] == "False" for row in run.rows("auctions")), "a tree regroups"
    assert run.events("Refused") == []
    assert_bytes_as_predicted(run)


def test_a_compressed_tree_on_ryu_agrees_with_the_simulated_star(flowbid):
    changes = *TEN_WINNERS, "training.bits=8", "network.planner=rerouting"
    live = flowbid.start(
        "--cli", *changes, "network.overlay=tree", "network.controller=ryu", MONITOR
    )
    live.ask("continue")
    groups = live.ask("dpctl dump-groups -O OpenFlow13").count("type=all")
    assert len(re.findall(r"n_packets=[1-9].*nw_src=", live.ask("dpctl dump-flows table=1"))) == 12
    run = live.finish().ok()
    assert groups == int(run.rows("rounds")[-1]["group_entries"]) > 0
    assert run.consumers == flowbid.run("--simulate", *changes).ok().consumers
    assert_bytes_as_predicted(run)


def test_a_model_of_several_blocks_and_pieces_arrives_whole_despite_loss(flowbid):
    model = f"training.model={flowbid.write('wide.py', WIDE)}:Wide"
    changes = model, "training.rounds=1", "data.samples=50", "market.required_samples=200"
    run = flowbid.run(*changes, "network.overlay=tree", "network.access.down.loss=0.5%").ok()
    assert run.consumers == flowbid.run("--simulate", *changes).ok().consumers


def test_several_consumers_multicast_at_once(flowbid):
    run = flowbid.run(*SMALL_FORWARD, "network.overlay=multicast", MONITOR).ok()
    assert "counting o1 on s" in run.out
    assert run.consumers == flowbid.run(*SMALL_FORWARD, "--simulate").ok().consumers
    assert_bytes_as_predicted(run)


def test_a_transfer_survives_being_moved_and_its_bytes_are_counted_on_both_routes(flowbid):
    planner = f"network.planner={flowbid.write('mover.py', MOVING)}:Mover"
    changes = "training.rounds=1", "network.access.bandwidth=20Mbit"
    live = flowbid.start("--cli", *changes, planner)

    def received_by_switches():
        lines = live.ask("sh cat /proc/net/dev").splitlines()
        return sum(int(line.split(":")[1].split()[0]) for line in lines if "-eth" in line)

    before = received_by_switches()
    live.ask("step")
    gained = received_by_switches() - before
    run = live.finish().ok()
    assert int(run.rows("rounds")[0]["reroutes"]) > 0
    counted = sum(int(row["bytes"]) for row in run.rows("links") if row["target"][0] == "s")
    assert counted == pytest.approx(gained, rel=0.02)
    assert run.consumers == flowbid.run("--simulate", *changes).ok().consumers


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (APP.format("1 / 0"), "the application Mine crashed: ZeroDivisionError"),
        (
            APP.format("event.datapath.send_msg(parser.OFPFlowMod(event.datapath, command=9))"),
            "refused a request from network.apps",
        ),
        ("from ryu.base import app_manager", "set network.controller=ryu"),
        ("", "must define one application"),
    ],
    ids=["crashes", "is refused", "needs Ryu", "is empty"],
)
def test_a_broken_application_fails_the_run_with_its_cause(flowbid, text, said):
    assert said in flowbid.run(f"network.apps={flowbid.write('topology.py', text)}").error(1)
