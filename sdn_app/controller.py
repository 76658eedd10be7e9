"""The controller's agent: it holds the auctioneer, and gives each auction's winners an overlay."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from bidding.market import AuctioneerAction, AuctionSetup, Closed, Connect, Missed
from flowbid_core import state
from flowbid_core.agents import (
    Action,
    Input,
    LinksChanged,
    Lost,
    Received,
    Send,
    Start,
    Wake,
    Woken,
)
from flowbid_core.events import Incident
from flowbid_core.messages import AUCTIONEER, Join, Listing, Regroup, Rejoin, Rewire
from flowbid_core.notices import (
    Amend,
    Checkpoint,
    Connected,
    Counted,
    Flow,
    Flows,
    HandedOver,
    HandOver,
    ListFlows,
    Opened,
    Programmed,
)
from flowbid_core.replies import PendingReplies
from sdn_app.attendance import Attendance
from sdn_app.fabric import Fabric
from sdn_app.manager import OverlayManager
from sdn_app.presence import RESTARTED, Presence
from sdn_app.rules import Rule, in_reading_order
from sdn_app.settings import ControllerConfig
from topology.network import Network

_REJOIN_SECONDS = 5.0  # what hosts have to find a restarted controller


@dataclass
class _LastRound:
    """When it ended on the network's clock, from which a resumed run's devices go on."""

    ended_at: float = 0.0


class Controller:
    REBUILT = ("_network", "_config", "_fabric", "_timed")

    def __init__(self, network: Network, config: ControllerConfig, fabric: Fabric) -> None:
        self._network = network
        self._config = config
        self._fabric = fabric
        self._presence = Presence(network)
        self._attendance = Attendance(network)
        self._last_round = _LastRound()
        self._overlays = OverlayManager(network, config.network, config.seed, fabric)
        self._auctioneer = config.auctioneer(config.market, self._auction_setup())
        self._up_at: float | None = None
        self._now = 0.0
        self._absent: dict[str, str] = {}
        self._left: frozenset[str] = frozenset()
        self._timed: PendingReplies | None = None

    @property
    def opens_at(self) -> float:
        """What the network's clock shows once every host has joined."""
        return self._last_round.ended_at if self._network.varies else 0.0

    def resume(self, saved: bytes) -> None:
        """Go on from the end of a round, in a network that is new."""
        state.load(self._lasting(), saved)

    def take_over(self, stopped: bytes) -> None:
        """Go on from where another controller stopped, in the network that it left."""
        state.load(self, stopped)
        self._overlays.update_network()

    def handle(self, happened: Input, now: float) -> Iterator[Action]:
        self._now = now
        if isinstance(happened, Received) and isinstance(happened.message, Rejoin):
            yield from self._presence.rejoin(happened.sender, happened.message)
        else:
            yield from self._in_sessions(self._react(happened, now))
        yield from self._in_sessions(self._attend(now))

    def _in_sessions(self, actions: Iterable[Action]) -> Iterator[Action]:
        return (a for a in actions if not isinstance(a, Send) or self._presence.record_sent(a))

    def _react(self, happened: Input, now: float) -> Iterator[Action]:
        presence, overlays = self._presence, self._overlays
        match happened:
            case Received(_, Join() | Listing()):
                yield from self._enrol(happened, now)
            case Received(sender) if not presence.has_joined(sender) or self._up_at is None:
                yield happened.refused_by(AUCTIONEER, "came before the market opened")
            case Received(sender, message):
                presence.record_received(sender)
                if isinstance(message, Regroup) and overlays.expects(sender, message):
                    yield from overlays.regroup(sender, message)
                elif isinstance(message, Rewire) and overlays.allows(sender, message):
                    yield from overlays.rewire(sender, message, self._clock(now))
                elif sender in self._network.consumers and not self._attendance.has_begun:
                    self._attendance.held.append(happened)
                    yield from self._begin_round(now)
                elif sender not in self._absent:  # or it is what was given up on
                    yield from self._follow(self._auctioneer.receive(happened), now)
            case Lost():
                presence.lose(happened)
            case LinksChanged():
                yield from self._repair()
            case Woken(PendingReplies() as awaited):
                presence.mark_absent(awaited.missing, "it missed the deadline")
            case Woken(Presence()):
                presence.mark_absent(presence.disconnected(), "it did not find the new controller")
            case Woken(Attendance()):
                yield from self._follow_attendance(now)
            case Woken():
                yield from overlays.poll(self._clock(now))
            case Amend(left, bandwidths):
                self._left = left
                overlays.slow_down(bandwidths)
                yield from self._tell_who_is_away(now)
            case Start():
                yield from self._start(now)
            case HandOver():
                yield HandedOver(state.dump(self))
            case ListFlows():
                yield self._flows()

    def _start(self, now: float) -> Iterator[Action]:
        reconciled = self._fabric.reconcile(self._overlays.rules)
        if self._up_at is not None:
            self._presence.disconnect_all()
            yield Incident("reconciled", AUCTIONEER, str(reconciled))
            yield Wake(_REJOIN_SECONDS, self._presence)
            yield from self._overlays.set_alarm()
            yield from self._attendance.set_alarm(self._clock(now))
            yield from self._begin_round(now)
        yield from self._repair()
        yield Programmed()

    def _enrol(self, greeting: Received, now: float) -> Iterator[Action]:
        host, presence = greeting.sender, self._presence
        again = presence.has_joined(host)
        if not self._auctioneer.enrol(greeting) or (again and host in self._network.consumers):
            yield greeting.refused_by(AUCTIONEER)
            return
        if again:  # whatever it was doing is forgotten
            presence.lose(Lost(host, RESTARTED))
            yield from self._attend(now)
        presence.join(host, now)
        if self._up_at is None and presence.everyone_joined:
            self._up_at = now - self.opens_at
            yield from self._follow(self._auctioneer.open(), now)
            # One that resumes may remember owners as absent.
            yield from self._follow(self._auctioneer.attend(set(), self._left), now)
            yield Opened(self._up_at)

    def _begin_round(self, now: float) -> Iterator[Action]:
        attendance = self._attendance
        if not attendance.held:
            return
        yield from attendance.begin({*self._absent, *self._left}, self._clock(now))
        if attendance.has_begun:
            yield from self._tell_who_is_away(now)
            while attendance.held:
                yield from self._follow(self._auctioneer.receive(attendance.held.pop(0)), now)

    def _follow_attendance(self, now: float) -> Iterator[Action]:
        if gone := self._attendance.take_gone(self._clock(now)):
            yield from self._overlays.drop(gone)
            yield from self._attendance.set_alarm(self._clock(now))
        yield from self._begin_round(now)

    def _tell_who_is_away(self, now: float) -> Iterator[Action]:
        """To a market, an owner that is offline has left for this round."""
        left = self._left | self._attendance.offline
        return self._follow(self._auctioneer.attend({*self._absent}, left), now)

    def _repair(self) -> Iterator[Action]:
        for action in self._overlays.repair():
            if self._up_at is not None:  # before, links are only coming up
                yield action
        self._presence.check_paths(self._overlays.planning.paths)

    def _attend(self, now: float) -> Iterator[Action]:
        """Tell all who need to know which owners are absent, and time the wait for the others."""
        if self._up_at is None:
            return
        while (absent := self._presence.absent).keys() != self._absent.keys():
            before = self._absent
            self._absent = absent
            yield from (Incident("absent", o, why) for o, why in absent.items() if o not in before)
            yield from (Incident("returned", owner) for owner in before if owner not in absent)
            yield from self._overlays.drop(absent)
            yield from self._tell_who_is_away(now)
        awaited, deadline = self._auctioneer.awaited, self._config.deadline
        if deadline and awaited is not self._timed:
            self._timed = awaited
            yield Wake(deadline, awaited)

    def _follow(self, steps: Iterable[AuctioneerAction], now: float) -> Iterator[Action]:
        connected = False
        for step in steps:
            match step:
                case Connect():
                    connected = True
                    yield from self._overlays.connect(step, self._clock(now))
                    hired = tuple(owner for own in step.winners.values() for owner in own)
                    yield from self._attendance.watch(hired, self._clock(now))
                    yield Connected(hired)
                case Missed(owners):
                    silent = [owner for owner in owners if owner not in self._attendance.went]
                    self._attendance.went.difference_update(owners)
                    self._presence.mark_absent(silent, "it did not deliver")
                case Closed():
                    self._attendance.has_begun = False
                    self._last_round.ended_at = self._clock(now)
                    yield from self._overlays.close(step, self._clock(now))
                    yield Checkpoint(AUCTIONEER, state.dump(self._lasting()))
                    yield Counted()
                case _:
                    yield step
        if connected:  # only now do the consumers know their winners
            yield from self._overlays.tell_gone()

    def _clock(self, now: float) -> float:
        return now - (self._up_at or 0.0)

    def _lasting(self) -> list[object]:
        return [self._auctioneer, self._overlays.planning, self._last_round]

    def _flows(self) -> Flows:
        counters, network = self._fabric.read(), self._network

        def order(rule: Rule) -> tuple[object, ...]:
            kind, names = rule.kind, (rule.source, rule.destination, rule.ingress)
            where = kind.table, -kind.priority - rule.generation, kind.name
            return in_reading_order([rule.switch]), where, in_reading_order(names)

        return Flows(
            tuple(
                Flow(r.switch, r.kind.table, r.overlay, r.explain(network), counters.get(r))
                for r in sorted(self._overlays.rules, key=order)
            )
        )

    def _auction_setup(self) -> AuctionSetup:
        owners, planning = self._network.owners, self._overlays.planning
        return AuctionSetup(
            seed=self._config.seed,
            training_rounds=self._config.rounds,
            owners=owners,
            distances=lambda consumer: planning.paths.distances(consumer, owners),
            marginal_bytes=planning.marginal_bytes,
            reach=lambda consumer, owner, task: planning.reaches.of(
                consumer, owner, task, self._clock(self._now)
            ),
        )
