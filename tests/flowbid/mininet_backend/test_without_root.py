"""Real Mininet for a user who has no sudo. The isolation and `kill -9` tests take that user too."""

import os
import re
import subprocess
import sys

import pytest

from flowbid.backends.mininet import privilege
from tests.harness import WITHOUT_SUDO

pytestmark = [pytest.mark.mininet, pytest.mark.without_sudo]
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can set such a machine up")


@pytest.mark.parametrize("overlay", ["star", "multicast", "tree"])
def test_each_overlay_gives_the_simulators_payments_and_model(flowbid, overlay):
    real = flowbid.run(f"network.overlay={overlay}").ok()
    simulated = flowbid.run("--simulate", f"network.overlay={overlay}").ok()
    assert real.rows("auctions") == simulated.rows("auctions")
    assert real.consumer == simulated.consumer
    assert real.summary["backend"] == "mininet"
    assert (real.folder / "summary.json").stat().st_uid != 0


def test_queues_longer_than_a_socket_may_hold_lose_nothing(flowbid):
    crowd = "data={owners: 30, samples: 50}", "market={mechanism: everyone}", "training.rounds=1"
    cost = flowbid.run(*crowd, "network.access.bandwidth=200Mbit").ok().summary["overlay"]
    assert cost["link_bytes"] == pytest.approx(cost["predicted_link_bytes"], rel=0.01)


def test_conditions_faults_and_captures(flowbid):
    changes = (
        "network.core={delay: 2ms, loss: 0.1%}",
        "network.topology=[[a, b], [b, c], [a, c]]",
        "network.background=[{from: a, to: b, rate: 1Mbit}]",
        "events=[{round: 2, link_down: [a, b]}, {round: 3, crash_winners: 1}]",
    )
    real = flowbid.run(*changes, "network.capture=[openflow, c1]").ok()
    assert real.consumer == flowbid.run("--simulate", *changes).ok().consumer
    assert {"link_down", "crash", "dropped"} <= set(real.summary["incidents"])
    assert real.summary["overlay"]["background_bytes"] > 0
    (link,) = (real.folder / "capture").glob("c1-*.pcap")
    assert link.stat().st_size > 10**7  # a dozen models


def test_a_sweep_asks_for_no_password(flowbid):
    flowbid("sweep", "small", "--set=training.rounds=1", "--seeds=1-2", "--out=grid").ok()
    assert (flowbid.folder / "grid/runs.csv").read_text().count(",completed,") == 2


@as_root
def test_what_needs_root_is_refused_by_name(flowbid):
    assert "network.cpu" in flowbid.run("network.cpu.owners=0.5").error(2, last=True)
    assert not list(flowbid.folder.iterdir())


@as_root
def test_a_closed_tun_device_is_refused_with_the_step_that_opens_it(flowbid):
    if privilege.capabilities.has_kernel_datapath():
        pytest.skip("the kernel datapath needs no tap")
    flowbid.prefix = *WITHOUT_SUDO, "--no-tun"
    assert "chmod 666 /dev/net/tun" in flowbid.run().error(2, last=True)


def test_the_doctor_names_the_way_and_tries_it(flowbid):
    said = flowbid("doctor", env={"COLUMNS": "300"}).ok().out
    assert re.search(r"ok +without root +runs go in a user namespace", said)
    assert re.search(r"ok +Mininet +ready", said)
    (broken := flowbid.write("bin/ovs-vswitchd", "#!/bin/sh\necho no good >&2; exit 1")).chmod(
        0o755
    )
    said = flowbid("doctor", env={"COLUMNS": "300", "PATH": f"{broken.parent}:{os.defpath}"}).out
    assert re.search(r"no +Mininet +a trial run failed: ovs-vswitchd .* no good", said)


@pytest.mark.parametrize(
    ("file", "value", "step"),
    [
        ("kernel/apparmor_restrict_unprivileged_userns", "1", "unprivileged_userns=0"),
        ("kernel/unprivileged_userns_clone", "0", "userns_clone=1"),
        ("user/max_user_namespaces", "0", "max_user_namespaces=15000"),
        ("user/max_user_namespaces", "100", "most containers (refused)"),
    ],
)
def test_the_administrator_is_given_the_step(tmp_path, file, value, step):
    (tmp_path / file).parent.mkdir()
    (tmp_path / file).write_text(f"{value}\n")
    assert step in privilege.why_forbidden("refused", tmp_path)


def test_small_buffers_are_refused_with_the_step(tmp_path):
    (limit := tmp_path / "net/core/rmem_max").parent.mkdir(parents=True)
    limit.write_text("212992\n")
    assert "net.core.rmem_max=4194304" in privilege.why_no_buffers(tmp_path)
    limit.write_text("4194304\n")
    assert privilege.why_no_buffers(tmp_path) is None


SMALL_BUFFERS = """
import socket, subprocess
from flowbid_core.messages import Repair, Sent
from flowbid_core.transport import multicast

subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
subprocess.run(["ip", "route", "add", "224.0.0.0/4", "dev", "lo", "src", "127.0.0.1"], check=True)
multicast._BUFFER = 212_992  # what most kernels allow
sockets = multicast.open_sockets(7100, 10**7)
with socket.socket(type=socket.SOCK_DGRAM) as sender:
    for index in range(460):  # two blocks
        sender.sendto(multicast._HEADER.pack(1, index) + bytes(8964), (multicast.ALL_HOSTS, 7100))
receiver = multicast.Receiver(sockets, "127.0.0.1", limit=10**7)
print(len(sockets) > 1, receiver.missing(Sent(1, 0, 460, 460)).indexes)
"""


def test_small_buffers_together_hold_two_blocks_of_a_multicast():
    apart = "unshare", "--map-root-user", "--net", sys.executable, "-c", SMALL_BUFFERS
    assert subprocess.run(apart, capture_output=True, text=True).stdout == "True ()\n"
