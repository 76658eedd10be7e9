"""What real Mininet measures, against the simulator, the prediction and the kernel."""

import json
import os

import pytest

from tests.harness import ROOT, SMALL_FORWARD

pytestmark = pytest.mark.mininet

EXAMPLES = (
    f"market.mechanism={ROOT}/examples/pay_as_bid.py:PayAsBid",
    f"market.strategy={ROOT}/examples/once_bitten.py:OnceBitten",
)


def assert_same_result(one, other):
    assert one.consumers == other.consumers
    for name in "auctions.csv", "owners.csv", "c1.safetensors":
        assert (one.folder / name).read_bytes() == (other.folder / name).read_bytes()


def test_the_demo_learns_and_agrees_with_the_simulator_and_the_prediction(flowbid):
    real = flowbid.run(scenario="demo").ok()
    simulated = flowbid.run("--simulate", scenario="demo").ok()
    assert real.consumer["accuracy"] >= 0.75
    assert_same_result(real, simulated)
    for row in real.rows("rounds"):
        assert int(row["link_bytes"]) == pytest.approx(int(row["predicted_link_bytes"]), rel=0.1)
        # No link carries more than its bandwidth, however fast or busy this machine is.
        assert float(row["transfer_seconds"]) > 0.9 * float(row["predicted_transfer_seconds"])
    predicted = [run.summary["overlay"]["predicted_link_bytes"] for run in (real, simulated)]
    assert predicted[0] == predicted[1]
    assert {file.stat().st_uid for file in real.folder.iterdir()} == {os.getuid()}


def test_plugins_and_the_cnn_agree_with_the_simulator_on_both_frameworks(flowbid):
    changes = *EXAMPLES, "training.model=cnn", "data.samples=[200, 600]", "seed=3"
    simulated = flowbid.run("--simulate", *changes).ok()
    assert any(row["bid"] == "" for row in simulated.rows("owners")), "someone sits a round out"
    for framework, version in ("os-ken", "os-ken 5"), ("ryu", "ryu 4.34"):
        real = flowbid.run(f"network.controller={framework}", *changes).ok()
        assert real.summary["controller"].startswith(version)
        assert real.events("Logged") == simulated.events("Logged")
        assert_same_result(real, simulated)


@pytest.mark.parametrize("bandwidth", ["100Mbit", "unlimited"])
def test_link_bytes_agree_with_the_kernels_interface_counters(flowbid, bandwidth):
    live = flowbid.start("--cli", f"network.access.bandwidth={bandwidth}", scenario="demo")
    ends = (line.split()[0].split("<->") for line in live.ask("links").splitlines())
    peers = {a: b for pair in ends for a, b in (pair, pair[::-1])}

    def kernel():
        """Every directed link starts or ends at a switch, whose interfaces `sh` can see."""
        counted = {}
        for interface in json.loads(live.ask("sh ip -json -stats link show type veth")):
            here, there = (
                end.split("-")[0] for end in (interface["ifname"], peers[interface["ifname"]])
            )
            counted[here, there] = interface["stats64"]["tx"]["bytes"]
            counted[there, here] = interface["stats64"]["rx"]["bytes"]
        return counted

    before = kernel()
    live.ask("step 3")
    gained = {link: count - before[link] for link, count in kernel().items()}
    run = live.finish().ok()
    overlay = run.summary["overlay"]
    assert overlay["link_bytes"] == pytest.approx(sum(gained.values()), rel=0.02)
    both = overlay["link_bytes"] + overlay["control_bytes"]
    assert both == pytest.approx(sum(gained.values()), rel=0.002)
    for link, count in gained.items():
        rows = [row for row in run.rows("links") if (row["source"], row["target"]) == link]
        assert sum(int(row["bytes"]) for row in rows) == pytest.approx(count, rel=0.02, abs=60_000)


@pytest.mark.parametrize("framework", ["os-ken", "ryu"])
def test_a_forward_market_agrees_with_the_simulator_and_the_prediction(flowbid, framework):
    bidders = f"market.bidders=[paced, br-concave, rlb, {ROOT}/examples/thrifty.py:Thrifty]"
    real = flowbid.run(*SMALL_FORWARD, bidders, f"network.controller={framework}").ok()
    simulated = flowbid.run(*SMALL_FORWARD, bidders, "--simulate").ok()
    assert_same_result(real, simulated)
    assert real.rows("c4.history") == simulated.rows("c4.history")
    for row in real.rows("rounds"):
        assert int(row["link_bytes"]) == pytest.approx(
            int(row["predicted_link_bytes"]), rel=0.1, abs=5000
        )


def test_members_pings_are_not_charged(flowbid):
    live = flowbid.start("--cli", "market.required_samples=3000", "market.reject_below_sigma=null")
    live.ask("step")
    assert " 0% packet loss" in live.ask("o1 ping -q -f -c 2000 -s 1400 c1")
    live.ask("step")
    first, second = (int(row["link_bytes"]) for row in live.finish().ok().rows("rounds"))
    assert second == pytest.approx(first, rel=0.08)  # the pings are over a quarter of a round


def test_two_runs_work_side_by_side(flowbid):
    lives = [flowbid.start("--cli") for _ in range(2)]
    for live in lives:
        live.ask("step")
    for live in lives:
        live.type("continue")
    one, other = (live.finish().ok() for live in lives)
    assert one.summary["status"] == "completed"
    assert_same_result(one, other)
