"""Plug-ins get their own files, draws and state, whatever else is in the process."""

import subprocess
import sys

import pytest

from tests.harness import SMALL_FORWARD

STRATEGY = """
{top}
class S:
    def bid(self, call, position, context):
        {late}
        return position.offer(position.cost * (1 + utils.MARGIN))
"""
NOISY = """
import random
import numpy as np
import torch
from bidding import Auction, Merit
from fl_nodes.datasets.partition import Iid
from sdn_app.planners import PLANNER

def draw(): return random.random() + np.random.random() + torch.rand(()).item()
AT_IMPORT = draw()

class Strategy:
    def __init__(self): self.own = draw()
    def bid(self, call, position, context):
        return position.offer(position.cost * (1 + AT_IMPORT + self.own + draw()))

class Mechanism(Auction):
    def __init__(self):
        super().__init__(payment="bid")
        self.own = draw()
    def merit(self, bid): return Merit(1000 * self.own * draw())

class Aggregator:
    def __init__(self): self.own = draw()
    def step(self, weights, mean_update): return weights + mean_update * (self.own + draw()) / 3

class Partition(Iid):
    def deal(self, pool, sizes, rng):
        return np.split(np.random.permutation(pool.indices), np.cumsum(sizes))[:-1]

class Planner(PLANNER.builtins["shortest"]):
    def route(self, demands, survey, context):
        context.log(drawn=draw())
        return super().route(demands, survey, context)

class Bidder:
    def fit(self, history, terms, context): self.level = 5 * draw()
    def bid(self, request, context): return self.level * draw()
"""
REVERSE = (
    *("market.strategy=noisy.py:Strategy", "market.mechanism=noisy.py:Mechanism"),
    *("training.aggregator=noisy.py:Aggregator", "data.partition=noisy.py:Partition"),
    "network.planner=noisy.py:Planner",
)
FORWARD = *SMALL_FORWARD, "market.bidders=['noisy.py:Bidder', 'noisy.py:Bidder']"


@pytest.mark.parametrize(
    ("top", "late", "helper"),
    [
        ("import utils", "", "utils.py"),
        ("", "import utils", "utils.py"),
        ("from lib import deep as utils", "", "lib/deep.py"),
    ],
)
def test_two_folders_may_have_helpers_of_one_name(flowbid, top, late, helper):
    for folder, margin in ("a", 0.5), ("b", 3.0):
        flowbid.write(f"{folder}/strategy.py", STRATEGY.format(top=top, late=late))
        flowbid.write(f"{folder}/constants.py", f"MARGIN = {margin}")
        flowbid.write(f"{folder}/{helper}", "from constants import MARGIN")
    groups = "population={a: {strategy: 'a/strategy.py:S'}, b: {strategy: 'b/strategy.py:S'}}"
    run = flowbid.run("--simulate", groups, "data={}", "market={}", "training.rounds=1").ok()
    ratios = [float(row["bid"]) / float(row["cost"]) for row in run.rows("owners")]
    assert ratios == pytest.approx([1.5, 4])


@pytest.mark.mininet
@pytest.mark.parametrize("settings", [REVERSE, FORWARD], ids=["reverse", "forward"])
def test_every_kind_of_plugin_may_use_the_global_generators(flowbid, settings):
    def decided(run):
        return run.rows("auctions"), run.consumers, run.events("Logged")

    flowbid.write("noisy.py", NOISY)
    simulated = flowbid.run("--simulate", *settings).ok()
    assert decided(flowbid.run(*settings).ok()) == decided(simulated)
    other = flowbid.run("--simulate", *settings, "seed=1").ok()
    assert other.consumers != simulated.consumers
    assert len({row.get("price") or row["bid"] for row in simulated.rows("auctions")}) > 6


@pytest.mark.parametrize(
    ("top", "body", "change", "named"),
    [
        ("", "seen = []", "self.seen.append(1)", "S.seen"),
        ("", "", "S.last = position.cost", "S.last"),
        ("N = 0", "", "global N; N += 1", "N"),
        ("import random; RNG = random.Random(0)", "", "RNG.random()", "RNG"),
        ("import itertools; IDS = itertools.count()", "", "next(IDS)", "IDS"),
        ("import helper", "", "helper.SEEN[position.owner] = 1", "SEEN"),
        ("def note(seen=[]): seen.append(1)", "", "note()", "what note() keeps"),
        ("", "made = 0\n    def __init__(self): S.made += 1", "pass", "S.made"),
    ],
)
def test_state_that_hosts_would_share_is_named(flowbid, top, body, change, named):
    flowbid.write("helper.py", "SEEN = {}")
    source = f"{top}\nclass S:\n    {body}\n    def bid(self, call, position, context): {change}"
    flowbid.write("shared.py", source)
    run = flowbid.run("--simulate", "market.strategy=shared.py:S")
    assert run.error(1).startswith(f"flowbid: {named} in ")
    assert run.rows("rounds") == []


def test_a_cache_and_the_state_of_one_host_may_lie_outside_self(flowbid):
    cached = "REBUILT = 'COSTS'\nCOSTS = {}\nclass S:\n def bid(self, call, position, context):\n"
    flowbid.write("s.py", f"{cached}  return position.offer(COSTS.setdefault(position.owner, 1))")
    counting = (
        "from bidding import Auction\nclass M(Auction):\n seen = []\n def announce(self, c):\n"
    )
    flowbid.write("m.py", f"{counting}  self.seen.append(1)\n  return {{}}")
    flowbid.run("--simulate", "market.strategy=s.py:S", "market.mechanism=m.py:M").ok()


def test_a_subclass_of_a_built_in_does_all_that_it_does(flowbid):
    flowbid.write(
        "mine.py", "from fl_nodes.datasets.partition import Quantity\nclass Mine(Quantity): ..."
    )
    ours, theirs = (
        flowbid.run("--simulate", f"data.partition={name}").ok()
        for name in ("quantity", "mine.py:Mine")
    )
    assert theirs.rows("auctions") == ours.rows("auctions")
    assert len({row["samples"] for row in ours.rows("auctions")}) > 1


@pytest.mark.parametrize(
    "imports", ["import flowbid; from bidding import S", "from bidding import S; import flowbid"]
)
def test_a_script_may_have_files_with_our_packages_names(flowbid, imports):
    flowbid.write("topology.py", "raise SystemExit('nobody asked for this file')")
    strategy = "class S:\n def bid(self, call, position, context):\n  return position.offer(PRICE)"
    flowbid.write("bidding.py", f"PRICE = 7\n{strategy}")
    script = f"""{imports}
from bidding import Auction
from flowbid.market import Market
settings = {{"market.strategy": S, "market.mechanism": Auction, "training.rounds": 1}}
print(set(flowbid.run("small", settings, simulate=True, quiet=True).auctions.price))
"""
    command = sys.executable, flowbid.write("script.py", script)
    done = subprocess.run(command, cwd=flowbid.folder, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("{7.0}\n", "")


LOADING = """
import importlib, pickle, torch
import helper

class Rows(torch.utils.data.TensorDataset): ...

class Trainer:
    def train(self, model, inputs, labels, task, rng):
        assert importlib.import_module("helper") is helper
        assert pickle.loads(b"chelper\\nThing\\n.") is helper.Thing  # as another program saved it
        loader = torch.utils.data.DataLoader(Rows(inputs, labels), 100, num_workers=1)
        print("batches", len(list(loader)))
"""


def test_a_plugin_may_have_workers_and_reach_its_neighbours_by_name(flowbid):
    flowbid.write("own/helper.py", "class Thing: ...")
    trainer = f"training.trainer={flowbid.write('own/loading.py', LOADING)}:Trainer"
    assert "batches 5" in flowbid.run("--simulate", trainer, "training.rounds=1").ok().out
