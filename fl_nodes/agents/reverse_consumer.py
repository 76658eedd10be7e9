"""The consumer of the reverse market: states its needs (stage I), then runs stage III."""

import itertools
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from bidding.reverse.events import ModelsJudged
from bidding.reverse.messages import Bid, Outcome, Outcomes, Requirements, Winners
from bidding.reverse.reward import is_accepted, reward_threshold
from bidding.reverse.settings import ReverseSettings
from bidding.reverse.verification import Evidence, catch
from fl_nodes.agents.async_federation import AsyncFederation
from fl_nodes.agents.federation import Federation
from fl_nodes.agents.inspection import among, inspect
from fl_nodes.agents.same_data import SameData
from fl_nodes.agents.scheduler import Scheduler
from fl_nodes.aggregation.aggregators import Combiner
from fl_nodes.aggregation.mean import KeptApart, next_weights
from fl_nodes.base_workload import BaseWorkload, Scored
from fl_nodes.settings import TrainingSettings
from flowbid_core import state
from flowbid_core.agents import Action, Computed, Input, Received, Send, Start
from flowbid_core.messages import AUCTIONEER, Join, Trained
from flowbid_core.notices import Begin, Checkpoint, ModelFile
from flowbid_core.replies import PendingReplies


class ReverseConsumer:
    REBUILT = ("_market", "_workload", "_federation", "_awaited", "_claims", "_judged")

    def __init__(
        self,
        name: str,
        market: ReverseSettings,
        training: TrainingSettings,
        workload: BaseWorkload,
        owners: int,
    ) -> None:
        self._name = name
        self._market = market
        self._workload = workload
        self._data = SameData(workload)
        self._weights = workload.fresh(name)
        self._aggregator = workload.aggregator(name)
        self._quality: float | None = None
        self._round = 0
        self._winners: dict[str, Bid] = {}  # those that have no outcome yet
        self._interrupted: list[str] = []
        self._claims: dict[str, float] = {}
        self._judged: tuple[float | None, dict[str, Outcome]] = None, {}
        self._awaited = PendingReplies(Winners, 0, [])
        self._scheduler = Scheduler(training.schedule, workload.seed)
        self._federation: Federation | AsyncFederation
        if self._scheduler.lockstep:
            self._federation = Federation(name, workload, training, self._hear, self._aggregate)
        else:
            self._federation = AsyncFederation(
                name, workload, training, self._hear, self._aggregate, self._scheduler
            )

    def handle(self, happened: Input, now: float) -> Iterator[Action]:
        match happened:
            case Start():
                self._interrupted = list(self._winners)  # they were at work when the run stopped
                yield Send(AUCTIONEER, Join(0))
            case Begin(round):
                self._federation.stopwatch.start(now)
                self._round = round
                self._awaited = PendingReplies(Winners, round, [AUCTIONEER])
                yield Send(AUCTIONEER, self._requirements())
            case Received(_, Winners(_, bids)) if self._awaited.admit(happened):
                winners = {bid.owner: bid for bid in bids}
                self._winners |= winners
                apart = self._market.verify or isinstance(self._aggregator, Combiner)
                yield from self._federation.start(self._weights, winners, apart, now)
            case Computed(Scored() as scored, cpu_seconds):
                yield from self._report(scored, cpu_seconds)
            case _:
                yield from self._federation.handle(happened, now)

    def _requirements(self) -> Requirements:
        market = self._market
        assert market.required_samples, "the settings have been resolved"
        return Requirements(
            self._round,
            market.required_samples,
            market.target_quality,
            market.reject_below_sigma,
            self._workload.task,
            self._quality,
            owners=self._scheduler.hires(self._federation.progress(self._round)),
            slots=self._scheduler.concurrency is not None,
            working=tuple(self._federation.working),
            cycles_per_sample=self._workload.bits_per_sample * market.costs.cycles_per_bit,
        )

    def _hear(self, trained: Mapping[str, Trained]) -> dict[str, int]:
        """Return who is to upload. A consumer that verifies judges nobody before it has looked."""
        self._claims = {owner: report.quality or 0.0 for owner, report in trained.items()}
        if self._market.verify:
            return {owner: self._winners[owner].samples for owner in trained}
        return self._judge(self._claims, caught={})

    def _judge(self, qualities: Mapping[str, float], caught: Mapping[str, str]) -> dict[str, int]:
        """Accept by Eqs. 7 and 8, among those who were not caught."""
        sound = [quality for owner, quality in qualities.items() if owner not in caught]
        beta = self._market.reject_below_sigma
        threshold = reward_threshold(sound, beta) if sound and beta is not None else None
        outcomes = {}
        for owner, quality in qualities.items():
            good = owner not in caught and (threshold is None or is_accepted(quality, threshold))
            outcomes[owner] = Outcome(self._winners[owner], quality, good, caught.get(owner))
        self._judged = threshold, outcomes
        return {owner: o.bid.samples for owner, o in outcomes.items() if o.accepted}

    def _aggregate(self) -> Scored:
        federation, weights = self._federation, self._weights
        average = federation.average
        if isinstance(average, KeptApart):
            if self._market.verify:
                average = federation.average = among(average, self._verify(average))
            for owner, work in federation.ended.items():
                if work.weight != 1 and owner in average.samples:
                    average.updates[owner] *= work.weight
        if federation.quorate:
            weights = next_weights(self._aggregator, weights, average)
        return self._workload.score(weights)

    def _verify(self, arrived: KeptApart) -> dict[str, int]:
        ended = self._federation.ended
        evidence: dict[str, Evidence] = {}
        for round, group in itertools.groupby(arrived.samples, key=lambda o: ended[o].round):
            owners = list(group)
            bids = [self._winners[owner] for owner in owners]
            found = inspect(self._workload, round, ended[owners[0]].weights, bids, arrived.updates)
            evidence.update(zip(owners, found, strict=True))
        lies = {owner: catch(self._claims[owner], seen) for owner, seen in evidence.items()}
        caught = {owner: lie for owner, lie in lies.items() if lie}
        return self._judge({owner: seen.quality for owner, seen in evidence.items()}, caught)

    def _report(self, scored: Scored, cpu_seconds: float) -> Iterator[Action]:
        self._weights = scored.weights
        self._quality = scored.score.quality
        target = self._market.target_quality
        reached = target is not None and scored.score.quality >= target
        closing = list(self._federation.close(scored.score, cpu_seconds, reached))
        ended = self._outcomes()
        self._winners = {owner: self._winners[owner] for owner in ended.working}
        self._interrupted = []
        yield ModelsJudged(self._round, self._name, self._judged[0], ended.outcomes)
        yield from closing
        yield ModelFile(self._name, scored.file)
        yield Checkpoint(self._name, state.dump(self))
        yield Send(AUCTIONEER, ended)

    def _outcomes(self) -> Outcomes:
        _, judged = self._judged
        ended = self._federation.ended
        outcomes = []
        for owner, bid in self._winners.items():
            outcome = Outcome(bid, None, accepted=False, delivered=False)
            if work := ended.get(owner):
                outcome = replace(
                    judged[owner] if work.report else outcome,
                    late=work.late,
                    seconds=round(work.seconds, 6),  # or its last bits would follow the clock's
                    staleness=work.staleness,
                    weight=work.weight,
                    loss=work.report.loss if work.report else None,
                )
                outcomes.append(outcome)
            elif owner in self._interrupted:
                outcomes.append(replace(outcome, late=True, weight=0.0))
        uploading = {owner: work.upload_seconds for owner, work in ended.items() if not work.report}
        return Outcomes(
            self._round,
            tuple(outcomes),
            self._quality,
            working=tuple(self._federation.working),
            uploading=None if self._scheduler.lockstep else uploading,
        )
