"""The runs behind benchmarks/devices.py, which are kept in a file so that none is done twice."""

import contextlib
import statistics
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

import msgspec

from bidding.reverse.events import AuctionCleared
from flowbid.backends.driver import Driver
from flowbid.backends.simulator import Simulator
from flowbid.results import Results
from flowbid.scenario import loader
from flowbid.scenario.model import resolve
from flowbid_core import cores

_LAST_ROUNDS = 5


class Job(msgspec.Struct, frozen=True):
    """A run goes on until it has reached the target and has used so many `updates`."""

    scenario: str
    changes: tuple[str, ...]
    seed: int
    updates: int = 0


class Run(msgspec.Struct, frozen=True):
    """After each round: the clock, all prices of owners who began, and the test accuracy.

    `hired` is the share of owners that ever began, and `updates` counts those that were used.
    """

    job: Job
    target: float
    seconds: list[float] = []
    paid: list[float] = []
    accuracy: list[float] = []
    hired: list[float] = []
    updates: list[int] = []

    @property
    def reached(self) -> bool:
        return max(self.accuracy, default=0.0) >= self.target

    @property
    def at_target(self) -> int:
        """The round's place in the lists. A run that missed counts as if it had just reached it."""
        return next((n for n, x in enumerate(self.accuracy) if x >= self.target), -1)

    def final(self, updates: int) -> tuple[float, float]:
        """Return the last rounds' mean accuracy, and the share hired, after so many updates."""
        end = next((n for n, used in enumerate(self.updates, 1) if used >= updates), None)
        return statistics.fmean(self.accuracy[:end][-_LAST_ROUNDS:]), self.hired[:end][-1]


def simulate(job: Job) -> Run:
    experiment = resolve(loader.load(job.scenario, [*job.changes, f"seed={job.seed}"]))
    results = Results(experiment.opening("simulator"))
    run = Run(job, max(results.started.targets or [0.8]))
    paid, used, hired = 0.0, 0, set[str]()
    with contextlib.closing(Simulator(experiment, results.add, {})) as simulator:
        driver = Driver(experiment, simulator, results)
        while not results.complete and not (run.reached and used >= job.updates):
            driver.step()
            part = results.parts[-1]
            auction = part.events.get(AuctionCleared)
            paid += sum(bid.price for bid in auction.bids if bid.owner in auction.winners)
            used += part.accepted
            hired.update(auction.winners)
            run.seconds.append(part.clock)
            run.paid.append(paid)
            run.accuracy.append(results.metric_of(part.model.score) or 0.0)
            run.hired.append(len(hired) / len(experiment.network.owners))
            run.updates.append(used)
    return run


def complete(jobs: Sequence[Job], store: Path) -> dict[Job, Run]:
    """Do the jobs that `store` lacks, one on each core, and return all that it then holds."""
    with store.open("a+b") as file:
        file.seek(0)
        runs = {run.job: run for run in msgspec.json.Decoder(Run).decode_lines(file.read())}
        pool = ProcessPoolExecutor(cores.available(), initializer=cores.limit, initargs=(1,))
        futures = [pool.submit(simulate, job) for job in dict.fromkeys(jobs) if job not in runs]
        try:
            for count, future in enumerate(as_completed(futures), start=1):
                run = future.result()
                runs[run.job] = run
                file.write(msgspec.json.encode(run) + b"\n")
                file.flush()
                print(f"{count} of {len(futures)} runs", file=sys.stderr)
        finally:
            pool.shutdown(cancel_futures=True)
    return runs
