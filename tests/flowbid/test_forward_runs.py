import json
import math

import pytest

from bidding.forward.events import UtilitiesMeasured
from flowbid.backends.simulator import Simulator
from flowbid.market import Market
from flowbid.scenario import loader
from flowbid.scenario.model import resolve
from flowbid_core import cores, wire
from flowbid_core.errors import InputError
from tests.harness import ROOT, SMALL_FORWARD, Flowbid

THRIFTY = f"{ROOT}/examples/thrifty.py:Thrifty"
MINE = f"{{use: '{THRIFTY}', label: '=1+1', rate: 0.1}}"
CHANGES = *SMALL_FORWARD, f"market.bidders=[paced, {{use: lin, budget: 20}}, {MINE}]"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return Flowbid(tmp_path_factory.mktemp("forward")).run("--simulate", *CHANGES).ok()


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_totals_add_up_the_sessions_after_the_warm_up(run):
    wins = [row for row in run.rows("auctions") if (row["won"], row["warmup"]) == ("True", "False")]
    for row, budget in zip(run.rows("consumers"), (60, 20, 60), strict=True):
        own, summary = (
            [w for w in wins if w["consumer"] == row["consumer"]],
            run.consumers[row["consumer"]],
        )
        assert (
            0
            < summary["spent"]
            == int(row["spent"])
            == sum(int(w["price"]) for w in own)
            <= 2 * budget
        )
        assert summary["revenue"] == pytest.approx(100 * sum(float(w["utility"]) for w in own))
        assert float(row["roi"]) == pytest.approx(summary["revenue"] / summary["spent"])
        assert (summary["rounds"], int(row["faults"])) == (4, 0)
    assert len({consumer["model_sha256"] for consumer in run.consumers.values()}) == 3


def test_a_label_stays_text(run):
    assert run.consumers["c3"]["bidder"] == "=1+1"
    assert run.rows("consumers")[2]["bidder"] == "'=1+1"


def test_a_history_is_censored_and_replays_with_the_users_bidder(run, flowbid):
    history = run.rows("c3.history")
    assert len(history) == 4 * 9
    bids = [row for row in run.rows("auctions") if row["consumer"] == "c3"]
    assert [row["price"] != "" for row in history] == [row["won"] == "True" for row in bids]
    assert [row["utility"] != "" for row in history] == [row["won"] == "True" for row in bids]
    header, *lines = (run.folder / "c3.history.csv").read_text().splitlines()
    won = [line for line, row in zip(lines, history, strict=True) if row["price"]]
    requests = flowbid.write("won.csv", "\n".join([header, *won]))
    options = "--budget", 1000, "--episode", 9, "--bidder", f"{THRIFTY}:rate=9", "--json"
    replayed = flowbid("replay", run.folder / "c3.history.csv", requests, *options).ok()
    (bidder,) = json.loads(replayed.out)["bidders"].values()
    assert bidder["wins"] == len(won)


def test_the_market_in_python_is_the_market_of_a_run(run):
    market = Market("small", *CHANGES)
    for name, totals in market.play().items():
        assert (totals.revenue, totals.spent, market.accuracy(name)) == (
            pytest.approx(run.consumers[name]["revenue"], abs=1e-9),
            run.consumers[name]["spent"],
            run.consumers[name]["accuracy"],
        )


def test_stepping_the_market_is_bidding_in_it():
    market = Market("small", *SMALL_FORWARD, "market.bidders=[{use: const, b0: 17}, lin, rand]")
    played = market.play()["c1"]
    request, steps = market.reset(seat="c1"), []
    while request:
        steps.append(market.step(17))
        request = steps[-1].request
    assert len(steps) == 2 * 9
    assert market.totals["c1"] == played
    assert sum(step.utility or 0 for step in steps) == pytest.approx(played.utility)
    assert played.utility > 0
    assert all((step.utility is None) == (step.observation.price is None) for step in steps)
    with pytest.raises(InputError, match="reset"):
        market.step(1)


def test_an_owners_utility_changes_no_message_to_those_who_lost_it(monkeypatch):
    monkeypatch.setattr(cores, "available", lambda: 1)  # a pool would have its own labels

    def overheard(sabotaged):
        """Return the messages to each host, with the labels of some owners shuffled."""
        changes = *SMALL_FORWARD, "market.warmup_sessions=1"
        reports, heard = [], {}
        simulator = Simulator(resolve(loader.load("small", changes)), reports.append, {})
        for owner in sabotaged:
            simulator._factory.workload.data.shards[owner].labels.sort()
        schedule = simulator._world._schedule

        def tap(at, name, sender, happening):
            if message := getattr(happening, "message", None):
                heard.setdefault(name, []).append(bytes(wire.encode(message)))
            schedule(at, name, sender, happening)

        monkeypatch.setattr(simulator._world, "_schedule", tap)
        simulator.begin(1)
        simulator.finish()
        simulator.close()
        measured = {r.consumer: r.utilities for r in reports if isinstance(r, UtilitiesMeasured)}
        return heard, measured

    heard, utilities = overheard([])
    heard_again, spoilt = overheard(list(utilities["c1"]))
    assert sum(spoilt["c1"].values()) < sum(utilities["c1"].values())
    assert heard["c1"] != heard_again["c1"]
    assert (heard["c2"], heard["c3"]) == (heard_again["c2"], heard_again["c3"])


def test_shapley_values_are_a_share_of_what_the_winners_achieve_together(flowbid):
    changes = "market.utility=shapley", "market.warmup_sessions=0", "market.sessions=1"
    bidder = "market.bidders=[{use: const, b0: 5}]", "data={owners: 3, samples: 400}"
    run = flowbid.run("--simulate", *SMALL_FORWARD, *changes, *bidder).ok()
    (measured,) = run.events("UtilitiesMeasured")
    together = float(run.rows("rounds")[0]["quality"])
    assert len(measured["utilities"]) == 3
    assert math.fsum(measured["utilities"].values()) == pytest.approx(together - 0.1, abs=0.1)


FAULTY = """
import time
class Faulty:
    def bid(self, request, context):
        faults = {9: "1 / 0", 8: "time.sleep(60)", 7: "float('nan')", 6: "-1"}
        return eval(faults.get(request.requests_left, "12"))
"""


@pytest.mark.parametrize(
    "backend", ["--simulate", pytest.param("--no-report", id="mininet", marks=pytest.mark.mininet)]
)
def test_a_faulty_bidder_is_named_and_sits_that_auction_out(flowbid, backend):
    flowbid.write("faulty.py", FAULTY)
    changes = "market.bidders=[lin, faulty.py:Faulty]", "market.sessions=1", "market.bid_timeout=1s"
    run = flowbid.run(backend, *SMALL_FORWARD, *changes).ok()
    for fault in "raised ZeroDivisionError", "stalled for 1s", "bid nan", "bid -1":
        assert f"c2's bidder Faulty {fault}" in run.out
    rows = [
        row for row in run.rows("auctions") if (row["consumer"], row["warmup"]) == ("c2", "False")
    ]
    assert [row["bid"] for row in rows[:5]] == ["", "", "", "", "12"]
