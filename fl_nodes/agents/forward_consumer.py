"""A consumer of the forward market: bids for owners, then trains a model of its own on them.

Each session starts a fresh model, the same for every consumer, so that only their bidding differs.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from bidding.forward import utility
from bidding.forward.buyer import Buyer
from bidding.forward.events import UtilitiesMeasured
from bidding.forward.messages import Delivered, Hired, Lot, Ready, Sealed
from bidding.forward.settings import ForwardSettings
from bidding.forward.stage import Stage
from fl_nodes.agents.federation import Federation
from fl_nodes.agents.same_data import SameData
from fl_nodes.aggregation.aggregators import Combiner, Weights
from fl_nodes.aggregation.mean import Average, KeptApart, next_weights
from fl_nodes.base_workload import BaseWorkload, Scored
from fl_nodes.settings import TrainingSettings
from flowbid_core import seeds, state
from flowbid_core.agents import Action, Compute, Computed, Input, Received, Send, Start
from flowbid_core.messages import AUCTIONEER, Join, Trained
from flowbid_core.notices import Begin, Checkpoint, ModelFile
from flowbid_core.replies import PendingReplies


@dataclass(frozen=True)
class _Appraisal:
    utilities: dict[str, float] | None
    scored: Scored | None


class ForwardConsumer:
    REBUILT = ("_market", "_stages", "_workload", "_federation", "_awaited")

    _stage: Stage
    _weights: Weights

    def __init__(
        self,
        name: str,
        market: ForwardSettings,
        training: TrainingSettings,
        workload: BaseWorkload,
        owners: int,
    ) -> None:
        self._name = name
        self._market = market
        self._stages = market.stages(training.rounds)
        self._workload = workload
        self._data = SameData(workload)
        bidder = market.bidder_of(name, workload.seed)
        self._buyer = Buyer(name, market, bidder, workload.seed, owners)
        self._aggregator = workload.aggregator(0)
        self._samples: Mapping[str, int] = {}
        self._awaited = PendingReplies(Hired, 0, [])
        self._federation = Federation(name, workload, training, self._accept, self._appraise)

    def handle(self, happened: Input, now: float) -> Iterator[Action]:
        match happened:
            case Start():
                yield Send(AUCTIONEER, Join(0))
            case Begin(round):
                self._federation.stopwatch.start(now)
                self._stage = self._stages[round - 1]
                yield from self._open_session() if self._stage.opens_session else self._ready()
            case Computed(None):
                yield from self._ready()
            case Received(_, Lot() as lot) if lot.number != self._buyer.lots_seen:
                yield happened.refused_by(self._name)
            case Received(_, Lot() as lot) if self._awaited.admit(happened):
                if lot.number:
                    self._buyer.hear(lot.paid)
                self._await_auctioneer()
                yield Send(AUCTIONEER, Sealed(lot.round, lot.number, self._buyer.bid(lot.features)))
            case Received(_, Hired() as hired) if self._awaited.admit(happened):
                yield from self._start_training(hired, now)
            case Computed(_Appraisal() as appraisal, cpu_seconds):
                yield from self._report(appraisal, cpu_seconds)
            case _:
                yield from self._federation.handle(happened, now)

    def _open_session(self) -> Iterator[Action]:
        self._weights = self._workload.fresh(self._stage.session)
        self._aggregator = self._workload.aggregator(self._stage.session)
        self._buyer.open(self._stage)
        yield Compute(self._buyer.fit)

    def _ready(self) -> Iterator[Action]:
        self._await_auctioneer()
        yield Send(AUCTIONEER, Ready(self._stage.round, self._workload.task))

    def _await_auctioneer(self) -> None:
        self._awaited = PendingReplies((Lot, Hired), self._stage.round, [AUCTIONEER])

    def _start_training(self, hired: Hired, now: float) -> Iterator[Action]:
        if self._stage.opens_session:
            if self._buyer.lots_seen:
                self._buyer.hear(hired.paid)
            yield from self._buyer.take_events()
        self._samples = hired.samples
        # Utility is measured in a session's first round.
        apart = self._stage.opens_session or isinstance(self._aggregator, Combiner)
        yield from self._federation.start(self._weights, hired.samples, apart, now)

    def _accept(self, trained: Mapping[str, Trained]) -> dict[str, int]:
        return {owner: self._samples[owner] for owner in trained}

    def _appraise(self) -> _Appraisal:
        average = self._federation.average
        utilities = self._measure(average) if self._stage.opens_session else None
        if self._stage.warmup:
            return _Appraisal(utilities, None)
        weights = self._weights
        if self._federation.quorate:
            weights = next_weights(self._aggregator, weights, average)
        return _Appraisal(utilities, self._workload.score(weights))

    def _measure(self, updates: Average) -> dict[str, float]:
        assert isinstance(updates, KeptApart)

        def quality(coalition: frozenset[str]) -> float:
            return self._workload.quality(updates.applied(self._weights, coalition))

        if self._market.utility == "gain":
            return utility.gain(list(updates.samples), quality)
        rng = seeds.stream(self._workload.seed, "shapley", self._name, self._stage.round)
        return utility.shapley(list(updates.samples), quality, rng)

    def _report(self, appraisal: _Appraisal, cpu_seconds: float) -> Iterator[Action]:
        round, scored = self._stage.round, appraisal.scored
        if appraisal.utilities is not None:
            self._buyer.learn(appraisal.utilities)
            yield UtilitiesMeasured(round, self._name, appraisal.utilities)
        if scored:
            self._weights = scored.weights
            yield ModelFile(self._name, scored.file)
        yield from self._federation.close(scored.score if scored else None, cpu_seconds)
        self._buyer.end_round(self._stage, self._federation.delivered)
        if self._stage.closes_session:
            del self._weights  # most of its state, and of no further use
        yield Checkpoint(self._name, state.dump(self))
        yield Send(AUCTIONEER, Delivered(round, tuple(self._federation.delivered)))
