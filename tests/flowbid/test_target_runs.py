"""Runs with a target quality, whose rounds the controller sets by Eq. 20."""

import pytest

from bidding.quality.refits import Refits

TINY = "data={owners: 3, samples: 100}", "market.required_samples=200", "training.rounds=30"


def test_the_controller_refits_each_round_until_the_target_is_met(flowbid):
    run = flowbid.run("--simulate", *TINY, "market.target_quality=0.72").ok()
    rows = run.rows("rounds")
    refits = map(Refits(0.72).refit, (float(row["quality"]) for row in rows))
    counts = [refit and refit.rounds for refit in refits]
    assert [row["expected_rounds"] for row in rows] == [str(count or "") for count in counts]
    round, count = next((round, count) for round, count in enumerate(counts, 1) if count)
    assert f"72.0% expected in round {count}" in run.out
    assert f"Round {round + 1} of {min(count, 30)}\n" in run.out
    assert (run.consumer["target_reached"], len(rows) < 30) == (True, True)


@pytest.mark.parametrize("backend", [["--simulate"], pytest.param([], marks=pytest.mark.mininet)])
def test_an_unreachable_target_is_called_so_and_given_up(flowbid, backend):
    run = flowbid.run(*backend, *TINY, "market.target_quality=0.99", "market.give_up_after=2").ok()
    *_, before, last = run.events("RoundsSet")
    assert [(e["rounds"], e["given_up"]) for e in (before, last)] == [(None, False), (None, True)]
    assert run.consumer["rounds"] == last["round"] < 30
    assert (run.summary["status"], run.consumer["target_reached"]) == ("completed", False)
    assert "99.0% looks unreachable" in run.out
    assert "giving up\n  target    not reached" in run.out
    schedule = Refits(0.99)
    *_, refit = (schedule.refit(float(row["quality"])) for row in run.rows("rounds"))
    assert last["ceiling"] == refit.ceiling
