"""The controller's agent: it holds the auctioneer, and gives each auction's winners an overlay."""

from collections.abc import Iterator, Mapping
from typing import Protocol

from bidding.auctioneer import Auctioneer, Closed, Connect
from bidding.settings import MECHANISM
from flowbid_core.agents import Action, Input, Received, Start
from flowbid_core.events import CostCounted, LinkBytes, OverlayInstalled
from flowbid_core.plugins import PluginSpec
from flowbid_core.reports import Flow, Flows, ListFlows, Programmed
from sdn_app import cost, overlay
from sdn_app.overlay import Diff
from sdn_app.rules import COUNT, Rule
from topology.network import Network
from topology.routes import Route, routes_from


class Fabric(Protocol):
    """The switches, real or simulated."""

    is_real: bool

    def apply(self, diff: Diff) -> float | None:
        """Return only when every switch has confirmed, with the seconds that a real one took."""

    def read(self, table: int | None = None) -> Mapping[Rule, int]:
        """Return the exact byte counters of the rules in one table, or in all."""


class Controller:
    def __init__(self, network: Network, mechanism: PluginSpec, seed: int, fabric: Fabric) -> None:
        self._network = network
        self._fabric = fabric
        self._auctioneer = Auctioneer(
            MECHANISM.create(mechanism), seed, network.consumer, network.owners
        )
        self._shortest = routes_from(network, network.consumer)
        self._standing = overlay.standing_rules(network)
        self._routes: dict[str, Route] = {}
        self._overlay: frozenset[Rule] = frozenset()
        self._counted: Mapping[Rule, int] = {}

    def handle(self, happened: Input, now: float) -> Iterator[Action]:
        match happened:
            case Start():
                self._fabric.apply(Diff(self._standing))
                yield Programmed()
            case ListFlows():
                yield self._flows()
            case Received():
                for action in self._auctioneer.receive(happened):
                    match action:
                        case Connect():
                            yield self._install(action)
                        case Closed():
                            yield self._count(action)
                        case _:
                            yield action

    def _install(self, wanted: Connect) -> OverlayInstalled:
        self._routes = {winner: self._shortest[winner] for winner in wanted.winners}
        rules = overlay.star(wanted.consumer, self._routes.values())
        diff = Diff.between(self._overlay, rules)
        seconds = self._fabric.apply(diff)
        self._overlay = rules
        return OverlayInstalled(
            wanted.round,
            wanted.consumer,
            self._routes,
            added=len(diff.added),
            removed=len(diff.removed),
            flow_entries=len(rules),
            setup_seconds=seconds,
        )

    def _count(self, closed: Closed) -> CostCounted:
        network = self._network
        before, self._counted = self._counted, self._fabric.read(COUNT)
        counts = cost.growth(before, self._counted)
        measured = cost.link_bytes(counts, network)
        predicted, seconds = cost.predict(
            network, self._routes, closed.accepted, closed.model_bytes
        )
        links = tuple(
            LinkBytes(*hop, measured[hop] if self._fabric.is_real else None, predicted[hop])
            for hop in sorted({*measured, *predicted}, key=self._position)
        )
        control = cost.control_bytes(counts, network)
        return CostCounted(closed.round, closed.consumer, links, control, seconds)

    def _flows(self) -> Flows:
        counters = self._fabric.read()
        network = self._network

        def order(rule: Rule) -> tuple[object, ...]:
            where = rule.kind.table, -rule.kind.priority, rule.kind.name
            names = rule.switch, rule.source, rule.destination, rule.ingress
            return self._position(names[:1]), where, self._position(names[1:])

        return Flows(
            tuple(
                Flow(r.switch, r.kind.table, r.overlay, r.explain(network), counters.get(r))
                for r in sorted(self._standing | self._overlay, key=order)
            )
        )

    @staticmethod
    def _position(names: tuple[str | None, ...]) -> list[tuple[str, int, str]]:
        """Sort names as people do: o2 before o10."""
        return [(name[:1], len(name), name) for name in (name or "" for name in names)]
