"""The statistics that describe a topology."""

from typing import Any

import networkx as nx

from topology.graph import Graph
from topology.network import Network

_MOST_STEPS = 3e7  # the diameter may take a search of every link from every switch


def summarise(whole: Graph, network: Network | None = None) -> dict[str, Any]:
    """Return the source's own size, and under `used` the part on which a run takes place."""
    used = whole.largest_part()
    switches = len(used.switches)
    links = len(used.links)
    degrees = [len(used.networkx[switch]) for switch in used.switches]
    is_small = switches * links <= _MOST_STEPS
    hosts = {name: host.switch for name, host in network.hosts.items()} if network else None
    return {
        "name": whole.name,
        "switches": len(whole.switches),
        "links": len(whole.links),
        "parts": nx.number_connected_components(whole.networkx),
        "used": {
            "switches": switches,
            "links": links,
            "diameter": nx.diameter(used.networkx, usebounds=True) if is_small else None,
            "degrees": {"least": min(degrees), "mean": 2 * links / switches, "most": max(degrees)},
            "with_coordinates": sum(bool(switch.position) for switch in used.switches.values()),
            "with_speed": sum(link in used.speeds for link in used.links),
        },
        "hosts": hosts,
        "notes": list(network.notes if network else used.notes),
    }
