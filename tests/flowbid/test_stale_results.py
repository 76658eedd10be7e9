"""Results of other code or data are not taken for today's, and none is lost to a damaged record."""

import json

import numpy as np
import pytest
from PIL import Image

import flowbid as api
from flowbid.market import Market
from flowbid.storage import code
from flowbid.sweep import definition, run, table, view
from flowbid.terminal import tables
from flowbid_core.errors import InputError
from tests.harness import SMALL_FORWARD

TRAINER = """
from fl_nodes.training.trainers import Sgd
import helper
class Trainer(Sgd):
    def train(self, *arguments):
        if helper.WORKS: super().train(*arguments)
"""


def test_a_market_takes_an_edited_file_and_never_its_old_utilities(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "trainer.py").write_text(TRAINER)

    def market(works):
        (tmp_path / "helper.py").write_text(f"WORKS = {works}")
        return Market("small", *SMALL_FORWARD, f"training.trainer={tmp_path}/trainer.py:Trainer")

    def utility(market):
        return sum(totals.utility for totals in market.play().values())

    before_the_edit, idle = market(0), market(0)
    assert utility(idle) == 0
    assert utility(market(1)) > 0
    assert utility(before_the_edit) == 0
    cached = len(list(tmp_path.glob("cache/flowbid/utilities/*")))
    monkeypatch.setattr(code, "DIGEST", "another checkout")
    utility(market(1))
    assert len(list(tmp_path.glob("cache/flowbid/utilities/*"))) > cached


def test_a_market_leaves_the_callers_generators_alone():
    market = Market("small", *SMALL_FORWARD)
    np.random.seed(3)
    expected = np.random.random()
    np.random.seed(3)
    market.reset()
    market.step(1)
    assert np.random.random() == expected


def test_a_sweep_is_not_continued_on_other_data_or_code(tmp_path, monkeypatch):
    for part, label, number in np.ndindex(2, 2, 6):
        folder = tmp_path / "images" / ("train", "test")[part] / str(label)
        folder.mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4), 200 * label + number).save(last := folder / f"{number}.png")
    data = (
        f"data={{dataset: images, path: {tmp_path}/images, owners: 2, samples: 4, validation: 2}}"
    )

    def sweep(seeds):
        grid = definition.load("small", [data, "market={}", "training.rounds=1"], seeds=seeds)
        return run.run(grid, run.Options(simulate=True, out=tmp_path / "out"), say=print)

    assert not sweep("1").failed
    with monkeypatch.context() as patch:
        patch.setattr(code, "DIGEST", "0" * 64)
        with pytest.raises(InputError, match="flowbid's code has changed"):
            sweep("1-2")
    Image.new("L", (4, 4), 0).save(last)
    with pytest.raises(InputError, match="the data has changed"):
        sweep("1-2")


@pytest.mark.parametrize("share", [0.02, 0.5, 0.999])
def test_a_record_that_is_cut_short_overwrites_nothing(flowbid, share):
    folder = flowbid.run("--simulate").ok().folder
    record = (folder / "events.jsonl").read_bytes()
    (folder / "events.jsonl").write_bytes(record[: int(share * len(record))])
    before = {file: file.read_bytes() for file in folder.iterdir()}
    for command in ("report", folder), ("compare", folder), ("run", "--resume", folder):
        assert "was cut short" in flowbid(*command).error(2)
    with pytest.raises(InputError, match="was cut short"):
        api.load(folder)
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def test_a_sweep_marks_each_mean_of_times_that_the_cpu_set(tmp_path):
    rows = [
        {"consumer": "c1", "bidder": None, "accuracy": 0.5, "overlay.transfer_seconds": 2.0}
        | {"overlay.limited_by": limit, "cause": None, "metric.name": "accuracy"}
        for limit in ("links", "cpu")
    ]
    summary = table._summarise(rows, ("consumer", "bidder"))
    marks = {row["metric"]: row["limited_by"] for row in summary}
    assert marks == {"accuracy": None, "overlay.transfer_seconds": "cpu"}
    shown = view.summary(table.Tables(tmp_path, (), rows, summary, [], []), list(marks))
    assert tables.rendered(shown).count("(cpu)") == 1


def test_a_resumed_run_counts_no_incident_twice(flowbid):
    events = "events=[{round: 1, crash: o1}, {round: 1, link_down: [a, b]}]"
    settings = "--simulate", "network.topology=[[a, b], [b, c], [a, c]]", events
    unbroken = flowbid.run(*settings).ok()
    folder = flowbid.run(*settings, "--cli", typed="step 2\n").ok().folder
    flowbid("run", "--resume", folder).ok()
    resumed = json.loads((folder / "summary.json").read_text())
    assert resumed["incidents"] == unbroken.summary["incidents"]
    assert resumed["incidents"]["absent"] == resumed["incidents"]["rerouted"] == 1


def test_a_market_refuses_a_trainer_that_remembers(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "t.py").write_text("class T:\n def train(self, *_): self.has_trained = True")
    with pytest.raises(InputError, match="keeps state"):
        Market("small", *SMALL_FORWARD, f"training.trainer={tmp_path}/t.py:T").play()
