"""Link conditions, background traffic and CPU limits, seen from the Mininet CLI."""

import re
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.flowbid.mininet_backend.test_deaths import assert_gone, kill, sandbox_of
from tests.harness import Flowbid
from topology.emulation import capabilities, cgroups

pytestmark = pytest.mark.mininet

TINY = "data={owners: 3, samples: 100}", "market.required_samples=300", "training.rounds=1"
NETWORK = """network={
    topology: [[a, b]], consumers_at: [a], auctioneer_at: a, owners_at: [b],
    core: {bandwidth: 200Mbit, loss: 1%},
    links: [
        {host: o1, up: {delay: 30ms, jitter: 10ms}},
        {host: o2, down: {bandwidth: 50Mbit, delay: 1ms}},
    ],
    background: [{from: a, to: b, rate: 2Mbit}],
    cpu: {consumers: 0.5},
}"""

# Prints the size of the largest packet among the first that arrive.
LARGEST = """
import socket
sock = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(0x0800))
print(max(len(sock.recv(2**17)) for _ in range(500)))
"""


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    flowbid = Flowbid(tmp_path_factory.mktemp("conditions"))
    live = flowbid.start("--cli", *TINY, NETWORK)
    live.ask(f"o3 {sys.executable} {flowbid.write('largest.py', LARGEST)} > largest &")
    live.ask("step")
    yield live
    flowbid.end_all()


def counter(live, host, name):
    return int(live.ask(f"{host} cat /sys/class/net/{host}-eth0/statistics/{name}"))


def cgroup_of(pid):
    """Return the folder of the run that a process's host belongs to, and the host's name."""
    run, host = re.search(r"(flowbid-\w+)/(\w+)", Path(f"/proc/{pid}/cgroup").read_text()).groups()
    return cgroups.home().folder / run, host


def limited(live):
    processes = sandbox_of(live)
    return [p for p in processes if "flowbid-" in Path(f"/proc/{p.pid}/cgroup").read_text()]


def test_a_lossy_network_delivers_the_same_model(flowbid):
    simulated = flowbid.run("--simulate", *TINY, NETWORK).ok()
    run = flowbid.run(*TINY, NETWORK, "network.access.loss=1%").ok()
    assert run.consumer["model_sha256"] == simulated.consumer["model_sha256"]


def test_packets_are_delayed_in_order(live):
    replies = re.findall(r"seq=(\d+) .*time=([\d.]+)", live.ask("o1 ping -c30 -l30 -W2 c1"))
    order = [int(number) for number, _ in replies]
    assert len(order) > 20
    assert order == sorted(order)
    assert min(float(time) for _, time in replies) >= 20


def test_packets_are_lost_one_frame_at_a_time(live):
    lost = float(re.search(r"([\d.]+)% packet loss", live.ask("o3 ping -qfc2000 -W1 c1"))[1])
    assert 0.5 < lost < 4  # 1% each way
    assert (live.folder.parent / "largest").read_text() == "1514\n"


def test_each_direction_has_its_own_bandwidth(live):
    assert "rate 100Mbit" in live.ask("o2 tc qdisc show")
    assert live.ask("sh tc qdisc show").count("rate 50Mbit") == 1


def test_only_links_that_need_it_are_relayed(live):
    taps = live.ask("sh ip -brief link show type tun").count("-eth")
    assert taps == (0 if capabilities.has_netem() else 4)  # both ends of the core, one of o1, o2


def test_a_link_goes_down_and_comes_back(live):
    live.ask("link s1 s2 down")
    assert " 0 received" in live.ask("o3 ping -c1 -W0.2 c1")
    live.ask("link s1 s2 up")
    assert "bytes from" in live.ask("o3 ping -c1 -i0.1 -w20 c1")


def test_background_has_the_first_class_and_gets_no_replies(live):
    first = live.ask("sh tc -s class show dev s1-eth1 classid 1:2")
    size, frames = map(int, re.search(r"prio 0.*Sent (\d+) bytes (\d+) pkt", first, re.S).groups())
    assert size == 1514 * frames > 0
    assert counter(live, "b2", "rx_packets") > 0
    assert counter(live, "b2", "tx_packets") == 0


def test_a_hosts_agent_and_commands_share_its_cpu_limit(live):
    folder, _ = cgroup_of(limited(live)[0].pid)
    assert [cgroup_of(process.pid) for process in limited(live)] == [(folder, "c1")] * 2
    for command in "c1 cat /proc/self/cgroup", "py c1.pexec('cat /proc/self/cgroup')":
        assert f"{folder.name}/c1" in live.ask(command)
    quota = "cpu.max" if cgroups.home().version == 2 else "cpu.cfs_quota_us"
    assert (folder / "c1" / quota).read_text().split()[0] == "10000"  # of 20,000


@pytest.mark.parametrize("killed", ["nobody", "the launcher", "unshare"])
def test_no_ending_leaves_a_cgroup(flowbid, killed):
    live = flowbid.start("--cli", *TINY, "network.cpu.owners=0.5")
    live.ask("o1 sleep 1000 &")
    processes, (folder, _) = sandbox_of(live), cgroup_of(limited(live)[0].pid)
    assert folder.exists()
    if killed == "the launcher":
        live.process.send_signal(signal.SIGKILL)
        assert_gone(processes)
    elif killed == "unshare":
        kill(next(process for process in processes if process.name() == "unshare"))
        assert live.wait().status == 1
    else:
        live.finish().ok()
    assert not folder.exists()


def test_the_next_run_removes_what_a_killed_clean_up_left_and_nothing_in_use():
    def clean_up(cgroup, *command):
        sudo = ["sudo"] if psutil.Process().uids().effective else []
        module = [sys.executable, "-B", "-m", "flowbid.backends.mininet.cgroup_cleanup"]
        return subprocess.Popen([*sudo, *module, cgroup, *command], stdin=-1, stdout=-1)

    used, left, new = (cgroups.home().folder / cgroups.unused_name() for _ in range(3))
    with clean_up(used, "/bin/sh", "-c", 'mkdir -p "$0/o1"; echo; cat', left) as first:
        first.stdout.readline()
        clean_up(new, "/bin/true").communicate()
        assert [folder.exists() for folder in (used, left, new)] == [True, False, False]
        first.communicate()
    assert not used.exists()


def test_the_relays_death_ends_the_run(live):
    if capabilities.has_netem():
        pytest.skip("netem needs no relay")
    kill(next(p for p in sandbox_of(live) if "topology.emulation.relay" in p.cmdline()))
    assert "the relay was killed by signal 9" in live.wait().error(1)
