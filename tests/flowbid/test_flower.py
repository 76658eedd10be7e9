"""Flower apps as the trainer, on the real flwr. Most use an app whose sums can be done by hand."""

import http.server
import shutil
import threading

import numpy as np
import pytest
from safetensors.numpy import load_file

from flowbid import load
from tests.harness import ROOT

pytestmark = pytest.mark.usefixtures("with_flwr")

EXAMPLE = ROOT / "examples/flower_app"
PROJECT = """
[project]
name = "sums"
version = "1"
[tool.flwr.app]
publisher = "tests"
[tool.flwr.app.components]
serverapp = "sums.server:app"
clientapp = "sums.client:app"
[tool.flwr.app.config]
num-server-rounds = 9
local-epochs = 1
fault = ""
url = ""
"""
# A client's step is lr * epochs * (partition + 1). Its examples grow with each time that it trains.
CLIENT = """
import os, urllib.request
from flwr.app import Array, ArrayRecord, Error, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp

app = ClientApp()
partitions = None

@app.train()
def train(msg, context):
    global partitions
    partitions = partitions or context.node_config["num-partitions"]
    assert partitions == context.node_config["num-partitions"]
    assert os.environ["FLWR_TELEMETRY_ENABLED"] == "0"
    number, config = context.node_config["partition-id"] + 1, msg.content["config"]
    if context.run_config["url"] and not os.path.exists("downloaded"):
        urllib.request.urlretrieve(context.run_config["url"], "downloaded")
    fault = context.run_config["fault"] if config["server-round"] == 2 else ""
    if fault == "reply":
        return Message(Error(7, "the disk is full"), reply_to=msg)
    if fault == "raise" and not os.path.exists("mended"):
        raise ValueError("no labels")
    times = context.state.setdefault("own", MetricRecord({"times": 0}))
    times["times"] += 1
    w, calls = msg.content["arrays"].to_numpy_ndarrays()
    w = w + config["lr"] * context.run_config["local-epochs"] * number
    arrays = ArrayRecord([w[:1] if fault == "shape" else w, calls + 4])
    metrics = MetricRecord({"num-examples": 100 * number ** times["times"], **times})
    return Message(RecordDict({"arrays": arrays, "metrics": metrics}), reply_to=msg)

@app.evaluate()
def evaluate(msg, context):
    number = context.node_config["partition-id"] + 1
    w, _ = msg.content["arrays"].to_numpy_ndarrays()
    metrics = MetricRecord({"eval_loss": abs(10 * number - float(w[0])), "num-examples": number})
    return Message(RecordDict({"metrics": metrics}), reply_to=msg)
"""
SERVER = """
import numpy as np
from flwr.app import ArrayRecord, ConfigRecord
from flwr.serverapp import ServerApp
from flwr.serverapp.strategy import FedAvg

class Halving(FedAvg):
    def configure_train(self, server_round, arrays, config, grid):
        config["lr"] /= 2
        return super().configure_train(server_round, arrays, config, grid)

app = ServerApp()

@app.main()
def main(grid, context):
    if context.run_config["fault"] == "loop":
        grid.send_and_receive([])
    arrays = ArrayRecord([np.zeros(2, np.float32), np.array([2**40])])
    Halving(min_available_nodes=5).start(grid, arrays, train_config=ConfigRecord({"lr": 2.0}))
"""
SUMS = (
    "training={trainer: {use: flower, app: app}, rounds: 2}",
    "data.owners=2",
    "market={mechanism: everyone, reject_below_sigma: null}",
)
# The steps are 1 and 2 at weights of 1 and 2, and then 0.5 and 1 at weights of 1 and 4.
AFTER_TWO_ROUNDS = 5 / 3 + 4.5 / 5


@pytest.fixture(autouse=True)
def app(flowbid):
    flowbid.write("app/pyproject.toml", PROJECT)
    flowbid.write("app/sums/client.py", CLIENT)
    flowbid.write("app/sums/server.py", SERVER)


def weight(run):
    return load_file(run.folder / "c1.safetensors")["0"][0]


def hashes(run):
    scored = [event for event in run.events("ModelAggregated") if event["score"]]
    return {(e["round"], e["consumer"]): e["score"]["model_sha256"] for e in scored}


@pytest.mark.parametrize("change", ["seed=0", "market.verify=true", "training.bits=16"])
def test_updates_count_by_the_replies_and_the_clients_evaluate(flowbid, change):
    run = flowbid.run(*SUMS, change, "--simulate").ok()
    assert weight(run) == pytest.approx(AFTER_TWO_ROUNDS, rel=1e-3)
    assert load_file(run.folder / "c1.safetensors")["1"].tolist() == [2**40 + 8]
    assert run.events("RunStarted")[0]["metric"] == {"name": "eval_loss", "better": "lower"}
    loss = (10 + 2 * 20) / 3 - AFTER_TWO_ROUNDS
    assert run.consumer["metrics"] == pytest.approx({"eval_loss": loss}, rel=1e-3)
    bids = [outcome["bid"] for outcome in run.events("ModelsJudged")[0]["outcomes"]]
    assert {bid["owner"]: bid["samples"] for bid in bids} == {"o1": 100, "o2": 200}


def test_a_group_has_its_own_config_and_the_saved_scenario_reruns(flowbid):
    twice = "{use: flower, app: app, config: {local-epochs: 2}}"
    population = f"population={{a: {{}}, b: {{trainer: {twice}}}}}"
    run = flowbid.run(*SUMS, population, "--simulate").ok()
    assert weight(run) == pytest.approx((1 + 2 * 4) / 3 + (0.5 + 4 * 2) / 5)
    again = flowbid.run("--simulate", scenario=run.folder / "scenario.yaml").ok()
    assert hashes(again) == hashes(run)


def test_an_exception_is_named_and_the_run_resumes_with_its_state(flowbid):
    run = flowbid.run(*SUMS, "training.trainer.config.fault=raise", "--simulate")
    assert "ValueError: no labels" in run.error(1)
    assert "client.py" in run.err
    flowbid.write("mended", "")
    flowbid.write("app/sums/server.py", SERVER + "#")
    assert "server.py has changed" in flowbid("run", "--resume", run.folder, "--simulate").error(2)
    flowbid.write("app/sums/server.py", SERVER)
    flowbid("run", "--resume", run.folder, "--simulate").ok()
    assert weight(run) == pytest.approx(AFTER_TWO_ROUNDS)
    logged = sorted(load(run.folder).logged.itertuples(index=False, name=None))
    assert logged == [(round, owner, "times", round) for round in (1, 2) for owner in ("o1", "o2")]


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        ("training.trainer.config.fault=reply", 1, "error 7: the disk is full"),
        ("training.trainer.config.fault=shape", 1, "the shape (1,), not (2,)"),
        ("training.trainer.config.fault=loop", 2, "must start a strategy"),
        ("training.trainer.config.local_epochs=2", 2, "did you mean local-epochs?"),
        ("training.trainer.config.num-server-rounds=2", 2, "set training.rounds"),
        ("training.trainer.metric=recall", 2, "training.trainer.metric"),
        ("training.trainer.app=.", 2, "training.trainer.app: there is no file"),
        ("training.epochs=2", 2, "training.epochs: would have no effect"),
        ("data.label_noise=0.1", 2, "data.label_noise: would have no effect"),
        ("population={a: {count: 2, samples: 9}}", 2, "population.a.samples: would have no"),
        ("population={a: {count: 2, trainer: sgd}}", 2, "population.a.trainer: sgd cannot"),
    ],
)
def test_a_fault_is_named(flowbid, change, status, words):
    run = flowbid.run(*SUMS, change, "--simulate")
    assert words in run.error(status)
    assert run.folder.exists() == (status == 1)


def test_each_cell_of_a_sweep_has_its_own_module_variables(flowbid):
    flowbid.write("one.yaml", "\n".join(s.replace("=", ": ") for s in (SUMS[0], SUMS[2])))
    flowbid.write("cells.yaml", "scenario: one.yaml\nseeds: [1]\nvary: {data.owners: [2, 3]}")
    flowbid("sweep", "cells.yaml", "--simulate", "--out", "out").ok()
    found = sorted(load_file(file)["0"][0] for file in flowbid.folder.glob("out/runs/*/c1.s*"))
    assert found == pytest.approx([AFTER_TWO_ROUNDS, 14 / 6 + 18 / 14])


@pytest.mark.mininet
def test_an_app_downloads_before_the_sandbox_and_runs_in_a_forward_market(flowbid):
    class Empty(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Empty) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        changes = (
            SUMS[0],
            f"training.trainer.config.url=http://127.0.0.1:{server.server_port}/",
            "market={kind: forward, warmup_sessions: 1, sessions: 1, bidders: [const, rand]}",
            "network.overlay=multicast",
        )
        real = flowbid.run(*changes).ok()
    assert hashes(real) == hashes(flowbid.run(*changes, "--simulate").ok())
    assert any(load_file(file)["0"][0] > 0 for file in real.folder.glob("c*.safetensors"))


@pytest.mark.mininet
def test_the_example_learns_to_one_model_on_both_backends(flowbid):
    shutil.copytree(EXAMPLE, flowbid.folder / "example")
    changes = "data.owners=20", "training.rounds=2", "training.bits=8", "network.overlay=tree"
    real, simulated = (
        flowbid.run(*changes, *backend, scenario="example/scenario.yaml").ok()
        for backend in ([], ["--simulate"])
    )
    assert hashes(real) == hashes(simulated)
    assert real.consumer["accuracy"] > 0.7
    assert {o["bid"]["samples"] for o in real.events("ModelsJudged")[0]["outcomes"]} == {2400}
    counter = load_file(real.folder / "c1.safetensors")["1.num_batches_tracked"]
    assert (counter.dtype, counter) == (np.int64, pytest.approx(2 * 2400 / 32, abs=4))
    assert all(len(file.read_text().splitlines()) <= 50 for file in EXAMPLE.rglob("*.py"))
