"""Links of each kind fail, recover and change their bandwidth."""

import re

import pytest

from tests.harness import Flowbid

pytestmark = pytest.mark.mininet

TINY = "data={owners: 2, samples: 100}", "market.required_samples=200", "training.rounds=1"
NETWORK = """network={
    topology: [[a, b], [b, c]], consumers_at: [a], auctioneer_at: a, owners_at: [c],
    overlay: multicast,
    core: {bandwidth: unlimited},
    links: [{host: o2, delay: 1ms}, {between: [b, c], delay: 1ms}],
}"""
LINKS = [("s1", "s2", "o1"), ("s3", "s2", "o1"), ("o1", "s3", "o1"), ("s3", "o2", "o2")]


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    flowbid = Flowbid(tmp_path_factory.mktemp("links"))
    yield flowbid.start("--cli", *TINY, NETWORK)
    flowbid.end_all()


def queues(live, host):
    shown = live.ask("sh tc qdisc show") + live.ask(f"{host} tc qdisc show")
    return re.sub(r"refcnt \d+", "", shown)


def ports_down(live):
    return live.ask("dpctl dump-ports-desc").count("PORT_DOWN") - 3  # each switch's own is


@pytest.mark.parametrize(("a", "b", "host"), LINKS)
def test_a_link_comes_back_as_it_was(live, a, b, host):
    def state():
        return live.ask(f"{host} ip route; ip neighbour"), queues(live, host)

    before = state()
    live.ask(f"link {a} {b} down")
    assert " 0 received" in live.ask(f"{host} ping -c1 -W0.1 auctioneer")
    assert ports_down(live) == (1 if host in (a, b) else 2)
    live.ask(f"link {a} {b} up")
    assert "bytes from" in live.ask(f"{host} ping -c1 -i0.1 -w20 auctioneer")
    assert (state(), ports_down(live)) == (before, 0)


@pytest.mark.parametrize(("a", "b", "host"), LINKS)
def test_any_link_takes_any_bandwidth_both_ways(live, a, b, host):
    for rate, ends in (70e6, [2, 0]), (2e6, [0, 2]), (70e6, [2, 0]), (None, [0, 0]):
        assert live.ask(f"py net.emulation.set_bandwidth('{a}', '{b}', {rate})") == ""
        shown = queues(live, host)
        assert [shown.count("rate 70Mbit"), shown.count("rate 2Mbit")] == ends


def test_the_cli_tells_of_links_that_it_changed_and_no_others(live):
    live.ask("px heard, tell = [], net.emulation.on_link")
    live.ask("px net.emulation.on_link = lambda *link, heard=heard: heard.append(link)")
    assert "not connected" in live.ask("link s1 s3 down")
    assert "not in network" in live.ask("link s1 s9 down")
    live.ask("link s1 s2 up")
    assert live.ask("py heard") == "[('s1', 's2', True)]\n"
    live.ask("px net.emulation.on_link = tell")


def test_a_slowed_link_still_passes_a_multicasts_jumbo_frames(live):
    live.ask("py net.emulation.set_bandwidth('s1', 's2', 2e6)")
    burst = re.search(r"rate 2Mbit burst (\d+)", queues(live, "o1"))[1]
    assert int(burst) > 9014
    live.ask("py net.emulation.set_bandwidth('s1', 's2', None)")
    live.finish("step\n").ok()


def test_patch_ports_count_what_they_carry_and_give_way_to_a_cut_from_the_cli(flowbid):
    ring = [[f"s{n + 1}", f"s{(n + 1) % 36 + 1}"] for n in range(36)]
    network = f"""network={{
        topology: {ring}, consumers_at: s1, auctioneer_at: s1, owners_at: s35,
        overlay: multicast, core: {{bandwidth: unlimited}},
    }}"""
    typed = "link s36 s1 down\nstep\n"  # so that the model goes the long way round
    first = flowbid.run(
        "--cli", "--no-report", *TINY, "training.rounds=2", network, typed=typed
    ).ok()
    flowbid("run", "--resume", first.folder, "--no-report").ok()
    by_interfaces, by_patches = (int(row["link_bytes"]) for row in first.rows("rounds"))
    assert by_patches == pytest.approx(by_interfaces, rel=0.02)


def test_an_incident_never_separates_a_piped_command_from_its_prompt(flowbid):
    live = flowbid.start("--cli", *TINY, NETWORK)
    live.type("step &")
    live.read_until("The run is complete")
    assert "s1 s2 s3" in live.ask("nodes")
