"""One process of the training pool. It is a fork, so it has the data and the plug-ins already."""

import contextlib
import ctypes
import gc
import io
import mmap
import multiprocessing
import pickle
import signal
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import NamedTuple

import numpy as np

from bidding.market import Offer
from fl_nodes.agents.owner_trainer import LocalTrainer
from fl_nodes.aggregation.aggregators import Weights
from fl_nodes.base_workload import BaseWorkload
from fl_nodes.training.learner import LocalResult
from flowbid import signals
from flowbid_core import cores
from flowbid_core.errors import RunError, blame, describe_exit
from flowbid_core.notices import Failed
from flowbid_core.state.outside import plugin_modules

_PR_SET_PDEATHSIG = 1
_EXIT_SECONDS = 2.0


class TrainingJob(NamedTuple):
    """A worker that lacks the trainer makes it, and loads `state` into it if that is given."""

    owner: str
    trainer_id: int
    state: bytes | None
    round: int
    offer: Offer
    scored: bool


class JobReport(NamedTuple):
    """`changed` is false only if the job has left the trainer exactly as it was.

    The update of its `result` is left empty.
    """

    result: LocalResult
    state: bytes | None
    changed: bool
    cpu_seconds: float


class Worker:
    """The simulator's handle on the process, for one thread at a time."""

    def __init__(self, workload: BaseWorkload, check: Callable[[], None]) -> None:
        # The weights go in and the update comes back through shared memory, which spares a pipe.
        self._vector = np.frombuffer(mmap.mmap(-1, 4 * workload.codec.size), np.float32)
        context = multiprocessing.get_context("fork")
        self._connection, theirs = context.Pipe()
        trainers = _Trainers(workload, self._vector, check)
        # As a daemon, it is ended and not waited for if the pool is never closed.
        self._process = context.Process(target=_serve, args=(theirs, trainers), daemon=True)
        _flush_files()  # or the fork would write the same text again
        with theirs, signals.held():  # the fork keeps these handlers, and so ignores Ctrl-C
            self._process.start()

    def train(self, job: TrainingJob, weights: Weights) -> tuple[LocalResult, JobReport]:
        """Return the result and the report. Raise RunError if the trainer or the process fails."""
        self._vector[:] = weights
        try:
            self._connection.send(job)
            answer = self._connection.recv()
        except EOFError, OSError:
            self._process.join()
            raise RunError(f"{job.owner} {describe_exit(self._process.exitcode or 0)}") from None
        if isinstance(answer, Failed):
            raise answer.error()
        return answer.result._replace(update=self._vector.copy()), answer

    def stop(self) -> None:
        """Ask an idle worker to end, so that its trainers can close their files."""
        with contextlib.suppress(OSError):  # it has died
            self._connection.send(None)

    def kill(self) -> None:
        self._process.kill()

    def join(self) -> None:
        self._process.join(_EXIT_SECONDS)
        self._process.kill()  # a trainer may have left a thread
        self._process.join()


class _Trainers:
    """The trainers in one worker. `vector` holds the weights before a job, and the update after."""

    def __init__(self, workload: BaseWorkload, vector: Weights, check: Callable[[], None]) -> None:
        self._workload = workload
        self._vector = vector
        self._check = check
        self._trainers: dict[int, LocalTrainer] = {}
        self._changed: set[int] = set()

    def run(self, job: TrainingJob) -> JobReport:
        began = cores.cpu_seconds()
        trainer = self._trainer_for(job)
        before = None if job.trainer_id in self._changed else _snapshot(trainer.plugin)
        result = trainer.train(job.round, self._vector, job.offer, job.scored)
        self._vector[:] = result.update
        cpu_seconds = cores.cpu_seconds() - began
        changed = before is None or before != _snapshot(trainer.plugin)
        if changed:
            self._changed.add(job.trainer_id)
        self._check()
        return JobReport(
            result._replace(update=np.empty(0, np.float32)), trainer.dump(), changed, cpu_seconds
        )

    def close(self) -> None:
        """Let the trainers close their files, as the process ends without finalising anything."""
        self._trainers.clear()
        gc.collect()

    def _trainer_for(self, job: TrainingJob) -> LocalTrainer:
        if job.trainer_id not in self._trainers:
            trainer = LocalTrainer(self._workload, job.owner)
            if job.state:
                trainer.load(job.state)
            self._trainers[job.trainer_id] = trainer
        return self._trainers[job.trainer_id]


def _serve(connection: Connection, trainers: _Trainers) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # it never outlives the run
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    multiprocessing.current_process().daemon = False  # or a DataLoader could have no workers
    gc.freeze()  # the parent's objects stay shared, and are the parent's to finalise
    cores.limit(1)
    while job := connection.recv():
        answer: JobReport | Failed
        try:
            answer = trainers.run(job)
        except BaseException as error:
            answer = Failed.of(blame(job.owner, error))
        _flush_files()
        connection.send(answer)
    trainers.close()


def _snapshot(plugin: object) -> bytes | None:
    """Return all that a trainer holds, which a checkpoint may not, or None if it cannot be had."""
    try:
        return pickle.dumps((plugin, object.__getstate__(plugin)))  # its own method may omit some
    except Exception:  # an open file or a generator, say
        return None


def _flush_files() -> None:
    """Write out what was printed, and what plug-ins have written to their modules' open files."""
    sys.stdout.flush()
    for module in plugin_modules():
        for value in list(vars(module).values()):
            if isinstance(value, io.IOBase) and not value.closed:
                value.flush()
