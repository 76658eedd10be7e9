"""A market from another package runs, with no edit to flowbid."""

import shutil
from pathlib import Path

import pytest

# Only the cheap owners, o1 to o3, cover their cost at the posted price.
POSTED = (
    "market={kind: posted, price: 200, places: 2}",
    "population={cheap: {count: 3, cost: 0.01}, dear: {count: 3, cost: 10}}",
    "data={samples: 200}",
    "training={rounds: 3, epochs: 1}",
)


@pytest.fixture
def installed(tmp_path):
    site = tmp_path / "site"
    shutil.copytree(Path(__file__).with_name("posted_price"), site / "posted_price")
    metadata = site / "posted_price-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: posted-price\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[flowbid.markets]\nposted = posted_price:KIND\n")
    return {"PYTHONPATH": str(site)}


def assert_took_turns(run):
    paid = [(row["round"], row["owner"]) for row in run.rows("owners") if row["payment"] == "200.0"]
    assert paid == [("1", "o1"), ("1", "o2"), ("2", "o1"), ("2", "o3"), ("3", "o2"), ("3", "o3")]
    assert run.consumer["spent"] == 3 * 2 * 200
    assert run.consumer["accuracy"] > 0.2
    assert [row["takers"] for row in run.rows("takers")] == ["o1 o2 o3"] * 3
    assert run.out.count("3 owners take the price") == 3


def test_it_has_its_own_settings_events_table_and_report(flowbid, installed):
    run = flowbid.run("--simulate", *POSTED, env=installed).ok()
    assert_took_turns(run)
    assert len(run.events("PriceTaken")) == 3

    flowbid("report", run.folder, "--export", "figures", env=installed).ok()
    assert "Who took the price" in (run.folder / "report.html").read_text()
    assert "o1 o2 o3" in (flowbid.folder / "figures/takers.csv").read_text()
    assert "'posted', which is not installed" in flowbid("report", run.folder).error(2)

    mine = flowbid.write("used/takers.csv", "mine")
    refused = flowbid.run("--simulate", *POSTED, out="used", env=installed)
    assert "already holds takers.csv" in refused.error(2)
    assert mine.read_text() == "mine"

    misspelt = flowbid.run("--simulate", "market={kind: posted, prize: 1}", env=installed)
    assert "market.prize: unknown key; did you mean price?" in misspelt.error(2)


@pytest.mark.mininet
def test_it_trains_the_same_model_on_both_backends(flowbid, installed):
    emulated = flowbid.run(*POSTED, env=installed).ok()
    simulated = flowbid.run("--simulate", *POSTED, env=installed).ok()
    assert_took_turns(emulated)
    assert emulated.consumer["model_sha256"] == simulated.consumer["model_sha256"]
