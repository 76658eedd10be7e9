import os

import pytest

from flowbid_core.errors import InputError
from tests.harness import ROOT
from topology import catalog
from topology.network import Conditions
from topology.placement import place
from topology.settings import Layout

pytest.importorskip("mininet")

CAMPUS = f"{ROOT}/examples/campus.py:Campus"


@pytest.fixture
def topo(tmp_path):
    """Save a Topo with the switches s1 and s2, the host h1 on s1, and one more line."""

    def save(line):
        (tmp_path / "own.py").write_text(
            "from mininet.topo import Topo, LinearTopo\n"
            "class Own(Topo):\n"
            "    def build(self, size=1, **opts):\n"
            "        s2, s1, h1 = self.addSwitch('s2'), self.addSwitch('s1'), self.addHost('h1')\n"
            "        self.addLink(s1, h1, params1={'bw': 50}, params2={'bw': 5})\n"
            f"        {line}\n"
        )
        return f"{tmp_path}/own.py:Own"

    return save


def network(topology, owners=1, **settings):
    return place(Layout(topology=topology, **settings), ("c1",), owners, 0)


def test_owners_take_the_places_and_links_of_its_hosts():
    placed = network({"use": CAMPUS, "buildings": 3}, owners=6, consumers_at="phone2")
    uplinks = {link.a: (link.b, link.there) for link in placed.links if link.a in placed.hosts}
    lab, phone = Conditions(100e6), Conditions(20e6, 0.005, 0, 0.001)
    assert {uplinks[owner] for owner in placed.owners} == {
        (switch, link) for switch in ("s1", "s2", "s3") for link in (lab, phone)
    }
    assert uplinks["c1"] == ("s2", phone)
    assert placed.neighbours["s3"]["s1"] == Conditions(1e9, 0.001)


def test_link_options_are_read_as_mininet_reads_them(topo):
    placed = network(topo("self.addLink(s2, s1, bw=2.5, delay='5msec', jitter=100, loss=2)"))
    assert placed.neighbours["s1"]["s2"] == Conditions(2.5e6, 0.005, 0.0001, 0.02)
    assert placed.neighbours["o1"]["s1"].bandwidth == 5e6
    assert placed.neighbours["s1"]["o1"].bandwidth == 50e6


def test_a_hosts_cpu_is_a_share_of_the_machine(topo):
    use = topo("self.addLink(s1, s2); self.nodeInfo(h1)['cpu'] = 0.25")
    assert network(use).hosts["o1"].cpu == os.cpu_count() / 4
    assert network(use, cpu={"owners": 0.3}).hosts["o1"].cpu == 0.3


def test_a_stock_topo_takes_its_parameters(topo):
    graph = catalog.load({"use": topo("pass").replace("Own", "LinearTopo"), "k": 11, "n": 2})
    assert (len(graph.switches), len(graph.links), len(graph.edge)) == (11, 10, 22)
    assert ("s10", "s11") in graph.links


def test_an_option_that_cannot_be_applied_is_left_out_only_on_request(topo):
    use = topo("self.addLink(s1, s2, max_queue_size=10)")
    with pytest.raises(InputError, match=r"set network.topology.ignore to \[max_queue_size\]"):
        catalog.load(use)
    assert catalog.load({"use": use, "ignore": "max_queue_size"}).links == (("s1", "s2"),)


def test_a_misspelt_parameter_is_refused(topo):
    with pytest.raises(InputError, match="sise: unknown key; did you mean size"):
        catalog.load({"use": topo("pass"), "sise": 2})


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("1 / 0", r"ZeroDivisionError.*own.py:6"),
        ("self.addLink(h1, s2)", "a host to its one switch"),
        ("self.addHost('h2')", "host h2 has no link"),
        ("self.addLink(s1, s2, delay='soon')", "link s1-s2, delay: 'soon' is not a duration"),
    ],
)
def test_mistakes_are_named(topo, line, said):
    with pytest.raises(InputError, match=said):
        catalog.load(topo(line))


IMPORTS = (
    "from functools import partial; from mininet.link import TCIntf, TCLink; "
    "from mininet.util import custom; "
)


@pytest.mark.parametrize(
    "options",
    [
        "cls=partial(TCLink, bw=1)",
        "cls=partial(TCLink, bw=9), bw=1",
        "cls=custom(TCLink, bw=1), bw=9",
        "intf=partial(TCIntf, bw=1)",
        "cls1=custom(TCIntf, bw=1), cls2=partial(TCIntf, bw=1)",
    ],
)
def test_conditions_that_are_bound_into_a_class_count(topo, options):
    links = network(topo(f"{IMPORTS}self.addLink(s1, s2, {options})")).neighbours
    assert links["s1"]["s2"].bandwidth == links["s2"]["s1"].bandwidth == 1e6


@pytest.mark.parametrize(
    "made",
    ["lambda *a, **k: TCLink(*a, bw=1, **k)", "type('Slow', (TCLink,), {'__init__': print})"],
)
def test_a_link_class_that_may_hide_conditions_is_refused(topo, made):
    use = topo(f"{IMPORTS}self.addLink(s1, s2, cls={made})")
    with pytest.raises(InputError, match=r"cannot see what conditions its cls sets.* \[cls\]"):
        catalog.load(use)
    assert catalog.load({"use": use, "ignore": "cls"}).links == (("s1", "s2"),)
