"""One sweep: check every cell, claim the folder, run what is missing, and write the tables."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from flowbid import signals
from flowbid.sweep import local, table
from flowbid.sweep.grid import Sweep
from flowbid.sweep.job import SweepJob, backend_of, prepare, slug, tag
from flowbid.sweep.store import Store
from flowbid.terminal import progress


@dataclass(frozen=True)
class Options:
    """`jobs` is how many runs go at once, and `ray` is a cluster's address."""

    simulate: bool = False
    out: Path | None = None
    jobs: int | None = None
    ray: str | None = None


def run(sweep: Sweep, options: Options, say: Callable[[str], None] = progress.say) -> table.Tables:
    """Do the runs that the folder lacks. Those that fail are in the tables, and raise nothing.

    InputError comes before any run. After Ctrl-C the tables hold the runs that had ended.
    """
    jobs = prepare(sweep, options.simulate, here=options.ray is None)
    common = _common(sweep, options.simulate)
    store = Store(options.out or Path("runs", f"{slug(sweep.name)}-{tag(common)}"), common)
    with contextlib.ExitStack() as stack:
        run_jobs = local.run_jobs
        if options.ray is not None:
            from flowbid.sweep import cluster

            stack.enter_context(cluster.connected(options.ray))
            run_jobs = cluster.run_jobs
        stack.enter_context(store.claimed())
        ended = {done.job.name: done for done in store.finished(jobs)}
        missing = [job for job in jobs if job.name not in ended]
        say(f"{len(missing):,} of {len(jobs):,} runs to do, into {store.path}")
        try:
            if missing:
                with contextlib.closing(run_jobs(missing, store.stage, options.jobs)) as endings:
                    for done in endings:
                        with signals.held():
                            ended[done.job.name] = store.add(done)
                        outcome = f"failed: {done.cause}" if done.cause else "completed"
                        say(f"[{len(ended)}/{len(jobs)}] {done.job.title} {outcome}")
        finally:
            in_order = (ended[job.name] for job in _by_cell(sweep, jobs) if job.name in ended)
            tables = table.gather(store.path, tuple(sweep.axes), in_order)
            if ended:
                tables.write()
    return tables


def _common(sweep: Sweep, simulate: bool) -> dict[str, object]:
    """Return what makes two sweeps the same one, though either may have more values or seeds."""
    settings = {k: v for k, v in sorted(sweep.settings.items()) if k.split(".")[0] != "timeouts"}
    return {
        "the backend": backend_of(simulate),
        "the scenario": Path(sweep.scenario).stem,
        "what is varied": sorted(sweep.axes),
        **settings,
    }


def _by_cell(sweep: Sweep, jobs: list[SweepJob]) -> list[SweepJob]:
    """Put together the seeds of each point of the grid, which were run far apart."""
    points = len(jobs) // (len(sweep.seeds) or 1)
    return [job for first in range(points) for job in jobs[first::points]]
