"""An owner's speed, its CPU limit and the deadline mean one thing on both backends."""

import pytest

from fl_nodes.agents.pacing import Pacing

BACKENDS = pytest.mark.parametrize(
    "backend", ["--simulate", pytest.param("--no-report", marks=pytest.mark.mininet)]
)
EVERYONE = "market={mechanism: everyone, reject_below_sigma: null}", "data={samples: 300}"
ONE_ROUND = "training={rounds: 1, epochs: 1, deadline: 2s}"
SLEEPER = """
import time
class Sleeper:
    def __init__(self, seconds: float): self.seconds = seconds
    def train(self, model, inputs, labels, task, rng):
        if len(labels) == 77:
            print("asleep", flush=True)
            time.sleep(self.seconds)
"""


def delivered(run):
    return {row["owner"] for row in run.rows("auctions") if row["delivered"] == "True"}


def sleeper(flowbid, seconds):
    flowbid.write("sleeper.py", SLEEPER)
    return (
        "population={awake: {count: 3}, asleep: {samples: 77}}",
        f"training.trainer={{use: 'sleeper.py:Sleeper', seconds: {seconds}}}",
    )


@BACKENDS
def test_a_slow_owner_is_dropped_and_costs_the_clock_only_the_deadline(flowbid, backend):
    owners = "population={fast: {count: 3, speed: 2.5}, slow: {count: 2, speed: 0.01}}"
    run = flowbid.run(backend, *EVERYONE, ONE_ROUND, owners).ok()
    assert delivered(run) == {"o1", "o2", "o3"}
    (row,) = run.rows("rounds")
    assert float(row["modelled_compute_seconds"]) == pytest.approx(0.15, abs=0.01)
    assert 2 <= float(row["clock_seconds"]) < 10  # the slow ones would take 38 s


@BACKENDS
def test_a_cpu_limit_slows_the_modelled_cpu(flowbid, backend):
    owners = "population={fast: {count: 2, speed: 2.5}, slow: {speed: 0.25}}"  # 0.15 and 1.5 s
    run = flowbid.run(backend, *EVERYONE, ONE_ROUND, owners, "network.cpu.owners=0.5").ok()
    assert delivered(run) == {"o1", "o2"}
    assert float(run.rows("rounds")[0]["modelled_compute_seconds"]) == pytest.approx(0.3, abs=0.01)


@BACKENDS
def test_the_emulators_own_slowness_drops_nobody(flowbid, backend):
    run = flowbid.run(backend, *EVERYONE, ONE_ROUND, *sleeper(flowbid, 5)).ok()
    assert len(delivered(run)) == 4
    assert run.summary["incidents"] == {}


@BACKENDS
def test_a_stuck_trainer_ends_the_run_and_is_named(flowbid, backend):
    run = flowbid.run(backend, *EVERYONE, ONE_ROUND, *sleeper(flowbid, 1e6), "timeouts.round=5s")
    assert run.error(1).endswith("did not end in 5s (timeouts.round); still at work: o4")


def test_a_stuck_strategy_ends_a_simulated_run_and_is_named(flowbid):
    flowbid.write("slow.py", "import time\nclass Slow:\n def bid(self, *_): time.sleep(999)")
    run = flowbid.run("--simulate", "market.strategy=slow.py:Slow", "timeouts.round=1s")
    assert "still at work: o" in run.error(1)


def test_ctrl_c_does_not_wait_for_training(flowbid):
    live = flowbid.start("--simulate", *EVERYONE, *sleeper(flowbid, 1e6))
    live.read_until("asleep")
    live.process.send_signal(2)
    run = live.finish()
    assert (run.status, run.summary["status"]) == (130, "stopped")


def test_real_time_passes_only_where_it_can_decide():
    assert Pacing().hold(1, 0.1, 38) == 0
    assert Pacing(deadline=60).hold(1, 0.1, 38) == 0
    assert Pacing(deadline=5).hold(1, 0.1, 38) == 38
    assert [Pacing(last_faults={2: 1.0}).hold(round, 0.1, 38) for round in (1, 2)] == [0, 1.25]


@pytest.mark.mininet
def test_a_mechanism_that_thinks_long_keeps_its_switches_under_ryu(flowbid):
    thinker = """
import time
from bidding import ScoreAuction
class Thinker(ScoreAuction):
    def settle(self, outcomes, context):
        end = time.monotonic() + (12 if context.round == 1 else 0)
        while time.monotonic() < end: pass
        return super().settle(outcomes, context)
"""
    mechanism = f"market.mechanism={flowbid.write('thinker.py', thinker)}:Thinker"
    run = flowbid.run("network.controller=ryu", mechanism, "training.rounds=2").ok()
    assert run.summary["incidents"] == {}
    assert run.consumer == flowbid.run("--simulate", "training.rounds=2").ok().consumer


@pytest.mark.mininet
def test_a_multicast_that_queues_for_longer_than_the_reply_timeout_drops_nobody(flowbid):
    slow = "network={topology: [[a, b]], overlay: multicast, core: {bandwidth: 2Mbit}}"
    owners = "data={owners: 1}", "market={}", "network.consumers_at=a", "network.owners_at=b"
    run = flowbid.run(slow, *owners, "training.rounds=1", "timeouts.reply=1s").ok()
    assert run.summary["incidents"] == {}
