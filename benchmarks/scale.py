"""Measures flowbid at large sizes, and prints the medians as Markdown tables.

python benchmarks/scale.py [--repeats N] [--rows ROW...] [--kdl FILE]

`planning` needs Kdl.graphml of the Internet Topology Zoo, and `model` needs Mininet.
"""

import argparse
import contextlib
import functools
import itertools
import random
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import psutil
from timing import Command, flowbid, medians, print_table, scratch_folder, sets

from bidding import Bid, Requirements
from bidding.market import AuctionSetup
from bidding.reverse.auctioneer import ReverseAuctioneer
from bidding.reverse.events import AuctionCleared
from bidding.reverse.messages import Answer
from bidding.reverse.settings import ReverseSettings
from flowbid_core.agents import Received
from flowbid_core.events import OverlayKind
from flowbid_core.messages import AUCTIONEER, Message, Task
from flowbid_core.plugins import Context
from sdn_app.metering.marginal import MarginalCost
from sdn_app.metering.reach import Reaches
from sdn_app.overlays.tree import Tree
from sdn_app.planners import PLANNER
from sdn_app.planning import Planning
from sdn_app.rule_sets import overlay_rules
from sdn_app.settings import NetworkSettings
from topology.capacity import Capacity
from topology.network import Network
from topology.placement import place
from topology.routes import ShortestPaths

Row = list[str]

OVERLAYS = get_args(OverlayKind)
TASK = Task("mlp", 796_840, 1, 32, 0.05)
MARKETS: dict[str, dict[str, Any]] = {
    "`score`, the default": {},
    "`score`, paid by `critical`": {"mechanism": {"payment": "critical"}},
    "`score`, within a budget": {"budget": 10**6},
    "`score`, with `network_weight` on a `tree`": {"network_weight": 20},
    **{f"`{use}`": {"mechanism": use} for use in ("cheapest", "bargain", "random", "everyone")},
    "`fmore`": {"mechanism": "fmore"},
    "`fmore`, `psi` 0.1": {"mechanism": {"use": "fmore", "psi": 0.1}},
    "`rrafl`": {"mechanism": "rrafl", "budget": 10**6},
}
CONGESTION = {"core": {"bandwidth": "20Mbit"}, "background": {"count": 100, "rate": [0, "500kbit"]}}
LARGE_MODEL = """
import torch

class Large(torch.nn.Linear):  # every weight learns, but with little arithmetic
    def __init__(self):
        super().__init__(784, 10)
        self.biases = torch.nn.Parameter(torch.randn(1_125_000, 10))

    def forward(self, images):
        return super().forward(images.flatten(1)) + self.biases.mean(0)
"""


def clearing(given: argparse.Namespace) -> Iterator[Row]:
    """CPU time from the first bid to the winners, who hold a third of the samples."""
    yield ["Clearing (target: 1 s)", "10,000 bids, s", "100,000 bids, s"]
    layout = NetworkSettings.model_validate({"topology": "topozoo/Geant2012"})
    networks = [place(layout, ("c1",), count, seed=0) for count in (10_000, 100_000)]
    for title, market in MARKETS.items():
        times = (medians(given.repeats, _clear, network, market)[0] for network in networks)
        yield [title, *(f"{seconds:.2f}" for seconds in times)]


def _clear(network: Network, market: dict[str, Any]) -> tuple[float]:
    rng, owners = random.Random(0), network.owners
    bids = [
        Bid(owner, rng.uniform(20, 200), rng.randint(100, 900), {"frequency": rng.uniform(1, 3)})
        for owner in owners
    ]
    settings = ReverseSettings(**market).resolve(sum(bid.samples for bid in bids))
    paths = ShortestPaths(network)
    marginal = MarginalCost(network, paths, Tree(fan_in=2)).marginal_bytes
    reach = functools.partial(Reaches(network, paths).of, now=0.0)
    setup = AuctionSetup(0, 1, owners, lambda consumer: {}, marginal, reach)
    auctioneer = ReverseAuctioneer(settings, setup)

    def tell(*messages: tuple[str, Message]) -> list[object]:
        return [action for sent in messages for action in auctioneer.receive(Received(*sent))]

    tell(("c1", Requirements(1, settings.required_samples or 0, None, None, TASK)))
    answers = [(bid.owner, Answer(1, bid)) for bid in bids]
    began = time.process_time()
    actions = tell(*answers)
    seconds = time.process_time() - began
    assert any(isinstance(action, AuctionCleared) and action.winners for action in actions)
    return (seconds,)


def planning(given: argparse.Namespace) -> Iterator[Row]:
    """CPU time from 500 winners to rules, on links of 20 Mbit/s under 100 streams."""
    yield ["Planning on Kdl (target: 1 s)", *(f"`{overlay}`, s" for overlay in OVERLAYS)]
    for planner in PLANNER.builtins:
        keys = CONGESTION | {"topology": str(given.kdl), "planner": planner}
        cases = (NetworkSettings.model_validate(keys | {"overlay": kind}) for kind in OVERLAYS)
        times = (medians(given.repeats, _plan, settings.resolve())[0] for settings in cases)
        yield [f"`{planner}`", *(f"{seconds:.2f}" for seconds in times)]


def _plan(settings: NetworkSettings) -> tuple[float]:
    network = place(settings, ("c1",), 500, seed=0)
    load, context = Capacity(network).mean_load(), Context(0, AUCTIONEER, 1)
    began = time.process_time()
    planning = Planning(network, settings)
    draft = planning.draft("c1", network.owners)
    overlay_rules(*planning.route([draft], TASK.model_bytes, {}, load, context))
    return (time.process_time() - began,)


def owners(given: argparse.Namespace) -> Iterator[Row]:
    """Two rounds in the simulator, each of which hires a tenth of the owners."""
    yield ["Owners in the simulator (target: linear)", "Command, s", "Peak memory, MB"]
    for count in 1000, 10_000:
        changes = f"data.owners={count}", "data.samples=5", f"market.required_samples={count // 2}"
        words = "run", "--simulate", "--no-report", *sets(*changes, "training.rounds=2")
        seconds, megabytes = medians(given.repeats, flowbid, *words)
        yield [f"{count:,}", f"{seconds:.1f}", f"{megabytes:,.0f}"]


def model(given: argparse.Namespace) -> Iterator[Row]:
    """One round in Mininet with a model of 45 MB, on links of 1 Gbit/s."""
    counts = 3, 10
    columns = itertools.product(counts, ("command, s", "consumer's peak, MB"))
    yield ["A 45 MB model", *(f"{count} winners: {figure}" for count, figure in columns)]
    for overlay in OVERLAYS:
        runs = [medians(given.repeats, _carry_model, overlay, count) for count in counts]
        yield [f"`{overlay}`", *(f"{figure:,.0f}" for run in runs for figure in run)]


def _carry_model(overlay: str, winners: int) -> tuple[float, float]:
    with scratch_folder() as folder:
        (folder / "large.py").write_text(LARGE_MODEL)
        changes = sets(
            f"network={{overlay: {overlay}, access: {{bandwidth: 1Gbit}}}}",
            f"data={{owners: {winners}, samples: 32, validation: 32}}",
            f"training={{model: '{folder}/large.py:Large', rounds: 1, epochs: 1}}",
            "market={mechanism: everyone, reject_below_sigma: null}",
        )
        command = Command("run", "--no-report", *changes)
        peak = 0.0
        while command.running():
            peak = max(peak, *_peaks_on("c1", command.pid), 0.0)
            time.sleep(0.2)
        return command.finish()[0], peak


def _peaks_on(host: str, launcher: int) -> Iterator[float]:
    """Yield the most MB that each process in a host's network namespace has held."""
    for process in psutil.Process(launcher).children(recursive=True):
        facts = Path("/proc", str(process.pid))
        with contextlib.suppress(OSError):
            peak = re.search(r"VmHWM:\s*(\d+)", (facts / "status").read_text())
            if peak and f"{host}-eth0:" in (facts / "net/dev").read_text():
                yield int(peak[1]) * 1024 / 1e6


def usage(given: argparse.Namespace) -> Iterator[Row]:
    yield ["Command (target: 0.3 s)", "Seconds"]
    yield ["`flowbid --help`", f"{medians(given.repeats, flowbid, '--help')[0]:.2f}"]


ROWS = {"clearing": clearing, "planning": planning, "owners": owners, "model": model, "help": usage}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--kdl", type=Path, metavar="FILE")
    given = parser.parse_args()
    if "planning" in given.rows and not given.kdl:
        parser.error("planning needs --kdl")
    for name in given.rows:
        print_table(ROWS[name](given))


if __name__ == "__main__":
    main()
