"""GraphML as it is published: in any namespace, with undeclared keys, or as yEd draws it.

networkx refuses an undeclared key, and a value that is not of its declared type. In silence, it
merges nodes or parallel links that share an id, and adds a node for an edge's unknown end.
"""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

from topology.sources.graph_file import Attributes, GraphFile

_MOST_KEYS = 500  # every node and edge takes their defaults


def parse(content: bytes) -> GraphFile:
    """Nested graphs are flattened."""
    root = _root_of(content)
    graphs = root.findall("{*}graph")
    if len(graphs) != 1:
        raise ValueError(f"it holds {len(graphs)} graphs, not one")
    graph = graphs[0]
    keys = root.findall(".//{*}key")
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
        texts = ((name_of(key.get("id")), key.findtext("{*}default")) for key in own)
        return {name: text for name, text in texts if text}

    def stated(element: Element) -> Attributes:
        data = (child for child in element if child.text and not child.text.isspace())
        return {name_of(child.get("key")): child.text or "" for child in data}

    parsed = GraphFile(directed=graph.get("edgedefault") == "directed")
    node_defaults = defaults("node")
    for node in graph.iter(f"{space}node"):
        drawn = {
            "drawn": node.findtext(f"{space}data/*/{{*}}NodeLabel", ""),
            "isgroup": "0" if node.find(f"{space}graph") is None else "1",
        }
        parsed.add_node(node.get("id"), node_defaults | stated(node) | drawn)
    edge_defaults = defaults("edge")
    for edge in graph.iter(f"{space}edge"):
        parsed.add_edge(edge.get("source"), edge.get("target"), edge_defaults | stated(edge))
    return parsed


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
