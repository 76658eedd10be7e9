"""Where `network.capture` listens."""

from dataclasses import dataclass
from typing import Self

from flowbid.scenario.model import Experiment
from topology import lookup
from topology.network import Hop, Network

OPENFLOW = "openflow"
_KEY = "network.capture"


@dataclass(frozen=True)
class Points:
    openflow: bool
    links: frozenset[Hop]

    @classmethod
    def of(cls, experiment: Experiment) -> Self:
        network = experiment.network
        openflow = False
        links = set()
        for entry in experiment.scenario.network.capture:
            if isinstance(entry, tuple):
                links.add(lookup.link(network, entry, _KEY))
            elif entry.casefold() == OPENFLOW:
                openflow = True
            else:
                node = lookup.node(network, entry, _KEY)
                links |= {network.link_between(node, other) for other in network.neighbours[node]}
        return cls(openflow, frozenset(links))

    def interfaces(self, network: Network) -> dict[str, str]:
        """Return each capture's name, and its interface among the switches'."""
        named = {f"{a}-{b}": network.interface(b, a) for a, b in sorted(self.links)}
        return named | {OPENFLOW: "lo"} if self.openflow else named
