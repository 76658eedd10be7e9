"""Kills runs at seeded random moments, resumes them, and compares each with the unbroken run.

python benchmarks/kills.py [--kills N] [--seed N] [--simulate] [reverse] [forward]
"""

import argparse
import gc
import hashlib
import multiprocessing
import os
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from flowbid.cli.main import main as command_line
from flowbid.storage import folder
from flowbid_core.events import Resumed

# Each run is forked from a process that has imported torch, which would be most of its time.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["__main__", "flowbid.launch", "fl_nodes.agents.factory"])
# With so little to train on, many kills fall while a checkpoint is being written.
DATA = f"data.dataset={Path(__file__).absolute().parents[1]}/examples/spirals.py:Spirals"
MARKETS = {
    "reverse": (
        "training={rounds: 8, epochs: 1, aggregator: fedadam}",
        "data={owners: 8, samples: [50, 150]}",
        "market={required_samples: 400, mechanism: rrafl, budget: 300}",
    ),
    "forward": (
        "training={rounds: 2, epochs: 1, aggregator: fedavgm}",
        "data={owners: 12, samples: [30, 90], label_noise: [0, 0.5]}",
        "market={kind: forward, warmup_sessions: 3, sessions: 3, budget: 60}",
        "market.bidders=[paced, rand, bm, br-concave]",
    ),
}


def outcome(run: Path) -> tuple[object, ...]:
    """Return each round's payments and scores, and the digests of the model files."""
    results = folder.read(run)
    assert results.complete
    rounds = [(part.booked, part.model.score) for part in results.parts]
    models = sorted(run.glob("*.safetensors"))
    return rounds, [hashlib.sha256(model.read_bytes()).hexdigest() for model in models]


def command(*arguments: str) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    sys.argv = ["flowbid", "run", "--no-report", *arguments]
    gc.freeze()  # or a collection would copy every page that is shared
    command_line()


def timed_run(arguments: Sequence[str], out: Path, kill_after: float | None = None) -> float:
    """Return the seconds from the start of the first round to the command's end."""
    record = out / folder.EVENTS
    run = PROCESSES.Process(target=command, args=arguments)
    run.start()
    while run.is_alive() and not (record.exists() and b"NetworkUp" in record.read_bytes()):
        time.sleep(0.005)
    began = time.monotonic()
    run.join(kill_after)
    if run.exitcode:
        sys.exit(f"flowbid run exited with status {run.exitcode}")
    run.kill()
    run.join()
    return time.monotonic() - began


def resume(out: Path) -> int | None:
    """Return the round after which the run went on, or None if it had ended before the kill."""
    timed_run(["--resume", str(out)], out)
    events = folder.decode(out, (out / folder.EVENTS).read_bytes())
    return next((event.round for event in events if isinstance(event, Resumed)), None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("markets", nargs="*", default=list(MARKETS))
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--simulate", action="store_true")
    options = parser.parse_args()
    print("| Market | Kills | Same payments and models | Resumed after round (times) |")
    print("|---|--:|--:|---|")
    wrong = 0
    for market in options.markets:
        arguments = ["small", *(f"--set={setting}" for setting in (*MARKETS[market], DATA))]
        if options.simulate:
            arguments.append("--simulate")
        rng = random.Random(f"{options.seed} {market}")
        same = 0
        rounds = Counter[int]()
        with tempfile.TemporaryDirectory() as scratch:
            unbroken = Path(scratch, "unbroken")
            out = Path(scratch, "killed")
            seconds = timed_run([*arguments, f"--out={unbroken}"], unbroken)
            while rounds.total() < options.kills:
                timed_run([*arguments, f"--out={out}"], out, rng.uniform(0, seconds))
                if (round := resume(out)) is not None:
                    rounds[round] += 1
                    if outcome(out) == outcome(unbroken):
                        same += 1
                shutil.rmtree(out)
                print(f"{market}: {same} of {rounds.total()} the same", file=sys.stderr)
        spread = ", ".join(f"{round} ({times})" for round, times in sorted(rounds.items()))
        print(f"| {market} | {options.kills} | {same} | {spread} |", flush=True)
        wrong += options.kills - same
    sys.exit(1 if wrong else 0)


if __name__ == "__main__":
    main()
