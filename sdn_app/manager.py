"""The overlays that are up: installing them, and changing them as loads, links and winners do."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace

from bidding.auctioneer import Closed, Connect
from flowbid_core.agents import Action, Send, Wake
from flowbid_core.events import Incident, OverlayCause, OverlayInstalled
from flowbid_core.messages import AUCTIONEER, Gone, Overlay, Regroup, Task
from flowbid_core.plugins import Context
from sdn_app.fabric import Diff, Fabric, steps
from sdn_app.metering.costing import Costing
from sdn_app.metering.meter import Meter
from sdn_app.overlays.plan import OverlayPlan, Pair, relays_of
from sdn_app.planning import Planning
from sdn_app.rule_sets import control_rules, overlay_rules, standing_rules
from sdn_app.rules import Rule, RuleKind
from sdn_app.settings import NetworkSettings
from topology.network import Hop, Network

_CUT_OFF = "it is cut off"
_NO_TASK = Task(model="", model_bytes=0, epochs=0, batch_size=0, learning_rate=0.0)


class OverlayManager:
    """Time is in seconds since the network came up. An overlay stays up until the next auction."""

    REBUILT = ("_network", "_fabric", "_standing", "_costing", "_alarm_is_set")

    def __init__(
        self, network: Network, settings: NetworkSettings, seed: int, fabric: Fabric
    ) -> None:
        self.planning = Planning(network, settings, seed)
        self._network = network
        self._kind = settings.overlay
        self._fabric = fabric
        self._meter = Meter(network, fabric)
        self._costing = Costing(network, fabric.is_real)
        self._failed: Set[Hop] = frozenset()
        self._bandwidths: Mapping[Hop, float | None] = {}
        self._load: Mapping[Hop, float] = self._costing.capacity.mean_load()
        self._moved: Mapping[Pair, int] = {}
        self._standing = standing_rules(network)
        self._control = control_rules(network)
        self._plans: dict[str, OverlayPlan] = {}
        self._rules: dict[str, frozenset[Rule]] = dict.fromkeys(network.consumers, frozenset())
        self._wanted = Connect(0, _NO_TASK, {})
        self._context = Context(seed, AUCTIONEER, 0)
        self._gone: dict[str, str] = {}
        self._untold: set[str] = set()
        self._opened_at: float | None = None
        self._closed_at: float | None = None
        self._alarm_is_set = False

    @property
    def rules(self) -> frozenset[Rule]:
        return self._standing.union(self._control, *self._rules.values())

    def connect(self, wanted: Connect, now: float) -> Iterator[Action]:
        self._wanted, self._opened_at, self._moved, self._gone = wanted, now, {}, {}
        self._context = Context(self._context.seed, AUCTIONEER, wanted.round)
        if self.planning.poll:
            _, self._load = self._meter.poll(now)
        self._note_gone(self._cut_off())
        drafts = [self.planning.draft(name, winners) for name, winners in wanted.winners.items()]
        yield from self._install(drafts, "auction")
        yield from (self._announcement(consumer, attempt=0) for consumer in self._plans)
        yield from self.set_alarm()

    def expects(self, consumer: str, asked: Regroup) -> bool:
        winners = self._wanted.winners.get(consumer, ())
        is_open = self._opened_at is not None and asked.round == self._wanted.round
        return is_open and consumer in self._plans and set(asked.owners) <= set(winners)

    def regroup(self, consumer: str, asked: Regroup) -> Iterator[Action]:
        senders = [owner for owner in asked.owners if owner not in self._gone]
        plan = self.planning.regroup(self._plans[consumer], senders, asked.relayed)
        cause: OverlayCause = "dropout" if asked.attempt > 1 or self._gone else "rejection"
        yield from self._install(list((self._plans | {consumer: plan}).values()), cause)
        yield self._announcement(consumer, asked.attempt)

    def poll(self, now: float) -> Iterator[Action]:
        self._alarm_is_set = False
        if self._opened_at is not None:
            self._moved, self._load = self._meter.poll(now)
            yield from self._install(list(self._plans.values()), "load")
            yield from self.set_alarm()

    def set_alarm(self) -> Iterator[Wake]:
        if self.planning.poll and not self._alarm_is_set:
            self._alarm_is_set = True
            yield Wake(self.planning.poll, "poll")

    def repair(self) -> Iterator[Action]:
        """Route everything around the links that have failed, and no longer around the mended."""
        failed, control = self._fabric.failed_links(), self._control
        if failed == self._failed:
            return
        self._failed = failed
        self.adopt()
        self._control = control_rules(self.planning.network)
        self._note_gone(self._cut_off())
        # Winners first, as the auctioneer has nothing to say while they train.
        yield from self._install(list(self._plans.values()), "failure")
        self._fabric.apply(Diff(self._control - control, control - self._control))
        around = f"{len(failed)} link{'s' * (len(failed) != 1)} down"
        yield Incident("rerouted", AUCTIONEER, around)
        yield from self.tell_gone()

    def slow_down(self, bandwidths: Mapping[Hop, float | None]) -> None:
        if bandwidths != self._bandwidths:
            self._bandwidths = bandwidths
            self.adopt()

    def adopt(self) -> None:
        """Plan and predict from now on by the links as they have become."""
        network = self._network.slowed(self._bandwidths)
        self._costing = Costing(network, self._fabric.is_real)
        self.planning.adopt(network.without(self._failed))

    def drop(self, absent: Mapping[str, str]) -> Iterator[Action]:
        """Tell the consumers which of their winners are out of this round."""
        self._note_gone(absent)
        yield from self.tell_gone()

    def tell_gone(self) -> Iterator[Send]:
        untold, self._untold = self._untold, set()
        for consumer, winners in self._wanted.winners.items() if untold else ():
            own = {owner: self._gone[owner] for owner in winners if owner in untold}
            if own and self._opened_at is not None:
                yield Send(consumer, Gone(self._wanted.round, own))

    def close(self, closed: Closed, now: float) -> Iterator[Action]:
        assert self._opened_at is not None
        transfer = self._wanted.task, self._opened_at
        span = self._closed_at or self._opened_at, now
        self._opened_at, self._closed_at = None, now
        counts = self._meter.close_round()
        yield from self._context.take_logged()
        yield from self._costing.count(closed, self._plans.values(), counts, transfer, span)

    def _cut_off(self) -> dict[str, str]:
        connected = self.planning.paths.connected
        hired = ((c, owner) for c, winners in self._wanted.winners.items() for owner in winners)
        return {owner: _CUT_OFF for consumer, owner in hired if not connected(consumer, owner)}

    def _note_gone(self, reasons: Mapping[str, str]) -> None:
        self._untold |= reasons.keys() - self._gone
        self._gone = {**reasons, **self._gone}

    def _install(
        self, drafts: Sequence[OverlayPlan], cause: OverlayCause
    ) -> Iterator[OverlayInstalled]:
        drafts = [replace(p, gone=frozenset(self._gone).intersection(p.winners)) for p in drafts]
        size = self._wanted.task.model_bytes
        plans = self.planning.route(drafts, size, self._moved, self._load, self._context)
        changed = [p for p in plans if cause == "auction" or p != self._plans[p.consumer]]
        before = _joined(self._rules[plan.consumer] for plan in changed)
        for plan in changed:
            self._plans[plan.consumer], self._rules[plan.consumer] = plan, overlay_rules(plan)
        diffs = steps(before, _joined(self._rules[plan.consumer] for plan in changed))
        leaving = [rule for diff in diffs for rule in diff.removed]
        if cause in ("dropout", "failure", "load") and self._opened_at is not None:
            self._meter.bank(leaving)
        seconds = sum(self._fabric.apply(diff) or 0.0 for diff in diffs if changed)
        self._meter.forget(leaving)
        added = Counter(rule.overlay for diff in diffs for rule in diff.added)
        removed = Counter(rule.overlay for rule in leaving)
        for plan in changed:
            name = plan.consumer
            yield OverlayInstalled(
                self._wanted.round,
                name,
                self._kind,
                cause,
                routes={member: plan.route(name, member) for member in plan.members},
                uploads={owner: plan.route(owner, to) for owner, to in plan.parents.items()},
                added=added[name],
                removed=removed[name],
                flow_entries=len(self._rules[name]),
                group_entries=sum(rule.kind is RuleKind.COPIED for rule in self._rules[name]),
                setup_seconds=seconds if self._fabric.is_real else None,
            )

    def _announcement(self, consumer: str, attempt: int) -> Send:
        plan = self._plans[consumer]
        relays = relays_of(self.planning.network, plan)
        return Send(consumer, Overlay(self._wanted.round, plan.multicast, relays, attempt))


def _joined(rules: Iterable[frozenset[Rule]]) -> frozenset[Rule]:
    return frozenset().union(*rules)
