"""Whole markets in this process, on so little data that a run takes about a second."""

import json

import pytest

from benchmarks.mechanisms import simulate
from bidding.forward.events import Listed
from bidding.reverse.events import AuctionCleared, ModelsJudged
from flowbid.market import Market
from flowbid.results import exports
from flowbid.results.forward import utilities_of
from flowbid_core.errors import InputError
from tests.harness import ROOT

LIARS = "overstates_quality", "overstates_data", "free_rider", "flips_labels"
SMALL = "data.samples=200", "training.rounds=3"


def play(*changes):
    return simulate("demo", (*SMALL, *changes))


def population(*behaviours):
    groups = {"honest": {"count": 4}} | {name: {"behaviour": name} for name in behaviours}
    return f"population={json.dumps(groups)}"


@pytest.fixture(scope="module")
def trusting_and_verifying():
    market = population(*LIARS), "market.mechanism=everyone", "market.costs.per_sample=0.15"
    return [play(*market, f"market.verify={verify}") for verify in ("false", "true")]


@pytest.mark.parametrize("liar", LIARS)
def test_a_lie_pays_until_the_consumer_verifies(trusting_and_verifying, liar):
    trusting, verifying = (exports.summary(run)["groups"] for run in trusting_and_verifying)
    assert trusting[liar]["paid"] > 0
    assert verifying[liar]["paid"] == verifying["honest"]["caught"] == 0
    assert verifying[liar]["profit"] <= 0 < verifying["honest"]["profit"]
    assert verifying[liar]["caught"] == verifying[liar]["wins"] > 0


def test_what_is_caught_is_left_out_of_the_model(trusting_and_verifying):
    alone = play(population(), "market.mechanism=everyone", "market.verify=true")
    trusting, verifying = (run.score_of("c1").accuracy for run in trusting_and_verifying)
    assert trusting < verifying == pytest.approx(alone.score_of("c1").accuracy, abs=0.001)


def test_under_verification_the_rejected_upload_too(trusting_and_verifying):
    links = trusting_and_verifying[1].parts[0].cost.links
    assert {link.source for link in links if link.predicted} >= {f"o{n}" for n in range(1, 9)}


def test_a_tree_cannot_be_verified():
    with pytest.raises(InputError, match=r"market\.verify"):
        play("market.verify=true", "network.overlay=tree")


def test_a_budget_for_the_run_ends_it_and_welfare_is_worth_less_real_cost():
    results = play(
        "data.owners=6",
        "training.rounds=50",
        "market={budget: 150, budget_per: run, required_samples: 400, value: 1000}",
        "market.costs={spending: 5, per_sample: 0.1, cpus: 4}",
        f"market.mechanism={{use: {ROOT}/examples/take_turns.py:TakeTurns, payment: critical}}",
    )
    summary, wins = exports.summary(results), sum(len(part.winners) for part in results.parts)
    assert 100 < summary["consumers"]["c1"]["spent"] <= 150
    assert results.parts[-1].booked.budget_spent
    # A win costs 20 in data, and of the 10 spent on two epochs the provider keeps a quarter.
    assert summary["market"]["provider_utility"] == pytest.approx(2.5 * wins)
    worth = 1000 * results.score_of("c1").quality
    assert summary["market"]["social_welfare"] == pytest.approx(worth - 27.5 * wins)


def test_owners_train_for_the_epochs_that_they_chose_and_stay_out_of_a_loss():
    groups = "{fast: {speed: 0.1}, slow: {speed: 5}, dear: {cost: 2}}"
    changes = f"population={groups}", "market.mechanism=everyone", "training.rounds=1"
    chosen = play(*changes, "market.strategy=utility")
    books = [(b.epochs, b.won) for b in chosen.rounds[0].owners]
    assert books == [(10, True), (1, True), (2, False)]
    told = play(*changes, "training.epochs=10")
    assert chosen.rounds[0].owners[0].compute_seconds == told.rounds[0].owners[0].compute_seconds
    qualities = [
        {o.bid.owner: o.quality for o in run.parts[0].events.get(ModelsJudged).outcomes}
        for run in (chosen, told)
    ]
    assert qualities[0]["o1"] == qualities[1]["o1"]


def test_one_seed_gives_every_mechanism_the_same_owners():
    changes = f"population={ROOT}/examples/owners.csv", "training.rounds=1"
    first, second = (play(*changes, f"market.mechanism={use}") for use in ("score", "everyone"))
    assert (
        first.parts[0].events.get(AuctionCleared).bids
        == second.parts[0].events.get(AuctionCleared).bids
    )
    ours, theirs = (
        {(repr(o.bid), o.quality) for o in run.parts[0].events.get(ModelsJudged).outcomes}
        for run in (first, second)
    )
    assert ours <= theirs


def test_a_forward_market_measures_the_dishonest_as_worthless(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    changes = (
        population(*LIARS[1:]),
        "market={kind: forward, bidders: [const], warmup_sessions: 1, sessions: 1, budget: 700}",
        "training.rounds=1",
    )
    results = play(*changes)
    utilities = utilities_of(results.parts[0])
    assert results.rounds[0].events.get(Listed).listings["o5"].samples == 600
    assert utilities["o6"] == utilities["o7"] == 0 < utilities["o1"]
    assert Market("demo", *SMALL, *changes).play()["c1"] == results.market.totals_of("c1")


@pytest.mark.mininet
def test_both_backends_agree_on_a_verified_market_of_unlike_owners(flowbid):
    changes = (
        f"population={ROOT}/examples/owners.csv",
        "market={verify: true, budget: 900, mechanism: {use: bargain, payment: critical}}",
        "training.rounds=3",
    )
    real, simulated = (
        flowbid.run(*changes, *how, scenario="demo").ok() for how in ([], ["--simulate"])
    )
    assert "caught    o12 (work)" in real.out
    for key in "consumers", "market", "groups":
        assert real.summary[key] == simulated.summary[key]
    links = real.summary["overlay"]
    assert links["link_bytes"] == pytest.approx(links["predicted_link_bytes"], rel=0.1)
