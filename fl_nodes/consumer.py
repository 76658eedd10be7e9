"""The consumer of the reverse market: states its needs (stage I), then runs stage III."""

import functools
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from bidding.reward import is_accepted, reward_threshold
from bidding.settings import MarketSettings
from fl_nodes.aggregation import FedAvg
from fl_nodes.datasets import Examples
from fl_nodes.learner import Learner, Weights
from flowbid_core.agents import Action, Compute, Computed, HangUp, Input, Received, Send, Start
from flowbid_core.events import ModelAggregated
from flowbid_core.gathering import Gathering
from flowbid_core.messages import (
    AUCTIONEER,
    Bid,
    GlobalModel,
    Join,
    Outcome,
    Outcomes,
    Requirements,
    Task,
    Trained,
    Update,
    Verdict,
    Winners,
)
from flowbid_core.reports import Begin, Checkpoint


@dataclass(frozen=True)
class _Scored:
    weights: Weights
    quality: float
    accuracy: float
    file: bytes


@dataclass
class _Round:
    number: int
    awaited: Gathering
    winners: tuple[Bid, ...] = ()
    trained: dict[str, Trained] = field(default_factory=dict)
    threshold: float | None = None
    outcomes: tuple[Outcome, ...] = ()
    judged_at: float = 0.0
    transfer_seconds: float = 0.0


class Consumer:
    _average: FedAvg

    def __init__(
        self,
        name: str,
        market: MarketSettings,
        task: Task,
        learner: Learner,
        validation: Examples,
        test: Examples,
    ) -> None:
        self._name = name
        self._market = market
        self._task = task
        self._learner = learner
        self._validation = validation
        self._test = test
        self._weights = learner.initial
        self._round = _Round(0, Gathering(Winners, 0, []))

    def handle(self, happened: Input, now: float) -> Iterator[Action]:
        match happened:
            case Start():
                yield Send(AUCTIONEER, Join(0))
            case Begin(number):
                self._round = _Round(number, Gathering(Winners, number, [AUCTIONEER]))
                yield Send(AUCTIONEER, self._requirements(number))
            case Received() if self._round.awaited.admit(happened):
                yield from self._receive(happened, self._round, now)
            case Received():
                yield happened.refused_by(self._name)
            case Computed(_Scored() as scored, cpu_seconds):
                yield from self._report(self._round, scored, cpu_seconds)

    def _requirements(self, number: int) -> Requirements:
        market = self._market
        assert market.required_samples, "the settings have been resolved"
        return Requirements(
            number,
            market.required_samples,
            market.target_quality,
            market.reject_below_sigma,
            self._task,
        )

    def _receive(self, received: Received, round: _Round, now: float) -> Iterator[Action]:
        match received.message:
            case Winners(_, ()):
                yield Compute(functools.partial(self._score, self._weights))
            case Winners(number, bids):
                round.winners = bids
                round.awaited = Gathering(Trained, number, (bid.owner for bid in bids))
                model = GlobalModel(number, self._weights.astype("<f4").tobytes(), now)
                yield from (Send(bid.owner, model) for bid in bids)
            case Trained() as trained:
                round.trained[received.sender] = trained
                if round.awaited.complete:
                    yield from self._judge(round, now)
            case Update(_, integers):
                self._average.add(integers)
                if round.awaited.complete:
                    download = max(trained.download_seconds for trained in round.trained.values())
                    round.transfer_seconds = download + now - round.judged_at
                    yield Compute(lambda: self._score(self._average.result()))

    def _judge(self, round: _Round, now: float) -> Iterator[Action]:
        """Accept by Eqs. 7 and 8. The best model always passes, so an update will come."""
        qualities = [round.trained[bid.owner].quality for bid in round.winners]
        if (beta := self._market.reject_below_sigma) is not None:
            round.threshold = reward_threshold(qualities, beta)
        round.outcomes = tuple(
            Outcome(bid, quality, round.threshold is None or is_accepted(quality, round.threshold))
            for bid, quality in zip(round.winners, qualities, strict=True)
        )
        samples = {o.bid.owner: o.bid.samples for o in round.outcomes if o.accepted}
        peaks = {owner: round.trained[owner].peak for owner in samples}
        self._average = FedAvg(self._weights, samples, peaks)
        round.awaited, round.judged_at = Gathering(Update, round.number, samples), now
        for bid in round.winners:
            yield Send(bid.owner, Verdict(round.number, self._average.factors.get(bid.owner)))

    def _score(self, weights: Weights) -> _Scored:
        learner = self._learner
        quality = learner.accuracy(weights, self._validation)
        return _Scored(
            weights, quality, learner.accuracy(weights, self._test), learner.save(weights)
        )

    def _report(self, round: _Round, scored: _Scored, cpu_seconds: float) -> Iterator[Action]:
        self._weights = scored.weights
        target = self._market.target_quality
        yield from (HangUp(bid.owner) for bid in round.winners)
        yield Checkpoint(self._name, scored.file)
        yield ModelAggregated(
            round.number,
            self._name,
            round.threshold,
            round.outcomes,
            quality=scored.quality,
            accuracy=scored.accuracy,
            target_reached=target is not None and scored.quality >= target,
            model_sha256=hashlib.sha256(scored.file).hexdigest(),
            transfer_seconds=round.transfer_seconds,
            cpu_seconds=cpu_seconds,
        )
        yield Send(AUCTIONEER, Outcomes(round.number, round.outcomes))
