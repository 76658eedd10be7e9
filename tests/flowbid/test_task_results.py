"""Results of tasks other than classification, with bids' attributes and what owners really hold."""

import json
import math

import numpy as np
import pytest
from safetensors.numpy import load_file

import flowbid as api
from flowbid.cli.plan import plan
from flowbid.market import Market
from flowbid.results.columns import column_names
from flowbid.scenario import loader
from flowbid.scenario.model import resolve
from flowbid.sweep import table, view
from flowbid.sweep.job import SweepJob
from flowbid.sweep.store import EndedRun
from flowbid.terminal import tables
from flowbid_core.errors import InputError
from tests.harness import ROOT, Flowbid

SCENARIO = """
data: {dataset: arrays, path: line.npz, owners: 6, samples: 100, validation: 200}
training: {task: regression, model: mine.py:Line, rounds: 5, epochs: 1, learning_rate: 0.03}
market: {required_samples: 300}
"""
ODD = '=a.b|<\\"$%'
MINE = f"""
import math
from torch import nn
from fl_nodes.tasks.regression import Regression
from flowbid_core.events import Metric

class Line(nn.Linear):
    def __init__(self):
        super().__init__(2, 1)

class Odd(Regression):
    metric = Metric({ODD!r}, better="higher")

    def metrics(self, outputs, labels):
        own = super().metrics(outputs, labels)
        return own | {{{ODD!r}: -own["rmse"], "quality": 7, "seed": 8, "nothing": math.nan}}

class Boasts:
    def bid(self, call, position, context):
        if position.owner == "o2":
            return position.offer(1.0, speed=2.5, price_index=3, won=4)
        return position.offer(1.0) if position.owner != "o6" else None
"""
FORWARD = "market={kind: forward, warmup_sessions: 1, sessions: 1, budget: 60}", "training.rounds=2"
X = np.random.default_rng(0).normal(size=(1200, 2)).astype(np.float32)
Y = 100 + 30 * X[:, 0] + np.random.default_rng(1).normal(size=1200)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    flowbid = Flowbid(tmp_path_factory.mktemp("tasks"))
    arrays = {"x_train": X[:1000], "y_train": Y[:1000], "x_test": X[1000:], "y_test": Y[1000:]}
    np.savez(flowbid.folder / "line.npz", **arrays)
    flowbid.write("mine.py", MINE)
    flowbid.write("line.yaml", SCENARIO)
    return flowbid


@pytest.fixture(scope="module")
def scenario(shared):
    return str(shared.folder / "line.yaml")


@pytest.fixture(scope="module")
def regression(shared, scenario):
    return shared.run("--simulate", "targets=[15, 0.001]", scenario=scenario, out="rmse").ok()


@pytest.fixture(scope="module")
def odd(shared, scenario):
    changes = "training.task=mine.py:Odd", "market.strategy=mine.py:Boasts"
    return shared.run("--simulate", *changes, scenario=scenario, out="odd").ok()


def own_text(run):
    """Return all that a run shows. Its page also holds Vega, whose words are not ours."""
    files = (file for file in run.folder.iterdir() if file.suffix != ".safetensors")
    return run.out + "".join(file.read_text().rpartition("show(JSON")[2] for file in files)


def test_metrics_are_in_the_targets_own_units(regression):
    model = load_file(regression.folder / "c1.safetensors")
    scaled = X[1000:] @ model["weight"][0] + model["bias"]
    errors = scaled * Y[:1000].std() + Y[:1000].mean() - Y[1000:]
    squared = np.mean(errors**2)
    expected = {"rmse": squared**0.5, "mae": np.abs(errors).mean()}
    expected["r2"] = 1 - squared / Y[1000:].var()
    assert regression.consumer["metrics"] == pytest.approx(expected, rel=1e-4)
    last = regression.rows("rounds")[-1]
    assert {name: float(last[name]) for name in expected} == regression.consumer["metrics"]
    assert "accuracy" not in own_text(regression).lower()


def test_a_target_is_reached_from_above_if_lower_is_better(regression):
    reached, missed = regression.rows("targets")
    below = [float(row["rmse"]) <= 15 for row in regression.rows("rounds")]
    assert (reached["rmse"], int(reached["rounds"])) == ("15.0", below.index(True) + 1)
    assert not below[0]
    assert (missed["rmse"], missed["rounds"]) == ("0.001", "")
    assert "rmse 15 " in regression.out


def test_without_targets_they_are_round_values_that_the_run_passed(odd):
    run = api.load(odd.folder)
    targets, values = run.table("targets"), run.rounds[ODD]
    (step,) = set(targets[ODD].diff().dropna())
    assert step in (1, 2, 5, 10)
    assert targets[ODD].between(values[0], values.max()).all()
    assert targets["rounds"].notna().all()


def test_a_target_that_cannot_be_is_refused(scenario):
    with pytest.raises(InputError, match="targets: rmse is never lower than 0; got -1"):
        resolve(loader.load(scenario, ["targets=[-1]"]))
    with pytest.raises(InputError, match="targets should be over 0 and at most 1 for accuracy"):
        resolve(loader.load("small", ["targets=[80]"]))


def test_a_users_names_take_no_column_that_is_ours(odd):
    last = odd.rows("rounds")[-1]
    assert (last["metrics.quality"], last["nothing"]) == ("7.0", "")
    assert float(last["quality"]) <= 1
    assert float(last[f"'{ODD}"]) == -float(last["rmse"])
    assert odd.consumer["metrics"]["nothing"] is None
    assert column_names(["a", "x.a", "b"], ["a"], "x") == ["x.x.a", "x.a", "b"]


def test_bids_attributes_are_columns(odd):
    bids = api.load(odd.folder).auctions.set_index(["round", "owner"])
    assert list(bids.columns[-4:]) == ["frequency", "speed", "price_index", "attributes.won"]
    assert list(bids.loc[3, "o2"])[-3:] == [2.5, 3, 4]
    assert math.isnan(bids.loc[3, "o1"]["speed"])
    assert "o6" not in {row["owner"] for row in odd.rows("auctions")}
    assert [row["class_mix"] for row in odd.rows("holdings")] == [""] * 6


def test_runs_of_different_metrics_are_compared_each_by_its_own(shared, regression, odd):
    accurate = ROOT / "tests/fixtures/0.1.0/reverse-simulator"
    compared = shared("compare", "rmse", "odd", accurate, out=shared.folder).ok()
    assert f"different metrics: rmse, {ODD}, accuracy" in compared.out
    lines = {line.split()[0]: line.split()[2:5] for line in compared.out.splitlines()[2:5]}
    rmse = f"{regression.consumer['metrics']['rmse']:#.4g}"
    assert lines["rmse"] == [rmse, "\N{EN DASH}", "\N{EN DASH}"]
    assert lines["reverse-simulator"][:2] == ["\N{EN DASH}"] * 2
    assert lines["reverse-simulator"][2].endswith("%")


def gathered(*folders):
    fields = dict.fromkeys(SweepJob.__dataclass_fields__) | {"scenario": {"seed": 1}}
    jobs = (SweepJob(**fields | {"labels": {"task": folder.name}}) for folder in folders)
    ended = [EndedRun(job, folder, None) for job, folder in zip(jobs, folders, strict=True)]
    return table.gather(folders[0], ["task"], ended)


def test_a_sweep_shows_each_runs_metric_also_of_an_earlier_release(regression, odd):
    earlier = ROOT / "tests/fixtures/0.1.0/reverse-simulator"
    made = gathered(regression.folder, odd.folder, earlier)
    means = {(row["task"], row["metric"]): row["mean"] for row in made.summary}
    then = json.loads((earlier / "summary.json").read_text())["consumers"]["c1"]["accuracy"]
    assert means["rmse", "metrics.rmse"] == regression.consumer["metrics"]["rmse"]
    assert means["reverse-simulator", "metrics.accuracy"] == then
    assert {(r["seed"], r["metrics.seed"]) for r in made.rounds if ODD in r} == {(1, 8)}
    for show, columns in ((), ["rmse", ODD, "accuracy"]), (["mae"], ["mae"]):
        heading = tables.rendered(view.summary(made, show)).splitlines()[2].split()
        assert heading[2 : 2 + len(columns)] == columns


def test_the_forward_market_has_the_metric_with_and_without_a_network(shared, scenario):
    run = shared.run("--simulate", *FORWARD, scenario=scenario).ok()
    market = Market(scenario, *FORWARD)
    market.play()
    for row in run.rows("consumers"):
        metrics = run.consumers[row["consumer"]]["metrics"]
        assert float(row["rmse"]) == metrics["rmse"]
        assert market.metrics(row["consumer"]) == metrics
    assert "accuracy" not in own_text(run).lower()
    with pytest.raises(InputError, match=r"no accuracy; metrics\(\) gives rmse, mae, r2"):
        market.accuracy("c1")


def test_a_plan_for_an_rmse_gives_a_run_that_ends_near_it(shared, scenario, capsys):
    fixed = ["market.required_samples=300", "data.samples=100", "training.epochs=1"]
    plan("10", scenario, fixed, None, 2, 4, shared.folder / "pilots", as_json=True)
    made = json.loads(capsys.readouterr().out)
    assert (made["metric"], made["target"], made["reachable"]) == ("rmse", 10, True)
    settings = made["plan"]["settings"]
    # The quality is 1 / (2 - R²), and the targets' variance is near 30².
    assert settings["market.target_quality"] == pytest.approx(1 / (1 + 10**2 / 30**2), abs=0.02)
    run = shared.run("--simulate", *(f"{k}={v}" for k, v in settings.items()), scenario=scenario)
    *_, before, last = (float(row["rmse"]) for row in run.ok().rows("rounds"))
    assert last < 11
    assert before > 9
    assert "accuracy" not in made["plan"]
    with pytest.raises(InputError, match="--target: rmse is never lower than 0"):
        plan("-1", scenario)


PETS = "name,kind,weight\n" + "".join(
    f"{name},{kind},{row}\n"
    for name, kind in {"=Ann": "cat", "Zoë": "dog", "Bo": "emu"}.items()
    for row in range(40)
)


@pytest.mark.parametrize("backend", [["--simulate"], pytest.param([], marks=pytest.mark.mininet)])
def test_holdings_has_the_truth_of_every_owner(flowbid, backend):
    flowbid.write("pets.csv", PETS)
    flowbid.write("shy.py", "class Shy:\n    def bid(self, call, position, context): ...\n")
    run = flowbid.run(
        *backend,
        "--no-report",
        "data={dataset: {use: table, target: kind, owner: name}, path: pets.csv, validation: 6}",
        "population={noisy: {count: 1, noise: 1}, liar: {count: 1, behaviour: "
        "overstates_data}, shy: {count: 1, strategy: 'shy.py:Shy'}}",
        "training={model: mlp, rounds: 2}",
        "market={mechanism: everyone}",
    ).ok()
    rows = run.rows("holdings")
    assert [(row["owner"], row["group"], float(row["label_noise"])) for row in rows] == [
        ("o1", "noisy", 1),
        ("o2", "liar", 0),
        ("o3", "shy", 0),
    ]
    mixes = {row["client"]: json.loads(row["class_mix"]) for row in rows}
    assert mixes == {"'=Ann": {"cat": 1}, "Zoë": {"dog": 1}, "Bo": {"emu": 1}}
    claimed = {row["owner"]: int(row["samples"]) for row in run.rows("auctions")}
    assert claimed["o1"] == int(rows[0]["samples"])
    assert claimed["o2"] > int(rows[1]["samples"])
    assert "o3" not in claimed
    assert len(run.events("DataDealt")) == 1
