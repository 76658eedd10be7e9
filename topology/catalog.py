"""Real and synthetic switch graphs from topohub (Jurkiewicz, 2023)."""

from dataclasses import dataclass
from pathlib import Path

import topohub

from flowbid_core.errors import InputError, suggest
from topology.network import Switch


@dataclass(frozen=True)
class Graph:
    """Switches are named s1, s2, ... in the source's order. Parallel links count once."""

    name: str
    switches: dict[str, Switch]
    links: tuple[tuple[str, str], ...]


def names() -> list[str]:
    folder = Path(topohub.__file__).parent / "data"
    files = folder.rglob("*.json")
    return sorted(file.relative_to(folder).as_posix().removesuffix(".json") for file in files)


def load(name: str) -> Graph:
    known = {known.casefold(): known for known in names()}
    if name.casefold() not in known:
        hint = suggest(name if "/" in name else f"topozoo/{name}", known.values())
        raise InputError(f"topohub has no topology {name!r}; {hint}")
    name = known[name.casefold()]
    source = topohub.get(name)
    dpids = {node["id"]: dpid for dpid, node in enumerate(source["nodes"], start=1)}
    switches = {
        f"s{dpids[node['id']]}": Switch(dpids[node["id"]], node.get("name") or "")
        for node in source["nodes"]
    }
    ends = (sorted((dpids[edge["source"]], dpids[edge["target"]])) for edge in source["edges"])
    links = dict.fromkeys((f"s{a}", f"s{b}") for a, b in ends if a != b)
    return Graph(name, switches, tuple(links))
