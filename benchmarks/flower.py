"""Times Flower's simulation engine, flowbid's two backends and a plain torch loop on the same work.

python benchmarks/flower.py SCENARIO FLOWER_PYTHON [--repeats N] [--rows N...] [--model FILE:CLASS]

FLOWER_PYTHON has `flwr[simulation]` and the same torch as flowbid. SCENARIO is a reverse market on
28 by 28 images, whose owners hold as many samples each and are never rejected. --model takes the
place of each row's built-in model, for flowbid and the peers. Its constructor takes no arguments.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import runs

from bidding.reverse.settings import ReverseSettings
from fl_nodes.datasets.splitting import split
from fl_nodes.specs import name_of
from flowbid.scenario import loader
from flowbid.scenario.model import resolve

HERE = Path(__file__).resolve().parent
# Ray listens on every interface, so it gets a network of its own, and ends with its namespace.
PRIVATE = [
    *("unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"),
    *("sh", "-c", 'ip link set lo up && "$@"; exit', "sh"),
]
PEERS_SETTINGS = {
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "FLWR_LOG_LEVEL": "ERROR",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too, this keeps Ray to the loopback
    # Without these, the allocator returns each batch's memory, and faults it in again.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONPATH": str(HERE),
}


class Timing(NamedTuple):
    command: float
    round: float
    accuracy: float


class Row(NamedTuple):
    backend: str
    model: str
    figure: str
    peer: str


ROWS = {
    1: Row("Mininet", "mlp", "command", "Flower"),
    2: Row("Mininet", "mlp", "round", "Flower"),
    3: Row("Simulator", "mlp", "command", "Flower"),
    4: Row("Simulator", "mlp", "round", "Flower"),
    5: Row("Simulator", "cnn", "round", "Plain loop"),
    6: Row("Simulator", "mlp", "round", "Plain loop"),
    7: Row("Simulator", "cnn", "round", "Flower"),
    8: Row("Mininet", "cnn", "round", "Flower"),
}


def prepare(file: str, model: str, folder: Path) -> None:
    """Partition the data as flowbid does, and spare the peers all unpacking and scaling of it."""
    experiment = resolve(loader.load(file, [f"training.model={model}"]))
    scenario = experiment.scenario
    dataset = scenario.data.load()
    assert isinstance(scenario.market, ReverseSettings)
    assert scenario.market.required_samples
    validation, shards = split(dataset, scenario.data, scenario.seed, experiment.network.owners, {})
    held = np.stack([s.indices for s in shards.values()])
    scale = dataset.scale or dataset.measure()
    parts = {
        "shards": (dataset.train.read(held.ravel()), np.stack([s.labels for s in shards.values()])),
        "validation": (dataset.train.read(validation.indices), validation.labels),
        "test": (dataset.test.read(), dataset.test.labels),
    }
    folder.mkdir()
    for name, (pixels, labels) in parts.items():
        inputs = (pixels.astype(np.float32) - scale.mean) / scale.deviation
        np.save(folder / f"{name}-x.npy", inputs.reshape(*labels.shape, *dataset.shape))
        np.save(folder / f"{name}-y.npy", labels)
    owners, samples = held.shape
    job = scenario.training.model_dump() | {"model": model, "owners": owners, "samples": samples}
    job["winners"] = scenario.market.required_samples // samples
    (folder / "job.json").write_text(json.dumps(job))


def run(*words: str) -> Timing:
    """Time rounds from outside, since the run's own figures leave out saving its checkpoints."""
    whole, starts, summary = runs.run_once(*words)
    round = statistics.median(end - start for start, end in itertools.pairwise(starts))
    return Timing(whole, round, summary["consumers"]["c1"]["accuracy"])


def measure(who: str, model: str, arguments: argparse.Namespace, scratch: Path) -> Timing:
    if who in runs.BACKENDS:
        return run(arguments.scenario, "--set", f"training.model={model}", *runs.BACKENDS[who])
    folder = scratch / name_of({"use": model})
    if not folder.exists():
        prepare(arguments.scenario, model, folder)
    program = [sys.executable, str(HERE / "flower_work.py")]
    if who == "Flower":
        # By import, so that Ray's workers keep the module and its data between jobs.
        start = "import sys, flower_app; flower_app.main(sys.argv[1])"
        program = [*PRIVATE, arguments.flower_python, "-c", start]
    environment = os.environ | PEERS_SETTINGS | {"RAY_TMPDIR": str(scratch)}
    began = time.perf_counter()
    done = subprocess.run([*program, str(folder)], env=environment, capture_output=True, text=True)
    command = time.perf_counter() - began
    if done.returncode:
        sys.exit(done.stderr)
    return Timing(command, *json.loads((folder / "result.json").read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario")
    parser.add_argument("flower_python")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--rows", type=int, nargs="+", choices=ROWS, default=[1, 2, 3, 4, 5])
    parser.add_argument("--model", type=os.path.abspath)
    arguments = parser.parse_args()
    rows = [ROWS[number] for number in arguments.rows]
    if arguments.model:
        rows = list(dict.fromkeys(row._replace(model=arguments.model) for row in rows))
    timings: dict[tuple[str, str], list[Timing]]
    timings = {(who, row.model): [] for row in rows for who in (row.peer, row.backend)}
    with tempfile.TemporaryDirectory() as scratch:
        for _ in range(arguments.repeats):
            for (who, model), taken in timings.items():
                timing = measure(who, model, arguments, Path(scratch))
                taken.append(timing)
                seconds = f"{timing.command:.2f} s, a round {timing.round:.3f} s"
                print(f"{who}, {model}: {seconds}, accuracy {timing.accuracy:.1%}", file=sys.stderr)
    print("| Work | flowbid, s | Peer | Peer, s | Peer / flowbid |")
    print("|---|--:|---|--:|--:|")
    for backend, model, figure, peer in rows:
        ours, theirs = (
            statistics.median(getattr(timing, figure) for timing in timings[who, model])
            for who in (backend, peer)
        )
        work = f"{backend}, {name_of({'use': model})}, a {figure}"
        print(f"| {work} | {ours:.3g} | {peer} | {theirs:.3g} | {theirs / ours:.2f} |")


if __name__ == "__main__":
    main()
