"""The consumer of the reverse market: states its needs (stage I), then runs stage III."""

from collections.abc import Iterator, Mapping

from bidding.reverse.events import ModelsJudged
from bidding.reverse.messages import Bid, Outcome, Outcomes, Requirements, Winners
from bidding.reverse.reward import is_accepted, reward_threshold
from bidding.reverse.settings import ReverseSettings
from bidding.reverse.verification import catch
from fl_nodes.agents.federation import Federation
from fl_nodes.agents.inspection import among, inspect
from fl_nodes.agents.same_data import SameData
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
    REBUILT = ("_market", "_workload", "_federation", "_awaited", "_winners", "_claims", "_judged")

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
        self._winners: dict[str, Bid] = {}
        self._claims: dict[str, float] = {}
        self._judged: tuple[float | None, dict[str, Outcome]] = None, {}
        self._awaited = PendingReplies(Winners, 0, [])
        self._federation = Federation(name, workload, training, self._hear, self._aggregate)

    def handle(self, happened: Input, now: float) -> Iterator[Action]:
        match happened:
            case Start():
                yield Send(AUCTIONEER, Join(0))
            case Begin(round):
                self._round = round
                self._awaited = PendingReplies(Winners, round, [AUCTIONEER])
                yield Send(AUCTIONEER, self._requirements())
            case Received(_, Winners(_, bids)) if self._awaited.admit(happened):
                self._winners = {bid.owner: bid for bid in bids}
                apart = self._market.verify or isinstance(self._aggregator, Combiner)
                yield from self._federation.start(self._weights, self._winners, apart, now)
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
        average, weights = self._federation.average, self._weights
        if self._market.verify:
            assert isinstance(average, KeptApart)
            average = among(average, self._verify(average))
        if self._federation.quorate:
            weights = next_weights(self._aggregator, weights, average)
        return self._workload.score(weights)

    def _verify(self, arrived: KeptApart) -> dict[str, int]:
        bids = [self._winners[owner] for owner in arrived.samples]
        found = inspect(self._workload, self._round, self._weights, bids, arrived.updates)
        evidence = dict(zip(arrived.samples, found, strict=True))
        lies = {owner: catch(self._claims[owner], seen) for owner, seen in evidence.items()}
        caught = {owner: lie for owner, lie in lies.items() if lie}
        return self._judge({owner: seen.quality for owner, seen in evidence.items()}, caught)

    def _report(self, scored: Scored, cpu_seconds: float) -> Iterator[Action]:
        self._weights = scored.weights
        self._quality = scored.score.quality
        target, (threshold, judged) = self._market.target_quality, self._judged
        outcomes = tuple(
            judged[owner]
            if owner in self._federation.delivered
            else Outcome(bid, None, accepted=False, delivered=False)
            for owner, bid in self._winners.items()
        )
        reached = target is not None and scored.score.quality >= target
        yield ModelsJudged(self._round, self._name, threshold, outcomes)
        yield from self._federation.close(scored.score, cpu_seconds, reached)
        yield ModelFile(self._name, scored.file)
        yield Checkpoint(self._name, state.dump(self))
        yield Send(AUCTIONEER, Outcomes(self._round, outcomes, self._quality))
