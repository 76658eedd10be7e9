"""The processes in which the simulator's owners train.

Threads would wait for Python's lock, and would share the global generators. A job goes to any idle
process. But a trainer that has changed its own state is pinned to the process where it did so: not
all state can be copied, and the result must be that of Mininet, where a trainer never moves. The
standard library's executors cannot send a job to a given process.
"""

import contextlib
import itertools
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator

from bidding.market import Offer
from fl_nodes.agents.owner_trainer import LocalTrainer, OwnerTrainer
from fl_nodes.aggregation.aggregators import Weights
from fl_nodes.base_workload import BaseWorkload
from fl_nodes.training.learner import LocalResult
from flowbid.backends.simulator.worker import TrainingJob, Worker
from flowbid_core import cores

# With spare processes, the trainers that are pinned to a busy one seldom leave a core idle.
_WORKERS_PER_CORE = 2


class TrainingPool:
    """Runs a job on each core. With one core, or where it cannot fork, owners train in place."""

    def __init__(self, workload: BaseWorkload, owners: int, device: str) -> None:
        # Neither CUDA nor the system libraries of macOS survive a fork, and Windows has none.
        can_fork = sys.platform == "linux" and device == "cpu"
        # A lone owner may keep state in its file's variables, which only this process saves.
        self._jobs_at_once = min(cores.available(), owners) if can_fork else 1
        self._owners = owners
        self._workload = workload
        self._trainer_ids = itertools.count()
        self._workers: list[Worker] = []
        self._busy: set[Worker] = set()
        self._pins = Counter[Worker]()
        self._released = threading.Condition()

    def trainer(self, owner: str) -> OwnerTrainer:
        """Return a new trainer for an owner. It can train once the pool has started."""
        if self._jobs_at_once == 1:
            return LocalTrainer(self._workload, owner)
        return _PooledTrainer(self, self._workload, owner, next(self._trainer_ids))

    def start(self, check: Callable[[], None]) -> None:
        """Fork the processes, from the main thread. Each calls `check` after every job."""
        if self._jobs_at_once > 1:
            self._workload.warm()
            for _ in range(min(_WORKERS_PER_CORE * self._jobs_at_once, self._owners)):
                self._workers.append(Worker(self._workload, check))

    def close(self) -> None:
        """End every process, without waiting for a job."""
        with self._released:
            for worker in self._workers:
                if worker in self._busy:
                    worker.kill()
                else:
                    worker.stop()
            for worker in self._workers:
                worker.join()

    @contextlib.contextmanager
    def reserve(self, wanted: Worker | None) -> Iterator[Worker]:
        """Wait for a core, and yield the wanted worker, or else the idle one with fewest pins."""
        with cores.waiting(), self._released:
            while len(self._busy) == self._jobs_at_once or wanted in self._busy:
                self._released.wait()
            idle = (worker for worker in self._workers if worker not in self._busy)
            worker = wanted or min(idle, key=lambda worker: self._pins[worker])
            self._busy.add(worker)
        try:
            yield worker
        finally:
            with self._released:
                self._busy.remove(worker)
                self._released.notify_all()

    def count_pin(self, worker: Worker) -> None:
        """Note that one more trainer stays in a worker, which the caller has reserved."""
        self._pins[worker] += 1


class _PooledTrainer:
    """Stands for a trainer in the pool, and holds a copy of its state for checkpoints."""

    def __init__(
        self, pool: TrainingPool, workload: BaseWorkload, owner: str, trainer_id: int
    ) -> None:
        self._pool = pool
        self._workload = workload
        self._owner = owner
        self._id = trainer_id
        self._pinned_to: Worker | None = None
        self._resumed_state: bytes | None = None
        self._latest_state: bytes | None = None

    def train(self, round: int, weights: Weights, offer: Offer, scored: bool) -> LocalResult:
        job = TrainingJob(self._owner, self._id, self._resumed_state, round, offer, scored)
        with self._pool.reserve(self._pinned_to) as worker:
            result, report = worker.train(job, weights)
            if report.changed and not self._pinned_to:
                self._pinned_to = worker
                self._resumed_state = None
                self._pool.count_pin(worker)
        self._latest_state = report.state
        cores.charge(report.cpu_seconds)
        return result

    def dump(self) -> bytes | None:
        return self._latest_state

    def load(self, saved: bytes) -> None:
        LocalTrainer(self._workload, self._owner).load(saved)  # to refuse it before any round
        self._resumed_state = saved
        self._latest_state = saved
