"""One winner's job when nobody waits for anybody: the model goes down, and the update comes up."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fl_nodes.agents.upload import Arrivals
from fl_nodes.agents.work import problem_in
from fl_nodes.aggregation.aggregators import Weights
from fl_nodes.aggregation.codec import Codec
from fl_nodes.aggregation.mean import KeptApart
from flowbid_core.agents import Action, Received, Send, Wake
from flowbid_core.messages import Busy, GlobalModel, Trained, Update, Verdict


@dataclass(frozen=True)
class ModelVersion:
    """The global model as one round sends it."""

    round: int
    version: int
    weights: Weights
    packed: bytes
    scales: bytes


class Job:
    """It ends with an `update`, or with a `failure`. Its alarm is the job itself."""

    def __init__(
        self, consumer: str, owner: str, model: ModelVersion, codec: Codec, deadline: float | None
    ) -> None:
        self.owner = owner
        self.model = model
        self.began: float | None = None
        self.reported_at: float | None = None
        self.ended = 0.0
        self.report: Trained | None = None
        self.update: Weights | None = None
        self.failure: str | None = None
        self._consumer = consumer
        self._codec = codec
        self._deadline = deadline
        self._heard_at = 0.0
        self._arrivals = Arrivals([owner], codec.size, codec.dtype)

    @property
    def upload_seconds(self) -> float:
        return 0.0 if self.reported_at is None else self.ended - self.reported_at

    def begin(self, message: GlobalModel, now: float) -> Iterator[Action]:
        self.began = now
        self._heard_at = now
        yield Send(self.owner, message)
        if self._deadline:
            yield Wake(self._deadline, self)

    def wake(self, now: float) -> Iterator[Action]:
        """The deadline holds for each step, and a winner that waits for the emulator gets more."""
        assert self._deadline
        left = self._heard_at + self._deadline - now
        if left > 1e-9:
            yield Wake(left, self)
        else:
            self.failure = "it missed the deadline"

    def receive(self, received: Received, now: float) -> Iterator[Action]:
        match received.message:
            case Busy() if not self.report:
                self._heard_at = now
            case Trained() as report if not self.report:
                if problem := problem_in(report, self._codec):
                    yield received.refused_by(self._consumer, problem)
                    self.failure = f"its report {problem}"
                else:
                    yield self._ask_for_update(report, now)
            case Update(attempt=1) as piece if self.report:
                if self._arrivals.admit(self.owner, piece):
                    integers = np.frombuffer(piece.integers, self._codec.dtype)
                    self._pieces.add(self.owner, piece.start, integers)
                    self.update = self._pieces.updates.get(self.owner)
                else:
                    yield received.refused_by(self._consumer, "is for a model of another shape")
                    self.failure = "its update is of another shape"
            case _:
                yield received.refused_by(self._consumer)

    def _ask_for_update(self, report: Trained, now: float) -> Send:
        self.report = report
        self.reported_at = now
        self._heard_at = now
        peaks = np.frombuffer(report.peaks, "<f4")
        self._pieces = KeptApart(self._codec, {self.owner: 1}, {self.owner: peaks})
        factors = self._pieces.factors[self.owner].astype("<f4").tobytes()
        return Send(self.owner, Verdict(self.model.round, factors, relay=None, children=()))
