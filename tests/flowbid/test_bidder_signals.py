"""What a user's mechanism can see, in whole simulated runs."""

import json
import math

import pytest
import torch

from benchmarks.mechanisms import simulate
from bidding.reverse.events import ModelsJudged
from fl_nodes.workload import Workload
from flowbid.scenario import loader
from flowbid.scenario.model import resolve
from tests.harness import ROOT

WATCHER = """
import json
from bidding import Auction, Clearing

class Watcher(Auction):
    def __init__(self, log: str, rules: dict[str, float] = {}):
        super().__init__(payment="bid")
        self.log, self.rules = log, rules

    def announce(self, context):
        return self.rules

    def clear(self, bids, requirements, context):
        signals = {bid.owner: context.signals(bid) for bid in bids}
        seen = {owner: s._asdict() | {"seconds": s.seconds} for owner, s in signals.items()}
        with open(self.log, "a") as file:
            print(json.dumps(seen), file=file)
        return Clearing(list(seen))
"""
MODEL_BITS = 8 * 4 * 199_210 * 1514 / 1448  # with the headers of its frames


@pytest.fixture
def watch(tmp_path):
    """Return a function that gives each round's signals and outcomes, with everyone hired."""
    (tmp_path / "watcher.py").write_text(WATCHER)
    log = tmp_path / "log"

    def run(groups, *changes, rules={}):  # noqa: B006
        log.write_text("")
        spec = {"use": f"{tmp_path}/watcher.py:Watcher", "log": str(log), "rules": rules}
        market = {"mechanism": spec, "reject_below_sigma": None}
        settings = f"population={json.dumps(groups)}", f"market={json.dumps(market)}"
        usual = "data.samples=100", "training={rounds: 1, epochs: 2}"
        results = simulate("demo", (*usual, *settings, *changes))
        outcomes = [part.events.get(ModelsJudged).outcomes for part in results.parts]
        signals = [json.loads(line) for line in log.read_text().splitlines()]
        return signals, [{o.bid.owner: o for o in round} for round in outcomes]

    return run


def test_a_bidders_place_rate_and_time_and_nothing_that_was_not_asked_for(watch):
    groups = {
        "slow": {"bandwidth": "2Mbit", "speed": 0.5, "location": "UK"},
        "fast": {"bandwidth": "8Mbit", "speed": 2, "location": "GR"},
    }
    (seen,), (outcomes,) = watch(groups, "network.topology=topozoo/Geant2012")
    slow, fast = seen["o1"], seen["o2"]
    assert (slow["place"], slow["rate"], slow["mean_rate"]) == ("UK", 2e6, 2e6)
    assert (fast["place"], fast["rate"]) == ("GR", 8e6)
    assert slow["training"] == pytest.approx(2 * 100 * 6272 * 200 / 0.5e9)
    assert slow["download"] == pytest.approx(MODEL_BITS / 2e6, abs=0.1)
    assert fast["upload"] == pytest.approx(MODEL_BITS / 8e6, abs=0.15)
    assert slow["seconds"] == pytest.approx(outcomes["o1"].seconds, rel=0.02)
    assert (slow["label_mix"], outcomes["o1"].loss) == ([], None)


def test_a_trace_shows_its_present_and_its_past_but_not_its_future(watch, tmp_path):
    def seen_with(future):
        (tmp_path / "trace.txt").write_text(f"0 2\n2 8\n100 {future}\n200 {future}\n")
        rounds, _ = watch({"phone": {"trace": str(tmp_path / "trace.txt")}}, "training.rounds=2")
        return [seen["o1"] for seen in rounds]

    first, second = seen_with(0.1)
    assert (first["rate"], second["rate"]) == (2e6, 8e6)
    assert first["download"] == pytest.approx(MODEL_BITS / 2e6, abs=0.1)
    # The first round takes about 3.3 s, of which 2 s were at the low rate.
    assert second["mean_rate"] == pytest.approx((2 * 2e6 + 1.3 * 8e6) / 3.3, rel=0.05)
    assert seen_with(50) == [first, second]


def test_owners_report_in_character_when_the_rules_ask(watch):
    behaviours = "honest", "overstates_quality", "overstates_data", "free_rider", "flips_labels"
    groups = {name: {"behaviour": name, "speed": 1} for name in behaviours}
    honest = {name: {"speed": 1} for name in behaviours}
    rules = {"report_loss": 1, "report_labels": 1}
    (seen,), (claimed,) = watch(groups, rules=rules)
    (truth,), (true,) = watch(honest, rules=rules)
    assert seen["o1"]["label_mix"] == truth["o1"]["label_mix"]
    assert sum(seen["o1"]["label_mix"]) == pytest.approx(1)
    assert seen["o5"]["label_mix"] == truth["o5"]["label_mix"][::-1]
    assert seen["o3"]["training"] == pytest.approx(3 * truth["o3"]["training"])
    assert claimed["o1"].loss == true["o1"].loss == pytest.approx(math.log(10), abs=0.1)
    assert claimed["o2"].loss == pytest.approx(true["o2"].loss / 3)
    assert claimed["o4"].loss == claimed["o5"].loss != true["o4"].loss


NAMED = """
from torch import nn

class Named(nn.Linear):
    def __init__(self, shape, classes):
        super().__init__(shape[0], classes)

    def forward(self, x):
        return {"logits": super().forward(x), "decay": self.weight.sum(), "note": None}
"""


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_loss_is_the_root_mean_square_of_each_examples_own(tmp_path, task):
    (tmp_path / "named.py").write_text(NAMED)
    changes = [
        f"data={{dataset: {ROOT}/examples/spirals.py:Spirals, owners: 2, samples: 251}}",
        f"training={{model: {tmp_path}/named.py:Named, task: {task}}}",
    ]
    scenario = resolve(loader.load("demo", changes)).scenario
    workload = Workload(0, scenario.data, scenario.training, ["o1", "o2"])
    weights, shard = workload.fresh(0), workload.data.shard("o2")
    inputs, labels = torch.tensor(shard.pool[shard.rows]).float(), torch.tensor(shard.labels)
    outputs = workload._architecture.load(weights)(inputs)["logits"].detach()
    if task == "regression":
        losses = (outputs - labels).flatten() ** 2
    else:
        losses = torch.nn.functional.cross_entropy(outputs, labels, reduction="none")
    expected = losses.square().mean().sqrt().item()
    assert workload.loss(weights, "o2") == pytest.approx(expected, rel=1e-5)
