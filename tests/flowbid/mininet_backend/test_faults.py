"""Faults in a real network."""

import re

import psutil
import pytest

from tests import chaos
from tests.flowbid.mininet_backend.test_deaths import kill, sandbox_of

pytestmark = pytest.mark.mininet

ALL_WIN = "market={required_samples: 3000, reject_below_sigma: null}", "training.epochs=1"


@pytest.mark.parametrize("seed", [2, 12])
def test_a_random_schedule_leaves_books_rules_and_model_right(flowbid, seed):
    assert chaos.run_and_audit(flowbid, seed, simulated=False).total() > 10


def test_faults_from_the_cli_are_survived_and_recorded(flowbid):
    live = flowbid.start("--cli", *ALL_WIN, "network.topology=topozoo/Abilene")
    live.ask("step")
    owner, a, b = re.search(r"(o\d) +\S+ +(s\d+) [^>\n]*> (s\d+)", live.ask("overlay")).groups()
    live.ask(f"link {a} {b} down")
    assert " 0% packet loss" in live.ask(f"{owner} sleep 1; ping -c1 -W5 c1")
    live.ask(f"link {a} {b} up")
    home = re.search(r"c1-eth0:(s\d+)", live.ask("net"))[1]
    live.ask(f"link c1 {home} down")
    assert "c1 is cut off" in live.ask("step")
    live.ask(f"link c1 {home} up")
    forks = [
        process
        for process in sandbox_of(live)
        if "flowbid.backends.mininet.init" in process.cmdline()
    ]
    kill(max(forks, key=psutil.Process.create_time))
    run = live.finish("continue\n").ok()
    assert [row["winners"] for row in run.rows("rounds")][-1] == "5"
    assert {"link_down", "link_up", "rerouted", "crash", "absent"} <= set(run.summary["incidents"])
    chaos.audit_books(run)


def test_a_restarted_controller_reconciles_the_tables(flowbid):
    live = flowbid.start("--cli", *ALL_WIN, "events={round: 2, restart: controller}")
    live.ask("step")
    live.ask(
        "sh ovs-ofctl -O OpenFlow13 add-flow s1 table=3,priority=7,ip,nw_dst=10.9.9.9,actions=1"
    )
    live.ask("sh ovs-ofctl -O OpenFlow13 --strict del-flows s2 table=0,priority=0")
    assert "1 added and 1 removed" in live.ask("step")
    assert "10.9.9.9" not in live.ask("dpctl dump-flows")
    assert "missing" not in live.ask("flows")
    run = live.finish("continue\n").ok()
    assert run.consumers == flowbid.run("--simulate", *ALL_WIN).ok().consumers
    for row in run.rows("rounds"):
        assert int(row["link_bytes"]) == pytest.approx(int(row["predicted_link_bytes"]), rel=0.03)


def test_other_traffic_during_a_round_is_not_charged(flowbid):
    live = flowbid.start("--cli", *ALL_WIN)
    live.ask("step")
    live.ask("c1 iperf3 --server --daemon")
    live.ask("step 2 &")
    assert " receiver" in live.ask("o1 sleep 0.2; iperf3 --client c1 --time 1")
    live.ask("wait")
    live.ask("step &")
    assert "*** Results" in live.ask("pingall")
    run = live.finish("wait\n").ok()
    assert run.consumers == flowbid.run("--simulate", *ALL_WIN).ok().consumers
    calm, *busy = (int(row["link_bytes"]) for row in run.rows("rounds"))
    assert busy == pytest.approx([calm] * 3, rel=0.02)
