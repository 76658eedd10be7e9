"""Under random arrivals and faults, no budget is overspent, and no update counts or earns twice."""

import json
import random
from collections import Counter

import pytest
from safetensors.numpy import load_file

from flowbid.scenario import loader
from flowbid.scenario.model import resolve
from flowbid_core.errors import InputError
from tests import chaos
from tests.harness import ROOT

PLUGINS = """
import torch

class Counter(torch.nn.Linear):
    def __init__(self):
        super().__init__(2, 3)
        torch.nn.init.zeros_(self.bias)

class AddOwnNumber:
    def train(self, model, inputs, labels, task, rng, context):
        model.bias.data += int(context.owner[1:])
"""
ROUNDS = 7


def write_scenario(seed, flowbid):
    rng = random.Random(seed)
    flowbid.write("own.py", PLUGINS)
    schedule = rng.choice(
        [
            {"use": "first-k", "k": rng.randint(1, 5), "hire": rng.choice([1, 1.3, 3])},
            {"use": "fedbuff", "buffer": rng.randint(1, 5), "concurrency": rng.randint(1, 10)},
            {"use": "fedbuff", "buffer": 2, "concurrency": 6, "max_staleness": rng.randint(0, 2)},
        ]
    )
    mechanism = rng.choice(["random", "cheapest", "score", "bargain", "everyone"])
    scenario = {
        "seed": seed,
        "network": {"topology": rng.choice(["topozoo/Abilene", "gabriel/5/0"])},
        "data": {"dataset": f"{ROOT}/examples/spirals.py:Spirals", "validation": 50},
        "population": {"all": {"count": 9, "samples": [20, 90], "speed": [0.0002, 0.004]}},
        "training": {
            "model": "own.py:Counter",
            "trainer": "own.py:AddOwnNumber",
            "schedule": schedule,
            "rounds": ROUNDS,
            "deadline": rng.choice([None, "1s"]),
        },
        "market": {
            "mechanism": {"use": mechanism, "payment": rng.choice(["bid", "critical", "reward"])},
            "budget": rng.choice([150, 400, 10_000]),
            "budget_per": "run",
            "late_pay": rng.choice([0, 0.5, 1]),
            "pay_by_weight": rng.random() < 0.5,
            "reject_below_sigma": rng.choice([None, 0.5]),
        },
        "events": [],
    }
    file = flowbid.write("scenario.yaml", json.dumps(scenario))
    network = resolve(loader.load(str(file), ())).network
    for _ in range(8):
        kept = scenario["events"]
        scenario["events"] = kept + chaos.draw_faults(rng, network, "star")
        file.write_text(json.dumps(scenario))
        try:
            resolve(loader.load(str(file), ()))
        except InputError:
            scenario["events"] = kept
    file.write_text(json.dumps(scenario))
    return scenario


def audit(run, scenario):
    schedule, market = scenario["training"]["schedule"], scenario["market"]
    winners = {event["round"]: event["winners"] for event in run.events("AuctionCleared")}
    payments = {event["round"]: event["payments"] for event in run.events("PaymentsBooked")}
    void = {event["round"] for event in run.events("Incident") if event["kind"] == "no_quorum"}
    hired_at_version, version, total = {}, 0, 0.0
    for judged in run.events("ModelsJudged"):
        round, outcomes = judged["round"], judged["outcomes"]
        assert hired_at_version.keys().isdisjoint(winners[round])
        hired_at_version |= dict.fromkeys(winners[round], version)
        assert Counter(o["bid"]["owner"] for o in outcomes) == Counter(list(payments[round]))
        assert sum(o["delivered"] for o in outcomes) <= schedule.get("k", schedule.get("buffer"))
        accepted = []
        for outcome in outcomes:
            bid = outcome["bid"]
            staleness = version - hired_at_version.pop(bid["owner"])
            paid = payments[round][bid["owner"]]
            if outcome["accepted"]:
                assert outcome["staleness"] == staleness <= schedule.get("max_staleness", ROUNDS)
                accepted.append((bid["samples"], int(bid["owner"][1:]) / (1 + staleness) ** 0.5))
            else:
                assert paid <= (market["late_pay"] * bid["price"] if outcome["late"] else 0)
        if accepted and round not in void:
            total += sum(n * update for n, update in accepted) / sum(n for n, _ in accepted)
            version += 1
    assert not hired_at_version  # everyone has been settled
    assert load_file(run.folder / "c1.safetensors")["bias"] == pytest.approx([total] * 3, rel=1e-5)
    ledger = {(round, o): x for round, own in payments.items() for o, x in own.items() if x}
    assert sum(ledger.values()) <= market["budget"] * (1 + 1e-12)
    books = {(int(row["round"]), row["owner"]): float(row["payment"]) for row in run.rows("owners")}
    assert {key: paid for key, paid in books.items() if paid} == ledger


@pytest.mark.parametrize("seed", range(10))
def test_in_the_simulator(flowbid, seed):
    scenario = write_scenario(seed, flowbid)
    audit(flowbid.run("--simulate", "--no-report", scenario="scenario.yaml").ok(), scenario)


@pytest.mark.mininet
@pytest.mark.parametrize("seed", [0, 1])
def test_in_mininet(flowbid, seed):
    scenario = write_scenario(seed, flowbid)
    audit(flowbid.run("--no-report", scenario="scenario.yaml").ok(), scenario)
