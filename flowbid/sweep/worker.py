"""One run in a process of its own, so that neither a crash nor a plug-in's state reaches another.

On Linux they are forked from one that has imported torch. Each ends when its parent does.
"""

import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
from multiprocessing.connection import Connection
from pathlib import Path

from flowbid import launch
from flowbid.scenario.model import Scenario, resolve
from flowbid.storage import code
from flowbid.sweep.job import SweepJob
from flowbid_core import cores
from flowbid_core.errors import InputError, RunError, describe, describe_exit
from flowbid_core.settings import validate

LOG = "output.log"
_LONGEST_CAUSE = 1000  # which a pipe holds without a reader
_ENVIRONMENT = {
    "PYTHONSAFEPATH": "1",  # a topology.py in the working folder must not shadow ours
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}

if sys.platform == "linux":
    _PROCESSES = multiprocessing.get_context("forkserver")
else:  # torch loads system libraries of macOS that do not survive a fork
    _PROCESSES = multiprocessing.get_context("spawn")


class Worker:
    """Runs `job` in the empty folder `out`, with `home` as its working folder."""

    def __init__(self, job: SweepJob, out: Path, home: Path, core_count: int) -> None:
        self.job = job
        self.out = out
        self._causes, theirs = _PROCESSES.Pipe(duplex=False)
        self._process = _PROCESSES.Process(
            target=_work, args=(job, out.absolute(), home, core_count, theirs)
        )
        # Each fork imports the parent's main module again, which on a cluster is Ray's.
        ray = ["ray"] if "ray" in sys.modules else []
        _PROCESSES.set_forkserver_preload(["flowbid.sweep.warm", *ray])
        original = dict(os.environ)
        os.environ.update(_ENVIRONMENT)
        try:
            with theirs:
                self._process.start()
        finally:
            os.environ.clear()
            os.environ.update(original)
        self.sentinel = self._process.sentinel

    def finish(self) -> str | None:
        """Wait for the run's end, and return why it failed, if it did."""
        self._process.join()
        with self._causes:
            try:
                if self._causes.poll():
                    return self._causes.recv_bytes().decode() or None
            except EOFError, BrokenPipeError:
                pass
        return f"its process {describe_exit(self._process.exitcode or 0)}"

    def kill(self) -> None:
        self._process.kill()
        self._process.join()


def _work(job: SweepJob, out: Path, home: Path, core_count: int, causes: Connection) -> None:
    began = time.monotonic()
    cause = ""
    # The sweep decides what Ctrl-C means. A handler, unlike SIG_IGN, is not inherited.
    signal.signal(signal.SIGINT, lambda *_: None)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    cores.limit(core_count)
    try:
        with (out / LOG).open("ab") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
        os.chdir(home)
        experiment = resolve(validate(Scenario, job.scenario))
        if job.code != code.DIGEST:
            raise RunError(f"flowbid's code on {socket.gethostname()} is not the sweep's")
        if job.data and job.data != experiment.scenario.data.load().digest():
            raise RunError(f"the data on {socket.gethostname()} is not what the sweep began with")
        options = launch.RunOptions(simulate=job.simulate, out=out, report=False)
        launch.run(experiment, options, began)
    except (InputError, RunError) as error:
        cause = " ".join(str(error).split())
    except BaseException as error:
        cause = describe(error)
    try:
        causes.send_bytes(cause[:_LONGEST_CAUSE].encode(errors="replace"))
        print(cause, flush=True)
    finally:
        os._exit(0)  # without waiting for any thread that a plug-in left


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
