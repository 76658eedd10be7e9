"""What is paid, and said, when owners fail, leave or never train."""

import pytest

from tests.harness import SMALL_FORWARD

ONE_BAD = """
import torch
from fl_nodes.training.trainers import Sgd
class OneBad(Sgd):
    def __init__(self, bad: str):
        super().__init__()
        self.bad = float(bad)
    def train(self, model, inputs, labels, task, rng):
        super().train(model, inputs, labels, task, rng)
        if len(labels) == 77:
            next(model.parameters()).data.view(-1)[0] = self.bad
"""
WATCHER = """
from bidding import Auction
class Watcher(Auction):
    def settle(self, outcomes, context):
        print("qualities", [o.quality for o in outcomes if not o.delivered])
        return super().settle(outcomes, context)
"""


@pytest.mark.parametrize(
    ("backend", "bad"),
    [
        *(("--simulate", bad) for bad in ("nan", "inf", "1e35")),
        pytest.param("network.overlay=tree", "nan", marks=pytest.mark.mininet),
    ],
)
def test_one_owner_whose_weights_are_not_finite_is_dropped(flowbid, backend, bad):
    flowbid.write("bad.py", ONE_BAD)
    run = flowbid.run(
        backend,
        "population={good: {count: 5}, bad: {samples: 77}}",
        f"training={{rounds: 1, trainer: {{use: 'bad.py:OneBad', bad: '{bad}'}}}}",
        "market={mechanism: everyone}",
    ).ok()
    assert "o6 is dropped from the round, as its report has weights that are not finite" in run.out
    assert run.summary["groups"]["bad"]["paid"] == 0
    assert run.consumer["accuracy"] > 0.6


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        (["market.mechanism.reward_per_sample=0.01"], "no owner bid. A round costs them"),
        (["market.budget=1"], "hired none of the bids"),
        (["training.learning_rate=1e20"], "not finite; if training diverged, lower"),
        ([*SMALL_FORWARD, "market.budget=0"], "it won no owner, with bids of at most 0"),
    ],
)
def test_a_run_that_trained_nothing_says_why(flowbid, settings, said):
    run = flowbid.run("--simulate", *settings).ok()
    assert said in run.consumer["untrained"]
    assert f"c1's model was never trained: {run.consumer['untrained']}" in run.out
    assert said in (run.folder / "report.html").read_text()


def test_a_dropped_owner_reaches_the_mechanism_with_no_quality(flowbid):
    mechanism = f"market.mechanism={flowbid.write('watcher.py', WATCHER)}:Watcher"
    run = flowbid.run("--simulate", mechanism, "events={round: 1, crash_winners: 1}").ok()
    assert "qualities [None]" in run.out
    assert run.consumer["untrained"] is None


def test_truthful_owners_bid_their_cost_where_rejected_models_are_paid(flowbid):
    market = "market={mechanism: rrafl, budget: 2000, strategy: truthful, reject_below_sigma: 0}"
    run = flowbid.run("--simulate", market).ok()
    assert any(row["accepted"] == "False" and float(row["payment"]) for row in run.rows("auctions"))
    assert all(row["bid"] == row["cost"] for row in run.rows("owners"))


def test_by_default_the_frequency_decides_some_auctions(flowbid):
    def winners(*settings):
        run = flowbid.run(
            "--simulate", "training={rounds: 2, epochs: 1}", *settings, scenario="demo"
        )
        return [
            (row["round"], row["owner"])
            for row in run.ok().rows("auctions")
            if row["won"] == "True"
        ]

    assert winners() != winners("market.mechanism.frequency_weight=0")


def test_a_forward_price_is_earned_round_by_round(flowbid):
    market = (
        "market={kind: forward, warmup_sessions: 0, sessions: 2, budget: 100, budget_per: run, "
        "reserve: 20, bidders: [{use: const, b0: 20}]}"
    )
    owners = "data={owners: 4, samples: 100}", "training={rounds: 4, epochs: 1}"
    run = flowbid.run("--simulate", market, *owners, "events={round: 1, leave: [o1, o2]}").ok()
    earned = dict.fromkeys(("o1", "o2", "o3", "o4"), 0.0)
    for row in run.rows("owners"):
        earned[row["owner"]] += float(row["payment"])
    # With the 30 that came back, the purse has 50 for the two owners of the second session.
    assert earned == {"o1": 5, "o2": 5, "o3": 40, "o4": 40}
    assert run.consumer["spent"] == int(run.rows("consumers")[0]["spent"]) == 90
