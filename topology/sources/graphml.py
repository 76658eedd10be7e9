"""GraphML as it is published: in any namespace, with undeclared keys, or as yEd draws it."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

from topology.sources.drawing import Attributes, Drawing

_MOST_KEYS = 500  # every node and edge takes their defaults


def count(content: bytes, kind: str) -> int:
    """Return about how many nodes or edges there are, at a glance."""
    return content.count(f"<{kind} ".encode())


def parse(content: bytes) -> Drawing:
    """Nested graphs are laid flat."""
    root = _root_of(content)
    graphs = root.findall("{*}graph")
    if len(graphs) != 1:
        raise ValueError(f"it holds {len(graphs)} graphs, not one")
    graph, keys = graphs[0], root.findall(".//{*}key")
    space = graph.tag.removesuffix("graph")
    if next(graph.iter(f"{space}hyperedge"), None) is not None:
        raise ValueError("it has hyperedges, and a link has two ends")
    if len(keys) > _MOST_KEYS:
        raise ValueError(f"it declares over {_MOST_KEYS} keys")
    names = {key.get("id"): key.get("attr.name") for key in keys}

    def name_of(key: str | None) -> str:
        return (names.get(key) or key or "").lower()

    def defaults(tag: str) -> Attributes:
        own = (key for key in keys if key.get("for", "all") in (tag, "all"))
        return {name_of(k.get("id")): text for k in own if (text := k.findtext("{*}default"))}

    def stated(element: Element) -> Attributes:
        data = (child for child in element if child.text and not child.text.isspace())
        return {name_of(child.get("key")): child.text or "" for child in data}

    drawing, usual = Drawing(graph.get("edgedefault") == "directed"), defaults("node")
    for node in graph.iter(f"{space}node"):
        drawn = {
            "drawn": node.findtext(f"{space}data/*/{{*}}NodeLabel", ""),
            "isgroup": "0" if node.find(f"{space}graph") is None else "1",
        }
        drawing.add_node(node.get("id"), usual | stated(node) | drawn)
    usual = defaults("edge")
    for edge in graph.iter(f"{space}edge"):
        drawing.add_edge(edge.get("source"), edge.get("target"), usual | stated(edge))
    return drawing


def _root_of(content: bytes) -> Element:
    guard = expat.ParserCreate()
    guard.StartDoctypeDeclHandler = _refuse_declarations
    try:
        guard.Parse(content, True)
        return ElementTree.fromstring(content)
    except (expat.ExpatError, ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"it is not XML: {error}") from None


def _refuse_declarations(_name: str, _system: object, _public: object, declares: bool) -> None:
    if declares:
        raise ValueError(
            "its DOCTYPE declares entities or defaults, which can expand without limit"
        )
