"""Whatever breaks, on either backend, the run ends with its cause and keeps its finished rounds."""

import hashlib

import pytest

PLUGINS = """
import sys
from bidding import ScoreAuction

class Strategy:
    def __init__(self, fault):
        self.fault = fault
    def bid(self, call, position, context):
        if (position.owner, call.round) == ("o2", 2):
            return eval(self.fault)
        return position.offer(position.cost)

class Mechanism(ScoreAuction):
    def settle(self, outcomes, context):
        return {}["<b>"] if context.round == 2 else super().settle(outcomes, context)
"""

pytestmark = pytest.mark.parametrize(
    "backend",
    [
        pytest.param("--simulate", id="simulator"),
        pytest.param("network.controller=os-ken", id="mininet", marks=pytest.mark.mininet),
    ],
)


def cause_in_round_two(flowbid, *arguments):
    flowbid.write("faulty.py", PLUGINS)
    run = flowbid.run(*arguments)
    line = run.error(1)
    assert (run.summary["status"], run.consumer["rounds"]) == ("failed", 1)
    assert run.summary["cause"] in line
    model = (run.folder / "c1.safetensors").read_bytes()
    assert run.consumer["model_sha256"] == hashlib.sha256(model).hexdigest()
    assert "<b>" not in (run.folder / "report.html").read_text()
    return line


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("1 / 0", "o2 crashed: ZeroDivisionError"),
        ("sys.exit(0)", "o2 crashed: SystemExit"),
        ("position.offer(float('nan'))", "a price must be finite"),
        ("12.5", "o2's strategy Strategy returned 12.5"),
    ],
)
def test_an_owner(flowbid, backend, fault, said):
    strategy = "market.strategy=faulty.py:Strategy", f'market.strategy.fault="{fault}"'
    assert said in cause_in_round_two(flowbid, backend, *strategy)


def test_the_controller(flowbid, backend):
    line = cause_in_round_two(flowbid, backend, "market.mechanism=faulty.py:Mechanism")
    assert "the controller crashed: KeyError: '<b>'" in line
    assert "faulty.py:15" in line


def test_training_that_diverges(flowbid, backend):
    run = flowbid.run(backend, "training.learning_rate=1e9").ok()
    assert "lower training.learning_rate" in run.consumer["untrained"]
