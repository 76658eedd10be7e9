"""Making plans: the overlay's scheme says who sends to whom, and the planner by which route."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from flowbid_core import seeds
from flowbid_core.errors import RunError
from flowbid_core.plugins import Context
from sdn_app.metering.marginal import MarginalCost
from sdn_app.metering.reach import Reaches
from sdn_app.overlays.plan import OverlayPlan, Pair, as_tree
from sdn_app.planners import PLANNER, Demand, Survey
from sdn_app.settings import NetworkSettings
from topology.network import Hop, Network
from topology.routes import Route, ShortestPaths


class Planning:
    """`network` holds only the links that work."""

    REBUILT = ("network", "paths", "reaches", "_scheme", "_marginal")

    def __init__(self, network: Network, settings: NetworkSettings, seed: int = 0) -> None:
        self.set_network(network)
        self._scheme = settings.scheme
        self._planner = PLANNER.create(settings.planner, seeds.derive(seed, "planner"))
        self.poll: float | None = getattr(self._planner, "poll", None)

    def set_network(self, network: Network) -> None:
        self.network = network
        self.paths = ShortestPaths(network)
        self.reaches = Reaches(network, self.paths)

    def draft(self, consumer: str, winners: Collection[str]) -> OverlayPlan:
        """Return a plan without routes, in which every winner that can be reached uploads."""
        reached = tuple(winner for winner in winners if self.paths.connected(consumer, winner))
        return self.regroup(OverlayPlan(consumer, reached, self._scheme.multicast, {}), reached)

    def regroup(
        self, plan: OverlayPlan, senders: Collection[str], relayed: bool = True
    ) -> OverlayPlan:
        """Return `plan` for these uploads alone. It may then lack some routes.

        A consumer whose relays have failed asks for uploads that are not `relayed`.
        """
        if not relayed:
            return replace(plan, parents=dict.fromkeys(senders, plan.consumer))
        parents = self._scheme.parents(plan.consumer, senders, self.network, self.paths)
        return replace(plan, parents=parents)

    def route(
        self,
        plans: Sequence[OverlayPlan],
        model_bytes: int,
        moved: Mapping[Pair, int],
        load: Mapping[Hop, float],
        context: Context,
    ) -> list[OverlayPlan]:
        """Ask the planner about the downloads and then the uploads, less the bytes `moved`."""
        survey = Survey(self.network, self.paths, load)

        def demand(plan: OverlayPlan, pair: Pair, carries: bool, multicast: bool = False) -> Demand:
            left = max(0, model_bytes - moved.get(pair, 0)) if carries else 0
            source, target = pair
            return Demand(source, target, left, multicast, self._intact_route(plan, pair))

        # A multicast tree stays while it is intact, since moving one loses datagrams.
        moving = [
            plan
            for plan in plans
            if not plan.multicast
            or not all(self._intact_route(plan, (plan.consumer, m)) for m in plan.members)
        ]
        downloads = [
            demand(plan, (plan.consumer, member), True, plan.multicast)
            for plan in moving
            for member in plan.members
        ]
        uploads = [
            demand(plan, pair, carries)
            for plan in plans
            for pair, carries in _uploads(plan)
            if plan.gone.isdisjoint(pair)
        ]
        routes = self._ask(downloads, survey, context) | self._ask(uploads, survey, context)
        for plan in moving:
            if plan.multicast:
                pairs = [(plan.consumer, member) for member in plan.members]
                routes.update(zip(pairs, as_tree([routes[pair] for pair in pairs]), strict=True))
        return [plan.along(routes, moved) for plan in plans]

    def marginal_bytes(self, hired: Sequence[str], model_bytes: int) -> dict[str, int]:
        if not hired:
            self._marginal = MarginalCost(self.network, self.paths, self._scheme)
        return self._marginal.marginal_bytes(hired, model_bytes)

    def _intact_route(self, plan: OverlayPlan, pair: Pair) -> Route | None:
        if pair not in plan.routes:
            return None
        route = plan.route(*pair)
        return route if all(b in self.network.neighbours[a] for a, b in pairwise(route)) else None

    def _ask(self, demands: list[Demand], survey: Survey, context: Context) -> dict[Pair, Route]:
        if not demands:
            return {}
        with context.seeded("route", demands[0].source):
            answer = self._planner.route(demands, survey, context)
            if not isinstance(answer, Iterable):
                raise self._error(f"gave {answer!r}, not a list of routes,", context)
            routes = list(answer)
        if len(routes) != len(demands):
            raise self._error(f"gave {len(routes)} routes for {len(demands)} demands", context)
        for demand, route in zip(demands, routes, strict=True):
            if flaw := self._flaw(demand, route):
                ends = f"from {demand.source} to {demand.target}"
                raise self._error(f"gave {route!r} as the route {ends}, which {flaw},", context)
        return {(route[0], route[-1]): tuple(route) for route in routes}

    def _flaw(self, demand: Demand, route: object) -> str | None:
        if not isinstance(route, list | tuple) or len(route) < 2:
            return "is not a list of nodes"
        if (route[0], route[-1]) != (demand.source, demand.target):
            return "must begin and end with those hosts"
        for a, b in pairwise(route):
            if b not in self.network.neighbours[a]:
                return f"has no link from {a} to {b}"
        return "loops" if len(set(route)) < len(route) else None

    def _error(self, what: str, context: Context) -> RunError:
        name = type(self._planner).__name__
        return RunError(f"the planner {name} {what} in round {context.round}")


def _uploads(plan: OverlayPlan) -> Iterator[tuple[Pair, bool]]:
    """Yield every pair but the downloads, and whether it carries an update or only answers."""
    for winner in plan.winners:
        yield (winner, plan.consumer), plan.parents.get(winner) == plan.consumer
    for child, parent in plan.relays.items():
        yield (child, parent), True
        yield (parent, child), False
