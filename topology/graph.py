"""A topology before any host is put on it, whatever its source."""

import functools
import itertools
import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from flowbid_core.errors import InputError, suggest
from flowbid_core.reading.spelling import fold, printable
from topology.link_settings import Layer
from topology.network import Hop, Position, Switch
from topology.routes import bfs_levels

if TYPE_CHECKING:
    import networkx as nx

MOST_SWITCHES = 20_000
MOST_LINKS = 100_000
_SWITCH_NAME = re.compile(r"s[1-9][0-9]{0,4}")


class Node(NamedTuple):
    """A switch as its source has it."""

    label: str
    position: Position | None = None


@dataclass(frozen=True)
class Place:
    """Where a host attaches, with what the topology states of such a host's link and CPU."""

    switch: str
    up: Layer = field(default_factory=dict)
    down: Layer = field(default_factory=dict)
    cpu: float | None = None


@dataclass(frozen=True)
class Graph:
    """Switches and the links between them. Parallel links count once, and self-loops not at all."""

    name: str
    switches: dict[str, Switch]
    links: tuple[Hop, ...]  # each from its lower-numbered end
    stated: dict[Hop, Layer] = field(default_factory=dict)  # conditions that always hold
    speeds: dict[Hop, float] = field(default_factory=dict)  # published, and used on request
    edge: dict[str, Place] = field(default_factory=dict)  # where owners go, if not everywhere
    centre: str | None = None  # where consumers go, if not to the best connected switches
    notes: tuple[str, ...] = ()  # on what was left out

    @functools.cached_property
    def neighbours(self) -> dict[str, list[str]]:
        near: dict[str, list[str]] = {switch: [] for switch in self.switches}
        for a, b in self.links:
            near[a].append(b)
            near[b].append(a)
        return near

    @functools.cached_property
    def networkx(self) -> nx.Graph[str]:
        import networkx as nx  # slow to import, and a run does not need it

        graph: nx.Graph[str] = nx.Graph()
        graph.add_nodes_from(self.switches)
        graph.add_edges_from(self.links)
        return graph

    def find(self, place: str, key: str) -> Place:
        """Return the place of that name or label, which the scenario gave under `key`."""
        if place in self.switches:
            return Place(place)
        if place in self.edge:
            return self.edge[place]
        place = printable(place)  # as the labels are
        similar = self._by_spelling.get(fold(place), [])
        found = [name for name in similar if self.switches[name].label == place] or similar
        if not found and fold(place) in self.switches:
            return Place(fold(place))
        if not found:
            labels = (switch.label for switch in self.switches.values() if switch.label)
            hint = suggest(place, [*labels, *self.edge, *self.switches])
            name = f"the largest part of {self.name}" if self.notes else self.name
            raise InputError(f"{key}: {name} has no place {place!r}; {hint}")
        if len(found) > 1:
            raise InputError(f"{key}: {place!r} labels {' and '.join(found[:9])}; name one of them")
        return Place(found[0])

    @functools.cached_property
    def _by_spelling(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name, switch in self.switches.items():
            if switch.label:
                found.setdefault(fold(switch.label), []).append(name)
        return found

    def largest_part(self) -> Self:
        """Return the part with most switches, the first of equals. Switches keep their names."""
        parts: list[set[str]] = []
        seen: set[str] = set()
        for switch in self.switches:
            if switch not in seen:
                part = set(itertools.chain.from_iterable(bfs_levels(self.neighbours, [switch])))
                parts.append(part)
                seen |= part
        if len(parts) == 1:
            return self
        kept = max(parts, key=len)
        links = tuple(link for link in self.links if link[0] in kept)
        note = (
            f"{self.name} is disconnected: of its {len(parts)} parts the largest is used, with "
            f"{len(kept)} of {len(self.switches)} switches and "
            f"{len(links)} of {len(self.links)} links"
        )
        return replace(
            self,
            switches={name: switch for name, switch in self.switches.items() if name in kept},
            links=links,
            speeds={hop: speed for hop, speed in self.speeds.items() if hop[0] in kept},
            edge={name: place for name, place in self.edge.items() if place.switch in kept},
            centre=self.centre if self.centre in kept else None,
            notes=(note,),
        )


class GraphBuilder:
    """A graph being put together from a source's own identifiers for its switches.

    Switches are named s1, s2, ... in the source's order, but one that is called `sN` stays so.
    """

    def __init__(self, name: str, nodes: Mapping[Any, Node]) -> None:
        if not nodes:
            raise InputError(f"{name} has no switches")
        check_size(name, len(nodes), 0)
        self._name = printable(name)
        self._switches: dict[str, Switch] = {}
        self._links: dict[Hop, None] = {}
        self._stated: dict[Hop, Layer] = {}
        self.names = dict(zip(nodes, _name_switches(nodes.values()), strict=True))
        for switch, node in zip(self.names.values(), nodes.values(), strict=True):
            label = "" if node.label == switch else printable(node.label)
            self._switches[switch] = Switch(int(switch[1:]), label, node.position)

    def link(self, a: Hashable, b: Hashable, layers: Iterable[Layer] = ()) -> None:
        """Join two switches, under the conditions of `layers`: there, and back."""
        if a == b:
            return
        ends = self.names[a], self.names[b]
        is_ascending = self._switches[ends[0]].dpid < self._switches[ends[1]].dpid
        self._links[ends if is_ascending else ends[::-1]] = None
        check_size(self._name, 0, len(self._links))
        for hop, layer in zip((ends, ends[::-1]), layers, strict=False):
            if self._stated.setdefault(hop, layer) != layer:
                raise InputError(
                    f"{self._name} joins {a} and {b} twice, under different conditions; "
                    "parallel links count as one"
                )

    def finish(self, **extras: Any) -> Graph:
        return Graph(self._name, self._switches, tuple(self._links), stated=self._stated, **extras)


def check_size(name: str, switches: int, links: int) -> None:
    if switches > MOST_SWITCHES or links > MOST_LINKS:
        raise InputError(
            f"{name} is over the limit of {MOST_SWITCHES:,} switches and {MOST_LINKS:,} links"
        )


def _name_switches(nodes: Iterable[Node]) -> list[str]:
    labels = [node.label for node in nodes]
    claimed = set(filter(_SWITCH_NAME.fullmatch, labels))
    free = (f"s{number}" for number in itertools.count(1) if f"s{number}" not in claimed)
    names = []
    unused = set(claimed)
    for label in labels:
        names.append(label if label in unused else next(free))
        unused.discard(label)
    return names
