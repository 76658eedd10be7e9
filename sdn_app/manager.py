"""The overlays that are up: installing them, and changing them as loads, links and winners do."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace

from bidding.market import Closed, Connect
from flowbid_core.agents import Action, Send, Wake
from flowbid_core.events import Incident, OverlayCause, OverlayInstalled
from flowbid_core.messages import AUCTIONEER, Gone, Overlay, Regroup, Rewire, Task
from flowbid_core.plugins import Context
from sdn_app.fabric import Diff, Fabric, steps
from sdn_app.metering.costing import Costing
from sdn_app.metering.memberships import Memberships
from sdn_app.metering.meter import Meter
from sdn_app.overlays.plan import OverlayPlan, Pair, relays_of
from sdn_app.planning import Planning
from sdn_app.presence import CUT_OFF
from sdn_app.rule_sets import control_rules, overlay_rules, standing_rules
from sdn_app.rules import Rule, RuleKind
from sdn_app.settings import NetworkSettings
from topology.network import Hop, Network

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
        self._unreported: set[str] = set()
        self._memberships = Memberships()
        self._opened_at: float | None = None
        self._closed_at: float | None = None
        self._alarm_is_set = False

    @property
    def rules(self) -> frozenset[Rule]:
        return self._standing.union(self._control, *self._rules.values())

    def connect(self, wanted: Connect, now: float) -> Iterator[Action]:
        self._wanted = wanted
        self._opened_at = now
        self._moved = {}
        self._gone = {}
        self._context = Context(self._context.seed, AUCTIONEER, wanted.round)
        if self.planning.poll:
            _, self._load = self._meter.poll(now)
        self._note_gone(self._cut_off())
        if wanted.slots:
            drafts = [
                self._plans.get(name) or self.planning.draft(name, ()) for name in wanted.winners
            ]
        else:
            drafts = [self.planning.draft(name, own) for name, own in wanted.winners.items()]
            self._memberships = Memberships()
            self._memberships.join((owner for plan in drafts for owner in plan.winners), now)
        yield from self._install(drafts, "auction")
        yield from (self._announcement(consumer, attempt=0) for consumer in self._plans)
        yield from self.set_alarm()

    def expects(self, consumer: str, asked: Regroup) -> bool:
        return self._may_join(consumer, asked.round, asked.owners)

    def regroup(self, consumer: str, asked: Regroup) -> Iterator[Action]:
        senders = [owner for owner in asked.owners if owner not in self._gone]
        plan = self.planning.regroup(self._plans[consumer], senders, asked.relayed)
        cause: OverlayCause = "dropout" if asked.attempt > 1 or self._gone else "rejection"
        yield from self._install(list((self._plans | {consumer: plan}).values()), cause)
        yield self._announcement(consumer, asked.attempt)

    def allows(self, consumer: str, asked: Rewire) -> bool:
        return self._wanted.slots and self._may_join(consumer, asked.round, asked.joining)

    def rewire(self, consumer: str, asked: Rewire, now: float) -> Iterator[Action]:
        before = self._plans[consumer]
        self._memberships.leave(asked.leaving, before)
        self._memberships.join(asked.joining, now)
        joining = self.planning.draft(consumer, asked.joining).winners
        winners = [*(o for o in before.winners if o not in asked.leaving), *joining]
        winners = [owner for owner in winners if owner in before.winners or owner not in self._gone]
        plan = replace(before, winners=tuple(winners), parents=dict.fromkeys(winners, consumer))
        yield from self._install(list((self._plans | {consumer: plan}).values()), "slot")
        yield self._announcement(consumer, attempt=0)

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
        """Route everything around the links that are down now."""
        failed = self._fabric.failed_links()
        if failed == self._failed:
            return
        self._failed = failed
        self.update_network()
        control = self._control
        self._control = control_rules(self.planning.network)
        self._note_gone(self._cut_off())
        # Winners first, as the auctioneer has nothing to say while they train.
        yield from self._install(list(self._plans.values()), "failure")
        self._fabric.apply(Diff(self._control - control, control - self._control))
        links = "link" if len(failed) == 1 else "links"
        yield Incident("rerouted", AUCTIONEER, f"{len(failed)} {links} down")
        yield from self.tell_gone()

    def slow_down(self, bandwidths: Mapping[Hop, float | None]) -> None:
        if bandwidths != self._bandwidths:
            self._bandwidths = bandwidths
            self.update_network()

    def update_network(self) -> None:
        """Plan and predict from now on by the links as they have become."""
        network = self._network.slowed(self._bandwidths)
        self._costing = Costing(network, self._fabric.is_real)
        self.planning.set_network(network.without(self._failed))

    def drop(self, absent: Mapping[str, str]) -> Iterator[Action]:
        """Tell the consumers which of their winners are out of this round."""
        self._note_gone(absent)
        yield from self.tell_gone()

    def tell_gone(self) -> Iterator[Send]:
        unreported = self._unreported
        self._unreported = set()
        if not unreported or (self._opened_at is None and not self._wanted.slots):
            return
        for consumer, winners in self._wanted.winners.items():
            if own := {owner: self._gone[owner] for owner in winners if owner in unreported}:
                yield Send(consumer, Gone(self._wanted.round, own))

    def close(self, closed: Closed, now: float) -> Iterator[Action]:
        assert self._opened_at is not None
        opened_at = self._opened_at
        counted_since = self._closed_at or opened_at
        self._opened_at = None
        self._closed_at = now
        counts = self._meter.close_round()
        yield from self._context.take_logged()
        plans, task = self._plans.values(), self._wanted.task
        if closed.cut_short is None:
            predictions = self._costing.predict(closed, plans, task, opened_at)
        else:
            predictions = self._memberships.predict(closed, plans, task, self._costing.predictor)
        yield from self._costing.count(closed.round, predictions, counts, (counted_since, now))

    def _may_join(self, consumer: str, round: int, owners: Iterable[str]) -> bool:
        winners = self._wanted.winners.get(consumer, ())
        is_open = self._opened_at is not None and round == self._wanted.round
        return is_open and consumer in self._plans and set(owners) <= set(winners)

    def _cut_off(self) -> dict[str, str]:
        connected = self.planning.paths.connected
        hired = ((c, owner) for c, winners in self._wanted.winners.items() for owner in winners)
        return {owner: CUT_OFF for consumer, owner in hired if not connected(consumer, owner)}

    def _note_gone(self, reasons: Mapping[str, str]) -> None:
        self._unreported |= reasons.keys() - self._gone
        self._gone = {**reasons, **self._gone}

    def _install(
        self, drafts: Sequence[OverlayPlan], cause: OverlayCause
    ) -> Iterator[OverlayInstalled]:
        drafts = [replace(p, gone=frozenset(self._gone).intersection(p.winners)) for p in drafts]
        size = self._wanted.task.model_bytes
        plans = self.planning.route(drafts, size, self._moved, self._load, self._context)
        changed = [p for p in plans if cause == "auction" or p != self._plans[p.consumer]]
        if not changed:
            return
        shown = {plan.consumer: self._shown(plan, cause) for plan in changed}
        before = _union(self._rules[plan.consumer] for plan in changed)
        for plan in changed:
            self._plans[plan.consumer] = plan
            self._rules[plan.consumer] = overlay_rules(plan)
        diffs = steps(before, _union(self._rules[plan.consumer] for plan in changed))
        leaving = [rule for diff in diffs for rule in diff.removed]
        is_open = self._opened_at is not None or self._wanted.slots
        if cause in ("dropout", "failure", "load", "slot") and is_open:
            self._meter.save_counts(leaving)
        seconds = 0.0
        for diff in diffs:
            seconds += self._fabric.apply(diff) or 0.0
        self._meter.forget(leaving)
        added = Counter(rule.overlay for diff in diffs for rule in diff.added)
        removed = Counter(rule.overlay for rule in leaving)
        for plan in changed:
            name = plan.consumer
            yield OverlayInstalled(
                round=self._wanted.round,
                consumer=name,
                kind=self._kind,
                cause=cause,
                routes={owner: plan.route(name, owner) for owner in shown[name].members},
                uploads={o: plan.route(o, to) for o, to in shown[name].parents.items()},
                added=added[name],
                removed=removed[name],
                flow_entries=len(self._rules[name]),
                group_entries=len([r for r in self._rules[name] if r.kind is RuleKind.MODEL_COPY]),
                setup_seconds=seconds if self._fabric.is_real else None,
            )

    def _shown(self, plan: OverlayPlan, cause: OverlayCause) -> OverlayPlan:
        """Slots change many times a round, so the record has only who is new each time."""
        if cause != "slot":
            return plan
        return plan.among(set(plan.winners).difference(self._plans[plan.consumer].winners))

    def _announcement(self, consumer: str, attempt: int) -> Send:
        plan = self._plans[consumer]
        relays = relays_of(self.planning.network, plan)
        return Send(consumer, Overlay(self._wanted.round, plan.multicast, relays, attempt))


def _union(rules: Iterable[frozenset[Rule]]) -> frozenset[Rule]:
    return frozenset().union(*rules)
