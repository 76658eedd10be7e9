"""An owner: trains if a global model reaches it, uploads if it is accepted, and keeps its books.

It needs no word of who hired it, since only that consumer's overlay can carry a model here.
"""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from bidding.costs import Effort, profit
from bidding.market import Offer, Seller
from fl_nodes.agents.behaviour import OwnerBehaviour
from fl_nodes.agents.pacing import Pacing
from fl_nodes.agents.upload import Upload
from fl_nodes.aggregation.aggregators import Weights
from fl_nodes.aggregation.codec import rounding_seed
from fl_nodes.base_workload import BaseWorkload
from flowbid_core import state
from flowbid_core.agents import (
    Action,
    Compute,
    Computed,
    Disconnect,
    Input,
    Lost,
    Received,
    Send,
    Start,
    Wake,
    Woken,
)
from flowbid_core.events import Logged, OwnerSettled, WorkBegun
from flowbid_core.messages import (
    AUCTIONEER,
    Busy,
    GlobalModel,
    Receipt,
    Result,
    Stuck,
    Task,
    Trained,
    Update,
    Verdict,
)
from flowbid_core.notices import Checkpoint

_NO_EFFORT = Effort(cost=0.0, joules=0.0, seconds=0.0)
_GRACE_SECONDS = 1.0  # if a relay has died, the consumer hears of it well within this
_EARLY_BYTES, _PIECE_OVERHEAD = 2**30, 2**10  # what pieces may fill before their verdict


@dataclass
class _Assignment:
    number: int
    report: Trained | None = None
    held: bool = False
    consumer: str | None = None
    update: Weights | None = None
    upload: Upload | None = None
    early: list[Received] = field(default_factory=list)
    room: int = _EARLY_BYTES
    peers: set[str] = field(default_factory=set)
    cpu_seconds: float = 0.0


@dataclass(frozen=True)
class _LocalModel:
    round: _Assignment
    update: Weights
    report: Trained
    logged: Sequence[Logged]


@dataclass(frozen=True)
class _Release:
    """An alarm: the report need be held back no longer."""

    round: _Assignment


@dataclass(frozen=True)
class _Due:
    """An alarm: by the modelled speed, training is over."""

    round: _Assignment


class Owner:
    """Its `seller` takes part in the auctions.

    It may have been away for some rounds, so it takes any after the last that was settled.
    """

    REBUILT = ("_name", "_efforts", "_workload", "_codec", "_pacing", "_round")

    def __init__(
        self, seller: Seller, workload: BaseWorkload, behaviour: OwnerBehaviour, pacing: Pacing
    ) -> None:
        self._seller = seller
        self._name = seller.owner.name
        self._efforts = functools.lru_cache(4)(seller.owner.costs.effort)  # by epochs
        self._workload = workload
        self._codec = workload.codec
        self._behaviour = behaviour
        self._pacing = pacing
        self._round = _Assignment(0)
        self._settled = 0  # the last round whose Result has come

    def handle(self, happened: Input, now: float) -> Iterator[Action]:
        round = self._round
        match happened:
            case Start():
                yield Send(AUCTIONEER, self._seller.greeting())
            case Received(_, Verdict(factors=None)):
                pass  # a rejection asks for nothing, and the round's Result may overtake it
            case Received(_, message) if message.round <= self._settled:
                yield happened.refused_by(self._name, "came too late")
            case Received(sender) if sender == AUCTIONEER:
                yield from self._hear_auctioneer(happened)
            case Received(_, GlobalModel() as model):
                yield from self._take_on(happened, model, now)
            case Received(_, message) if message.round == round.number and round.consumer:
                yield from self._upload(happened, round, round.consumer)
            case Received():
                yield happened.refused_by(self._name)
            case Computed(_LocalModel() as local, seconds) if local.round is round:
                round.update = local.update
                round.report = local.report
                round.cpu_seconds = seconds
                yield from local.logged
                yield from self._report(round)
            case Woken(_Release() as alarm) if alarm.round is round:
                round.held = False
                yield from self._report(round)
            case Woken(_Due() as alarm) if alarm.round is round and not round.report:
                assert round.consumer
                assert self._pacing.deadline
                yield Send(round.consumer, Busy(round.number))
                yield Wake(self._pacing.deadline / 3, alarm)
            case Lost(peer) if round.upload and peer == round.upload.parent != round.consumer:
                yield Wake(_GRACE_SECONDS, round.upload)
            case Woken(Upload() as upload) if upload is round.upload and round.consumer:
                yield Send(round.consumer, Stuck(round.number, upload.attempt))

    def _hear_auctioneer(self, received: Received) -> Iterator[Action]:
        result = received.message
        if not isinstance(result, Result):
            yield from self._enter(received.message.round)
            yield from self._seller.receive(received)
            return
        yield from self._enter(result.hired_in or result.round)
        round = self._round
        books = self._books(round, result)
        reported = None if round.held else round.report
        self._seller.settle(result, reported.quality if reported else None)
        self._settled = result.round
        yield from self._enter(result.round + 1)
        yield books
        yield Checkpoint(self._name, state.dump(self))
        yield Send(AUCTIONEER, Receipt(result.round))

    def _enter(self, number: int, keeping: str | None = None) -> Iterator[Disconnect]:
        if number != self._round.number:
            yield from map(Disconnect, self._round.peers - {keeping})
            self._round = _Assignment(number)

    def _take_on(self, received: Received, model: GlobalModel, now: float) -> Iterator[Action]:
        """Train, if this is the model of a round that it may have won."""
        sender, present = received.sender, self._round
        offer = self._seller.offer(model.round)
        if not offer or (model.round == present.number and sender == present.consumer):
            yield received.refused_by(self._name)
            return
        if (weights := self._workload.unpack(model)) is None:
            yield received.refused_by(self._name, "has weights of another shape, or not finite")
            yield Disconnect(sender)
            return
        yield from self._enter(model.round, keeping=sender)
        round = self._round
        if round.consumer:  # an overlay that was still up has carried another's
            round = self._round = _Assignment(round.number, peers=round.peers)
        round.consumer = sender
        round.peers.add(sender)
        download, training = max(now - model.sent_at, 0.0), self._effort(offer.task).seconds
        yield Compute(functools.partial(self._train, round, weights, offer, download), training)
        if hold := self._pacing.hold(round.number, download, training):
            round.held = True
            yield Wake(hold, _Release(round))
        if self._pacing.deadline:
            yield Wake(training, _Due(round))
        yield WorkBegun(self._books(round, Result(round.number, True, False, 0.0)))

    def _report(self, round: _Assignment) -> Iterator[Send]:
        if round.consumer and round.report and not round.held:
            yield Send(round.consumer, round.report)

    def _upload(self, received: Received, round: _Assignment, consumer: str) -> Iterator[Action]:
        sender, upload = received.sender, round.upload
        attempt = upload.attempt if upload else 0
        match received.message:
            case Verdict() as verdict if sender == consumer and verdict.attempt > attempt:
                yield from self._begin_upload(received, verdict, round)
            case Update() as piece if piece.attempt > attempt and round.room > len(piece.integers):
                round.early.append(received)  # a child may hear its verdict first
                round.room -= len(piece.integers) + _PIECE_OVERHEAD
            case Update() as piece if 0 < piece.attempt < attempt:
                round.peers.add(sender)
            case Update(attempt=of) as piece if upload and of == attempt and upload.awaits(sender):
                if upload.add(sender, piece):
                    yield from upload.pass_on()
                else:
                    yield received.refused_by(self._name, "does not fit what came before")
                    yield Send(consumer, Stuck(round.number, attempt))
            case _:
                yield received.refused_by(self._name)

    def _begin_upload(
        self, received: Received, verdict: Verdict, round: _Assignment
    ) -> Iterator[Action]:
        consumer, update, sent = received.sender, round.update, verdict.factors or b""
        if update is None or len(sent) != self._codec.scale_bytes:
            yield received.refused_by(self._name)
            return
        factors = np.frombuffer(sent, "<f4")
        if not np.isfinite(factors).all():
            yield received.refused_by(self._name, "has factors that are not finite")
            return
        seed = rounding_seed(self._workload.seed, self._name, verdict.round)
        integers = self._codec.encode(update, factors, seed)
        round.upload = Upload(consumer, verdict, integers)
        round.peers |= {round.upload.parent, *verdict.children}
        early = round.early
        round.early = []
        for piece in early:
            yield from self._upload(piece, round, consumer)
        yield from round.upload.pass_on()

    def _train(
        self, round: _Assignment, weights: Weights, offer: Offer, download_seconds: float
    ) -> _LocalModel:
        result = self._behaviour.train(round.number, weights, offer, self._seller.reports_quality)
        peaks = self._codec.peaks(result.update).tobytes()
        report = Trained(
            round.number,
            result.quality,
            peaks,
            download_seconds,
            training_seconds=self._effort(offer.task).seconds,
            loss=self._behaviour.loss(weights) if offer.reports_loss else None,
            samples=result.samples,
        )
        return _LocalModel(round, result.update, report, result.logged)

    def _effort(self, task: Task) -> Effort:
        return self._efforts(task.epochs) if self._behaviour.works else _NO_EFFORT

    def _books(self, round: _Assignment, result: Result) -> OwnerSettled:
        offer = self._seller.offer(round.number) or Offer(self._workload.task)
        effort = self._effort(offer.task)
        return OwnerSettled(
            result.round,
            self._name,
            cost=effort.cost,
            price=offer.price,
            won=result.won,
            payment=result.payment,
            profit=profit(result.won, result.payment, effort.cost),
            joules=effort.joules if result.won else 0.0,
            compute_seconds=effort.seconds if result.won else 0.0,
            cpu_seconds=round.cpu_seconds,
            group=self._behaviour.label,
            epochs=offer.task.epochs,
            provider_utility=effort.provider_utility if result.won else 0.0,
        )
