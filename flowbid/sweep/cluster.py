"""Running jobs on a Ray cluster, whose nodes share no files with this machine.

A task takes the user's files with it, lays them out under a temporary folder as they lie here, and
brings its run folder back.
"""

import contextlib
import dataclasses
import importlib.metadata
import io
import logging
import shutil
import socket
import tempfile
import urllib.parse
import zipfile
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from flowbid.scenario import inputs, loader
from flowbid.scenario.model import Scenario
from flowbid.sweep.job import SweepJob
from flowbid.sweep.store import EndedRun
from flowbid.sweep.worker import Worker
from flowbid_core.errors import InputError
from flowbid_core.settings import validate

try:
    import ray
except ImportError:
    raise InputError("--ray needs Ray, flowbid's extra `ray`; run `pip install ray`") from None

_CONNECT_SECONDS = 10


@contextlib.contextmanager
def connected(address: str) -> Iterator[None]:
    try:
        if address != "auto":  # Ray itself would keep trying for many minutes
            place = urllib.parse.urlsplit(address if "://" in address else f"//{address}")
            if not (place.hostname and place.port):
                raise ValueError("expected HOST:PORT, ray://HOST:PORT or auto")
            socket.create_connection((place.hostname, place.port), _CONNECT_SECONDS).close()
        # Ray has workers search the working folder first, where a topology.py would shadow ours.
        with tempfile.TemporaryDirectory() as empty, contextlib.chdir(empty):
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError, RuntimeError, ImportError, ray.exceptions.RayError) as error:
        raise InputError(f"cannot join a Ray cluster at {address}: {error}") from None
    try:
        yield
    finally:
        ray.shutdown()


def run_jobs(
    jobs: Sequence[SweepJob], stage: Callable[[SweepJob], Path], at_once: int | None
) -> Generator[EndedRun]:
    """Yield each run as it ends."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
    resources = {job.name: resources_of(job, nodes) for job in jobs}
    # A process keeps the GPU that it has first seen, so then none is used again. 0 is no limit.
    calls = 1 if any(needed["num_gpus"] for needed in resources.values()) else 0
    remote = ray.remote(max_calls=calls)(_run_on_node)
    paths = {path for job in jobs for path in job.files}
    contents = {path: ray.put(Path(path).read_bytes()) for path in paths}
    waiting = deque(jobs)
    running: dict[Any, SweepJob] = {}
    while waiting or running:
        while waiting and len(running) < (at_once or len(jobs)):
            job = waiting.popleft()
            task = remote.options(**resources[job.name])
            files = [contents[path] for path in job.files]
            running[task.remote(job, str(Path.cwd()), *files)] = job
        (ended,), _ = ray.wait(list(running))
        job = running.pop(ended)
        folder = stage(job)
        try:
            cause, archive = ray.get(ended)
        except ray.exceptions.RayError as error:
            yield EndedRun(job, folder, f"Ray: {str(error).strip().splitlines()[-1]}")
            continue
        zipfile.ZipFile(io.BytesIO(archive)).extractall(folder)
        # The node's copy names the files by their temporary paths.
        scenario = loader.dump(validate(Scenario, job.scenario))
        (folder / "scenario.yaml").write_bytes(scenario.encode())
        yield EndedRun(job, folder, cause)


def resources_of(job: SweepJob, nodes: Sequence[Mapping[str, float]]) -> dict[str, Any]:
    """A simulated run takes one core, and a GPU if it trains on one. In Mininet it takes a node."""
    on_gpu = job.scenario["training"]["device"] == "cuda"
    if on_gpu and not any(node.get("GPU") for node in nodes):  # Ray would wait for one for ever
        raise InputError("training.device: no node of the Ray cluster has a GPU")
    largest = max(node.get("CPU", 0) for node in nodes)
    return {"num_cpus": 1 if job.simulate else largest // 2 + 1, "num_gpus": 1 if on_gpu else 0}


def _run_on_node(job: SweepJob, home: str, *contents: bytes) -> tuple[str | None, bytes]:
    """Return why the run failed, if it did, and its folder as a zip file."""
    if (version := importlib.metadata.version("flowbid")) != job.version:
        raise RuntimeError(f"{socket.gethostname()} has flowbid {version}, not {job.version}")
    with tempfile.TemporaryDirectory(prefix="flowbid-") as scratch:
        root = Path(scratch, "files")
        out = Path(scratch, "run")

        def mirror(path: str) -> Path:
            return root.joinpath(*Path(path).parts[1:])

        def moved(text: str) -> str:
            return str(mirror(text)) if job.is_input(text) else text

        for folder in out, mirror(home):
            folder.mkdir(parents=True)
        for file, content in zip(map(mirror, job.files), contents, strict=True):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        there = dataclasses.replace(job, scenario=inputs.map_texts(job.scenario, moved))
        cause = Worker(there, out, mirror(home), core_count=1).finish()
        archive = Path(shutil.make_archive(str(out), "zip", out)).read_bytes()
        return cause and cause.replace(str(root), ""), archive
