import pytest

from flowbid_core.errors import InputError
from topology import catalog
from topology.placement import place
from topology.settings import Layout

# A repeated label, parallel links, a self-loop, a node without coordinates and an island.
GML = """graph [
  # a 19" rack
  node [ id 0 label "Zürich" Latitude 47.4 Longitude 8.5 ]
  node [ id 1 label "R&amp;D" Latitude 0 Longitude -1 ]
  node [ id 5 label "Island" ]
  node [ id 2 label "R&#38;D" ]
  edge [ source 2 target 1 ]
  edge [ source 0 target 1 LinkSpeedRaw 1e+09 ]
  edge [ source 1 target 0 LinkSpeedRaw 500000000.0 ]
  edge [ source 2 target 2 ]
]
"""
GRAPHML = """<?xml version="1.0" encoding="utf-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
  <key id="l" for="node" attr.name="label" attr.type="string"/>
  <key id="y" for="node" attr.name="Latitude" attr.type="double"/>
  <key id="x" for="node" attr.name="Longitude" attr.type="double"/>
  <key id="s" for="edge" attr.name="LinkSpeedRaw" attr.type="double"/>
  <graph edgedefault="undirected">
    <node id="0"><data key="l">Zürich</data><data key="y">47.4</data><data key="x">8.5</data></node>
    <node id="1"><data key="l">R&amp;D</data><data key="y">0</data><data key="x">-1</data></node>
    <node id="5"><data key="l">Island</data></node>
    <node id="2"><data key="l">R&#38;D</data></node>
    <edge id="e" source="0" target="1"><data key="s">1e9</data></edge>
    <edge id="e" source="1" target="0"><data key="s">5e8</data></edge>
    <edge source="2" target="2"/>
    <edge source="2" target="1"/>
  </graph>
</graphml>
"""
YED_GRAPHML = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns"
    xmlns:y="http://www.yworks.com/xml/graphml">
  <key for="node" id="d6" yfiles.type="nodegraphics"/>
  <graph edgedefault="directed">
    <node id="n0" yfiles.foldertype="folder"><graph edgedefault="directed">
      <node id="n0::n0"><data key="d6">
        <y:ShapeNode><y:NodeLabel>New
York<y:LabelModel/></y:NodeLabel></y:ShapeNode>
      </data></node>
    </graph></node>
    <node id="n1"><port name="p"/><data key="d6">
      <y:GenericNode><y:NodeLabel hasText="false"/></y:GenericNode>
    </data></node>
    <edge source="n1" target="n0::n0" directed="false"/>
  </graph>
</graphml>"""
YED_GML = """Creator "yFiles"
graph
[
\tdirected\t1
\tnode [ id 9 label "Group" isGroup 1 ]
\tnode [ id 0 gid 9 LabelGraphics [ text "New

York" ] ]
\tnode [ id n1 _note NaN label "" ]
\tedge [ source "n1" target "0" graphics [ Line [ point [ x 0 y 0 ] point [ x 1 y 1 ] ] ] ]
]"""


@pytest.fixture
def saved(tmp_path):
    def save(text, suffix=None, encoding="utf-8"):
        path = tmp_path / f"net.{suffix or ('graphml' if '<graphml' in text else 'gml')}"
        path.write_bytes(text.encode(encoding))
        return str(path)

    return save


def test_a_file_loads_at_its_true_size(saved):
    graph = catalog.load(saved(GML))
    assert [(s.label, s.position) for s in graph.switches.values()] == [
        ("Zürich", (8.5, 47.4)),
        ("R&D", (-1, 0)),
        ("Island", None),
        ("R&D", None),
    ]
    assert graph.links == (("s1", "s2"), ("s2", "s4"))
    assert graph.speeds == {("s1", "s2"): 1.5e9, ("s2", "s1"): 1.5e9}


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(GML, "utf-8-sig"), *((GRAPHML, own) for own in ("utf-8-sig", "utf-16", "iso-8859-1"))],
    ids=lambda value: value[:9],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_both_formats_agree_however_they_are_saved(saved, text, encoding, newline):
    expected = catalog.load(saved(GML))
    text = text.replace("\n", newline).replace("utf-8", encoding.removesuffix("-sig"))
    assert catalog.load(saved(text, encoding=encoding)) == expected


def test_gml_declares_no_encoding_so_must_be_utf_8(saved):
    with pytest.raises(InputError, match="line 3: this is not UTF-8"):
        catalog.load(saved(GML, encoding="iso-8859-1"))


def test_accents_and_decimal_commas_as_other_systems_write_them(saved):
    text = GML.replace("ü", "u\u0308").replace("47.4", '"47,4"')
    assert catalog.load(saved(text)) == catalog.load(saved(GML))


@pytest.mark.parametrize(
    "change",
    [
        (' xmlns="http://graphml.graphdrawing.org/xmlns"', ""),
        ("/xmlns", "/xmlns/graphml"),
        ("<graphml ", '<!DOCTYPE graphml SYSTEM "graphml.dtd"><graphml '),
        ('"double"', '"int"'),
        ('"label"', '"name"'),
        ("Island</data>", 'Island</data><data key="y">NaN</data><data key="undeclared">1</data>'),
    ],
)
def test_dialects_of_graphml(saved, change):
    assert catalog.load(saved(GRAPHML.replace(*change))) == catalog.load(saved(GML))


@pytest.mark.parametrize("text", [YED_GML, YED_GRAPHML], ids=["gml", "graphml"])
def test_an_editors_groups_are_no_switches(saved, text):
    graph = catalog.load(saved(text))
    assert [switch.label for switch in graph.switches.values()] == ["New York", "n1"]
    assert graph.links == (("s1", "s2"),)


def test_opposite_arcs_are_one_link_with_a_speed_each_way(saved):
    graph = catalog.load(saved(GML.replace("graph [", "graph [ directed 1")))
    assert len(graph.links) == 2
    assert graph.speeds == {("s1", "s2"): 1e9, ("s2", "s1"): 0.5e9}


def test_a_label_cannot_control_a_terminal(saved):
    graph = catalog.load(saved(GML.replace("Island", "\x1b[2J&#27;")))
    assert graph.switches["s3"].label == "[2J"


def test_a_run_uses_the_largest_part_and_says_so(saved):
    placed = place(Layout(topology=saved(GML)), ("c1",), 6, 0)
    assert list(placed.switches) == ["s1", "s2", "s4"]
    assert {host.switch for host in placed.hosts.values()} == {"s1", "s2", "s4"}
    assert "disconnected" in placed.notes[0]
    assert "3 of 4 switches" in placed.notes[0]
    with pytest.raises(InputError, match="the largest part of net has no place 'Island'"):
        place(Layout(topology=saved(GML), consumers_at="Island"), ("c1",), 6, 0)


@pytest.mark.parametrize(("published", "speeds"), [(False, [5e6, 5e6]), (True, [1.5e9, 5e6])])
def test_published_speeds_are_used_on_request(saved, published, speeds):
    settings = Layout(topology=saved(GML), published_speeds=published, core={"bandwidth": "5Mbit"})
    placed = place(settings, ("c1",), 1, 0)
    assert [link.back.bandwidth for link in placed.links[:2]] == speeds
    assert ("1 of 2 links publish no speed" in placed.notes[-1]) == published


def test_a_resolved_path_holds_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Layout(topology="a.GML").resolve().model_dump()["topology"] == f"{tmp_path}/a.GML"


@pytest.mark.parametrize(
    ("text", "suffix", "said"),
    [
        ("", "gml", "holds 0 graphs"),
        ("", "graphml", "no element found"),
        ("graph [ ]", "gml", "has no switches"),
        ("graph [ node ]", "gml", "line 1: expected a key and its value, found 'node'"),
        ("graph [ " + "a [ " * 2000, "gml", "nested over 100 deep"),
        (GML[:-2], "gml", "line 11: it ends before a bracket is closed"),
        (GML.replace("id 5", "id 1"), "gml", "node id '1' is duplicated"),
        (GML.replace("source 0", "source 9"), "gml", "undefined source '9'"),
        (GRAPHML, "gml", "cannot read"),
        (GRAPHML[:-20], "graphml", "line 16"),
        (GRAPHML.replace("utf-8", "klingon"), "graphml", "unknown encoding"),
        (GRAPHML.replace('id="5"', 'id="1"'), "graphml", "node id '1' is duplicated"),
        (GRAPHML.replace('source="0"', 'source="9"'), "graphml", "undefined source '9'"),
        ("<graphml><graph/><graph/></graphml>", "graphml", "2 graphs, not one"),
        ("<graphml><graph><hyperedge/></graph></graphml>", "graphml", "hyperedges"),
        ('<!DOCTYPE g [<!ENTITY a "aa">]><graphml>&a;</graphml>', "graphml", "declares entities"),
        ("node [" * 20_001, "gml", "over the limit of 20,000 switches"),
        ("<edge " * 200_002, "graphml", "and 100,000 links"),
        (GML, "txt", "a file is named as FILE.graphml"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_its_cause(saved, text, suffix, said):
    with pytest.raises(InputError, match=said):
        catalog.load(saved(text, suffix))


def test_a_missing_or_oversized_file_is_refused(tmp_path):
    path = tmp_path / "net.gml"
    with pytest.raises(InputError, match="there is no file"):
        catalog.load(str(path))
    with path.open("wb") as file:
        file.truncate(32 * 2**20 + 1)
    with pytest.raises(InputError, match="32 MiB"):
        catalog.load(str(path))


def test_graphml_keys_may_be_declared_inside_the_graph(saved):
    key = '<key id="k" for="node" attr.name="label"/>'
    nodes = (
        '<node id="a"><data key="k">ash</data></node><node id="b"/><edge source="a" target="b"/>'
    )
    inside = catalog.load(saved(f"<graphml><graph>{key}{nodes}</graph></graphml>"))
    assert inside == catalog.load(saved(f"<graphml>{key}<graph>{nodes}</graph></graphml>"))
    assert inside.switches["s1"].label == "ash"
