"""Federated training as a consumer sees it, a round at a time, in either market and any overlay.

A winner that is gone, late or sends what cannot be right is dropped. Its update may by then be
half added, here or at a relay, so the others upload again and no update counts twice.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from fl_nodes.agents.stopwatch import Stopwatch
from fl_nodes.agents.upload import Arrivals
from fl_nodes.agents.work import Judge, Work, problem_in
from fl_nodes.aggregation.aggregators import Weights
from fl_nodes.aggregation.mean import Average, KeptApart, Summed
from fl_nodes.base_workload import BaseWorkload
from fl_nodes.schedules import Progress
from fl_nodes.settings import TrainingSettings
from flowbid_core.agents import (
    Action,
    Compute,
    Disconnect,
    Input,
    Lost,
    Multicast,
    Received,
    Send,
    Wake,
    Woken,
)
from flowbid_core.events import Incident, ModelAggregated, Score
from flowbid_core.messages import (
    AUCTIONEER,
    Busy,
    GlobalModel,
    Gone,
    Overlay,
    Regroup,
    Stuck,
    Trained,
    Update,
    Verdict,
)


@dataclass
class _OpenRound:
    """`samples` has the accepted, once they are judged. Uploads count their `attempt` from 1.

    `busy` has when each winner last said that it waits for the emulator. The round's time leaves
    that wait out, so it counts to `trained_at`, and again from `judged_at`.
    """

    apart: bool
    hired: tuple[str, ...]
    began: float
    winners: dict[str, Trained | None]  # less the dropped
    gone: dict[str, str] = field(default_factory=dict)
    busy: dict[str, float] = field(default_factory=dict)
    arrived_at: dict[str, float] = field(default_factory=dict)
    samples: Mapping[str, int] | None = None
    trained_at: float = 0.0
    judged_at: float = 0.0
    attempt: int = 0
    relayed: bool = True
    arrivals: Arrivals | None = None
    ended: float | None = None

    @property
    def senders(self) -> dict[str, int]:
        return {o: count for o, count in (self.samples or {}).items() if o in self.winners}


class Federation:
    """Sends the model, receives the reports, gives verdicts, and collects the accepted updates.

    Once `average` is whole, it has `finish` computed.
    """

    average: Average
    working: Collection[str] = ()
    _round: _OpenRound
    _weights: Weights

    def __init__(
        self,
        name: str,
        workload: BaseWorkload,
        training: TrainingSettings,
        judge: Judge,
        finish: Callable[[], object],
    ) -> None:
        self._name = name
        self._task = workload.task
        self._codec = workload.codec
        self._deadline = training.deadline
        self._quorum = training.quorum
        self._judge = judge
        self._finish = Compute(finish)
        self._overlay = Overlay(0, multicast=False, relays={})
        self._round = _OpenRound(apart=False, hired=(), began=0.0, winners={}, ended=0.0)
        self.stopwatch = Stopwatch()

    @property
    def delivered(self) -> Collection[str]:
        """The winners that have done all that was asked of them."""
        return self._round.winners

    @property
    def quorate(self) -> bool:
        return len(self.delivered) >= self._quorum * len(self._round.hired) - 1e-9

    @property
    def ended(self) -> dict[str, Work]:
        """A winner's time leaves out its wait for the others."""
        round = self._round
        assert round.ended is not None
        ended = {}
        for owner in round.hired:
            seconds = round.ended - round.began
            upload = 0.0
            if report := round.winners.get(owner):
                if round.samples and owner in round.samples:
                    upload = round.arrived_at.get(owner, round.ended) - round.judged_at
                seconds = report.download_seconds + report.training_seconds + upload
            ended[owner] = Work(
                self._overlay.round, self._weights, seconds, report, upload_seconds=upload
            )
        return ended

    def progress(self, round: int) -> Progress:
        return Progress(round, working=0, arrived=0)

    def start(
        self, weights: Weights, winners: Collection[str], apart: bool, now: float
    ) -> Iterator[Action]:
        """Begin the round whose overlay was last announced. `apart` keeps each update."""
        self._round = _OpenRound(
            apart, hired=tuple(winners), began=now, winners=dict.fromkeys(winners), trained_at=now
        )
        self._weights = weights
        self.stopwatch.start(now)
        packed, scales = self._codec.pack(weights)
        model = GlobalModel(self._overlay.round, self._task, packed, scales, sent_at=now)
        if self._overlay.multicast and winners:
            patience = self._deadline / 4 if self._deadline else None
            yield Multicast(tuple(winners), model, patience)
        else:
            yield from (Send(winner, model) for winner in winners)
        yield from self._set_alarm()
        yield from self._advance(now)

    def handle(self, happened: Input, now: float) -> Iterator[Action]:
        """Take whatever the consumer does not know what to do with."""
        round = self._round
        match happened:
            case Received(sender, Overlay() as overlay) if sender == AUCTIONEER:
                yield from self._on_overlay(overlay, now)
            case Received(sender, Gone(_, reasons)) if sender == AUCTIONEER:
                yield from self._drop(reasons, now)
            case Received(sender, message) if (
                sender in round.hired and message.round == self._overlay.round
            ):
                yield from self._on_winner(happened, now)
            case Received():
                yield happened.refused_by(self._name)
            case Lost(peer, reason):
                yield from self._drop({peer: reason}, now)
            case Woken(alarm) if alarm == (self._overlay.round, round.attempt):
                yield from self._give_up_waiting(now)

    def close(
        self, score: Score | None, cpu_seconds: float, target_reached: bool = False
    ) -> Iterator[Action]:
        """Hang up, and report the round."""
        round = self._round
        assert round.ended is not None
        yield from map(Disconnect, round.hired)
        if not self.quorate:
            detail = f"{len(round.winners)} of {len(round.hired)} winners delivered"
            yield Incident("no_quorum", self._name, detail)
        download = max((r.download_seconds for r in round.winners.values() if r), default=0.0)
        yield ModelAggregated(
            self._overlay.round,
            self._name,
            score,
            transfer_seconds=download + round.ended - round.judged_at,
            cpu_seconds=cpu_seconds,
            seconds=round.trained_at - round.began + round.ended - round.judged_at,
            delivered=tuple(round.winners),
            target_reached=target_reached,
            elapsed=self.stopwatch.lap(round.ended),
        )

    def _on_overlay(self, overlay: Overlay, now: float) -> Iterator[Action]:
        round = self._round
        if overlay.round > self._overlay.round:
            self._overlay = overlay
        elif overlay.attempt == round.attempt and not round.arrivals:
            self._overlay = overlay
            yield from self._give_verdicts(now)

    def _on_winner(self, received: Received, now: float) -> Iterator[Action]:
        round = self._round
        sender = received.sender
        match received.message:
            case _ if sender not in round.winners:
                pass  # it was on its way when its sender was dropped
            case Busy() if self._deadline and not round.winners[sender]:
                if sender not in round.busy:
                    round.trained_at = now
                round.busy[sender] = now
            case Trained() as report if not round.winners[sender]:
                if sender not in round.busy:
                    round.trained_at = now
                if problem := problem_in(report, self._codec):
                    yield received.refused_by(self._name, problem)
                    yield from self._drop({sender: f"its report {problem}"}, now)
                else:
                    round.winners[sender] = report
                    yield from self._advance(now)
            case Update(attempt=attempt) | Stuck(attempt=attempt) if 0 < attempt < round.attempt:
                pass
            case Update(attempt=round.attempt) as update if round.arrivals:
                yield from self._add(received, update, round.arrivals, now)
            case Stuck(attempt=round.attempt) if round.samples is not None:
                if round.relayed and round.ended is None:
                    round.relayed = False
                    yield from self._ask_for_updates(now)
            case _:
                yield received.refused_by(self._name)

    def _add(
        self, received: Received, update: Update, arrivals: Arrivals, now: float
    ) -> Iterator[Action]:
        sender = received.sender
        if not arrivals.expects(sender, update):
            yield received.refused_by(self._name)
        elif not arrivals.admit(sender, update):
            yield received.refused_by(self._name, "is for a model of another shape")
            yield from self._drop({sender: "its update is of another shape"}, now)
        else:
            integers = np.frombuffer(update.integers, self._codec.dtype)
            self.average.add(sender, update.start, integers)
            self._round.arrived_at[sender] = now
            yield from self._advance(now)

    def _advance(self, now: float) -> Iterator[Action]:
        """Judge once all have reported, and finish once all has arrived."""
        round = self._round
        if round.samples is None and all(round.winners.values()):
            reports = {owner: report for owner, report in round.winners.items() if report}
            accepted = self._judge(reports).items()
            round.samples = {owner: reports[owner].samples or hired for owner, hired in accepted}
            round.judged_at = now
            yield from self._ask_for_updates(now)
        elif round.arrivals and round.arrivals.complete and round.ended is None:
            round.ended = now
            yield self._finish

    def _drop(self, reasons: Mapping[str, str], now: float) -> Iterator[Action]:
        round = self._round
        if round.ended is not None:
            return
        gone = {owner: why for owner, why in reasons.items() if owner in round.winners}
        round.gone |= gone
        if round.samples is None:
            if gone:
                round.trained_at = now
            yield from self._remove_winners(round.gone)
            yield from self._advance(now)
        elif any(map(self._is_awaited, round.gone)):
            yield from self._ask_for_updates(now)

    def _is_awaited(self, owner: str) -> bool:
        round = self._round
        relays = self._overlay.relays
        if owner not in round.senders:
            return False
        while round.arrivals and owner in relays:
            owner = relays[owner].parent
        return not round.arrivals or owner in round.arrivals.awaited

    def _remove_winners(self, owners: Collection[str]) -> Iterator[Action]:
        for owner in [owner for owner in self._round.winners if owner in owners]:
            del self._round.winners[owner]
            yield Disconnect(owner)
            yield Incident("dropped", owner, self._round.gone[owner])

    def _give_up_waiting(self, now: float) -> Iterator[Action]:
        round = self._round
        if round.samples is None:
            assert self._deadline
            awaited = [owner for owner, report in round.winners.items() if not report]
            ends = {o: round.busy[o] + self._deadline for o in awaited if o in round.busy}
            still_busy = {owner: end for owner, end in ends.items() if end > now}
            late = [owner for owner in awaited if owner not in still_busy]
            if still_busy:
                yield Wake(min(still_busy.values()) - now, (self._overlay.round, round.attempt))
        elif round.arrivals and round.ended is None and self._overlay.relays:
            # Nobody can tell who holds up a tree, so each is given a chance on its own.
            round.relayed = False
            yield from self._ask_for_updates(now)
            return
        else:
            late = list(round.arrivals.awaited if round.arrivals else ())
        yield from self._drop(dict.fromkeys(late, "it missed the deadline"), now)

    def _ask_for_updates(self, now: float) -> Iterator[Action]:
        round = self._round
        yield from self._remove_winners(round.gone.keys() & round.senders)
        round.attempt += 1
        round.arrivals = None
        if self._overlay.relays and (len(round.senders) < len(round.hired) or not round.relayed):
            # An owner that is not paid must neither relay nor see another's update.
            owners = tuple(round.senders)
            regroup = Regroup(self._overlay.round, owners, round.relayed, round.attempt)
            yield Send(AUCTIONEER, regroup)
        else:
            yield from self._give_verdicts(now)

    def _give_verdicts(self, now: float) -> Iterator[Action]:
        round = self._round
        number = self._overlay.round
        relays = self._overlay.relays
        senders = round.senders
        reports = {owner: report for owner, report in round.winners.items() if report}
        peaks = {owner: np.frombuffer(reports[owner].peaks, "<f4") for owner in senders}
        kind = KeptApart if round.apart else Summed
        self.average = kind(self._codec, senders, peaks)
        children: defaultdict[str | None, list[str]] = defaultdict(list)
        for owner in senders:
            children[relays[owner].parent if owner in relays else None].append(owner)
        round.arrivals = Arrivals(children[None], self._codec.size, self._codec.dtype)
        for owner in round.winners:
            if owner in senders:
                factors = self.average.factors[owner].astype("<f4").tobytes()
                verdict = Verdict(
                    number,
                    factors,
                    relay=relays.get(owner),
                    children=tuple(children[owner]),
                    attempt=round.attempt,
                )
                yield Send(owner, verdict)
            elif owner not in round.gone:
                yield Send(owner, Verdict(number, factors=None, relay=None, children=()))
        yield from self._set_alarm()
        yield from self._advance(now)

    def _set_alarm(self) -> Iterator[Wake]:
        if self._deadline:
            yield Wake(self._deadline, (self._overlay.round, self._round.attempt))
