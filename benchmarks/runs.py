"""Times whole `flowbid run` commands on both backends, and prints the medians as Markdown.

python benchmarks/runs.py [--repeats N] SCENARIO...
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

FLOWBID = Path(sys.executable).with_name("flowbid")
BACKENDS = {"Mininet": [], "Simulator": ["--simulate"]}


def run_once(*words: str) -> tuple[float, list[float], Any]:
    """Return a run's seconds, when it printed the start of each reverse round, and its summary."""
    with tempfile.TemporaryDirectory() as out:
        began, command = time.perf_counter(), [str(FLOWBID), "run", *words, "--out", out]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            starts = [time.perf_counter() for x in process.stdout or () if x.startswith("Round ")]
        whole = time.perf_counter() - began
        if process.returncode:
            sys.exit(process.returncode)
        return whole, starts, json.loads(Path(out, "summary.json").read_text())


def measure(scenario: str, *flags: str) -> tuple[float, ...]:
    """Return the seconds of the command, its start-up and its median round, and the accuracy."""
    whole, _, summary = run_once(scenario, *flags)
    seconds, accuracy = summary["seconds"], summary["consumers"]["c1"]["accuracy"]
    return whole, seconds["startup"], statistics.median(seconds["rounds"]), accuracy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="+")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    print("| Scenario | Backend | Command, s | Start-up, s | A round, s | Accuracy |")
    print("|---|---|--:|--:|--:|--:|")
    for scenario in arguments.scenarios:
        for backend, flags in BACKENDS.items():
            runs = [measure(scenario, *flags) for _ in range(arguments.repeats)]
            whole, startup, round, accuracy = map(statistics.median, zip(*runs, strict=True))
            figures = f"{whole:.1f} | {startup:.1f} | {round:.2f} | {accuracy:.1%}"
            print(f"| {Path(scenario).stem} | {backend} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
