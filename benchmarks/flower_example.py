"""Runs examples/flower_app, unedited, in Flower's simulator and on flowbid's two backends.

python benchmarks/flower_example.py FLOWER_PYTHON [--seeds N] [--rounds N] [--only NAME...]

This Python needs flwr, as .venv/flower has, and FLOWER_PYTHON needs `flwr[simulation]`. On both
sides 10 of 100 clients are drawn at random in each round, and every update is used.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time

import runs
from flower import HERE, PEERS_SETTINGS, PRIVATE

APP = HERE.parent / "examples/flower_app"
OWNERS = 100
AS_FLOWER = "market.mechanism=random", "market.reject_below_sigma=null"


def in_flower(python: str, seed: int, rounds: int) -> tuple[float, float]:
    """Return the command's seconds, and the accuracy."""
    program = [
        python,
        str(HERE / "flower_simulation.py"),
        str(APP),
        *map(str, (OWNERS, rounds, seed)),
    ]
    with tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | PEERS_SETTINGS | {"RAY_TMPDIR": scratch, "FLWR_HOME": scratch}
        began = time.perf_counter()
        done = subprocess.run([*PRIVATE, *program], env=environment, capture_output=True, text=True)
        seconds = time.perf_counter() - began
    if done.returncode:
        sys.exit(done.stderr)
    return seconds, float(done.stdout.split()[-1])


def in_flowbid(backend: str, seed: int, rounds: int) -> tuple[float, float]:
    changes = *AS_FLOWER, f"seed={seed}", f"training.rounds={rounds}", f"data.owners={OWNERS}"
    flags = *(f"--set={change}" for change in changes), *runs.BACKENDS[backend]
    seconds, _, summary = runs.run_once(str(APP / "scenario.yaml"), *flags)
    return seconds, summary["consumers"]["c1"]["accuracy"]


def main() -> None:
    names = ["Flower", *runs.BACKENDS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flower_python")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    arguments = parser.parse_args()
    print("| Run by | Accuracy, mean | Lowest | Highest | Command, median s |")
    print("|---|--:|--:|--:|--:|")
    for name in arguments.only:
        run, how = (in_flower, arguments.flower_python) if name == "Flower" else (in_flowbid, name)
        found = [run(how, seed, arguments.rounds) for seed in range(1, arguments.seeds + 1)]
        seconds, accuracies = zip(*found, strict=True)
        spread = " | ".join(f"{of(accuracies):.1%}" for of in (statistics.mean, min, max))
        print(f"| {name} | {spread} | {statistics.median(seconds):.1f} |", flush=True)


if __name__ == "__main__":
    main()
