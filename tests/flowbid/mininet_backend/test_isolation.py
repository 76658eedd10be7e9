"""What real switches let through, seen from the Mininet CLI."""

import re
import shlex
import sys

import pytest

from tests.harness import SMALL_FORWARD

pytestmark = [pytest.mark.mininet, pytest.mark.usefixtures("any_user")]

CONNECT = """
import socket, sys
from bidding.reverse.messages import Answer, Bid
from flowbid_core.messages import Message
from flowbid_core.wire import Channel

address, port, source, *name = sys.argv[1:]
try:
    sock = socket.create_connection((address, int(port)), 1.5, (source, 0))
except TimeoutError:
    print("no answer")
else:
    print("connected")
    if name == ["nonsense"]:
        sock.sendall(b"hello there")
    elif name:
        Channel(sock, Message).send(Answer(1, Bid(name[0], 0, 10**6)))
"""

# Holds the auction open, so that a forged bid arrives before the true one.
PATIENT = """
import pathlib, time
class Patient:
    def bid(self, call, position, context):
        pathlib.Path("called").touch()
        while position.owner in ("o1", "o2") and not pathlib.Path("forged").exists():
            time.sleep(0.02)
        return position.offer(position.cost)
"""


@pytest.fixture
def connect(flowbid):
    return shlex.join([sys.executable, "-B", str(flowbid.write("connect.py", CONNECT))])


def members(live):
    return {line.split()[0] for line in live.ask("overlay").splitlines()[3:]}


def pings(live, source, target, options=""):
    return " 0% packet loss" in live.ask(f"{source} ping -c1 -W1 {options} {target}")


def test_without_the_overlays_rules_training_fails(flowbid):
    # Everyone wins every round, so the second round's diff has nothing to add.
    live = flowbid.start("--cli", "market.required_samples=3000", "timeouts.reply=3s")
    live.ask("step")
    live.ask("dpctl del-flows cookie=0xc1/-1")
    assert "missing" in live.ask("flows s1")
    run = live.finish("step\n").ok()
    first, second = run.rows("rounds")
    assert (second["dropped"], second["paid"]) == (second["winners"], "0.0")
    assert second["accuracy"] == first["accuracy"]
    assert "is dropped from the round, as it gave no answer in 3s" in run.out


def test_a_loser_cannot_reach_the_consumer_even_with_a_winners_address(flowbid, connect):
    live = flowbid.start("--cli")
    live.ask("step")
    winners = members(live)
    winner, loser = min(winners), min({f"o{n}" for n in range(1, 7)} - winners)
    assert pings(live, winner, "c1")
    assert "connected" in live.ask(f"{winner} {connect} c1 7100 {winner}")
    assert pings(live, loser, "auctioneer")
    reached = {line.split()[0]: line.split()[2:] for line in live.ask("pingall").splitlines()[1:-1]}
    assert set(reached["c1"]) == {*winners, "auctioneer", "X"}
    assert set(reached[winner]) == {"c1", "auctioneer", "X"}
    assert set(reached[loser]) == {"auctioneer", "X"}

    def arrived():
        return live.ask("c1 cat /proc/net/dev").split("c1-eth0:")[1].split()[0]

    # A reply to a forged packet would go to the winner, so silence alone would prove nothing.
    before = arrived()
    assert "no answer" in live.ask(f"{loser} {connect} c1 7100 {loser}")
    live.ask(f"{loser} ip address add {winner} dev {loser}-eth0")
    for mac in f"02:00:00:00:00:0{loser[1]}", f"02:00:00:00:00:0{winner[1]}":
        live.ask(f"{loser} ip link set {loser}-eth0 address {mac}")
        live.ask(f"{loser} ip neighbour replace c1 lladdr 02:00:00:01:00:01 dev {loser}-eth0")
        assert not pings(live, loser, "c1", f"-I {winner}")
        assert "no answer" in live.ask(f"{loser} {connect} c1 7100 {winner}")
    assert arrived() == before
    dropped = re.findall(r"drop forged addresses.* (\d+)", live.ask("flows"))
    assert sum(map(int, dropped)) > 0


def test_a_consumer_reaches_its_own_owners_and_no_others(flowbid, connect):
    live = flowbid.start("--cli", *SMALL_FORWARD)
    for _ in range(2):
        live.ask("step")
        sales = [line.split()[:2] for line in live.ask("auction").splitlines()[3:]]
        lines = live.ask("pingall").splitlines()[1:-1]
        reached = {line.split()[0]: set(line.split()[2:]) - {"X", "auctioneer"} for line in lines}
        for consumer in "c1", "c2", "c3":
            assert reached[consumer] == {owner for owner, winner in sales if winner == consumer}
    owner, winner = next(sale for sale in sales if sale[1] != "-")
    rival = min({"c1", "c2", "c3"} - {winner})
    assert "connected" in live.ask(f"{winner} {connect} {owner} 7100 {winner}")
    assert "no answer" in live.ask(f"{rival} {connect} {owner} 7100 {rival}")


def test_one_owner_cannot_bid_as_another(flowbid, connect):
    strategy = f"market.strategy={flowbid.write('patient.py', PATIENT)}:Patient"
    live = flowbid.start("--cli", strategy)
    forge = f"""
        until [ -e called ]; do sleep 0.02; done
        {connect} 10.2.0.1 7101 10.0.0.1 o2
        {connect} 10.2.0.1 7101 10.0.0.1 nonsense
        ip address add 10.0.0.2 dev o1-eth0
        {connect} 10.2.0.1 7101 10.0.0.2 o2
        touch forged
    """
    live.ask(f"o1 sh {flowbid.write('forge.sh', forge)} > forge.log 2>&1 &")
    run = live.finish("continue\n").ok()
    attempts = (flowbid.folder / "forge.log").read_text().splitlines()
    assert attempts == ["connected", "connected", "no answer"]
    forged, nonsense = run.events("Refused")
    assert (forged["sender"], nonsense["sender"]) == ("o1", "o1")
    assert "not its sender's own" in forged["reason"]
    assert run.rows("auctions") == flowbid.run("--simulate", strategy).ok().rows("auctions")


def test_dpctl_shows_rules_come_and_go(flowbid):
    live = flowbid.start("--cli")

    def overlay_rules():
        return [line for line in live.ask("dpctl dump-flows").splitlines() if "=0xc1," in line]

    assert overlay_rules() == []
    seen, counts = [], []
    for _ in range(3):
        live.ask("step")
        rules = overlay_rules()
        seen.append({f"o{n}" for n in re.findall(r"nw_dst=10\.0\.0\.(\d)", "".join(rules))})
        counts.append(len(rules))
        assert seen[-1] == members(live)
    assert seen[0] - seen[1]
    assert seen[1] - seen[0]
    explained = live.ask("flows")
    assert re.search(rf"c1 +send model traffic from c1 to {min(seen[-1])} .* [\d,]{{7}}", explained)
    assert "missing" not in explained
    assert counts == [int(row["flow_entries"]) for row in live.finish().ok().rows("rounds")]


def test_a_restarted_switch_gets_its_rules_back(flowbid):
    live = flowbid.start("--cli")
    for command in "step", "switch s3 stop", "step", "switch s3 start", "sh sleep 2":
        live.ask(command)
    run = live.finish("continue\nflows\n").ok()
    assert [row["bids"] for row in run.rows("rounds")] == ["6", "5", "6", "6"]
    assert {"switch_down", "absent", "switch_up", "returned"} <= set(run.summary["incidents"])
    assert "missing" not in run.out
