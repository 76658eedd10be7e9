import json
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from flowbid.cli.main import app
from flowbid_core.errors import InputError
from topology import catalog
from topology.drawing.chart import chart, graph_of
from topology.drawing.layout import arrange
from topology.placement import place
from topology.settings import Layout

LABEL = "<b>[red]R&D"
DISCONNECTED = f"""graph [
  node [ id 0 label "{LABEL}" ] node [ id 1 ] node [ id 2 ] node [ id 3 ] node [ id 4 ]
  edge [ source 0 target 1 ] edge [ source 1 target 0 ] edge [ source 1 target 2 ]
  edge [ source 3 target 4 ]
]"""


@pytest.fixture
def topology(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "parted.gml").write_text(DISCONNECTED)
    return lambda *words: (
        CliRunner().invoke(app, ["topology", *words], catch_exceptions=False).stdout
    )


def test_a_disconnected_file_has_its_true_size_and_that_of_the_part_used(topology):
    figures = json.loads(topology("parted.gml", "--json"))
    assert (figures["switches"], figures["links"], figures["parts"]) == (5, 3, 2)
    assert figures["used"] == {
        "switches": 3,
        "links": 2,
        "diameter": 2,
        "degrees": {"least": 1, "mean": 4 / 3, "most": 2},
        "with_coordinates": 0,
        "with_speed": 0,
    }
    words = topology("parted.gml")
    assert "the largest is used, with 3 of 5 switches" in words
    assert LABEL in words


def test_a_generator_takes_parameters(topology):
    assert json.loads(topology("fat-tree", "--set", "k=6", "--json"))["switches"] == 45


def test_a_scenario_shows_where_its_hosts_are(topology, tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/s.yaml").write_text("network: {topology: ../parted.gml, owners_at: s3}")
    figures = json.loads(topology("own/s.yaml", "--set", "network.consumers_at=s1", "--json"))
    assert (figures["switches"], figures["hosts"]["c1"], figures["hosts"]["o1"]) == (5, "s1", "s3")


def test_labels_stay_text_in_a_drawing(topology):
    topology("parted.gml", "--draw", "net.svg")
    assert LABEL in [text.text for text in ElementTree.parse("net.svg").findall(".//{*}text")]


@pytest.mark.parametrize(("file", "start"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF")])
def test_the_suffix_chooses_the_format(topology, tmp_path, file, start):
    topology("leaf-spine", "--draw", file)
    assert (tmp_path / file).read_bytes().startswith(start)


@pytest.mark.parametrize(("file", "said"), [("a.jpg", "end in .svg"), ("no/a.svg", "no folder no")])
def test_a_drawing_that_cannot_be_saved_is_refused(topology, file, said):
    with pytest.raises(InputError, match=said):
        topology("leaf-spine", "--draw", file)


@pytest.mark.parametrize(
    ("spec", "method"),
    [
        ("topozoo/Abilene", "by coordinates"),
        ("fat-tree", "in tiers"),
        ("random", "by distance in hops"),
        ({"use": "random", "switches": 501}, "by distance in hops"),
        ({"switches": {"hub": None}}, "by distance in hops"),
    ],
)
def test_switches_are_drawn_apart(spec, method):
    graph = catalog.load(spec)
    points, used = arrange(graph)
    assert (len(set(points.values())), used) == (len(graph.switches), method)


def test_a_map_is_not_cut_at_the_date_line():
    switches = {"a": {"latitude": 0, "longitude": 175}, "b": {"latitude": 0, "longitude": -175}}
    points, _ = arrange(catalog.load({"links": [["a", "b"]], "switches": switches}))
    assert points == {"s1": (0, 0), "s2": (10, 0)}


def test_a_runs_network_can_be_drawn_without_its_source():
    network = place(Layout(consumers_at="Denver", owners_at="Seattle"), ("c1",), 2, 0)
    links, switches, _ = chart(graph_of(network), network)["datasets"].values()
    held = {switch["title"]: switch["holds"] for switch in switches if switch["holds"] != "switch"}
    assert (len(links), held) == (14, {"s7 Denver": "consumer", "s4 Seattle": "owners"})
