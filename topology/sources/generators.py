"""Graphs that a scenario describes itself: by their links, or by a few parameters."""

import itertools
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from flowbid_core import seeds
from flowbid_core.errors import InputError, suggest
from flowbid_core.settings import Section
from topology.graph import Graph, GraphBuilder, Node, Place, check_size
from topology.link_settings import Ends, TwoWayChanges


class Generator(Section):
    @abstractmethod
    def generate(self) -> Graph: ...


Count = Annotated[int, Field(ge=1, le=1000)]


class FatTree(Generator):
    """The three tiers of a data centre whose switches have `k` ports, in `k` pods."""

    k: Annotated[int, Field(ge=2, le=32, multiple_of=2)] = 4

    def generate(self) -> Graph:
        half = range(1, self.k // 2 + 1)
        pods = range(1, self.k + 1)
        cores = [f"core{i}-{j}" for i in half for j in half]
        aggregation = [f"agg{pod}-{i}" for pod in pods for i in half]
        edges = [f"edge{pod}-{i}" for pod in pods for i in half]
        builder = _builder("fat-tree", [*cores, *aggregation, *edges])
        for pod, i, j in itertools.product(pods, half, half):
            builder.link(f"core{i}-{j}", f"agg{pod}-{i}")
            builder.link(f"agg{pod}-{i}", f"edge{pod}-{j}")
        return builder.finish(edge=_places(builder, edges))


class LeafSpine(Generator):
    """Every leaf is joined to every spine."""

    spines: Count = 2
    leaves: Count = 4

    def generate(self) -> Graph:
        spines = [f"spine{n}" for n in range(1, self.spines + 1)]
        leaves = [f"leaf{n}" for n in range(1, self.leaves + 1)]
        builder = _builder("leaf-spine", [*spines, *leaves])
        for spine, leaf in itertools.product(spines, leaves):
            builder.link(spine, leaf)
        return builder.finish(edge=_places(builder, leaves))


class CloudEdge(Generator):
    """A cloud, `wan` links to its regions, and `metro` links from each to `edges` switches."""

    regions: Count = 3
    edges: Count = 4
    wan: TwoWayChanges = TwoWayChanges()
    metro: TwoWayChanges = TwoWayChanges()

    def generate(self) -> Graph:
        check_size("cloud-edge", self.regions * self.edges, 0)
        regions = {r: f"region{r}" for r in range(1, self.regions + 1)}
        edges = {f"edge{r}-{n}": regions[r] for r in regions for n in range(1, self.edges + 1)}
        builder = _builder("cloud-edge", ["cloud", *regions.values(), *edges])
        for region in regions.values():
            builder.link("cloud", region, self.wan.layers)
        for edge, region in edges.items():
            builder.link(region, edge, self.metro.layers)
        return builder.finish(edge=_places(builder, edges), centre=builder.names["cloud"])


class Random(Generator):
    """Each switch is joined to an earlier one, then random pairs are until the mean is `degree`.

    It has a seed of its own, so that runs with different seeds can share a network.
    """

    switches: Annotated[int, Field(ge=2, le=5000)] = 20
    degree: Annotated[float, Field(gt=0, le=5000)] = 3
    seed: Annotated[int, Field(ge=0)] = 0

    def generate(self) -> Graph:
        size = self.switches
        wanted = round(size * self.degree / 2)
        if not size - 1 <= wanted <= size * (size - 1) // 2:
            raise InputError(
                f"network.topology.degree: {size} connected switches have a mean degree "
                f"from {2 - 2 / size:.4g} to {size - 1}, not {self.degree:g}"
            )
        check_size("random", size, wanted)
        rng = seeds.stream(self.seed, "topology")
        links = {(rng.randrange(switch), switch) for switch in range(1, size)}
        while len(links) < wanted:
            a, b = sorted(rng.sample(range(size), 2))
            links.add((a, b))
        builder = GraphBuilder("random", dict.fromkeys(range(size), Node("")))
        for a, b in sorted(links):
            builder.link(a, b)
        return builder.finish()


class InlineLink(TwoWayChanges):
    between: Ends


class Coordinates(Section):
    latitude: Annotated[float, Field(ge=-90, le=90)]
    longitude: Annotated[float, Field(ge=-180, le=180)]


def _as_link(link: Any) -> Any:
    return link if isinstance(link, dict | InlineLink) else {"between": link}


class Inline(Generator):
    """Links between named switches. `switches` may give coordinates, or a lone switch."""

    links: tuple[Annotated[InlineLink, BeforeValidator(_as_link)], ...] = ()
    switches: dict[str, Coordinates | None] = Field(default_factory=dict)

    def generate(self) -> Graph:
        names = dict.fromkeys(end for link in self.links for end in link.between)
        unlinked = [name for name in self.switches if name not in names]
        if names and unlinked:
            hint = suggest(unlinked[0], names)
            raise InputError(f"network.topology.switches: no link reaches {unlinked[0]!r}; {hint}")
        positions = {name: (c.longitude, c.latitude) for name, c in self.switches.items() if c}
        nodes = {name: Node(name, positions.get(name)) for name in names or self.switches}
        builder = GraphBuilder("inline", nodes)
        for link in self.links:
            a, b = link.between
            if a == b:
                raise InputError(f"network.topology.links: {a!r} is joined to itself")
            builder.link(a, b, link.layers)
        return builder.finish()


GENERATORS: dict[str, type[Generator]] = {
    "fat-tree": FatTree,
    "leaf-spine": LeafSpine,
    "cloud-edge": CloudEdge,
    "random": Random,
    "inline": Inline,
}


def _builder(name: str, labels: Sequence[str]) -> GraphBuilder:
    return GraphBuilder(name, {label: Node(label) for label in labels})


def _places(builder: GraphBuilder, labels: Iterable[str]) -> dict[str, Place]:
    return {builder.names[label]: Place(builder.names[label]) for label in labels}
