"""Running jobs on this machine's cores."""

import contextlib
import os
import subprocess
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from multiprocessing.connection import wait
from pathlib import Path

from flowbid.backends.mininet.privilege import Privilege
from flowbid.scenario import inputs
from flowbid.sweep.job import SweepJob
from flowbid.sweep.store import EndedRun
from flowbid.sweep.worker import Worker
from flowbid_core import cores
from topology.emulation import capabilities

_SUDO_REFRESH = 30.0


def run_jobs(
    jobs: Sequence[SweepJob], stage: Callable[[SweepJob], Path], at_once: int | None
) -> Generator[EndedRun]:
    """Yield each run as it ends. Runs in Mininet measure time, so by default go one at a time."""
    simulate = jobs[0].simulate
    at_once = min(at_once or (cores.available() if simulate else 1), len(jobs))
    cores_each = max(1, cores.available() // at_once)
    waiting = deque(jobs)
    running: list[Worker] = []
    sudo = [job.privilege for job in jobs if job.privilege and job.privilege.way == "sudo"]
    with _holding_sudo(sudo[0]) if sudo else contextlib.nullcontext():
        try:
            while waiting or running:
                while waiting and len(running) < at_once:
                    job = waiting.popleft()
                    running.append(Worker(job, stage(job), Path.cwd(), cores_each))
                ended = wait([worker.sentinel for worker in running])
                for worker in [worker for worker in running if worker.sentinel in ended]:
                    running.remove(worker)
                    yield EndedRun(worker.job, worker.out, worker.finish() or _edited(worker.job))
        finally:
            for worker in running:
                worker.kill()


def _edited(job: SweepJob) -> str | None:
    """A run must not count for files that it may not have read."""
    for path, digest in job.files.items():
        if not os.path.isfile(path) or inputs.digest(Path(path)) != digest:
            return f"{path} was changed while the sweep ran"
    return None


@contextlib.contextmanager
def _holding_sudo(privilege: Privilege) -> Iterator[None]:
    """Let sudo ask for the password now, and keep it from asking again."""
    sudo = capabilities.which("sudo") or "sudo"
    done = threading.Event()
    if subprocess.run([*privilege.sudo(), "true"]).returncode:
        raise privilege.refusal()

    def refresh() -> None:
        while not done.wait(_SUDO_REFRESH):
            subprocess.run([sudo, "-n", "true"], input=b"", capture_output=True)

    threading.Thread(target=refresh, daemon=True).start()
    try:
        yield
    finally:
        done.set()
