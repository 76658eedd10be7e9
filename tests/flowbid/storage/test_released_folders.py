"""Folders that a release wrote open with the figures that they had. None may be written again.

`figures` has what that release gave for the killed run, and for a comparison of them all.
"""

import csv
import json
import shutil

import pandas as pd
import pytest

import flowbid as api
from tests.harness import ROOT

RELEASE = ROOT / "tests/fixtures/0.1.0"
RUNS = sorted(str(file.parent.relative_to(RELEASE)) for file in RELEASE.rglob("events.jsonl"))
COMPARED = (
    *("reverse-mininet", "reverse-simulator", "killed", "sweep-reverse-simulator"),
    *("forward-mininet", "forward-simulator", "sweep-forward-mininet"),
)


def figures_of(run):
    return RELEASE / ("figures/killed" if run == "killed" else run)


def assert_holds(now, then):
    """A later release may add keys and columns."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value)
    elif isinstance(then, list):
        for ours, theirs in zip(now, then, strict=True):
            assert_holds(ours, theirs)
    else:
        assert now == (pytest.approx(then, rel=1e-12) if isinstance(then, float) else then)


def rows(file):
    def value(text):
        try:
            return float(text)
        except ValueError:
            return text

    with file.open(encoding="utf-8-sig", newline="") as lines:
        return [{key: value(text) for key, text in row.items()} for row in csv.DictReader(lines)]


def test_every_kind_of_folder_is_there():
    assert len(RUNS) == 9


@pytest.mark.parametrize("run", RUNS)
def test_report_gives_the_same_tables_and_summary(flowbid, run):
    copy = shutil.copytree(RELEASE / run, flowbid.folder / "copy")
    for derived in *copy.glob("*.csv"), *copy.glob("summary.json"):
        derived.unlink()
    flowbid("report", copy).ok()
    assert (copy / "report.html").exists()
    for table in figures_of(run).glob("*.csv"):
        assert_holds(rows(copy / table.name), rows(table))
    now, then = (json.loads((f / "summary.json").read_text()) for f in (copy, figures_of(run)))
    assert_holds(now, then)


@pytest.mark.parametrize("run", RUNS)
def test_load_gives_the_same_figures_and_the_model(run):
    loaded, then = api.load(RELEASE / run), figures_of(run)
    assert_holds(loaded.summary, json.loads((then / "summary.json").read_text()))
    table = pd.read_csv(then / "rounds.csv")
    pd.testing.assert_frame_equal(loaded.rounds[table.columns], table, check_dtype=False)
    assert sum(tensor.numel() for tensor in loaded.model().values()) == 21_840


def test_compare_gives_the_same_figures(flowbid):
    flowbid("compare", *(RELEASE / name for name in COMPARED), "--export=figures").ok()
    tables = list((RELEASE / "figures").glob("*.csv"))
    assert len(tables) == 5
    for table in tables:
        assert_holds(rows(flowbid.folder / "figures" / table.name), rows(table))


@pytest.mark.parametrize("run", RUNS)
def test_the_saved_scenario_runs_and_opens_with_the_same_bids(flowbid, run):
    again = flowbid.run("--simulate", "--no-report", scenario=RELEASE / run / "scenario.yaml").ok()
    bids = [
        [(row["owner"], row["cost"], row["bid"]) for row in table if row["round"] == 1]
        for table in (rows(again.folder / "owners.csv"), rows(figures_of(run) / "owners.csv"))
    ]
    assert bids[0] == bids[1] != []
    assert again.summary["status"] == "completed"
