"""Captures of a real run, as Wireshark's own tshark reads them with no settings."""

import os
import shutil
import subprocess
from collections import Counter

import pytest

from flowbid.backends.mininet.capture import pcap
from flowbid.backends.mininet.capture.points import Points
from flowbid.scenario.model import Experiment, Scenario
from flowbid_core import wire
from flowbid_core.errors import InputError
from flowbid_core.messages import Message, Update
from flowbid_core.transport.peers import MODEL_PORT
from tests.harness import Flowbid
from topology.placement import place

TINY = "data={owners: 2, samples: 100}", "market.required_samples=200", "training.rounds=2"
NETWORK = """network={
    topology: [[a, b], [b, c], [a, c]], consumers_at: [a], auctioneer_at: a, owners_at: [c],
    core: {bandwidth: unlimited}, overlay: multicast, capture: [OpenFlow, c1, [c, a], [s2, s1]],
}"""
EVENTS = (
    "events=[{round: 2, link_down: [a, b], after: 0s}, {round: 2, link_up: [a, b], after: 0.1s}]"
)
needs_tshark = pytest.mark.skipif(not (shutil.which("tshark") or os.getenv("CI")), reason="tshark")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return (
        Flowbid(tmp_path_factory.mktemp("capture")).run(*TINY, NETWORK, EVENTS, "--no-report").ok()
    )


def tshark(run, name, shown, *fields):
    file, columns = run.folder / "capture" / f"{name}.pcap", (f"-e{field}" for field in fields)
    command = ["tshark", "-r", file, "-Y", shown, "-Tfields", *columns]
    out = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [line.split("\t") for line in out.splitlines()]


@pytest.mark.mininet
def test_the_files_are_the_users(run):
    owners = {file.name: file.stat().st_uid for file in (run.folder / "capture").iterdir()}
    names = "openflow.pcap", "c1-s1.pcap", "s1-s3.pcap", "s1-s2.pcap"
    assert owners == dict.fromkeys(names, os.getuid())


@needs_tshark
@pytest.mark.mininet
def test_tshark_decodes_the_flow_mods_and_a_links_failure(run):
    fields = "openflow_v4.type", "openflow_v4.flowmod.cookie", "_ws.malformed"
    kinds, cookies, malformed = (
        Counter(",".join(column).split(","))
        for column in zip(*tshark(run, "openflow", "openflow_v4", *fields), strict=True)
    )
    assert cookies[f"{0xC1:#018x}"] == sum(int(row["flow_mods"]) for row in run.rows("rounds"))
    assert kinds["12"] >= 4  # port status, from both ends, down and up
    assert set(malformed) == {""}


@needs_tshark
@pytest.mark.mininet
def test_tshark_finds_every_counted_byte_of_model_traffic(run):
    # The link has no condition, so without its capture it would have no interface.
    model = f"tcp.port == {MODEL_PORT} || udp.port == {MODEL_PORT}"
    frames = tshark(run, "s1-s3", model, "frame.len", "frame.protocols")
    # tshark guesses at what is above, and takes some weights for another protocol's header.
    assert {":".join(protocols.split(":")[:4]) for _, protocols in frames} == {
        "eth:ethertype:ip:tcp",
        "eth:ethertype:ip:udp",
    }
    links = (row for row in run.rows("links") if {row["source"], row["target"]} == {"s1", "s3"})
    counted = sum(int(row["bytes"]) for row in links)
    assert sum(int(size) for size, _ in frames) == pytest.approx(counted, abs=1000)  # the FINs


@needs_tshark
@pytest.mark.mininet
def test_an_owners_update_can_be_read_from_its_stream(run):
    first = f"tcp.srcport == {MODEL_PORT} && tcp.len > 0 && !tcp.analysis.retransmission"
    segments = tshark(run, "c1-s1", first, "tcp.stream", "tcp.payload")
    stream = b"".join(bytes.fromhex(data) for number, data in segments if number == segments[0][0])
    messages = []
    while stream:
        size = 4 + int.from_bytes(stream[:4])
        messages.append(wire.decode(stream[4:size], Message))
        stream = stream[size:]
    sent = sum(len(message.integers) for message in messages if isinstance(message, Update))
    assert sent > 0
    assert sent == pytest.approx((run.folder / "c1.safetensors").stat().st_size, abs=1000)


def points(capture):
    network = {"topology": [["a", "b"]], "consumers_at": "a", "owners_at": "b", "capture": capture}
    scenario = Scenario(network=network)
    return Points.of(Experiment(scenario, place(scenario.network.resolve(), ("c1",), 1, 0)))


def test_a_switch_stands_for_all_its_links():
    assert points("b").links >= {("s1", "s2"), ("o1", "s2")}
    assert points([["b", "o1"]]) == points("o1") == Points(False, frozenset({("o1", "s2")}))


@pytest.mark.parametrize(
    ("capture", "said"), [("o2", "no place 'o2'"), ([["c1", "b"]], "c1 has no link to s2")]
)
def test_what_is_not_there_is_refused(capture, said):
    with pytest.raises(InputError, match=f"network.capture: .*{said}"):
        points(capture)


def test_the_simulator_refuses_to_capture(flowbid):
    run = flowbid.run("--simulate", "network.capture=openflow")
    assert "network.capture" in run.error(2)
    assert not run.folder.exists()


def test_a_second_capture_leaves_the_first(tmp_path):
    for _ in range(2):
        pcap.create(tmp_path, "openflow").close()
    assert {file.name for file in tmp_path.iterdir()} == {"openflow.pcap", "openflow.2.pcap"}
