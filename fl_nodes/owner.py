"""An owner: bids, trains if the global model reaches it, and uploads if it is accepted."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bidding.costs import Costs, Effort, profit
from bidding.strategy import Position, Strategy
from fl_nodes import aggregation
from fl_nodes.datasets import Examples
from fl_nodes.learner import Learner, Weights
from flowbid_core import seeds
from flowbid_core.agents import Action, Compute, Computed, HangUp, Input, Received, Send, Start
from flowbid_core.errors import RunError
from flowbid_core.events import OwnerSettled
from flowbid_core.messages import (
    AUCTIONEER,
    Answer,
    Bid,
    Call,
    GlobalModel,
    Join,
    Receipt,
    Result,
    Trained,
    Update,
    Verdict,
)
from flowbid_core.plugins import Context


@dataclass(frozen=True)
class _LocalModel:
    update: Weights
    report: Trained


@dataclass
class _Round:
    call: Call
    effort: Effort
    bid: Bid | None
    local: _LocalModel | None = None
    cpu_seconds: float = 0.0


@dataclass
class Owner:
    name: str
    seed: int
    strategy: Strategy
    costs: Costs
    learner: Learner
    shard: Examples
    validation: Examples
    _round: _Round | None = None
    _last: Result | None = None

    def handle(self, happened: Input, now: float) -> Iterator[Action]:
        match happened, self._round:
            case Start(), _:
                yield Send(AUCTIONEER, Join(0))
            case Received(sender, Call() as call), None if sender == AUCTIONEER:
                yield from self._bid(call)
            case Received(_, Verdict(factor=None)), _:
                pass  # a rejection asks for nothing, and the round's Result may overtake it
            case Received(_, message) as received, _Round() as round if (
                message.round == round.call.round
            ):
                yield from self._receive(received, round, now)
            case Received() as received, _:
                yield received.refused_by(self.name)
            case Computed(_LocalModel() as local, cpu_seconds), _Round() as round:
                round.local, round.cpu_seconds = local, cpu_seconds
                yield Send(round.call.consumer, local.report)

    def _bid(self, call: Call) -> Iterator[Action]:
        costs = self.costs
        effort = costs.effort(call.requirements.task.epochs)
        position = Position(self.name, costs.samples, costs.frequency_ghz, effort.cost, self._last)
        context = Context(self.seed, self.name, call.round)
        bid = self.strategy.bid(call, position, context)
        if bid is not None and not (isinstance(bid, Bid) and bid.owner == self.name):
            raise RunError(
                f"{self.name}'s strategy {type(self.strategy).__name__} returned {bid!r}, "
                "not position.offer(price) or None"
            )
        self._round = _Round(call, effort, bid)
        yield from context.take_logged()
        yield Send(AUCTIONEER, Answer(call.round, bid))

    def _receive(self, received: Received, round: _Round, now: float) -> Iterator[Action]:
        consumer = round.call.consumer
        match received.message:
            case GlobalModel() as model if received.sender == consumer:
                job = functools.partial(self._train, round.call, model, now - model.sent_at)
                yield Compute(job, round.effort.seconds)
            case Verdict(number, float(factor)) if received.sender == consumer and round.local:
                integers, round.local = aggregation.encode(round.local.update, factor), None
                yield Send(consumer, Update(number, integers))
            case Result() as result if received.sender == AUCTIONEER:
                self._round, self._last = None, result
                yield HangUp(consumer)
                yield self._books(round, result)
                yield Send(AUCTIONEER, Receipt(result.round))
            case _:
                yield received.refused_by(self.name)

    def _train(self, call: Call, model: GlobalModel, download_seconds: float) -> _LocalModel:
        weights = np.frombuffer(model.weights, "<f4")
        seed = seeds.derive(self.seed, "training", self.name, call.round)
        trained = self.learner.train(weights, self.shard, call.requirements.task, seed)
        update = trained - weights
        peak = float(np.abs(update).max())
        if not math.isfinite(peak):
            raise RunError(
                f"{self.name}'s training diverged in round {call.round}; "
                "lower training.learning_rate"
            )
        quality = self.learner.accuracy(trained, self.validation)
        return _LocalModel(update, Trained(call.round, quality, peak, download_seconds))

    def _books(self, round: _Round, result: Result) -> OwnerSettled:
        effort = round.effort
        return OwnerSettled(
            result.round,
            self.name,
            cost=effort.cost,
            price=round.bid.price if round.bid else None,
            won=result.won,
            payment=result.payment,
            profit=profit(result.won, result.payment, effort.cost),
            joules=effort.joules if result.won else 0.0,
            compute_seconds=effort.seconds if result.won else 0.0,
            cpu_seconds=round.cpu_seconds,
        )
