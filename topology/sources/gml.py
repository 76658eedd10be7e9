"""GML as it is published.

networkx refuses parallel links unless the file declares them, and so over a third of the Topology
Zoo. It also fails on yEd's labels of several lines, and reads `1e+09` as 1.
"""

import html
import re
from collections import defaultdict
from dataclasses import dataclass, field

from topology.sources.graph_file import Attributes, GraphFile

_GAP = r"(?:\s|#.*)*+"
_WORD = r'[^\s\[\]"]++'
_ITEM = re.compile(
    rf'{_GAP}(?:(?P<key>{_WORD}){_GAP}(?:(?P<open>\[)|"(?P<text>[^"]*+)"|(?P<word>{_WORD}))'
    r"|(?P<close>\])|(?P<stray>\S{1,20})|\Z)"
)
_ENTITY = re.compile(r"&#?\w{1,32};")
_DEEPEST = 100


@dataclass(slots=True)
class _Block:
    values: Attributes = field(default_factory=dict)
    blocks: defaultdict[str, list[_Block]] = field(default_factory=lambda: defaultdict(list))


def count(text: str, kind: str) -> int:
    """Return about how many nodes or edges there are, without parsing."""
    return len(re.findall(rf"{kind}\s*\[", text))


def parse(text: str) -> GraphFile:
    graphs = _read_blocks(text.replace("\r\n", "\n").replace("\r", "\n")).blocks["graph"]
    if len(graphs) != 1:
        raise ValueError(f"it holds {len(graphs)} graphs, not one")
    parsed = GraphFile(directed=graphs[0].values.get("directed") == "1")
    for node in graphs[0].blocks["node"]:
        shapes = node.blocks["labelgraphics"]
        drawn = shapes[0].values.get("text", "") if shapes else ""
        parsed.add_node(node.values.get("id"), node.values | {"drawn": drawn})
    for edge in graphs[0].blocks["edge"]:
        parsed.add_edge(edge.values.get("source"), edge.values.get("target"), edge.values)
    return parsed


def _read_blocks(text: str) -> _Block:
    def refusal(problem: str) -> ValueError:
        line = text.count("\n", 0, item.end()) + 1
        return ValueError(f"line {line}: {problem}")

    opened = [_Block()]
    for item in _ITEM.finditer(text):
        kind = item.lastgroup
        match kind:
            case "text" | "word":
                value = item[kind]
                if "&" in value:
                    value = _ENTITY.sub(lambda entity: html.unescape(entity[0]), value)
                opened[-1].values[item["key"].lower()] = value
            case "open":
                block = _Block()
                opened[-1].blocks[item["key"].lower()].append(block)
                opened.append(block)
                if len(opened) > _DEEPEST:
                    raise refusal(f"brackets are nested over {_DEEPEST} deep")
            case "close" if len(opened) > 1:
                opened.pop()
            case "close" | "stray":
                raise refusal(f"expected a key and its value, found {item[kind]!r}")
    if len(opened) > 1:
        raise refusal("it ends before a bracket is closed")
    return opened[0]
