import hashlib
import json
import math
import shutil
import signal
import statistics

import pytest

from tests.harness import ROOT, Flowbid, Run


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    flowbid = Flowbid(tmp_path_factory.mktemp("noisy"))
    changes = "data.label_noise=[0, 0, 0.8]", "data.samples=[200, 400]", "training.rounds=5"
    return flowbid.run("--simulate", *changes, scenario="demo").ok()


def test_the_folder_is_whole(run):
    assert {file.name for file in run.folder.iterdir()} == {
        *("scenario.yaml", "events.jsonl", "summary.json", "report.html", "c1.safetensors"),
        *("rounds.csv", "auctions.csv", "owners.csv", "links.csv", "targets.csv", "network.json"),
        *("incidents.csv", "holdings.csv", "preparation.json"),
    }
    summary, model = run.summary, (run.folder / "c1.safetensors").read_bytes()
    assert (summary["format"], summary["status"], summary["backend"]) == (
        1,
        "completed",
        "simulator",
    )
    assert summary["overlay"]["link_bytes"] is None
    assert len(summary["seconds"]["rounds"]) == run.consumer["rounds"] == 5
    assert run.consumer["model_sha256"] == hashlib.sha256(model).hexdigest()


def test_every_round_follows_the_paper(run):
    for cleared in run.events("AuctionCleared"):
        bids = [row for row in run.rows("auctions") if int(row["round"]) == cleared["round"]]
        bids.sort(key=lambda row: -float(row["score"]))
        winners = bids[: len(cleared["winners"])]
        assert [row["owner"] for row in winners] == cleared["winners"]
        sizes = [int(row["samples"]) for row in winners]
        assert sum(sizes[:-1]) < cleared["required_samples"] <= sum(sizes)
        qualities = [float(row["quality"]) for row in winners]
        threshold = statistics.mean(qualities) - statistics.pstdev(qualities)
        for row, size, quality in zip(winners, sizes, qualities, strict=True):
            due = size * math.exp(quality - 1) if quality >= threshold else 0
            assert float(row["payment"]) == pytest.approx(due)


def test_a_rejected_model_is_not_uploaded(run):
    uploads = {
        (row["round"], row["source"])
        for row in run.rows("links")
        if int(row["predicted_bytes"]) > 10**5
    }
    winners = [row for row in run.rows("auctions") if row["won"] == "True"]
    assert {row["accepted"] for row in winners} == {"True", "False"}
    for row in winners:
        assert ((row["round"], row["owner"]) in uploads) == (row["accepted"] == "True")


def test_winners_change_and_the_books_balance(run):
    assert len({frozenset(event["winners"]) for event in run.events("AuctionCleared")}) > 1
    for table, column in ("owners", "payment"), ("auctions", "payment"), ("rounds", "paid"):
        total = sum(float(row[column]) for row in run.rows(table))
        assert total == pytest.approx(run.consumer["spent"])


def test_virtual_time_agrees_with_the_controllers_prediction(run):
    passed = [event["transfer_seconds"] for event in run.events("ModelAggregated")]
    predicted = [float(row["predicted_transfer_seconds"]) for row in run.rows("rounds")]
    assert passed == pytest.approx(predicted, rel=0.01)


def test_the_saved_scenario_repeats_the_run_and_another_seed_does_not(run, flowbid):
    saved = run.folder / "scenario.yaml"
    assert flowbid.run("--simulate", scenario=saved).ok().consumer == run.consumer
    other = flowbid.run("--simulate", "seed=1", "--no-report", scenario=saved).ok()
    assert other.consumer["model_sha256"] != run.consumer["model_sha256"]
    assert not (other.folder / "report.html").exists()


def test_everything_derives_from_the_events_even_when_a_kill_cut_them(run, flowbid):
    shutil.copy(run.folder / "events.jsonl", flowbid.folder)
    flowbid("report", ".").ok()
    for name in "summary.json", "rounds.csv", "auctions.csv", "owners.csv", "links.csv":
        assert (flowbid.folder / name).read_bytes() == (run.folder / name).read_bytes()
    record = (run.folder / "events.jsonl").read_text()
    flowbid.write("events.jsonl", record[: record.index('"RoundEnded","round":3')])
    for name in "summary.json", "rounds.csv":  # which a killed run does not have
        (flowbid.folder / name).unlink()
    flowbid("report", ".").ok()
    cut = Run(flowbid.folder, 0, "", "")
    assert (cut.summary["status"], cut.consumer["rounds"]) == ("stopped", 2)


def test_a_target_quality_ends_the_run_when_it_is_reached(flowbid):
    run = flowbid.run("--simulate", "market.target_quality=0.72", "training.rounds=50").ok()
    *early, last = (float(row["quality"]) for row in run.rows("rounds"))
    assert max(early) < 0.72 <= last
    assert run.summary["status"] == "completed"


def test_a_round_without_winners_leaves_the_model_and_costs_nothing(flowbid):
    mechanism = f"market.mechanism={ROOT}/examples/pay_as_bid.py:PayAsBid"
    run = flowbid.run("--simulate", mechanism, "market.mechanism.reserve=0").ok()
    assert len({event["score"]["model_sha256"] for event in run.events("ModelAggregated")}) == 1
    assert run.consumer["spent"] == run.summary["overlay"]["predicted_link_bytes"] == 0
    assert "the winners held 0 of 1,500 samples" in run.out
    assert run.events("Logged")[0]["figures"] == {"too_dear": 0}  # all stayed out


def test_the_cli_steps_explains_and_stops(flowbid):
    live = flowbid.start("--simulate", "--cli")
    assert "No round" in live.ask("cost")
    assert "model traffic" not in live.ask("flows")
    assert "Round 2 of 4" in live.ask("step 2")
    winner = live.ask("overlay").splitlines()[3].split()[0]
    assert f"send model traffic from c1 to {winner} on to" in live.ask("flows s1")
    assert "won, accepted" in live.ask("auction")
    assert "MB" in live.ask("cost")
    assert "no switch s99" in live.ask("flows s99")
    assert "usage" in live.ask("step back")
    assert "Unknown command" in live.ask("pingall")
    run = live.finish().ok()
    assert (run.summary["status"], run.consumer["rounds"]) == ("stopped", 2)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_keeps_its_finished_rounds(flowbid, number):
    live = flowbid.start("--simulate", "training.rounds=10000")
    live.read_until("Round 3")
    live.process.send_signal(number)
    run = live.finish()
    assert (run.status, run.summary["status"]) == (128 + number, "stopped")
    assert run.consumer["rounds"] == len(run.rows("rounds")) >= 2


def test_a_reader_that_leaves_does_not_end_the_run(flowbid):
    live = flowbid.start("--simulate")
    live.read_until("Simulating")
    live.process.stdout.close()
    assert (live.process.wait(), live.process.stderr.read()) == (0, "")
    assert json.loads((live.folder / "summary.json").read_text())["status"] == "completed"
