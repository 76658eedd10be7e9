"""Traces and `online` in the simulator, through the command line."""

import json

import pytest

from flowbid.market import Market
from flowbid_core.errors import InputError
from tests.harness import SMALL_FORWARD

TINY = "--simulate", "data={samples: 100}", "market={mechanism: everyone}"


def clocks(run):
    return [float(row["clock_seconds"]) for row in run.rows("rounds")]


def incidents(run):
    return [(row["kind"], row["subject"], row["detail"]) for row in run.rows("incidents")]


def test_paths_start_at_the_file_that_names_them(flowbid):
    flowbid.write("study/fast.txt", "0 50\n")
    flowbid.write("study/days.txt", "0 1000\n")
    flowbid.write("study/owners.csv", "trace,online,delay\nfast.txt,days.txt,\nfast.txt,99%,5ms\n")
    groups = "{a: {trace: fast.txt, online: days.txt}, b: {trace: fast.txt, online: 99%}}"
    for population in "owners.csv", groups:
        file = flowbid.write("study/s.yaml", f"population: {population}\ntraining: {{rounds: 1}}")
        run = flowbid.run(*TINY, scenario=file).ok()
        network = json.loads((run.folder / "network.json").read_text())
        assert network["traces"] == [{"times": [0, 1], "rates": [50e6]}]
        assert [own["type"] for own in network["availabilities"]] == ["Timetable", "Spells"]
        flowbid.run("--simulate", scenario=run.folder / "scenario.yaml").ok()


def test_a_gap_holds_a_transfer_up_and_a_slowed_link_stays_under_its_trace(flowbid):
    flowbid.write("gap.txt", "0 1\n1 0\n5000 1000\n6000 1000\n")
    slowed = "events=[{round: 2, link_slow: [o1, a], bandwidth: 1Mbit}]"
    owner = "network={topology: [[a, b]]}", "population={one: {trace: gap.txt, location: a}}"
    run = flowbid.run(*TINY, *owner, "training.rounds=3", slowed).ok()
    first, second, third = clocks(run)
    assert first == pytest.approx(5000, abs=1)
    model = run.events("CostCounted")[-1]
    assert third - second == pytest.approx(
        sum(link["predicted"] for link in model["links"] if "o1" in link.values()) * 8e-6, rel=0.1
    )
    assert [kind for kind, _, _ in incidents(run)] == ["link_slow"]


@pytest.mark.parametrize(
    "schedule", ["sync", "{use: first-k, k: 2}", "{use: fedbuff, buffer: 2, concurrency: 2}"]
)
def test_time_passes_until_an_owner_is_back_and_one_that_goes_is_dropped(flowbid, schedule):
    flowbid.write("brief.txt", "9000 9001\n")
    flowbid.write("late.txt", "9000 9500\n")
    owners = "population={brief: {online: brief.txt, bandwidth: 1Mbit}, late: {online: late.txt}}"
    run = flowbid.run(*TINY, owners, f"training={{rounds: 2, schedule: {schedule}}}").ok()
    assert incidents(run) == [("dropped", "o1", "it went offline")]
    assert [(r["round"], r["owner"], r["delivered"]) for r in run.rows("auctions")] == [
        ("1", "o1", "False"),
        ("1", "o2", "True"),
        ("2", "o2", "True"),
    ]
    assert clocks(run)[0] == pytest.approx(9001, abs=0.1)


def test_a_forward_market_sells_no_owner_that_is_offline(flowbid):
    flowbid.write("later.txt", "50000 60000\n")
    owners = "population={away: {online: later.txt}, here: {count: 8, online: 90%, spell: 2s}}"
    run = flowbid.run("--simulate", *SMALL_FORWARD, owners).ok()
    sold = {row["owner"] for row in run.rows("auctions")}
    assert "o1" not in sold
    assert len(sold) == 8
    assert {detail for _, _, detail in incidents(run)} <= {"it went offline"}


def test_the_clock_goes_on_after_a_resume_and_a_restart(flowbid):
    flowbid.write("traces/a.txt", "0 20\n1 3\n7 0\n8 9\n")
    flowbid.write("traces/b.txt", "0 2\n3 30\n")
    flowbid.write(
        "fragile.py",
        "import os\nfrom bidding.mechanisms.baselines import HireEveryone\n"
        "class Fragile(HireEveryone):\n"
        "    def announce(self, context):\n"
        "        assert context.round < 4 or not os.path.exists('fail')\n"
        "        return super().announce(context)\n",
    )
    changes = (
        *TINY,
        "market.mechanism=fragile.py:Fragile",
        "population={a: {count: 4, trace: traces, online: 70%, spell: 10s}}",
        "events=[{round: 2, restart: controller}]",
        "training.rounds=6",
    )
    whole = flowbid.run(*changes).ok()
    failing = flowbid.write("fail", "")
    broken = flowbid.run(*changes)
    assert broken.status == 1
    failing.unlink()

    flowbid.write("traces/b.txt", "0 2\n3 31\n")
    assert "b.txt has changed" in flowbid("run", "--resume", broken.folder).error(2)
    flowbid.write("traces/b.txt", "0 2\n3 30\n")
    flowbid("run", "--resume", broken.folder).ok()
    assert broken.rows("auctions") == whole.rows("auctions")
    assert clocks(broken) == pytest.approx(clocks(whole), abs=0.1)


def test_a_sweep_runs_again_if_a_trace_of_a_folder_has_changed(flowbid):
    flowbid.write("traces/a.txt", "0 20\n")
    sets = [*TINY[1:], "training.rounds=1", "population={a: {trace: traces}}"]
    sweep = "sweep", "small", "--simulate", "--seeds=1", "--out=grid", *(f"--set={s}" for s in sets)
    flowbid(*sweep).ok()
    flowbid.write("traces/a.txt", "0 2\n")
    again = flowbid(*sweep)
    assert "a.txt" in again.out + again.err


@pytest.mark.parametrize(
    ("group", "message"),
    [
        ("{online: 80}", "population.a.online: expected a share of time from 0.1% to 100%"),
        ("{online: 0}", "population.a.online: expected a share"),
        ("{online: true}", "population.a.online"),
        ("{spell: 1min}", "spell applies only where online is a share"),
        ("{online: bad.txt}", "bad.txt, row 2: expected a start and a later end"),
        ("{trace: none.txt}", "there is no file"),
        ("{bandwidth: 5}", "is not a bandwidth"),
    ],
)
def test_a_bad_device_is_refused_by_name(flowbid, group, message):
    flowbid.write("bad.txt", "0 5\n9 7\n")
    assert message in flowbid.run(*TINY, f"population={{a: {group}}}").error(2)


def test_a_market_without_a_clock_refuses_online():
    with pytest.raises(InputError, match="no clock for `online`"):
        Market("small", *SMALL_FORWARD, "population={a: {count: 9, online: 50%}}")
