"""Times each feature at a usual size and at ten times it, and prints the medians as Markdown.

python benchmarks/features.py [--repeats N] [--rows ROW...] [--seed N]

The inputs are drawn from the seed. Shards are small, so that training does not hide the rest.
"""

import argparse
import csv
import random
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import networkx as nx
from timing import FLOWBID, flowbid, medians, print_table, scratch_folder, sets

TINY = "data.samples=20", "data.validation=100", "training.epochs=1"
FORWARD = *TINY, "market.warmup_sessions=2", "market.sessions=1", "training.rounds=1"


@dataclass(frozen=True)
class Trial:
    size: int
    seed: int
    folder: Path


Times = Iterator[float]


def forward(trial: Trial) -> Times:
    from flowbid.market import Market

    changes = *FORWARD, f"data.owners={trial.size}", f"seed={trial.seed}"
    yield flowbid("run", "forward", "--simulate", "--no-report", *sets(*changes))[0]
    market = Market("forward", *changes)
    market.reset()  # which trains the owners, unless their utilities are cached
    began = time.perf_counter()
    market.play()
    yield time.perf_counter() - began


def replay(trial: Trial) -> Times:
    for told in ["estimate"], ["hour", "site", "width"]:
        logs = [trial.folder / name for name in ("history.csv", "requests.csv")]
        rng = random.Random(trial.seed)
        for log in logs:
            with log.open("w", newline="") as file:
                writer = csv.DictWriter(file, ["utility", "price", *told], extrasaction="ignore")
                writer.writeheader()
                writer.writerows(_request(rng) for _ in range(trial.size))
        yield flowbid("replay", *logs, "--budget=4000", "--episode=500")[0]
    whole = f"--budget={trial.size // 2}", f"--episode={trial.size}"
    yield flowbid("replay", *logs, *whole, "--bidder=paced")[0]


def _request(rng: random.Random) -> dict[str, object]:
    site, width = rng.randrange(40), rng.uniform(1, 4)
    chance = (1 + site % 5) * width / 200
    price = min(round(rng.lognormvariate(3 + 5 * chance, 0.6)), 300)
    features = {"hour": rng.randrange(24), "site": f"site{site}", "width": width}
    return {"utility": int(rng.random() < chance), "price": price, "estimate": chance, **features}


def plan(trial: Trial) -> Times:
    changes = *TINY, f"data.owners={trial.size}", f"seed={trial.seed}"
    yield flowbid("plan", "--target=0.4", "--pilots=2", "--pilot-rounds=4", *sets(*changes))[0]


def sweep(trial: Trial) -> Times:
    seeds = f"--seeds={trial.seed}-{trial.seed + trial.size // 2 - 1}"
    grid = seeds, "--vary=market.mechanism=[score, bargain]", *sets(*TINY, "training.rounds=2")
    for _ in "run", "repeat":
        yield flowbid("sweep", "--simulate", *grid, "--out", trial.folder / "sweep")[0]


def resume(trial: Trial) -> Times:
    """All rounds but one are run beforehand."""
    changes = sets(*TINY, f"training.rounds={trial.size + 1}", f"seed={trial.seed}")
    command = [str(FLOWBID), "run", "--simulate", "--cli", f"--out={trial.folder}/run", *changes]
    subprocess.run(command, input=f"step {trial.size}", text=True, check=True, capture_output=True)
    yield flowbid("run", "--resume", trial.folder / "run")[0]


def topology(trial: Trial) -> Times:
    graph = nx.connected_watts_strogatz_graph(trial.size, 4, 0.1, seed=trial.seed)
    nx.write_graphml(graph, graphml := trial.folder / "network.graphml")
    nx.write_gml(graph, gml := trial.folder / "network.gml")
    yield flowbid("topology", graphml, "--json")[0]
    yield flowbid("topology", gml)[0]
    yield flowbid("topology", gml, "--draw=network.svg")[0]


@dataclass(frozen=True)
class Feature:
    """`measure` yields the seconds of each of `ways`."""

    measure: Callable[[Trial], Times]
    usual: int
    unit: str
    ways: tuple[str, ...]

    def times(self, size: int, seed: int) -> list[float]:
        with scratch_folder() as folder:
            return list(self.measure(Trial(size, seed, folder)))


FEATURES = {
    "forward": Feature(forward, 100, "owners", ("`run forward --simulate`", "`Market.play()`")),
    "replay": Feature(
        replay,
        5000,
        "requests",
        ("`replay`, estimates", "`replay`, features", "`replay`, `paced` in one episode"),
    ),
    "plan": Feature(plan, 24, "owners", ("`plan`",)),
    "sweep": Feature(sweep, 6, "runs", ("`sweep`", "`sweep`, with nothing left to run")),
    "resume": Feature(resume, 50, "rounds", ("`run --resume`, for the last round",)),
    "topology": Feature(
        topology,
        200,
        "switches",
        ("`topology --json`, GraphML", "`topology`, GML", "`topology --draw`"),
    ),
}


def rows(given: argparse.Namespace) -> Iterator[list[str]]:
    yield ["Feature", "Usual size", "Seconds", "At ten times"]
    for feature in map(FEATURES.__getitem__, given.rows):
        sizes = feature.usual, 10 * feature.usual
        times = [medians(given.repeats, feature.times, size, given.seed) for size in sizes]
        for way, *seconds in zip(feature.ways, *times, strict=True):
            yield [way, f"{feature.usual:,} {feature.unit}", *(f"{own:.1f}" for own in seconds)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--rows", nargs="+", choices=FEATURES, default=list(FEATURES))
    parser.add_argument("--seed", type=int, default=1)
    print_table(rows(parser.parse_args()))


if __name__ == "__main__":
    main()
