"""Federated training as a consumer sees it, when its schedule does not wait for every winner.

A round is one auction and one aggregation. With slots, its winners begin one by one as others end,
and a job may outlast the round. Each job ends once, and so is counted and paid in one round.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping

import numpy as np

from fl_nodes.agents.job import Job, ModelVersion
from fl_nodes.agents.scheduler import Scheduler
from fl_nodes.agents.stopwatch import Stopwatch
from fl_nodes.agents.work import Judge, Work
from fl_nodes.aggregation.aggregators import Weights
from fl_nodes.aggregation.mean import Average, KeptApart
from fl_nodes.base_workload import BaseWorkload
from fl_nodes.schedules import Progress
from fl_nodes.settings import TrainingSettings
from flowbid_core.agents import Action, Compute, Disconnect, Input, Lost, Received, Send, Woken
from flowbid_core.events import Incident, ModelAggregated, Score
from flowbid_core.messages import AUCTIONEER, GlobalModel, Gone, Overlay, Rewire


class AsyncFederation:
    """Is used as a Federation is. `ended` has the work that this round settles."""

    average: Average
    _model: ModelVersion

    def __init__(
        self,
        name: str,
        workload: BaseWorkload,
        training: TrainingSettings,
        judge: Judge,
        finish: Callable[[], object],
        scheduler: Scheduler,
    ) -> None:
        self.ended: dict[str, Work] = {}
        self.stopwatch = Stopwatch()
        self._name = name
        self._task = workload.task
        self._codec = workload.codec
        self._training = training
        self._judge = judge
        self._finish = Compute(finish)
        self._scheduler = scheduler
        self._round = 0
        self._is_open = False
        self._is_ready = False
        self._opened_at = 0.0
        self._summed_at = 0.0
        self._waiting: deque[str] = deque()  # winners with no slot yet
        self._jobs: dict[str, Job] = {}  # at work
        self._hired_in: dict[str, int] = {}
        self._arrived: list[Job] = []
        self._dropped: list[Job] = []
        self._leaving: list[str] = []  # their rules are still up
        self._connecting: deque[list[Job]] = deque()  # for each Rewire that awaits its answer

    @property
    def working(self) -> Collection[str]:
        """Those whose work a later round settles."""
        return [*self._jobs, *(job.owner for job in (*self._arrived, *self._dropped))]

    @property
    def delivered(self) -> Collection[str]:
        return [owner for owner, work in self.ended.items() if work.report]

    @property
    def quorate(self) -> bool:
        """A schedule that has what it waited for needs no more."""
        awaited = [work for work in self.ended.values() if not work.late]
        return self._is_ready or len(self.delivered) >= self._training.quorum * len(awaited) - 1e-9

    def progress(self, round: int) -> Progress:
        return Progress(round, working=len(self._jobs), arrived=len(self._arrived))

    def start(
        self, weights: Weights, winners: Collection[str], apart: bool, now: float
    ) -> Iterator[Action]:
        packed, scales = self._codec.pack(weights)
        self._model = ModelVersion(self._round, self._scheduler.version, weights, packed, scales)
        self._waiting = deque(winners)
        self._is_open = True
        self._is_ready = False
        self._opened_at = now
        self.stopwatch.start(now)
        self.ended = {}
        yield from self._fill_slots(now)
        yield from self._advance(now)

    def handle(self, happened: Input, now: float) -> Iterator[Action]:
        match happened:
            case Received(sender, Overlay() as overlay) if sender == AUCTIONEER:
                if overlay.round > self._round:
                    self._round = overlay.round
                elif self._connecting:
                    yield from self._begin(self._connecting.popleft(), now)
            case Received(sender, Gone(_, reasons)) if sender == AUCTIONEER:
                yield from self._drop(reasons, now)
            case Received(sender, message) if message.round == self._hired_in.get(sender):
                if job := self._jobs.get(sender):  # or it was on its way when the job ended
                    yield from job.receive(happened, now)
                    yield from self._check(job, now)
            case Received():
                yield happened.refused_by(self._name)
            case Lost(peer, reason) if peer in self._jobs:
                yield from self._drop({peer: reason}, now)
            case Woken(Job() as job) if self._jobs.get(job.owner) is job:
                yield from job.wake(now)
                yield from self._check(job, now)

    def close(
        self, score: Score | None, cpu_seconds: float, target_reached: bool = False
    ) -> Iterator[Action]:
        """Stop the jobs that the next round has no use for, and report this one."""
        if not self.quorate:
            detail = f"{len(self.delivered)} of {len(self.ended)} winners delivered"
            yield Incident("no_quorum", self._name, detail)
        elif self.average.factors:
            self._scheduler.version += 1
        is_last = target_reached or self._round >= self._training.rounds
        for job in [*self._jobs.values(), *self._arrived]:
            if is_last or not self._scheduler.weight(job.model.version):
                yield from self._stop(job, self._summed_at)
        if is_last:
            self._settle_dropped()
        yield from self._rewire([])
        works = self.ended.values()
        transfers = (w.report.download_seconds + w.upload_seconds for w in works if w.report)
        yield ModelAggregated(
            self._round,
            self._name,
            score,
            transfer_seconds=max(transfers, default=0.0),
            cpu_seconds=cpu_seconds,
            seconds=self._summed_at - self._opened_at,
            delivered=tuple(self.delivered),
            target_reached=target_reached,
            elapsed=self.stopwatch.lap(self._summed_at),
        )

    def _fill_slots(self, now: float) -> Iterator[Action]:
        slots = self._scheduler.concurrency
        jobs = []
        while self._waiting and (slots is None or len(self._jobs) < slots):
            owner = self._waiting.popleft()
            job = Job(self._name, owner, self._model, self._codec, self._training.deadline)
            self._jobs[owner] = job
            self._hired_in[owner] = self._round
            jobs.append(job)
        if slots is None:  # the auction has connected them all
            yield from self._begin(jobs, now)
        else:
            yield from self._rewire(jobs)

    def _rewire(self, jobs: list[Job]) -> Iterator[Action]:
        if self._scheduler.concurrency and (jobs or self._leaving):
            joining = tuple(job.owner for job in jobs)
            self._connecting.append(jobs)
            yield Send(AUCTIONEER, Rewire(self._round, joining, tuple(self._leaving)))
        self._leaving = []

    def _begin(self, jobs: list[Job], now: float) -> Iterator[Action]:
        if jobs := [job for job in jobs if self._jobs.get(job.owner) is job]:
            model = jobs[0].model
            message = GlobalModel(model.round, self._task, model.packed, model.scales, sent_at=now)
            for job in jobs:
                yield from job.begin(message, now)

    def _drop(self, reasons: Mapping[str, str], now: float) -> Iterator[Action]:
        self._waiting = deque(owner for owner in self._waiting if owner not in reasons)
        for job in [self._jobs[owner] for owner in reasons if owner in self._jobs]:
            job.failure = reasons[job.owner]
            yield from self._end(job, now)
        yield from self._advance(now)

    def _check(self, job: Job, now: float) -> Iterator[Action]:
        if job.failure or job.update is not None:
            yield from self._end(job, now)
            yield from self._advance(now)

    def _end(self, job: Job, now: float) -> Iterator[Action]:
        yield self._release(job, now)
        if job.failure:
            self._dropped.append(job)
            yield Incident("dropped", job.owner, job.failure)
        else:
            self._arrived.append(job)

    def _stop(self, job: Job, now: float) -> Iterator[Action]:
        if job in self._arrived:
            self._arrived.remove(job)
        else:
            yield self._release(job, now)
        self.ended[job.owner] = self._work_of(job, late=True)

    def _release(self, job: Job, now: float) -> Disconnect:
        job.ended = max(now, job.began or 0.0, job.reported_at or 0.0)
        del self._jobs[job.owner]
        self._leaving.append(job.owner)
        return Disconnect(job.owner)

    def _advance(self, now: float) -> Iterator[Action]:
        """Aggregate if the schedule is ready, or if nothing more can come."""
        if not self._is_open:
            return
        seconds = now - self._opened_at
        # More than enough may have arrived during the auction.
        for count in range(1, len(self._arrived) + 1):
            if self._scheduler.is_ready(Progress(self._round, len(self._jobs), count, seconds)):
                self._is_ready = True
                yield from self._aggregate(count, now)
                return
        yield from self._fill_slots(now)
        if not self._jobs:
            yield from self._aggregate(len(self._arrived), now)

    def _aggregate(self, count: int, now: float) -> Iterator[Action]:
        self._is_open = False
        self._waiting.clear()
        self._summed_at = now
        # By name, so that the order of arrival does not round the sum.
        taken = sorted(self._arrived[:count], key=lambda job: job.owner)
        del self._arrived[:count]
        self.ended |= {job.owner: self._work_of(job) for job in taken}
        self._settle_dropped()
        if self._scheduler.concurrency is None:
            for job in [*self._jobs.values(), *self._arrived]:
                yield from self._stop(job, now)
        reports = {job.owner: job.report for job in taken if job.report}
        samples = {o: reports[o].samples or hired for o, hired in self._judge(reports).items()}
        peaks = {owner: np.frombuffer(report.peaks, "<f4") for owner, report in reports.items()}
        self.average = KeptApart(self._codec, samples, peaks)
        self.average.updates = {job.owner: job.update for job in taken if job.update is not None}
        yield self._finish

    def _settle_dropped(self) -> None:
        self.ended |= {job.owner: self._work_of(job) for job in self._dropped}
        self._dropped = []

    def _work_of(self, job: Job, late: bool = False) -> Work:
        is_delivered = not late and not job.failure
        return Work(
            round=job.model.round,
            weights=job.model.weights,
            seconds=0.0 if job.began is None else job.ended - job.began,
            report=job.report if is_delivered else None,
            staleness=self._model.version - job.model.version,
            weight=self._scheduler.weight(job.model.version) if is_delivered else 0.0,
            late=late,
            upload_seconds=job.upload_seconds,
        )
