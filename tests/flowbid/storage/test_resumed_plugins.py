"""Every built-in plug-in and every example goes on exactly, from the states after any round."""

import contextlib

import pytest

from bidding.bidders import BIDDER
from bidding.forward.events import BidderFaulted, SessionSold
from bidding.reverse.settings import MECHANISM, STRATEGY
from fl_nodes.aggregation.aggregators import AGGREGATOR
from fl_nodes.training.trainers import TRAINER
from flowbid.backends.driver import Driver
from flowbid.backends.simulator import Simulator
from flowbid.scenario import loader
from flowbid.scenario.model import resolve
from flowbid.storage.resume import FinishedRounds
from flowbid_core.events import Event, RoundEnded
from flowbid_core.notices import Checkpoint
from sdn_app.planners import PLANNER
from tests.harness import ROOT

EXAMPLES = ROOT / "examples"
TINY = (
    f"data={{dataset: '{EXAMPLES}/spirals.py:Spirals', owners: 6, samples: [20, 60]}}",
    "data.validation=50",
    "training={rounds: 3, epochs: 1}",
    "market={required_samples: 120}",
)
FORWARD = "market={kind: forward, warmup_sessions: 1, sessions: 2, budget: 60}", "training.rounds=2"


def simulate(experiment, finished):
    """Return the results, and the finished rounds as they stand after each round."""
    results = finished.results()
    events = list(finished.events)
    states = dict(finished.states)
    after_each = []

    def sink(report):
        results.add(report)
        if isinstance(report, Checkpoint):
            states[report.host] = report.state
        if isinstance(report, Event):
            events.append(report)
        if isinstance(report, RoundEnded):
            after_each.append(FinishedRounds(finished.started, list(events), dict(states)))

    with contextlib.closing(Simulator(experiment, sink, finished.states)) as simulator:
        Driver(experiment, simulator, results).finish()
    assert not any(round.events.find(BidderFaulted) for round in results.rounds)
    return results, after_each


def decided(results):
    parts = [(s.events, s.booked, s.model.score) for s in results.parts]
    routes = [part.installs[0].routes for part in results.parts]
    return parts, routes, [round.events.find(SessionSold) for round in results.rounds]


def check(*settings, after=None):
    experiment = resolve(loader.load("small", [*TINY, *settings]))
    unbroken, after_each = simulate(experiment, FinishedRounds(experiment.opening("simulator")))
    assert any(part.paid for part in unbroken.parts)
    for round in after or range(1, len(after_each)):
        assert decided(simulate(experiment, after_each[round - 1])[0]) == decided(unbroken), round


def examples(key, *names):
    return [f"{key}={EXAMPLES}/{name}" for name in names]


# A Flower app needs flwr, so test_flower.py resumes one.
SLOTS = MECHANISM, STRATEGY, AGGREGATOR, TRAINER, PLANNER


@pytest.mark.parametrize(
    "setting",
    [
        *(f"{s.key}={name}" for s in SLOTS for name in list(s.builtins)[1:] if name != "flower"),
        "training.schedule={use: first-k, k: 2}",
        *examples("market.mechanism", "pay_as_bid.py:PayAsBid", "take_turns.py:TakeTurns"),
        *examples("market.mechanism", "quality_bonus.py:QualityBonus"),
        *examples("market.strategy", "once_bitten.py:OnceBitten"),
        *examples("training.aggregator", "clipped_mean.py:ClippedMean"),
        *examples("network.planner", "least_delay.py:LeastDelay"),
        *examples("network.topology", "campus.py:Campus"),
        "network.overlay=tree",
        "market.verify=true",
        "market.network_weight=1",
        "market.target_quality=0.99",
    ],
    ids=lambda setting: setting.rpartition("/")[2],
)
def test_the_reverse_market(setting):
    check(setting, "market.budget=1000", "market.budget_per=run", after=[2])


def test_a_model_with_statistics():
    data = "data={owners: 3, samples: 20, validation: 20}"
    check(data, *examples("training.model", "normed_net.py:NormedNet"), "market={}", after=[2])


def test_every_bidder_within_a_session_and_between_two():
    bidders = ", ".join([*BIDDER.builtins, f"'{EXAMPLES}/thrifty.py:Thrifty'"])
    settings = f"market.bidders=[{bidders}]", "training.aggregator=fedavgm", "data.owners=20"
    check(*FORWARD, *settings, after=[2, 3])


@pytest.mark.parametrize("market", [("training.rounds=5",), FORWARD], ids=["reverse", "forward"])
def test_faults_stay_as_they_were(market):
    events = (
        "{round: 1, crash: o1}, {round: 1, leave: o2}, {round: 2, restart: controller}, "
        "{round: 2, crash_winners: 1}, {round: 3, join: [o1, o2]}"
    )
    check(*market, f"events=[{events}]")


def test_an_owner_that_was_late_is_back():
    late = "training.deadline=20s", "events=[{round: 1, straggle_winners: 1, by: 1h}]"
    experiment = resolve(loader.load("small", [*TINY, *late, "market.strategy=truthful"]))
    _, after_each = simulate(experiment, FinishedRounds(experiment.opening("simulator")))
    results, _ = simulate(experiment, after_each[1])
    assert [part.hiring.bids for part in results.parts] == [6, 5, 6]
