"""Measures Mininet's start-up time and memory with many owners. Run it as root.

python benchmarks/startup.py [--repeats N] [--owners N] [--winners N...]

Memory is the proportional set size (PSS) of the launcher and all its descendants, with their page
tables. An owner grows when it first trains, so a run hires twice as many as there are owners.
"""

import argparse
import contextlib
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

FLOWBID = Path(sys.executable).with_name("flowbid")
SAMPLES = 200


def bytes_held(launcher: psutil.Process) -> int:
    kilobytes = 0
    for process in launcher, *launcher.children(recursive=True):
        with contextlib.suppress(OSError):  # it has ended
            files = (Path(f"/proc/{process.pid}", name) for name in ("smaps_rollup", "status"))
            text = "".join(file.read_text() for file in files)
            kilobytes += sum(map(int, re.findall(r"^(?:Pss|VmPTE):\s+(\d+)", text, re.MULTILINE)))
    return 1024 * kilobytes


def measure(owners: int, winners: int) -> tuple[float, int]:
    """Return the seconds from the command to its first round, and the most bytes held."""
    settings = (
        f"data={{owners: {owners}, samples: {SAMPLES}}}",
        f"market={{required_samples: {winners * SAMPLES}, reject_below_sigma: null}}",
        f"training={{rounds: {2 * owners // winners}, epochs: 1}}",
        "network={overlay: tree}",
    )
    with tempfile.TemporaryDirectory() as out:
        command = [str(FLOWBID), "run", "demo", "--out", out, "--no-report"]
        command += (f"--set={setting}" for setting in settings)
        events, began = Path(out, "events.jsonl"), time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as run:
            while run.poll() is None and not (
                events.exists() and "NetworkUp" in events.read_text()
            ):
                time.sleep(0.01)
            seconds, weights = time.perf_counter() - began, []
            while run.poll() is None:
                weights.append(bytes_held(psutil.Process(run.pid)))
                time.sleep(0.2)
        if json.loads(Path(out, "summary.json").read_text())["status"] != "completed":
            sys.exit("the run did not complete")
    return seconds, max(weights)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--owners", type=int, default=250)
    parser.add_argument("--winners", type=int, nargs="+", default=[50, 250])
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    print("| Owners | Winners | Up in, s | Memory, GB |")
    print("|--:|--:|--:|--:|")
    for winners in arguments.winners:
        runs = [measure(arguments.owners, winners) for _ in range(arguments.repeats)]
        seconds, most = map(statistics.median, zip(*runs, strict=True))
        figures = f"{seconds:.1f} | {most / 1e9:.2f}"
        print(f"| {arguments.owners} | {winners} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
