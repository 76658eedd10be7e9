"""A trainer knows its owner and its bid, may log, and may be a group's own."""

import pytest

from flowbid import load
from flowbid.scenario import inputs, loader
from flowbid.scenario.model import resolve
from flowbid_core.errors import InputError
from tests.harness import ROOT

TINY = (
    f"data={{dataset: '{ROOT}/examples/spirals.py:Spirals', samples: 64, validation: 64}}",
    "training={rounds: 3, epochs: 1}",
    "market={mechanism: everyone, reject_below_sigma: null}",
)
PLUGINS = """
import os
from msgspec.structs import replace
from fl_nodes.training.trainers import Sgd

class Numbered:
    def bid(self, call, position, context):
        return position.offer(50, effort=10 * int(position.owner[1:]) + call.round)

class Knowing(Sgd):
    def train(self, model, inputs, labels, task, rng, context):
        if context.round == 3 and context.owner == "o2" and os.path.exists("stop"):
            raise ValueError("stopped")
        context.log(owner=int(context.owner[1:]), effort=context.attributes["effort"])
        super().train(model, inputs, labels, task, rng)

class Gentle(Sgd):
    def train(self, model, inputs, labels, task, rng):
        super().train(model, inputs, labels, replace(task, learning_rate=0.001), rng)

class Sharing:
    seen = []
    def train(self, *_):
        self.seen.append(1)
"""


@pytest.fixture(autouse=True)
def own(flowbid):
    flowbid.write("own.py", PLUGINS)


@pytest.mark.parametrize("backend", [["--simulate"], pytest.param([], marks=pytest.mark.mininet)])
def test_a_groups_trainer_logs_its_owner_and_bid_once_also_after_a_resume(flowbid, backend):
    stop = flowbid.write("stop", "")
    population = "population={a: {count: 2, trainer: own.py:Knowing}, b: {count: 1}}"
    run = flowbid.run(*TINY, population, "market.strategy=own.py:Numbered", *backend)
    assert "stopped" in run.error(1)
    stop.unlink()
    flowbid("run", "--resume", run.folder).ok()
    expected = [
        (round, f"o{owner}", name, value)
        for round in (1, 2, 3)
        for owner in (1, 2)
        for name, value in (("effort", 10 * owner + round), ("owner", owner))
    ]
    assert sorted(load(run.folder).logged.itertuples(index=False, name=None)) == expected


def test_verification_holds_an_owner_to_its_own_groups_trainer(flowbid):
    groups = "a: {}, gentle: {trainer: own.py:Gentle}, idle: {behaviour: free_rider}"
    run = flowbid.run(*TINY, f"population={{{groups}}}", "market.verify=true", "--simulate").ok()
    for judged in run.events("ModelsJudged"):
        caught = {outcome["bid"]["owner"]: outcome["caught"] for outcome in judged["outcomes"]}
        assert caught == {"o1": None, "o2": None, "o3": "work"}


def test_a_lone_owners_trainer_is_watched_for_shared_state(flowbid):
    run = flowbid.run(*TINY, "population={a: {}, b: {trainer: own.py:Sharing}}", "--simulate")
    assert "Sharing.seen" in run.error(1)


def test_a_rows_trainer_is_found_beside_its_file_and_tracked(flowbid):
    rows = flowbid.write("owners.csv", "count,trainer\n2,own.py:Gentle\n1,\n")
    scenario = resolve(loader.load("small", [*TINY, f"population={rows}"])).scenario
    assert str(flowbid.folder / "own.py") in inputs.find(scenario.model_dump(mode="json"), ())


def test_a_groups_trainer_is_checked_before_the_run():
    with pytest.raises(InputError, match=r"population\.a\.trainer\.mu: "):
        resolve(loader.load("small", [*TINY, "population={a: {trainer: {use: fedprox, mu: -1}}}"]))
