"""Traces, `online` and stopped transfers on real links."""

import json

import pytest

from tests.harness import Flowbid

pytestmark = pytest.mark.mininet

TINY = "data={samples: 100}", "market={mechanism: everyone}"
STEPS = 4, 12, 0, 1.5  # Mbit/s, for two seconds each


def trace(*rows):
    return "".join(f"{seconds} {rate}\n" for seconds, rate in rows)


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    flowbid = Flowbid(tmp_path_factory.mktemp("devices"))
    flowbid.write("steps.txt", trace(*zip(range(0, 8, 2), STEPS, strict=True)))
    owners = "population={phones: {count: 2, trace: steps.txt, delay: 5ms}}"
    yield flowbid.start("--cli", *TINY, owners)
    flowbid.end_all()


def test_iperf3_follows_a_trace_both_ways(live):
    for port, host, way in (5201, "o1", ""), (5202, "o2", "-R"):
        live.ask(f"auctioneer iperf3 -s1 -J -i0.25 -p{port} > server{port} &")
        retried = f"until iperf3 -c auctioneer -J -i0.25 -t9 -p{port} {way} > client{port}"
        live.ask(f"{host} ({retried}; do sleep 0.1; done) &")
    for host in "o1", "o2", "auctioneer":
        live.ask(f"{host} wait")
    for receiver in "server5201", "client5202":
        report = json.loads((live.folder.parent / receiver).read_text())
        rates = [i["sum"]["bits_per_second"] / 1e6 for i in report["intervals"]][2:34]
        # Begin just after the gap, and take the middle 1.5 s of each step.
        after = next(n for n in range(32) if rates[n] and not any((rates * 2)[n + 26 : n + 32]))
        turned = (rates * 2)[after : after + 32]
        measured = [sum(turned[start + 1 : start + 7]) / 6 for start in (8, 16, 24, 0)]
        print(receiver, [round(rate, 2) for rate in measured])
        assert measured == pytest.approx([rate * 1448 / 1514 for rate in STEPS], rel=0.1)


@pytest.mark.parametrize(
    "overlay", ["star", "multicast", pytest.param("tree", marks=pytest.mark.without_sudo)]
)
def test_a_gap_longer_than_the_reply_timeout_is_no_fault(flowbid, overlay):
    flowbid.write("gap.txt", trace((0, 2), (0.5, 0), (3, 40), (100, 40)))
    changes = (
        *TINY,
        "population={tunnel: {trace: gap.txt}, wired: {count: 2, bandwidth: 50Mbit}}",
        f"network.overlay={overlay}",
        "network.background=[{rate: 1Mbit}]",
        "timeouts.reply=1s",
        "training.rounds=1",
    )
    real, simulated = flowbid.run(*changes).ok(), flowbid.run("--simulate", *changes).ok()
    assert real.consumer["model_sha256"] == simulated.consumer["model_sha256"]
    assert real.rows("incidents") == []
    assert real.rows("rounds")[0]["limited_by"] == "links"
    assert float(real.rows("rounds")[0]["clock_seconds"]) > 2


def test_a_late_owners_link_is_free_for_its_next_job(flowbid):
    """o1 gets a tenth of its model in round 1. The rest must not cross its link afterwards."""
    changes = (
        *TINY,
        "population={slow: {bandwidth: 200kbit}, fast: {bandwidth: 50Mbit}}",
        "training={rounds: 2, schedule: {use: first-k, k: 1, hire: 2}}",
    )
    live = flowbid.start("--cli", *changes)
    live.ask("step")
    received = "o1 sleep 0.3; cat /sys/class/net/o1-eth0/statistics/rx_bytes"
    assert live.ask(received) == live.ask(received)
    assert "bytes from" in live.ask("o1 ping -c1 -W2 auctioneer")
    assert live.finish("step\n").ok().rows("incidents") == []


def test_offline_owners_are_treated_as_in_the_simulator(flowbid):
    flowbid.write("brief.txt", "2 3\n")
    flowbid.write("late.txt", "2 1000\n")
    changes = (
        *TINY,
        "population={brief: {online: brief.txt, bandwidth: 1Mbit}, late: {online: late.txt}}",
        "training.rounds=2",
    )
    real, simulated = flowbid.run(*changes).ok(), flowbid.run("--simulate", *changes).ok()
    assert real.rows("auctions") == simulated.rows("auctions")
    assert [(i["kind"], i["subject"], i["detail"]) for i in real.rows("incidents")] == [
        ("dropped", "o1", "it went offline")
    ]


def test_faults_and_a_resume_leave_a_trace_on_its_clock(flowbid):
    """Round 1 ends after the long gap, and a trace that began anew would have that again."""
    flowbid.write("gap.txt", trace((0, 0), (5, 100), (1000, 100)))
    changes = (
        *TINY,
        "network.topology=[[a, b]]",
        "population={one: {trace: gap.txt, location: b}}",
        "events=[{round: 1, restart: controller}, "
        "{round: 1, link_slow: [o1, b], bandwidth: 9Mbit}]",
        "training.rounds=2",
    )
    run = flowbid.run("--cli", *changes, typed="step\n").ok()
    flowbid("run", "--resume", run.folder).ok()
    second = run.rows("rounds")[1]
    assert float(second["predicted_transfer_seconds"]) == pytest.approx(1.48, rel=0.05)
    assert 1.4 < float(second["transfer_seconds"]) < 5
