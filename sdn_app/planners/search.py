"""Routes of least cost, for a planner whose costs change with every route that it gives."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

import networkx as nx

from sdn_app.planners.planner import Survey
from topology.network import Hop
from topology.routes import Route

_SEARCHED = 10_000
"""About the most switches that the searches from consumers visit for one route to each demand."""

Cost = Callable[[Hop], float]


class Search:
    """One search from a consumer reaches all its winners. So where demands and switches are many,
    it serves several demands before it is made again, and a route may be a little out of date.
    """

    def __init__(self, survey: Survey, demands: int) -> None:
        self._switches: nx.Graph[str] = nx.Graph(survey.paths.neighbours)
        self._consumers = survey.network.consumers
        self._reuses = math.ceil(demands * len(self._switches) / _SEARCHED)
        self._asked = Counter[str]()
        self._routes: dict[str, dict[str, list[str]]] = {}

    def best(self, route: Route, cost: Cost) -> Route:
        """Return a route between the ends of this one."""
        source, target = route[0], route[-1]
        first, last = route[1], route[-2]
        if source in self._consumers:
            switches = self._from(first, lambda a, b, _: cost((a, b)))[last]
        elif target in self._consumers:
            switches = self._from(last, lambda a, b, _: cost((b, a)))[first][::-1]
        else:
            _, switches = nx.bidirectional_dijkstra(
                self._switches, first, last, lambda a, b, _: cost((a, b))
            )
        return source, *switches, target

    def _from(self, switch: str, weight: Callable[[str, str, Any], float]) -> dict[str, list[str]]:
        if not self._asked[switch] % self._reuses:
            self._routes[switch] = nx.single_source_dijkstra_path(
                self._switches, switch, None, weight
            )
        self._asked[switch] += 1
        return self._routes[switch]
