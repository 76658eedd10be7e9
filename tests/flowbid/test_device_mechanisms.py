"""`oort` and `contribution` in whole runs."""

import json
from collections import Counter

import pytest

from benchmarks import devices_runs
from benchmarks.mechanisms import simulate
from tests.harness import ROOT

SPIRALS = f"data={{dataset: {ROOT}/examples/spirals.py:Spirals, samples: 60, partition: dirichlet}}"
SCHEDULES = {
    "sync": "sync",
    "first-k": "{use: first-k, k: 2, hire: 1.5}",
    "fedbuff": "{use: fedbuff, buffer: 2, concurrency: 3}",
}


def market(tmp_path, use, schedule):
    """o1 to o8 are quick. The links of o9 and o10 carry nothing at first, and then little."""
    (tmp_path / "slow.txt").write_text("0 0\n5 0.1\n1000 0.1\n")
    groups = {
        "quick": {"count": 8, "bandwidth": "5Mbit"},
        "slow": {"count": 2, "trace": str(tmp_path / "slow.txt")},
    }
    return (
        SPIRALS,
        f"population={json.dumps(groups)}",
        f"training={{rounds: 6, epochs: 1, schedule: {SCHEDULES[schedule]}}}",
        f"market={{mechanism: {use}, required_samples: 120, reject_below_sigma: null}}",
    )


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_contribution_avoids_slow_links_and_keeps_to_a_budget(tmp_path, schedule):
    budget = "market.budget=80", "market.budget_per=run", "training.task=regression"
    results = simulate("demo", (*market(tmp_path, "contribution", schedule), *budget))
    assert 60 < sum(part.paid for part in results.parts) <= 80
    first = Counter(owner for part in results.parts[:2] for owner in part.hired)
    assert first.total() >= 4
    assert not first.keys() & {"o9", "o10"}


def test_the_benchmark_counts_the_prices_of_owners_still_at_work(tmp_path):
    changes = (*market(tmp_path, "oort", "fedbuff"), "targets=[0.999]")
    run = devices_runs.simulate(devices_runs.Job("demo", changes, seed=0))
    parts = simulate("demo", (*changes, "seed=0")).parts
    assert run.paid[0] > parts[0].paid
    assert run.paid[-1] == pytest.approx(sum(part.paid for part in parts))  # the late are paid
    assert (run.updates, run.reached) == ([2, 4, 6, 8, 10, 12], False)
