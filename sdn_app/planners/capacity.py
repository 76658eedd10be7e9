"""Planners that take a longer route where the shortest is slow."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from flowbid_core.plugins import Context
from flowbid_core.units import Duration
from sdn_app.planners.planner import Demand, Survey
from sdn_app.planners.shortest import shortest_route
from topology.network import Hop
from topology.routes import Route

if TYPE_CHECKING:
    from sdn_app.planners.search import Cost, Search

# A transfer ends with its slowest link, and a high power makes that one count for most.
_POWER = 4
_SWEEPS = 4


class _Bookings:
    """The bytes that each link is to carry. A link's strain is its seconds of work, to a power."""

    def __init__(self, survey: Survey) -> None:
        self._free = functools.cache(survey.free)
        self._bytes = defaultdict[Hop, int](int)
        self._copies = defaultdict[str, defaultdict[Hop, int]](lambda: defaultdict(int))

    def strain(self, demand: Demand) -> Cost:
        """Return what this demand would add to each link's strain."""
        copies = self._copies[demand.source] if demand.multicast else {}

        def added(hop: Hop) -> float:
            if copies.get(hop):
                return 0.0
            before = self._bytes[hop]
            free = self._free(hop)
            return ((before + demand.bytes) / free) ** _POWER - (before / free) ** _POWER

        return added

    def book(self, demand: Demand, route: Route, times: int = 1) -> None:
        """With `times` -1, cancel a booking. A multicast loads a link once, whoever shares it."""
        if not demand.multicast:
            for hop in pairwise(route):
                self._bytes[hop] += times * demand.bytes
            return
        copies = self._copies[demand.source]
        for hop in pairwise(route):
            before = copies[hop]
            copies[hop] += times
            if not before or not copies[hop]:  # the first member to use the link, or the last
                self._bytes[hop] += times * demand.bytes


@dataclass
class CapacityAware:
    """Gives each demand in turn the route that strains the links least, until none would move.

    A detour costs bytes, and a move reorders packets, so either must save a share `gain`.
    """

    gain: Annotated[float, Field(gt=0, lt=1)] = 0.5

    def route(self, demands: Sequence[Demand], survey: Survey, context: Context) -> list[Route]:
        from sdn_app.planners.search import Search  # every run imports this file, but not networkx

        routes = [demand.route or shortest_route(demand, survey) for demand in demands]
        bookings = _Bookings(survey)
        search = Search(survey, len(demands))
        # A multicast joins one member at a time, or no member could leave the others' links.
        booked = [
            route[:2] if d.multicast else route for d, route in zip(demands, routes, strict=True)
        ]
        for demand, route in zip(demands, booked, strict=True):
            bookings.book(demand, route)
        carrying = [n for n, demand in enumerate(demands) if demand.bytes]
        for _ in range(_SWEEPS):
            before = list(routes)
            for n in sorted(carrying, key=lambda n: -demands[n].bytes):
                bookings.book(demands[n], booked[n], times=-1)
                booked[n] = routes[n] = self._better(routes[n], bookings.strain(demands[n]), search)
                bookings.book(demands[n], routes[n])
            if routes == before:
                break
        return routes

    def _better(self, route: Route, strain: Cost, search: Search) -> Route:
        strains = list(map(strain, pairwise(route)))
        worthwhile = (1 - self.gain) * sum(strains)
        if strains[0] + strains[-1] >= worthwhile:  # no route avoids its access links
            return route
        hop_price = worthwhile * 1e-3  # so that idle links are not taken for nothing

        def cost(hop: Hop) -> float:
            return strain(hop) + hop_price

        other = search.best(route, cost)
        return other if other != route and sum(map(cost, pairwise(other))) < worthwhile else route


@dataclass
class Rerouting(CapacityAware):
    """Measures the links' rates every `poll` seconds, and moves transfers while they run."""

    poll: Annotated[Duration, Field(ge=0.01)] = 0.2
